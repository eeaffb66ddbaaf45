"""Start the user's agent on one case, and record its calls."""

from msgspec.structs import replace

from saddler_git.model.cases import Case
from saddler_git.rollouts.capture.agent_recorder import AgentRecorder
from saddler_git.rollouts.capture.recording import Captured
from saddler_git.rollouts.checkout import Checkout, CommandResult
from saddler_git.rollouts.checkout_builder import CheckoutBuilder
from saddler_git.rollouts.judges.text import as_text
from saddler_git.rollouts.workdir import Workdir


class Agent:
    def __init__(self, builder: CheckoutBuilder) -> None:
        self._run, self._recorder = builder.run, AgentRecorder(builder)

    def run(
        self, checkout: Checkout, case: Case, repeat: int, workdir: Workdir
    ) -> tuple[CommandResult, Captured]:
        command, timeout = self._run.command, self._run.timeout
        assert command is not None, "an adapter is turned into a command before this"
        text = "" if case.input is None else as_text(case.input)
        stdin, shown = text.encode(errors="replace"), replace(case, files=None)
        env = workdir.write_case(shown, repeat, with_expected=not self._run.judge)
        with self._recorder.rollout() as (variables, captured):
            env |= variables
            result = checkout.run(command, timeout, stdin=stdin, variables=env, shared=workdir.path)
        return result, captured()

    def close(self) -> None:
        self._recorder.close()
