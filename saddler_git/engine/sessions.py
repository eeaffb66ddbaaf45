"""Holds optimizer sessions: within the budget, stored when they end, and never twice."""

import textwrap
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from time import monotonic
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from saddler_git.engine.patch_checks import PatchChecks
from saddler_git.engine.rollouts import RolloutScheduler
from saddler_git.engine.run import Run
from saddler_git.evodag.git import GitError
from saddler_git.evodag.workspace import Workspace
from saddler_git.model.candidates import Candidate
from saddler_git.model.errors import OptimizerFailed, UsageError
from saddler_git.model.money import FREE, Usage
from saddler_git.model.patches import Patch
from saddler_git.model.steps import Rollout, Session
from saddler_git.model.tasks import AnyTask, Diagnose, Diagnosis, Resolve
from saddler_git.model.value import digest
from saddler_git.optimizer.optimizer import Optimizer
from saddler_git.process.scratch import Scratch

_TRIES, _TRIES_TO_STORE = 3, 10


@dataclass(frozen=True)
class Request:
    task: AnyTask
    key: str
    position: int
    iteration: int
    """The attempt at a patch that this is, or else the latest one."""
    refused: Session | None = None
    """The attempt before this one."""


class SessionScheduler:
    def __init__(self, scheduler: RolloutScheduler, optimizer: Optimizer, run: Run) -> None:
        self._components, self._ledger, self._budget_guard = (
            scheduler.components,
            scheduler.ledger,
            scheduler.budget_guard,
        )
        self._scheduler, self._optimizer, self._run = scheduler, optimizer, run
        self._history = run.history
        self.inspector = PatchChecks(scheduler.components)
        self._scratch = scheduler.components.enter_context(closing(Scratch()))
        self._closing = threading.Event()
        self._asked: Counter[str] = Counter()

    def close(self) -> None:
        self._closing.set()
        self._optimizer.close()

    def request(self, task: AnyTask, refused: Session | None = None) -> Request:
        """Name a session by its round and its content, so that the round finds it again."""
        what = [_identity(getattr(task, field.name)) for field in fields(task)]
        name = digest(self._history.round, task.key_name, what, refused and refused.key)
        self._asked[name] += 1
        key, iteration = digest(name, self._asked[name]), self._budget_guard.spend.iterations
        return Request(task, key, next(self._scheduler.positions), iteration, refused)

    def stored(self, request: Request) -> Session | None:
        return self._ledger.sessions.get(request.key)

    def hold(self, request: Request) -> Session:
        """Only `diagnose` has no rule to fall back on, so only it is tried again after a crash."""
        if session := self.stored(request):
            return session
        for _ in range(_TRIES):
            last = self._sit(request)
            if last.key == request.key or self._closing.is_set():
                return last
        raise OptimizerFailed(
            f"The optimizer failed {_TRIES} times in a row.",
            f"\n{textwrap.indent(last.problem.strip(), '    ')}\n\n"
            "Mend it and repeat the command. What was paid for is kept.",
        )

    def _sit(self, request: Request) -> Session:
        task, began = request.task, monotonic()
        with (
            self._budget_guard.admit(task.kind),
            self._ledger.traces.draft() as trace,
            self._workspace(request) as (folder, snapshot),
        ):
            answer = self._optimizer.hold(
                task,
                self._history,
                workspace=folder,
                trace=trace,
                iteration=request.iteration,
                refusal=request.refused.problem if request.refused else "",
                verify=self._self_check(task, snapshot),
                max_usd=self._budget_guard.usd_left,
            )
            cut_off = self._closing.is_set() and answer.status == "failed"
            if cut_off and answer.usage in (Usage(), FREE):
                raise CancelledError  # like any step in flight, it leaves no record
            # A session that never got to work is paid for, but does not stand for the request.
            crashed = answer.status == "failed" and not answer.attempted
            void = answer.status == "failed" and (
                answer.fatal or cut_off or (crashed and isinstance(task, Diagnose))
            )
            tree = patch = None
            try:
                if not void:
                    tree, patch = self._secure(request, answer.reply, snapshot)
            except (GitError, OSError) as error:
                problem = f"Its work could not be stored: {error}"
                answer, void = replace(answer, status="failed", problem=problem), True
            session = Session(
                key=uuid4().hex[:20] if void else request.key,
                kind=task.kind,
                status=answer.status,
                model=answer.model,
                iteration=request.iteration if isinstance(task, Diagnose) and not void else None,
                reply=answer.reply,
                tree=tree,
                patch=patch,
                problem=answer.problem,
                usage=answer.usage,
                seconds=round(monotonic() - began, 3),
                position=request.position,
                minutes=self._budget_guard.minutes,
            )
            self._ledger.pay(session, trace)
            self._budget_guard.charge(session)
        if tree:
            self._run.refs.pin(tree)
        if answer.fatal:
            raise UsageError(answer.problem)
        return session

    def _secure(
        self, request: Request, reply: dict[str, object] | None, snapshot: Callable[[], str | None]
    ) -> tuple[str | None, Patch | None]:
        """The workspace is the patch's only copy, and a `git gc` may take what is made of it."""

        def store() -> tuple[str | None, Patch | None]:
            if tree := snapshot():
                self._run.backups.keep(tree, self._history.seed.tree)
            return tree, self._patch(request, reply, tree)

        for _ in range(_TRIES_TO_STORE):
            try:
                return store()
            except GitError:
                self._run.backups.restore()  # it may have taken the parent too
        return store()

    @contextmanager
    def _workspace(self, request: Request) -> Iterator[tuple[Path, Callable[[], str | None]]]:
        task, project = request.task, self._components.project

        def visible(path: str) -> bool:
            return not (project.scope.is_protected(path) or project.scope.is_linked(path))

        with self._scratch.folder() as folder:
            (folder / project.prefix).mkdir(parents=True, exist_ok=True)
            if not isinstance(task, Diagnose | Resolve):
                yield folder, lambda: None
                return
            tree = task.parent.tree if isinstance(task, Diagnose) else task.tree
            yield folder, Workspace(self._components.repository, tree, folder, visible).snapshot

    def _self_check(
        self, task: AnyTask, snapshot: Callable[[], str | None]
    ) -> Callable[[], str | None] | None:
        if not isinstance(task, Diagnose | Resolve):
            return None
        start = task.parent.tree if isinstance(task, Diagnose) else task.tree
        return lambda: self.inspector.check(start, snapshot() or start)

    def _patch(
        self, request: Request, reply: dict[str, object] | None, tree: str | None
    ) -> Patch | None:
        if not (isinstance(task := request.task, Diagnose) and reply and tree):
            return None
        told = msgspec.convert(reply, Diagnosis)
        files = tuple(self._components.repository.changed(task.parent.tree, tree))
        kind = self.inspector.patch_type(told.patch_type, task.patch_types, files)
        explanation = "\n\n".join(filter(None, (told.explanation, told.prediction)))
        kind = kind or told.patch_type
        return Patch(tree, request.iteration, told.title, told.diagnosis, kind, explanation, files)


def _identity(value: object) -> object:
    """Leaves out what differs when a round is entered again: commit ids and timings."""
    if isinstance(value, tuple):
        return [_identity(each) for each in value]
    if isinstance(value, Candidate):
        return value.tree
    return value.key if isinstance(value, Rollout) else value
