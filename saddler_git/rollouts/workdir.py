"""The folder behind `SADDLER_CASE`, `SADDLER_WORK` and `SADDLER_OUT`."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from saddler_git.model.cases import Case
from saddler_git.process.scratch import remove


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

    def create(self, case: Case) -> None:
        self.out.mkdir()
        if case.files:
            shutil.copytree(case.files, self.work, symlinks=True)
        else:
            self.work.mkdir()

    def write_case(self, case: Case, repeat: int, *, with_expected: bool) -> dict[str, str]:
        """Write case.json, with `expected` only if asked, and return the SADDLER_* variables."""
        optional = {"expected": case.expected if with_expected else None, "files": case.files}
        fields = {"id": case.id, "input": case.input}
        fields |= {key: value for key, value in optional.items() if value is not None}
        file = self.path / "case.json"
        remove(file)  # The agent may have put a link in its place.
        file.write_text(json.dumps(case.extra | fields))
        paths = {"SADDLER_CASE": file, "SADDLER_WORK": self.work, "SADDLER_OUT": self.out}
        return {key: str(path) for key, path in paths.items()} | {"SADDLER_REPEAT": str(repeat)}
