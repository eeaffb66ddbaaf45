"""Keep a bounded number of warm agents, and lend each to one rollout at a time."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from saddler_git.rollouts.capture.agent_recorder import AgentRecorder
from saddler_git.rollouts.capture.recording import RecorderSlot
from saddler_git.rollouts.checkout import CheckoutSpec, Isolation
from saddler_git.rollouts.checkout_builder import CheckoutBuilder
from saddler_git.rollouts.warm.function import CannotFork, WarmFunction, warn_of_imports
from saddler_git.rollouts.warm.process import StartFailed
from saddler_git.rollouts.warm.service import WarmService

FEWEST_KEPT = 4


@dataclass(frozen=True)
class Worker:
    spec: CheckoutSpec
    agent: WarmFunction | WarmService
    slot: RecorderSlot
    stack: ExitStack
    """Closing it ends the process, and then gives back its slot and its checkout."""

    @property
    def is_intact(self) -> bool:
        process = self.agent.process
        return not (process.ended.is_set() or process.checkout.missing())


class WarmPool:
    """Keeps up to two processes per job, so that a parent and its child can both stay warm."""

    def __init__(
        self, builder: CheckoutBuilder, isolation: Isolation, recorder: AgentRecorder
    ) -> None:
        self._builder, self._isolation, self._recorder = builder, isolation, recorder
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        """Ordered from least to most recently used."""
        self._busy = self._most_busy = 0
        self._cannot_fork: set[str] = set()
        self._timed_out: dict[CheckoutSpec, StartFailed] = {}
        """Starts that are too slow to try again for each rollout."""
        self._started: set[str] = set()

    @contextmanager
    def worker(self, spec: CheckoutSpec) -> Iterator[Worker]:
        """Raises `SetupFailed` or `StartFailed`."""
        with self._lock:
            self._busy += 1
            self._most_busy = max(self._most_busy, self._busy)
        worker, is_kept = None, False
        try:
            worker = self._take(spec) or self._start(spec)
            yield worker
            worker.agent.process.checkout.check_links()
            is_kept = not spec.corrupted and worker.agent.finish_rollout()
        finally:
            if worker and not is_kept:
                worker.stack.close()
            with self._lock:
                self._busy -= 1
                if worker and is_kept:
                    self._idle.append(worker)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for worker in idle:
            worker.stack.close()

    def _take(self, spec: CheckoutSpec) -> Worker | None:
        """An idle worker for this checkout. If there is none, make room for a new one."""
        with self._lock:
            matching = [worker for worker in self._idle if worker.spec == spec]
            is_full = len(self._idle) + self._busy > max(FEWEST_KEPT, 2 * self._most_busy)
            if not (chosen := matching[-1:] or self._idle[:is_full]):
                return None
            self._idle.remove(worker := chosen[0])
        if matching and worker.is_intact:
            return worker
        worker.stack.close()
        return None

    def _start(self, spec: CheckoutSpec) -> Worker:
        if failure := self._timed_out.get(spec):
            raise failure
        try:
            worker = self._new_worker(spec)
        except CannotFork as obstacle:
            warn_of_imports(f"its import leaves {obstacle}, which rollouts cannot share")
            self._cannot_fork.add(spec.tree)
            worker = self._new_worker(spec)
        except StartFailed as failure:
            end = failure.result.exit
            if end.timed_out and not end.slept and spec.tree not in self._started:
                self._timed_out[spec] = failure
            raise
        self._started.add(spec.tree)
        return worker

    def _new_worker(self, spec: CheckoutSpec) -> Worker:
        builder, run = self._builder, self._builder.run
        with ExitStack() as stack:
            # Any rollout may ask what was read, and the files are read mostly at the start.
            lasting = self._isolation.checkout(spec, watch=True, lasting=True)
            checkout = stack.enter_context(lasting)
            slot = stack.enter_context(self._recorder.slot())
            agent: WarmFunction | WarmService
            if run.serve:
                agent = WarmService(run.serve, run.timeout, checkout, slot.variables, stack)
            else:
                once = spec.tree not in self._cannot_fork
                agent = WarmFunction(builder, checkout, slot.variables, stack, imports_once=once)
            return Worker(spec, agent, slot, stack.pop_all())
