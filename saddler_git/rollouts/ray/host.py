"""What runs on each node: a `LocalRunner`, on the files that were sent to it."""

import logging
import os
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from saddler_git.config.project import Project
from saddler_git.config.scope import Scope
from saddler_git.config.settings import Settings
from saddler_git.model.cases import Case
from saddler_git.model.errors import SaddlerError, Unfinished, UsageError
from saddler_git.model.money import FREE
from saddler_git.model.steps import Outcome
from saddler_git.process.environment import expanded
from saddler_git.process.scratch import Scratch
from saddler_git.rollouts.canary import Canary
from saddler_git.rollouts.local import LocalRunner
from saddler_git.rollouts.ray.file_transfer import Manifest, Store, read_files, write_files


@dataclass(frozen=True)
class Orders:
    """Paths are those of the driver, the machine where the command was typed."""

    root: Path
    config: str
    settings: Settings
    scope: Scope
    seed: str
    private: tuple[Path, ...]
    """To hide, for a node may be that machine or share its disk."""
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Parcel:
    """A tree, a fixture or a linked path."""

    manifest: Manifest
    paths: tuple[str, ...] = ()
    """Of a tree, as git lists them."""


@dataclass(frozen=True)
class Reply:
    value: object = None
    error: SaddlerError | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _Replica(Project):
    original: Scope
    """Which took the driver's disk to work out."""

    @cached_property
    def scope(self) -> Scope:
        return self.original


class _Depot:
    """`Trees`, without a repository."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder

    def add(self, tree: str, parcel: Parcel) -> None:
        (self._folder / tree).write_bytes(pickle.dumps(parcel))

    def extract(self, tree: str, into: Path, keep: Callable[[str], bool]) -> None:
        into.mkdir(parents=True, exist_ok=True)
        self._store.lay(self._parcel(tree).manifest, into, keep)

    def paths(self, tree: str) -> list[str]:
        return list(self._parcel(tree).paths)

    def diff(self, old: str, new: str, keep: Callable[[str], bool]) -> str:
        raise AssertionError("a runner compares no trees")

    def _parcel(self, tree: str) -> Parcel:
        parcel: Parcel = pickle.loads((self._folder / tree).read_bytes())
        return parcel


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.said: tuple[str, ...] = ()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.said:
            self.said += (text,)


class Host:
    """It has its process to itself."""

    def __init__(self) -> None:
        self._scratch, self._warnings = Scratch(), _Warnings()
        self._store, self._home = Store(self._scratch.make()), self._scratch.make()
        self._depot = _Depot(self._store, self._scratch.make())
        self._opened: list[LocalRunner] = []
        logging.getLogger("saddler_git").addHandler(self._warnings)

    def serve(self, method: str, *arguments: object) -> Reply:
        try:
            return Reply(getattr(self, method)(*arguments), warnings=self._warnings.said)
        except SaddlerError as error:
            return Reply(error=error)
        except OSError as error:
            return Reply(error=Unfinished(f"{error}.", "Check its free space under TMPDIR."))

    def greet(self, wanted: str) -> None:
        if (ours := version("saddler-git")) != wanted:
            raise UsageError(f"It has saddler-git {ours}.", f"Install {wanted} there.")

    def receive(self, load: list[tuple[str, bytes]]) -> None:
        self._store.receive(load)

    def unpack(self, name: str | Path, parcel: Parcel) -> None:
        """`name` is a tree, or a path of the driver's."""
        if isinstance(name, Path):
            self._store.lay(parcel.manifest, self._here(name))
        else:
            self._depot.add(name, parcel)

    def open(self, orders: Orders) -> bool:
        """Once the seed and the linked paths are here. Returns whether there is a sandbox."""
        os.environ.update(orders.variables)
        expanded(orders.settings.run.env)
        root, scope = self._here(orders.root), orders.scope
        # The checks of a set-up look at the user's files, for which the seed's stand in.
        self._depot.extract(
            orders.seed, root, lambda path: not (scope.is_case_file(path) or scope.is_linked(path))
        )
        project = _Replica(root, orders.config, root, orders.settings, original=scope)
        runner = LocalRunner(
            project, self._depot, orders.seed, private=orders.private, grader=_Ungraded()
        )
        self._opened.append(runner)
        runner.check()
        return runner.sandboxed

    def run(self, tree: str, case: Case, repeat: int) -> tuple[Outcome, dict[str, bytes]]:
        with self._scratch.folder() as trace:
            return self._opened[0].run(tree, self._moved(case), repeat, trace), read_files(trace)

    def rescore(self, case: Case, files: Mapping[str, bytes]) -> Outcome | None:
        with self._scratch.folder() as trace:
            write_files(files, trace)
            return self._opened[0].rescore(self._moved(case), trace)

    def verify(self, tree: str) -> str | None:
        return self._opened[0].verify(tree)

    def canary(self, case: Case, repeat: int) -> Canary:
        return self._opened[0].canary(self._moved(case), repeat)

    def close(self) -> None:
        for runner in self._opened:
            runner.close()
        self._scratch.close()

    def _here(self, path: Path) -> Path:
        return self._home / path.relative_to(path.anchor)

    def _moved(self, case: Case) -> Case:
        return replace(case, files=case.files and str(self._here(Path(case.files))))


class _Ungraded:
    """The driver, which has the optimizer's key, replaces these scores."""

    def grade(self, rubric: str, case: Case, output: str) -> Outcome:
        return Outcome("scored", 0.0, usage=FREE)

    def close(self) -> None:
        pass
