"""The starter harnesses that ship with the package: each a folder with a saddler.yaml."""

import os
import shutil
from pathlib import Path

from saddler_git.config.settings_file import CONFIG_NAME
from saddler_git.model.errors import UsageError

FOLDER = Path(__file__).parents[1] / "templates"


def template_names() -> list[str]:
    return sorted(config.parent.name for config in FOLDER.glob(f"*/{CONFIG_NAME}"))


def introduction(name: str) -> tuple[str, str]:
    """The template's description and the commands to run next, from the start of its README."""
    readme = (FOLDER / name / "README.md").read_text(encoding="utf-8")
    words, _, rest = readme.partition("\n\n")[2].partition("```sh\n")
    return " ".join(words.split()), rest.partition("```")[0]


def copy_template(name: str, into: Path) -> list[Path]:
    """Returns what it wrote, relative to `into`. If a file is in the way, it writes nothing.

    Most repositories have a README.md. Theirs stays, and the template's is then left out.
    """
    source = FOLDER / name
    # Installers compile the templates' scripts as they do the package.
    found = (p for p in source.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    files = sorted(path.relative_to(source) for path in found)
    if os.path.lexists(into / "README.md"):
        files.remove(Path("README.md"))
    if taken := sorted({str(path) for file in files for path in _in_the_way(file, into)}):
        raise UsageError(
            f"The {name} template would overwrite {', '.join(taken)}.",
            "Move what is in the way, or use the template in a new folder.",
        )
    for file in files:
        (into / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, into / file)  # an installation may be read-only
    return files


def _in_the_way(file: Path, into: Path) -> list[Path]:
    """What blocks writing `file`: anything at its path, or a file where it needs a folder."""
    places = [file, *(folder for folder in file.parents if not (into / folder).is_dir())]
    return [place for place in places if os.path.lexists(into / place)]
