"""`cases audit`: the cases that may be wasting money, found from what is stored already."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

from saddler_git.adapters.adapt import Adapted, adapt
from saddler_git.commands.cases.near_copies import near_copies
from saddler_git.config.project import load_project
from saddler_git.engine.cache_keys import KEY_VERSION, CacheKeys
from saddler_git.engine.ledger import Ledger
from saddler_git.engine.measurements import measurements
from saddler_git.engine.store import RunStore
from saddler_git.evodag.runs import runs_of
from saddler_git.model.cases import Cases
from saddler_git.model.events import Event, Round, Started
from saddler_git.model.facts import Doubted
from saddler_git.model.steps import Rollout
from saddler_git.model.text import counted
from saddler_git.model.value import Report


class CaseFinding(Report, frozen=True):
    case: str
    finding: Literal["doubted", "never-passes", "flaky", "near-copy"]
    detail: str


class Audit(Report, frozen=True):
    findings: tuple[CaseFinding, ...]
    rollouts: int
    """How many stored rollouts were read."""
    inputs: dict[str, object]
    """The input of each case that has a finding."""


def audit(store: RunStore, run: str | None) -> Audit:
    """Reads one run, or else every run and measurement. No score of a test case is read."""
    adapted = adapt(load_project(store.repository.root, store.config))
    names = [run] if run else list(runs_of(store.repository, store.config))
    journals = [*map(store.journal, names), *([] if run else [measurements(store)])]
    rollouts: dict[str, Rollout] = {}
    doubts: dict[str, CaseFinding] = {}
    for journal in journals:
        events = journal.read()
        scored = [r for r in Ledger(journal, events).rollouts.values() if r.score is not None]
        current = _still_true(scored, events, adapted)
        rollouts |= {rollout.key: rollout for rollout in current}
        corrected = {r.case for r in scored} - {r.case for r in current}
        doubts |= {d.case: d for d in _doubts(events, adapted.cases) if d.case not in corrected}
    by_case = defaultdict(list)
    for rollout in rollouts.values():
        by_case[rollout.case].append(rollout)
    pass_score = adapted.project.settings.search.pass_score
    by_scores = (_from_scores(case, by_case[case], pass_score) for case in sorted(by_case))
    findings = (
        *doubts.values(),
        *sorted(filter(None, by_scores), key=lambda found: found.finding == "flaky"),
        *_copies(adapted.cases),
    )
    return Audit(findings, len(rollouts), {f.case: adapted.cases[f.case].input for f in findings})


def _still_true(rollouts: list[Rollout], events: list[Event], adapted: Adapted) -> list[Rollout]:
    """The train and dev rollouts whose judge and `expected` have not been changed since."""
    started = next((event for event in events[:1] if isinstance(event, Started)), None)
    # A judge's command ran in the seed of its run, or in one of the trees that were measured.
    seeds = [started.seed.tree] if started else {rollout.tree for rollout in rollouts}
    seeds = seeds if adapted.project.settings.run.scoring_command else [""]
    older = replace(adapted, project=replace(adapted.project, legacy_cases=True))
    version = started.key_version if started else KEY_VERSION
    keys = [CacheKeys(each, seed, version) for seed in seeds for each in (adapted, older)]
    judges = cache(lambda case: {each.judge(case) for each in keys})
    return [r for r in rollouts if _is_open(r.case, adapted.cases) and r.judge in judges(r.case)]


def _is_open(case: str, cases: Cases) -> bool:
    return case in cases and cases.split_of(case) != "test"


def _doubts(events: list[Event], cases: Cases) -> Iterator[CaseFinding]:
    for event in events:
        for fact in event.conclusions if isinstance(event, Round) else ():
            if isinstance(fact, Doubted) and _is_open(fact.case, cases):
                yield CaseFinding(fact.case, "doubted", fact.reason)


def _from_scores(case: str, rollouts: Sequence[Rollout], pass_score: float) -> CaseFinding | None:
    passes = defaultdict(list)
    for rollout in rollouts:
        passes[rollout.tree].append(rollout.score_or_zero >= pass_score)
    if mixed := [each for each in passes.values() if any(each) and not all(each)]:
        most = max(mixed, key=len)
        return CaseFinding(case, "flaky", f"One candidate passed {sum(most)} of {len(most)} runs.")
    if len(rollouts) > 1 and not any(map(any, passes.values())):
        detail = f"It failed all {len(rollouts):,} runs, by {counted(len(passes), 'candidate')}."
        return CaseFinding(case, "never-passes", detail)
    return None


def _copies(cases: Cases) -> Iterator[CaseFinding]:
    for case, copy, share in near_copies(cases):
        detail = (
            f"It shares {share:.0%} of its words with {cases.split_of(copy.id)} case {copy.id}."
        )
        yield CaseFinding(case.id, "near-copy", detail)
