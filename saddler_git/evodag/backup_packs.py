"""Back up the git objects of patches and candidates, as packs beside the journal's file.

A concurrent `git gc --prune=now` deletes objects that were written after it looked at the refs.
"""

from saddler_git.evodag.journal import Journal


class BackupPacks:
    def __init__(self, journal: Journal) -> None:
        self._git, self._folder = journal.repository.git, journal.folder / "spares"

    def keep(self, new: str, *old: str) -> None:
        """Copy the objects of a tree or commit that the `old` ones do not have."""
        revisions = "".join(f"{name}\n" for name in (new, *(f"^{each}" for each in old)))
        pack = self._git.raw("pack-objects", "-q", "--revs", "--stdout", stdin=revisions.encode())
        self._folder.mkdir(exist_ok=True)
        (self._folder / f"{new}.pack").write_bytes(pack)

    def restore(self) -> None:
        for pack in self._folder.glob("*.pack"):
            # Errors are ignored: a truncated pack belongs to a step that never reached the journal.
            self._git.raw("unpack-objects", "-q", stdin=pack.read_bytes(), ok=(0, 1, 128))
