"""From what an agent did to a score. A judge's outcome holds the judge's own cost alone."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from saddler_git.config.settings import Command
from saddler_git.model.cases import Case
from saddler_git.model.money import FREE, Price, TokenPrice, Usage
from saddler_git.model.ports import Grader
from saddler_git.model.steps import Outcome
from saddler_git.model.text import one_line
from saddler_git.process.children import Children
from saddler_git.rollouts.judges.text import as_text, last_number, matcher
from saddler_git.rollouts.results import parse_result, read_result
from saddler_git.rollouts.stage import Isolation, Source
from saddler_git.rollouts.workdir import Workdir

FIRST_PAUSE = 1.0
"""Seconds before a judge that failed is asked again. Each further pause is twice as long."""


@dataclass(frozen=True)
class Answer:
    """What an agent that exited with 0 left."""

    case: Case
    repeat: int
    stdout: bytes
    workdir: Workdir

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


Judge = Callable[[Answer], Outcome]


def self_scored(answer: Answer) -> Outcome:
    return replace(read_result(answer.workdir.out), usage=FREE)


def exit_code(answer: Answer) -> Outcome:
    return Outcome("scored", 1.0, usage=FREE)


@dataclass(frozen=True)
class TextJudge:
    name: str

    def __call__(self, answer: Answer) -> Outcome:
        if matcher(self.name, answer.case.expected)(answer.text):
            return Outcome("scored", 1.0, usage=FREE)
        wanted, got = as_text(answer.case.expected).strip(), answer.text.strip()
        if self.name == "number":
            found = last_number(got)
            got = "no number" if found is None else one_line(str(found), 60)
            feedback = f"Expected {last_number(wanted)} as the last number, got {got}."
        else:
            feedback = f"Expected ({self.name}) {_quoted(wanted)}, got {_quoted(got)}."
        return Outcome("scored", 0.0, feedback, FREE)


@dataclass(frozen=True)
class RubricJudge:
    rubric: str
    grader: Grader

    def __call__(self, answer: Answer) -> Outcome:
        outcome = self.grader.grade(self.rubric, answer.case, answer.text)
        return outcome if outcome.status == "scored" else replace(outcome, status="outage")


@dataclass(frozen=True)
class CommandJudge:
    command: Command
    timeout: float
    isolation: Isolation
    seed: str
    price: Price | None

    def __call__(self, answer: Answer) -> Outcome:
        with self.isolation.stage(Source(self.seed, "judge")) as stage:
            files = answer.case.files and stage.relocate(answer.case.files)
            case = replace(answer.case, files=files)
            ran = stage.run(
                self.command,
                self.timeout,
                stdin=answer.stdout,
                variables=answer.workdir.present(case, answer.repeat, whole=True),
                shared=answer.workdir.path,
            )
        if ran.failed:
            return Outcome("outage", feedback=ran.failure("The judge"), usage=FREE)
        outcome = parse_result(ran.stdout, "The judge's output")
        if outcome.status == "invalid":  # It may have logged something first.
            last = parse_result(ran.stdout.strip().rpartition(b"\n")[2], "The judge's output")
            outcome = last if last.status == "scored" else outcome
        # Most judges are scripts: one that reports no spending has none.
        usd, tokens = outcome.usage.usd, outcome.usage.tokens
        if tokens is None or not tokens.total:
            return replace(outcome, usage=Usage(usd or 0.0, FREE.tokens))
        # A flat price is that of a whole rollout, and is charged once.
        price = self.price if isinstance(self.price, TokenPrice | None) else 0.0
        return replace(outcome, usage=outcome.usage.priced(price))


@dataclass(frozen=True)
class Patient:
    """Asks a failing judge again, so that the agent's work is not paid for twice."""

    judge: Judge
    retries: int
    children: Children

    def __call__(self, answer: Answer) -> Outcome:
        outcome = self.judge(answer)
        usage = outcome.usage
        for attempt in range(self.retries):
            if outcome.status != "outage":
                break
            self.children.pause(min(FIRST_PAUSE * 2**attempt, 60))
            outcome = self.judge(answer)
            usage += outcome.usage
        status = "invalid" if outcome.status == "outage" else outcome.status
        return replace(outcome, status=status, usage=usage)


def _quoted(text: str, limit: int = 600) -> str:
    """Cut between words, or half a key could escape masking."""
    if len(text) > limit:
        text = text[:limit].rpartition(" ")[0] + " …"
    return json.dumps(text, ensure_ascii=False)
