"""Run the user's agent on one case, be it a command, a function or a service."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from saddler_git.config.settings import BatchRunSettings
from saddler_git.model.cases import Case
from saddler_git.process.children import Cancelled
from saddler_git.rollouts.capture.agent_recorder import AgentRecorder
from saddler_git.rollouts.capture.recording import Captured, RecorderSlot
from saddler_git.rollouts.checkout import Checkout, CheckoutSpec, CommandResult, Isolation
from saddler_git.rollouts.checkout_builder import CheckoutBuilder
from saddler_git.rollouts.judges.text import as_text
from saddler_git.rollouts.turns import Ask, Replies, converse
from saddler_git.rollouts.warm.batch import BatchPool
from saddler_git.rollouts.warm.function import WarmFunction
from saddler_git.rollouts.warm.pool import WarmPool
from saddler_git.rollouts.workdir import Workdir


@dataclass(frozen=True)
class AgentRun:
    replies: Replies
    captured: Captured
    watched: frozenset[str]
    read: frozenset[str]
    """The watched files that were read. A warm agent may have read them in an earlier rollout."""
    missing: list[str]


@dataclass(frozen=True)
class _Ready:
    """An agent that is ready for one rollout."""

    ask: Ask
    slot: RecorderSlot
    workdir: Workdir
    checkouts: tuple[Checkout, ...]


class Agent:
    def __init__(self, builder: CheckoutBuilder, isolation: Isolation) -> None:
        self._run, self._isolation, self._recorder = builder.run, isolation, AgentRecorder(builder)
        self._pool = WarmPool(builder, isolation, self._recorder)
        self._batches = BatchPool(builder, isolation)
        self.started: set[str] = set()
        """Trees on which the agent has got as far as a case."""

    def run(
        self, spec: CheckoutSpec, case: Case, repeat: int, workdir: Workdir, *, watch: bool
    ) -> AgentRun:
        """Raises `SetupFailed` or `StartFailed`."""
        with self._prepare(spec, case, workdir, watch) as ready:
            self.started.add(spec.tree)
            with ready.slot.record() as recording:
                replies = converse(ready.ask, case, repeat, ready.workdir, self._run)
                if self._run.serve:
                    recording.await_reports()
            checkouts = ready.checkouts
            watched = frozenset(path for each in checkouts for path in each.watched)
            read = frozenset(path for each in checkouts for path in each.read())
            missing = sorted({path for each in checkouts for path in each.missing()})
        return AgentRun(replies, recording.captured(), watched, read, missing)

    def close(self) -> None:
        self._pool.close()
        self._batches.close()
        self._recorder.close()

    def _prepare(
        self, spec: CheckoutSpec, case: Case, workdir: Workdir, watch: bool
    ) -> AbstractContextManager[_Ready]:
        if isinstance(self._run, BatchRunSettings):
            return self._batched(spec, case, workdir)
        prepare = self._warm if self._run.function or self._run.serve else self._cold
        return prepare(spec, workdir, watch)

    @contextmanager
    def _batched(self, spec: CheckoutSpec, case: Case, workdir: Workdir) -> Iterator[_Ready]:
        with (
            self._batches.batch(spec, case.id) as batch,
            self._recorder.slot() as slot,
            workdir.moved_to(batch.new_folder()) as lent,
        ):
            yield _Ready(batch.call, slot, lent, (batch.process.checkout,))

    @contextmanager
    def _cold(self, spec: CheckoutSpec, workdir: Workdir, watch: bool) -> Iterator[_Ready]:
        with self._isolation.checkout(spec, watch=watch) as checkout, self._recorder.slot() as slot:
            ask = partial(self._run_command, checkout, workdir, slot)
            yield _Ready(ask, slot, workdir, (checkout,))

    @contextmanager
    def _warm(self, spec: CheckoutSpec, workdir: Workdir, watch: bool) -> Iterator[_Ready]:
        with self._pool.worker(spec) as worker, ExitStack() as stack:
            agent, slot, process = worker.agent, worker.slot, worker.agent.process
            lent = stack.enter_context(workdir.moved_to(process.workdir.path))
            if isinstance(agent, WarmFunction):
                yield _Ready(agent.call, slot, lent, (process.checkout,))
            else:
                client = stack.enter_context(self._isolation.checkout(spec, watch=watch))
                ask = partial(agent.call, partial(self._run_command, client, lent, slot))
                yield _Ready(ask, slot, lent, (process.checkout, client))
            if process.checkout.children.stopped:
                raise Cancelled  # We ended the process, so what it answered must not be scored.

    def _run_command(
        self,
        checkout: Checkout,
        workdir: Workdir,
        slot: RecorderSlot,
        input: object,
        timeout: float,
        variables: Mapping[str, str],
    ) -> CommandResult:
        assert self._run.command is not None, "an adapter is turned into a command before this"
        stdin = ("" if input is None else as_text(input)).encode(errors="replace")
        env = {**variables, **slot.variables}
        return checkout.run(
            self._run.command, timeout, stdin=stdin, variables=env, shared=workdir.path
        )
