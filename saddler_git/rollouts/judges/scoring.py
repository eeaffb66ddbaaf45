"""Choose the judge that `run.judge` names, and score a rollout however it ended."""

from saddler_git.config.cases.answers import answer_problem
from saddler_git.config.settings import CustomJudge, RunSettings
from saddler_git.model.cases import Case
from saddler_git.model.money import FREE
from saddler_git.model.ports import Grader
from saddler_git.model.steps import Outcome
from saddler_git.process.children import Children
from saddler_git.rollouts.checkout import Isolation, SetupFailed
from saddler_git.rollouts.judges import kinds
from saddler_git.rollouts.judges.expressions import require_math_verify
from saddler_git.rollouts.judges.kinds import AgentOutput, Judge
from saddler_git.rollouts.trace import TraceRecord

NOT_STARTED = (126, 127)


class Scoring:
    def __init__(
        self,
        run: RunSettings,
        isolation: Isolation,
        seed: str,
        grader: Grader | None,
        children: Children,
    ) -> None:
        self._setting = run.judge
        self._judge: Judge
        match run.judge:
            case None:
                self._judge = kinds.self_scored
            case "exit-code":
                self._judge = kinds.exit_code
            case str(name):
                if name == "math":
                    require_math_verify()
                self._judge = kinds.TextMatchJudge(name)
            case CustomJudge(command=command) if command:
                script = kinds.CommandJudge(command, run.timeout, isolation, seed, run.price)
                self._judge = kinds.RetryingJudge(script, run.retries, children)
            case CustomJudge(rubric=rubric):
                assert rubric and grader, "a rubric needs a grader"
                model = kinds.RubricJudge(rubric, grader)
                self._judge = kinds.RetryingJudge(model, run.retries, children)

    def refusal(self, case: Case) -> Outcome | None:
        """An `invalid` outcome if the judge could not score this case, so it need not be run."""
        judge = self._judge
        if case.legacy_judge and case.expected is not None:
            return None  # Its run has accepted this answer, by the rules of that time.
        if isinstance(judge, kinds.TextMatchJudge) and (
            why := answer_problem(judge.name, case.expected)
        ):
            cause = f"`judge: {self._setting}` needs the case's `expected`, which {why}."
            return Outcome("invalid", feedback=cause, usage=FREE)
        return None

    def reads_files(self, record: TraceRecord) -> bool:
        """Whether scoring this rollout needs its files as well as its standard output."""
        by_command = isinstance(self._setting, CustomJudge) and bool(self._setting.command)
        return not record.failure and (self._setting is None or by_command)

    def score(self, record: TraceRecord, answer: AgentOutput) -> Outcome:
        if record.failure:
            ran_through = not record.timed_out and record.exit_code not in NOT_STARTED
            is_verdict = self._setting == "exit-code" and ran_through
            return Outcome("scored" if is_verdict else "crashed", 0.0, record.failure, FREE)
        try:
            return self._judge(answer)
        except SetupFailed as failure:
            return Outcome("invalid", feedback=f"For the judge, {failure}", usage=FREE)
