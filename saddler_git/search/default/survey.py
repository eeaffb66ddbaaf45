"""Step 1: run train once, as far as the budget allows, to see which failures are common."""

from saddler_git.search.default.context import Context
from saddler_git.search.default.record import REPEATS_FOR_NOISE

SHARE = 0.11
"""Of the budget. The rest of train is met later, on a patched parent, and probes that as well."""
CASES_AN_ITERATION = 10


def due(context: Context) -> list[str]:
    """The cases to run next. Empty once the survey is done."""
    record, purse = context.record, context.purse
    quota = min(len(record.train), max(SHARE * purse.whole, 1))
    if (iterations := context.history.budget.iterations) is not None:
        quota = min(quota, CASES_AN_ITERATION * iterations)
    if not record.seen:
        # Prices are not known until something is bought.
        return record.train[: int(max(min(quota, context.batch), 1))]
    spare = max(purse.spare(patches=1), 0)
    if cases := record.unseen(record.train, int(min(quota - len(record.seen), spare))):
        return cases
    if record.fractional and record.repeats < REPEATS_FOR_NOISE:
        # Whether 0.6 beats 0.5 depends on how far a repeat strays.
        again = [case for case in record.seen if context.may_look(context.beliefs[case])]
        return again[: int(min(REPEATS_FOR_NOISE - record.repeats, spare))]
    return []
