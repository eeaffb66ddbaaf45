"""Name the patterns of failures: by sessions within a share of the spend, or else by a rule."""

from collections.abc import Iterable

from saddler_git.model.facts import Sighted
from saddler_git.model.lab import Lab
from saddler_git.model.steps import Rollout, Session
from saddler_git.search.default.observations import Observations
from saddler_git.search.patterns import FAILURES_A_SESSION, identify, label

SHARE = 0.2
"""The most of the optimizer's tokens that goes into sessions that write no patch."""


def name_by_rule(lab: Lab, seen: Observations, rollouts: Iterable[Rollout]) -> None:
    failures = (r for r in rollouts if r.split == "train" and seen.failed(r))
    lab.record(*(Sighted(label(r.feedback), r.case, r.key) for r in failures))


def name_failures(lab: Lab, seen: Observations, patches_left: int) -> bool:
    """Name the failures that are due: all by rule, or one session's worth. False if none is."""
    failures = [rollout for rollout in seen.failures if rollout.key not in seen.names]
    if seen.names_are_free:
        name_by_rule(lab, seen, failures)
        return bool(failures)
    latest = {r.case: r for r in failures if r.case not in seen.named_cases}
    first = not seen.names
    # The first session comes before any price is known, so it is sized by the patches to come.
    most = min(FAILURES_A_SESSION, 2 * patches_left + 2) if first else FAILURES_A_SESSION
    chosen = list(latest.values())[:most]
    if (
        not chosen
        or not patches_left
        or not (first or _is_due(lab.history.sessions, len(chosen), patches_left))
    ):
        return False
    sightings = identify(lab, chosen, lab.history.patterns)
    lab.record(*sightings)
    if first and not any(sighting.by_model for sighting in sightings):
        name_by_rule(lab, seen, (failure for failure in failures if failure not in chosen))
    return True


def _is_due(sessions: list[Session], failures: int, patches_left: int) -> bool:
    """The session has several failures to name, would serve later patches, and fits the share."""
    writing = sum(_size(session) for session in sessions if session.kind == "diagnose")
    others = sum(_size(session) for session in sessions if session.kind != "diagnose")
    # The next may be fuller than those before it, so it is taken to cost twice their mean.
    others += 2 * others / max(sum(session.kind == "extract" for session in sessions), 1)
    fits = others <= SHARE * (writing + others)
    return fits and patches_left > 1 and 4 * failures >= FAILURES_A_SESSION


def _size(session: Session) -> float:
    """Its tokens, or where the optimizer reports none its dollars, or else one for the session."""
    usage = session.usage
    if usage.tokens and usage.tokens.total:
        return usage.tokens.total
    return 1 if usage.usd is None else usage.usd
