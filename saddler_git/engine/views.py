"""A run's candidates, patterns and lessons as commands report them. These fields are public."""

from saddler_git.model.candidates import Candidate, Operation, Verdict
from saddler_git.model.comparison import CaseChange
from saddler_git.model.facts import PatternState
from saddler_git.model.history import History
from saddler_git.model.value import Report
from saddler_git.search.front import front


class CandidateView(Report, frozen=True, kw_only=True):
    number: int
    commit: str
    parents: tuple[str, ...]
    """Commit ids, as git has them. The seed's are left out."""
    operation: Operation
    verdict: Verdict
    title: str
    diagnosis: str
    patch_type: str | None
    pattern: str | None
    iteration: int | None
    files: tuple[str, ...]
    cases: tuple[CaseChange, ...]
    dev_score: float | None
    lessons: tuple[str, ...]
    reason: str
    rollouts: int
    cost_usd: float | None
    roles: tuple[str, ...]
    """Any of `best`, `head` (the next parent), `front` (under `paretosaddler`), `reverted`."""


class PatternView(Report, frozen=True):
    name: str
    state: PatternState
    priority: float
    cases: tuple[str, ...]
    attempts: int
    candidates: tuple[int, ...]


class LessonView(Report, frozen=True):
    text: str
    cases: tuple[str, ...]
    candidate: int | None
    """None if it is inherited from an earlier run."""


def candidates(history: History) -> list[CandidateView]:
    members = front(history) if history.started.preset == "paretosaddler" else []
    roles = {
        "best": {history.best.number},
        "head": {history.head.number},
        "front": {member.number for member in members},
        "reverted": {a.reverts for a in history.ancestry(history.head) if a.reverts},
    }
    return [_view(history, candidate, roles) for candidate in history.candidates]


def _view(history: History, candidate: Candidate, roles: dict[str, set[int]]) -> CandidateView:
    parents = [history.candidates[number].commit for number in candidate.parents]
    dev, evidence = history.dev.get(candidate.number), candidate.evidence
    return CandidateView(
        number=candidate.number,
        commit=candidate.commit,
        parents=tuple(filter(None, (*parents, candidate.outsider))),
        operation=candidate.operation,
        verdict=candidate.verdict,
        title=candidate.title,
        diagnosis=candidate.diagnosis,
        patch_type=candidate.patch_type,
        pattern=candidate.pattern,
        iteration=candidate.iteration,
        files=candidate.files,
        cases=evidence.cases if evidence else (),
        dev_score=dev.mean if dev else None,
        lessons=tuple(lesson.text for lesson in candidate.lessons),
        reason=candidate.reason,
        rollouts=candidate.cost.rollouts,
        cost_usd=candidate.cost.cost_usd,
        roles=tuple(role for role, holders in roles.items() if candidate.number in holders),
    )


def patterns(history: History) -> list[PatternView]:
    """Open patterns first, the highest priority first."""
    found = [
        PatternView(
            pattern.name,
            pattern.state,
            pattern.priority,
            tuple(pattern.cases),
            len(pattern.attempts),
            tuple(attempt.candidate for attempt in pattern.attempts if attempt.candidate),
        )
        for pattern in history.patterns.values()
    ]
    return sorted(found, key=lambda view: (view.state != "open", -view.priority, -len(view.cases)))


def lessons(history: History) -> list[LessonView]:
    inherited = [
        LessonView(each.text, each.cases, None) for each in history.started.inherited.lessons
    ]
    return inherited + [
        LessonView(lesson.text, lesson.cases, candidate.number)
        for candidate in history.candidates
        for lesson in candidate.lessons
    ]
