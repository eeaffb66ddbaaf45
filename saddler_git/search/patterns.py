"""Name the pattern of each failure: by the `extract` and `normalize` sessions, else by a rule."""

import re
from collections.abc import Iterable, Sequence

from saddler_git.model.facts import Sighted
from saddler_git.model.history import History
from saddler_git.model.lab import Lab
from saddler_git.model.steps import Rollout
from saddler_git.model.tasks import Extract, Normalize, Symptom
from saddler_git.model.text import printable

FAILURES_A_SESSION = 20
MOST_PATTERNS = 3
"""The most for one failure. A reply that names more has not found the cause."""
LONGEST_NAME = 120


def identify(lab: Lab, failures: Sequence[Rollout], known: Iterable[str]) -> list[Sighted]:
    """At least one sighting for each failure, in order. `Sighted.by_model` says who named it."""
    inherited = lab.history.started.inherited.patterns
    spelling = {name.casefold(): name for name in (*inherited, *known)}
    starts = range(0, len(failures), FAILURES_A_SESSION)
    chunks = [tuple(failures[start : start + FAILURES_A_SESSION]) for start in starts]
    sightings = []
    for chunk, reply in zip(chunks, lab.ask([Extract(chunk) for chunk in chunks]), strict=True):
        told = reply.symptoms if reply else ()
        symptoms = tuple(s for s in told if 0 <= s.failure < len(chunk) and s.symptom.strip())
        causes: list[dict[str, str]] = [{} for _ in chunk]
        for symptom, names in zip(symptoms, _normalize(lab, symptoms, spelling), strict=True):
            causes[symptom.failure] |= dict.fromkeys(names, symptom.cause)
        for failure, named in zip(chunk, causes, strict=True):
            sightings += [
                Sighted(name, failure.case, failure.key, cause, by_model=True)
                for name, cause in list(named.items())[:MOST_PATTERNS]
            ] or [Sighted(label(failure.feedback), failure.case, failure.key)]
    return sightings


def label(feedback: str) -> str:
    """The feedback without its digits, which mostly name the case or the step and not the fault."""
    return _name(re.sub(r"\d+", "", feedback)) or "no feedback"


def named_from_feedback(history: History, names: Iterable[str]) -> list[str]:
    """Those of `names` that may be a `label` of feedback, in this run or an earlier one."""
    inherited = history.started.inherited
    feedback = {step.feedback for step in history.steps if isinstance(step, Rollout)} - {""}
    labels = {*map(label, feedback), *inherited.patterns.keys() - set(inherited.not_from_feedback)}
    folded = {each.casefold() for each in labels}
    return [name for name in names if name.casefold() in folded]


def _normalize(
    lab: Lab, symptoms: tuple[Symptom, ...], spelling: dict[str, str]
) -> list[list[str]]:
    """Each symptom's patterns, or itself if none matches. New names are added to `spelling`."""
    reply = lab.ask([Normalize(symptoms, tuple(spelling.values()))])[0] if symptoms else None
    matched = {match.symptom: match.patterns for match in reply.matches} if reply else {}
    found = []
    for number, symptom in enumerate(symptoms):
        names = [*filter(None, map(_name, matched.get(number, ())))] or [_name(symptom.symptom)]
        found.append([spelling.setdefault(name.casefold(), name) for name in names])
    return found


def _name(text: str) -> str:
    """One short line. Both ends are kept, because a traceback names its error last."""
    line, half = printable(" ".join(text.split())), LONGEST_NAME // 2
    return line if len(line) <= LONGEST_NAME else f"{line[:half]}…{line[1 - half :]}"
