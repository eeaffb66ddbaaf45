"""The default search. Each round takes the most urgent step, so any round can follow a resume."""

import math

from saddler_git.config.search import SearchSettings
from saddler_git.model.lab import Lab
from saddler_git.search.default import attack, bisect, check, choose, confirm, survey
from saddler_git.search.default.context import Context
from saddler_git.search.default.join import join
from saddler_git.search.default.probe import Exposure
from saddler_git.search.default.purse import LEAST_RESERVE


class Triage:
    """A search for one run: it keeps its place in that run's history."""

    def __init__(self, settings: SearchSettings, repetitions: int) -> None:
        self._parallel, self._repetitions = settings.parallel, repetitions
        self._context: Context | None = None

    def least(self, lab: Lab) -> int:
        confirmation = max(choose.CONFIRMATION, self._repetitions + 1)
        return math.ceil((confirmation + LEAST_RESERVE) / (1 - survey.SHARE))

    def round(self, lab: Lab) -> str | None:
        if self._context is None or self._context.history is not lab.history:
            self._context = Context(lab, self._parallel, self._repetitions)
        context = self._context
        context.catch_up(lab)
        if confirm.due(context):  # a patch that is paid for gets its verdict first
            join(context, confirm.confirm(context))
            return None
        if cases := survey.due(context):
            context.look(cases, "survey")
            return None
        exposure = Exposure(context)
        # Nothing is built on a likely regression. A faint alarm gets the money that is left over.
        if (
            bisect.follow_up(context, exposure, bisect.SUSPECT)
            or _patch_or_probe(context, exposure)
            or bisect.follow_up(context, exposure, bisect.FAINT)
        ):
            return None
        if check.due(context):  # last, since any change would call for another
            check.check(context)
            return None
        return _conclude(context, exposure)


def _patch_or_probe(context: Context, exposure: Exposure) -> bool:
    """Whichever gains more for its price. False if neither is worth it, or can be paid for."""
    left = choose.left_after(context, patches=1)
    ranked = choose.targets(context) if left >= 0 else []
    rate = ranked[0].rate if ranked else 0.0
    if probes := exposure.due(rate, left):
        context.look(probes, "probe")
    elif not ranked:
        return False
    elif doubtful := choose.doubtful(context, ranked):
        context.look(doubtful, "survey")
    else:
        choose.record_priorities(context, ranked)
        attack.attack(context, ranked, keep_back=exposure.needed(rate))
    return True


def _conclude(context: Context, exposure: Exposure) -> str:
    ranked = choose.targets(context)
    choose.record_priorities(context, ranked)
    latest = (context.beliefs[case].rows[-1:] for case in context.record.train)
    if all(rows and rows[0].score >= context.history.started.pass_score for rows in latest):
        return "solved"
    return context.purse.tightest if ranked or exposure.probes else "stalled"
