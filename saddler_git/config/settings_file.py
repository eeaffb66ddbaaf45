"""Find the settings file without parsing it, which commands that only read a run do not need."""

from pathlib import Path

from saddler_git.model.errors import UsageError

CONFIG_NAME = "saddler.yaml"


def find_config(start: Path, root: Path) -> Path:
    """The nearest settings file at or above `start`, within the repository."""
    start, top = start.resolve(), root.resolve()
    for folder in (start, *start.parents):
        if folder.is_relative_to(top) and (folder / CONFIG_NAME).is_file():
            return root / folder.relative_to(top) / CONFIG_NAME
    raise UsageError(
        f"There is no {CONFIG_NAME} in this folder or above it in the repository.",
        "Run `git saddler init` to write one, or name one with --config.",
    )
