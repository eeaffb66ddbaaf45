"""Apply rubrics on the driver, which has the optimizer's key, to output that a node has masked."""

from pathlib import Path

from msgspec.structs import replace

from saddler_git.config.settings import CustomJudge, RunSettings
from saddler_git.model.cases import Case
from saddler_git.model.ports import Grader
from saddler_git.model.steps import Outcome
from saddler_git.model.text import printable
from saddler_git.process.children import Children
from saddler_git.rollouts.judges.kinds import AgentOutput, RubricJudge
from saddler_git.rollouts.judges.retries import RetryingJudge
from saddler_git.rollouts.judges.scoring import with_metric
from saddler_git.rollouts.local import FEEDBACK_CHARACTERS
from saddler_git.rollouts.trace import STDOUT
from saddler_git.rollouts.workdir import Workdir


class DriverRubrics:
    """Replaces the scores that a node's placeholder gave."""

    def __init__(self, run: RunSettings, grader: Grader | None, children: Children) -> None:
        self._judges: dict[str | None, RetryingJudge] = {}
        for metric, setting in [(None, run.judge), *run.metrics.items()]:
            if isinstance(setting, CustomJudge) and setting.rubric:
                assert grader, "a rubric needs a grader"
                judge = RubricJudge(setting.rubric, grader, run.retry_on)
                self._judges[metric] = RetryingJudge(judge, run.retries, children.pause)

    def graded(
        self, outcome: Outcome, case: Case, trace: Path, metric: str | None = None
    ) -> Outcome:
        if metric not in self._judges or outcome.status != "scored":
            return outcome
        grade = self._grade(metric, case, trace)
        return replace(
            outcome,
            status=grade.status,
            score=grade.score,
            feedback=printable(grade.feedback)[:FEEDBACK_CHARACTERS],
            usage=outcome.usage + grade.usage,
            unjudged=grade.unjudged,
        )

    def with_metrics(self, outcome: Outcome, case: Case, trace: Path) -> Outcome:
        real = {name: value for name, value in outcome.metrics.items() if name not in self._judges}
        outcome = replace(outcome, metrics=real)
        for metric in filter(None, self._judges) if outcome.status == "scored" else ():
            outcome = with_metric(outcome, metric, self._grade(metric, case, trace))
        return outcome

    def _grade(self, metric: str | None, case: Case, trace: Path) -> Outcome:
        output = AgentOutput(case, 0, (trace / STDOUT).read_bytes(), Workdir(trace))
        return self._judges[metric](output)
