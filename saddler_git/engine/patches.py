"""Get usable patches from the optimizer: ask, inspect, and give a refused one a second try."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import count

from saddler_git.engine.progress import Progress
from saddler_git.engine.rollouts import RolloutScheduler
from saddler_git.engine.sessions import Request, SessionScheduler
from saddler_git.model.errors import OutOfBudget
from saddler_git.model.events import Discarded
from saddler_git.model.history import History
from saddler_git.model.patches import PATCH_TYPES, Patch
from saddler_git.model.steps import Session, Trial
from saddler_git.model.tasks import Diagnose


class Patcher:
    """Serves one round."""

    def __init__(
        self,
        desk: SessionScheduler,
        scheduler: RolloutScheduler,
        history: History,
        pool: ThreadPoolExecutor,
        progress: Progress,
    ) -> None:
        self._desk, self._scheduler, self._history = desk, scheduler, history
        self._pool, self._progress = pool, progress
        self._written: set[str] = set()

    def patch(self, tasks: Sequence[Diagnose]) -> list[Patch | None]:
        first, spent = self._attempt({i: self._desk.request(task) for i, task in enumerate(tasks)})
        if spent and not first:
            raise spent
        refused = {i: s for i, s in first.items() if not s.patch and s.status != "declined"}
        second, _ = self._attempt({i: self._desk.request(tasks[i], s) for i, s in refused.items()})
        sessions = first | second
        return [sessions[i].patch if i in sessions else None for i in range(len(tasks))]

    def _attempt(
        self, requests: dict[int, Request]
    ) -> tuple[dict[int, Session], OutOfBudget | None]:
        """The sessions that the budget allowed, and the limit that stopped the others."""
        unpaid = [i for i, request in requests.items() if not self._desk.stored(request)]
        allowed = (
            [] if self._history.stalled else unpaid[: self._scheduler.budget_guard.iterations_left]
        )
        spent = OutOfBudget("iterations") if allowed != unpaid else None
        taken = {step.iteration for step in self._history.open if isinstance(step, Session)}
        numbers = (n for n in count(self._history.spend.iterations + 1) if n not in taken)
        numbered = [replace(self._traced(requests[i]), iteration=next(numbers)) for i in allowed]
        if allowed:
            self._progress.begin("diagnose", len(allowed))
        for future in wait([self._pool.submit(self._desk.hold, r) for r in numbered]).done:
            try:
                future.result()
            except OutOfBudget as error:
                spent = error
        held = {i: request for i, request in requests.items() if self._desk.stored(request)}
        return {i: self._inspect(request) for i, request in held.items()}, spent

    def _traced(self, request: Request) -> Request:
        """A fetched run has no traces, and a rollout costs far less than a blind patch."""
        task, history = request.task, self._history
        assert isinstance(task, Diagnose)
        kept = [
            rollout for rollout in task.evidence if rollout.key in self._scheduler.ledger.traces
        ]
        trials = [
            Trial(task.parent.tree, r.case, history.started.dice.repeat(history.round, r.repeat))
            for r in task.evidence
            if r not in kept
        ]
        again = [r for r in self._scheduler.run(trials, "retrace") if r.score is not None]
        return replace(request, task=replace(task, evidence=(*again, *kept)))

    def _inspect(self, request: Request) -> Session:
        """This follows the session's record, so that a kill during `verify` loses nothing."""
        ledger, task = self._scheduler.ledger, request.task
        assert isinstance(task, Diagnose)
        if patch := ledger.sessions[request.key].patch:
            if problem := self._problem(task, patch):
                ledger.write(Discarded((request.key,), problem))
            else:
                self._written.add(patch.tree)
        return ledger.sessions[request.key]

    def _problem(self, task: Diagnose, patch: Patch) -> str | None:
        if problem := self._desk.inspector.check(task.parent.tree, patch.tree):
            return problem
        if patch.tree in self._written or any(
            c.tree == patch.tree for c in self._history.candidates
        ):
            return "This very harness was tried before."
        if not self._desk.inspector.patch_type(patch.patch_type, task.patch_types, patch.files):
            types = ", ".join(f"{kind} ({PATCH_TYPES[kind][1]} files)" for kind in task.patch_types)
            return f"The patch is not of a type that is allowed now: {types}."
        return None
