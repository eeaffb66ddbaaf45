"""What follows from the reply of a `diagnose` session: a patch, or facts for the search."""

from collections.abc import Iterator

import msgspec

from saddler_git.model.facts import Doubted, Fact, GivenUp
from saddler_git.model.history import History
from saddler_git.model.steps import Session
from saddler_git.model.tasks import Diagnose, Diagnosis


def diagnosis_of(session: Session) -> Diagnosis | None:
    return msgspec.convert(session.reply, Diagnosis) if session.reply else None


def gave_up(session: Session) -> bool:
    told = diagnosis_of(session)
    return told is not None and bool(told.give_up.strip())


def facts_of(task: Diagnose, session: Session, history: History) -> Iterator[Fact]:
    """They follow from the stored reply alone, so a round that is entered again has them too."""
    if not (told := diagnosis_of(session)):
        return
    shown = {rollout.case for rollout in task.evidence}
    reasons = {doubt.case: doubt.reason for doubt in told.doubts if doubt.case in shown}
    yield from (Doubted(case, reason) for case, reason in reasons.items())
    if gave_up(session):
        failed = (r.case for r in task.evidence if r.score_or_zero < history.started.pass_score)
        yield GivenUp(task.pattern, tuple(dict.fromkeys(failed)), told.give_up.strip())


def chosen_pattern(told: Diagnosis, history: History) -> str | None:
    """The known pattern that the reply gives by its name or its number."""
    if told.pattern in history.patterns:
        return str(told.pattern)
    return {str(n): name for n, name in enumerate(history.patterns)}.get(str(told.pattern))
