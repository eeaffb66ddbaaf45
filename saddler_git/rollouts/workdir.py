"""The folder behind `SADDLER_CASE`, `SADDLER_WORK` and `SADDLER_OUT`."""

import errno
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from saddler_git.config.cases.identity import folder_digest
from saddler_git.model.cases import Case
from saddler_git.model.errors import Unfinished
from saddler_git.process.disk import reason
from saddler_git.process.scratch import remove

FIXTURE_PAUSES = (0, 0.5, 1, 2, 4, 8)
"""Seconds to wait before each try at copying a fixture."""


@dataclass(frozen=True)
class Workdir:
    """The scratch folder that an agent, and then its judge, work in."""

    path: Path

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def out(self) -> Path:
        return self.path / "out"

    def create(self, case: Case, pause: Callable[[float], None]) -> None:
        """Fixtures are copied from the user's files, which a `git checkout` can change for a while.

        So the copy is compared with the case as it was read, and made again if it differs.
        """
        self.out.mkdir()
        if not case.files:
            return self.work.mkdir()
        for seconds in FIXTURE_PAUSES:
            pause(seconds)
            if self._copy_fixture(Path(case.files), case.files_digest):
                return None
            remove(self.work)
        raise changed_fixture(Path(case.files))

    @contextmanager
    def moved_to(self, path: Path) -> Iterator["Workdir"]:
        """Lend the folder to a process that was started with `path` in its variables."""
        remove(path)
        self.path.rename(path)
        try:
            yield Workdir(path)
        finally:
            path.rename(self.path)

    def _copy_fixture(self, fixture: Path, expected: str | None) -> bool:
        try:
            shutil.copytree(fixture, self.work, symlinks=True)
        except OSError as error:
            if os.strerror(errno.ENOENT) in reason(error) or not fixture.is_dir():
                return False
            raise
        return expected in (None, folder_digest(self.work))

    def write_case(self, case: Case, repeat: int, *, with_expected: bool) -> dict[str, str]:
        """Write case.json, with `expected` only if asked, and return the SADDLER_* variables."""
        optional = {"expected": case.expected if with_expected else None, "files": case.files}
        fields = {"id": case.id, "input": case.input}
        fields |= {key: value for key, value in optional.items() if value is not None}
        file = self.path / "case.json"
        remove(file)  # The agent may have put a link in its place.
        file.write_text(json.dumps(case.extra | fields))
        return self.variables | {"SADDLER_REPEAT": str(repeat)}

    @property
    def variables(self) -> dict[str, str]:
        paths = {"CASE": self.path / "case.json", "WORK": self.work, "OUT": self.out}
        return {f"SADDLER_{key}": str(path) for key, path in paths.items()}


def changed_fixture(fixture: Path) -> Unfinished:
    return Unfinished(
        f"The fixture {fixture} has changed or is gone since this command began.",
        "Put it back, say by checking out the earlier branch, and repeat the command.",
    )
