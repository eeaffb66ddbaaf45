"""What is known of a patch that was submitted, whether or not it has its verdict yet."""

from msgspec.structs import asdict, replace

from saddler_git.engine import views
from saddler_git.engine.diagnoses import diagnosis_of
from saddler_git.engine.driver import Driver
from saddler_git.model.candidates import Candidate
from saddler_git.model.history import tally
from saddler_git.model.patches import Patch
from saddler_git.model.steps import Session
from saddler_git.model.tasks import Diagnose
from saddler_git.search.default.observations import Observations
from saddler_git.search.default.priors import Priors


def outcome_of(driver: Driver, task: Diagnose, session: Session) -> dict[str, object]:
    """The candidate as `show` gives it. Until the verdict, it has no `number` or `commit`."""
    history, patch = driver.run.history, session.patch
    tree = patch.tree if patch else task.parent.tree
    diff = {"diff": driver.run.repository.diff(task.parent.tree, tree, lambda path: True)}
    if patch and (candidate := next((c for c in history.candidates if c.tree == tree), None)):
        return asdict(views.candidates(history)[candidate.number]) | diff
    told = diagnosis_of(session)
    assert told
    patch = patch or Patch(tree, session.iteration or 0, told.title, "", told.patch_type)
    draft = replace(
        Candidate.of(patch, task.parent.number, "inconclusive"),
        number=-1,
        pattern=patch.pattern or task.pattern,
        reason=told.give_up,
        cost=tally([s for s in history.steps if session.patch and s.tree == tree]),
    )
    unknown = {"number": None, "commit": None, "verdict": "given-up" if told.give_up else "pending"}
    view = replace(views.candidate_view(history, draft, {}), effect=_estimate(driver, tree))
    return asdict(view) | unknown | diff


def _estimate(driver: Driver, tree: str) -> views.EffectView | None:
    """None until the default search has measured the patch. The others keep no estimate."""
    history, ids = driver.run.history, driver.components.cases.ids
    if history.started.preset != "default":
        return None
    from saddler_git.search.default.estimates import Estimates  # numpy is slow to import
    from saddler_git.search.default.model import Model

    seen = Observations(history, ids["train"], ids["dev"])
    seen.catch_up()
    for number, change in enumerate(seen.changes):
        if change.after == tree and change.rollouts and not change.candidate:
            return views.EffectView.of(Estimates(Model(seen, Priors())).effect({number}))
    return None
