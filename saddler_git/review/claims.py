"""The stored results of `test`, which are the only gains that a request or a report claims."""

import msgspec

from saddler_git.model.events import Tested
from saddler_git.model.history import History
from saddler_git.runs.measuring import measurements
from saddler_git.runs.sealed import SealedResult
from saddler_git.runs.site import Site


def sealed_results(site: Site, history: History) -> list[SealedResult]:
    """Oldest first. One measured while `iterate` held the run is not in the run's own journal."""
    commits = {candidate.commit for candidate in history.candidates}
    results = (
        msgspec.convert(look.result, SealedResult)
        for look in (*history.tests, *measurements(site).read())
        if isinstance(look, Tested) and look.result
    )
    ours = (r for r in results if r.seed == history.seed.commit and r.best in commits)
    return sorted(dict.fromkeys(ours), key=lambda result: result.looks)


def result_for(site: Site, history: History, tree: str) -> SealedResult | None:
    """The latest for this tree, by preference under the run's own settings."""
    commits = {candidate.commit for candidate in history.candidates if candidate.tree == tree}
    results = (result for result in sealed_results(site, history) if result.best in commits)
    return max(results, key=lambda result: (not result.changed, result.looks), default=None)
