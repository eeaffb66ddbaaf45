"""Find what a rollout wrote in a checkout that the next rollout will use too."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from saddler_git.rollouts.snapshot import Snapshot


@dataclass(frozen=True)
class WritableFolder:
    path: Path
    seen_at: Path
    """Where a command sees it."""
    lower: tuple[Path, ...] = ()
    """If it is the top layer of an overlay, the other layers."""
    skipped: tuple[str, ...] = ()

    def covers_a_file(self, name: str) -> bool:
        """Whether this entry of a top layer changes or hides something in a lower one."""
        if not any(os.path.lexists(layer / name) for layer in self.lower):
            return False
        entry = self.path / name
        # A folder appears in the top layer to hold new files. An opaque one was made anew.
        is_folder = entry.is_dir() and not entry.is_symlink()
        return not is_folder or any(key.endswith("overlay.opaque") for key in os.listxattr(entry))


class Writes:
    """What was written since this was made. Paths are as a command sees them."""

    def __init__(self, folders: Iterable[WritableFolder]) -> None:
        self._before = {folder: Snapshot(folder.path, folder.skipped) for folder in folders}

    def find(self) -> tuple[list[Path], list[Path]]:
        """The paths that were added, and those that were changed or removed."""
        added: list[Path] = []
        changed: list[Path] = []
        for folder, before in self._before.items():
            new, altered = before.changes()
            changed += (folder.seen_at / name for name in altered)
            for name in new:
                if folder.covers_a_file(name):
                    changed.append(folder.seen_at / name)
                elif not any(os.path.lexists(layer / name) for layer in folder.lower):
                    added.append(folder.seen_at / name)
        return added, changed
