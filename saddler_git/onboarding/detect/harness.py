"""Which files are prompts, tools and middleware, and which would let a patch cheat."""

import re
from collections.abc import Collection, Iterable, Set
from typing import get_args

from saddler_git.model.patches import Component
from saddler_git.onboarding.detect.command import EntryPoint, workspace_packages
from saddler_git.onboarding.detect.folder import File, Folder, words

_CODE = {".py", ".js", ".mjs", ".cjs", ".ts", ".sh"}
_DATA = {".yaml", ".yml", ".json", ".toml"}
_TEMPLATES = {".j2", ".jinja", ".jinja2", ".prompt", ".prompty"}
_TEXT = {".md", ".txt", *_TEMPLATES}
_PROMPT_WORDS = {"prompt", "prompts", "instructions"}
_PROMPT_KEY = re.compile(rb"""^\s*["']?(system_(prompt|template|message)|instructions)\b""", re.M)
_SCORER_WORDS = {"score", "scorer", "scoring", "judge", "grade", "grader", "eval", "evaluate"}
_NOT_HARNESS = re.compile(
    r"(^|/)(tests?|__tests__|docs?|examples?|scripts|evals?|fixtures|\.\w[^/]*)(/|$)"
    r"|(^|/)(test_[^/]*|setup\.py|conftest\.py|noxfile\.py|readme[^/]*)$|[._](test|spec|config)\.\w+$",
    re.IGNORECASE,
)
_CLAUDE_CODE: dict[Component, list[str]] = {
    "prompt": ["CLAUDE.md"],
    "tool": [".claude/skills/**"],
    "middleware": [".claude/settings.json", ".claude/hooks/**"],
}


def guess_harness(
    folder: Folder, entry: EntryPoint, cases: Collection[str]
) -> dict[Component, list[str]]:
    """Globs, for the components that have files."""
    if entry.code_folder is None:
        return _CLAUDE_CODE
    files = [*folder.files, *(f for p in workspace_packages(folder) for f in folder.files_in(p))]
    excluded = {*map(File, cases), *scorers(folder)}
    parts = {
        file: part
        for file in files
        if excluded.isdisjoint((file, *file.parents)) and not _NOT_HARNESS.search(str(file))
        if (part := _component(folder, file, entry.code_folder))
    }
    found: dict[Component, list[str]] = {}
    taken: set[File] = set()
    for component in get_args(Component):
        # A file counts for the first component that names it, so later globs may cover it too.
        if own := [file for file in parts if parts[file] == component]:
            taken.update(own)
            found[component] = _globs(own, set(files) - taken)
    return found


def scorers(folder: Folder) -> list[File]:
    code = (file for file in folder.files if file.suffix in _CODE and len(file.parts) <= 2)
    return [file for file in code if file.stem.lower() in _SCORER_WORDS]


def _component(folder: Folder, file: File, code_folder: File) -> Component | None:
    named, suffix = words(file), file.suffix.lower()
    if suffix in _TEMPLATES or (suffix in _TEXT and file.stem.lower() == "system"):
        return "prompt"
    if named & _PROMPT_WORDS and suffix in _TEXT | _DATA:
        return "prompt"
    if suffix in _CODE and (file.stem.lower().endswith("prompt") or "prompts" in named):
        return "prompt"
    if named & {"tool", "tools", "skills"} and suffix in _CODE | _DATA | _TEXT:
        return None if file.name in ("package.json", "pyproject.toml") else "tool"
    if suffix in _DATA and _PROMPT_KEY.search(folder.read(file)):
        return "prompt"
    return "middleware" if suffix in _CODE and file.is_relative_to(code_folder) else None


def _globs(files: Iterable[File], others: Set[File]) -> list[str]:
    """Globs for `files`, each from the highest folder in which it matches none of `others`."""
    mixed = {(folder, file.suffix) for file in others for folder in file.parents}
    files = list(files)
    deep = {(folder, file.suffix) for file in files for folder in file.parent.parents}
    globs = []
    for file in files:
        below = (folder for folder in reversed(file.parents) if folder.name not in ("", ".."))
        top = next((folder for folder in below if (folder, file.suffix) not in mixed), None)
        depth = "**/" if (top, file.suffix) in deep else ""
        is_plain = top and not re.search(r"[*?\[{\\]", str(top))
        globs.append(f"{top}/{depth}*{file.suffix}" if is_plain else str(file))
    return [f"./{glob}" if glob.startswith("!") else glob for glob in dict.fromkeys(globs)]
