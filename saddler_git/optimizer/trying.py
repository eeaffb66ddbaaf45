"""What the `try` tool answers: each rollout's score and feedback, and where its trace is."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from saddler_git.model.errors import OutOfBudget, SaddlerError
from saddler_git.model.ports import Traces
from saddler_git.model.steps import Rollout
from saddler_git.model.text import one_line
from saddler_git.optimizer.read_access import ReadAccess
from saddler_git.optimizer.task_inputs import copy_trace
from saddler_git.optimizer.tools import Action, Try

RunCases = Callable[[Sequence[str]], list[Rollout]]


def trying(run: RunCases, access: ReadAccess, traces: Traces, folder: Path) -> Action:
    numbers = count()

    def line(rollout: Rollout) -> str:
        copy_trace(traces, rollout, trace := folder / str(next(numbers)))
        score = "no score" if rollout.score is None else f"score {rollout.score:g}"
        return f"{rollout.case}: {score}, trace in {trace}\n  {one_line(rollout.feedback)}"

    def answer(cases: Sequence[str]) -> str:
        try:
            return "\n".join(map(line, run(cases)))
        except OutOfBudget:
            return "The budget has no room for this. Finish with what you know."
        except SaddlerError as error:
            return f"Error: {access.refusal(str(error))}"

    return Action("try", Try, answer)
