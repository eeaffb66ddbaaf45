"""The default search. Each round takes the most urgent step, so any round can follow a resume."""

import math

from saddler_git.config.search import SearchSettings
from saddler_git.model.lab import Lab
from saddler_git.search.default import attack, bisect, check, choose, confirm, survey
from saddler_git.search.default.desk import Desk
from saddler_git.search.default.join import join
from saddler_git.search.default.probe import Exposure
from saddler_git.search.default.purse import LEAST_RESERVE


class Triage:
    """A search for one run: it keeps its place in that run's history."""

    def __init__(self, settings: SearchSettings, repetitions: int) -> None:
        self._parallel, self._repetitions = settings.parallel, repetitions
        self._desk: Desk | None = None

    def least(self, lab: Lab) -> int:
        confirmation = max(choose.CONFIRMATION, self._repetitions + 1)
        return math.ceil((confirmation + LEAST_RESERVE) / (1 - survey.SHARE))

    def round(self, lab: Lab) -> str | None:
        if self._desk is None or self._desk.history is not lab.history:
            self._desk = Desk(lab, self._parallel, self._repetitions)
        desk = self._desk
        desk.catch_up(lab)
        if confirm.due(desk):
            join(desk, confirm.confirm(desk))
            return None
        if cases := survey.due(desk):
            desk.look(cases, "survey")
            return None
        exposure = Exposure(desk)
        if (
            bisect.follow_up(desk, exposure, bisect.SUSPECT)
            or _patch_or_probe(desk, exposure)
            or bisect.follow_up(desk, exposure, bisect.FAINT)
        ):
            return None
        if check.due(desk):
            check.check(desk)
            return None
        return _conclude(desk, exposure)


def _patch_or_probe(desk: Desk, exposure: Exposure) -> bool:
    """Whichever gains more for its price. False if neither is worth it, or can be paid for."""
    left = choose.left_after(desk, patches=1)
    ranked = choose.targets(desk) if left >= 0 else []
    rate = ranked[0].rate if ranked else 0.0
    if probes := exposure.due(rate, left):
        desk.look(probes, "probe")
    elif not ranked:
        return False
    elif doubtful := choose.doubtful(desk, ranked):
        desk.look(doubtful, "survey")
    else:
        choose.rate(desk, ranked)
        attack.attack(desk, ranked, keep_back=exposure.needed(rate))
    return True


def _conclude(desk: Desk, exposure: Exposure) -> str:
    ranked = choose.targets(desk)
    choose.rate(desk, ranked)
    latest = (desk.beliefs[case].rows[-1:] for case in desk.record.train)
    if all(rows and rows[0].score >= desk.history.started.pass_score for rows in latest):
        return "solved"
    return desk.purse.tightest if ranked or exposure.probes else "stalled"
