"""An outage costs no score and few rollouts. A patch that breaks its own service has failed."""

from collections import Counter

import pytest

from saddler_git.config.project import load_project
from saddler_git.engine.components import Components
from saddler_git.engine.measurements import open_scheduler
from saddler_git.engine.progress import Progress
from saddler_git.engine.store import RunStore
from saddler_git.model.errors import Unfinished
from saddler_git.model.money import Budget
from saddler_git.model.steps import Trial
from tests.support.clock import Clock
from tests.support.toy import Toy

CASES = 6


@pytest.fixture
def clock(tmp_path, monkeypatch):
    return Clock(tmp_path / "clock", monkeypatch)


def failing(clock, condition, error="HTTP Error 503", jobs=2):
    """An agent that is always right, except that it fails with `error` while `condition` holds."""
    ledger = clock.file.with_name("ledger")
    agent = f"""now=$(cat {clock.file}) calls=$(wc -l < {ledger})
    if {condition}; then echo "{error}" >&2; exit 1; fi"""
    run = {"jobs": jobs, "retries": 3}
    toy = Toy.make(clock.file.parent, agent=agent, sizes=(1, CASES, 1), run=run)
    toy.commit({"prompt.md": "know ants\nknow bees\nknow cats\n"})
    return toy


def scores(toy, *revisions):
    """For each revision its scores on dev, measured in pairs. The first is the parent."""
    store, trees = RunStore.find(toy.path / "saddler.yaml"), [*map(toy.tree, revisions or ["HEAD"])]
    trials = [Trial(tree, f"dev-{n}", 0) for n in range(CASES) for tree in trees]
    with (
        Components(store.repository, load_project(toy.path, store.config), trees[0]) as components,
        open_scheduler(store, components, Budget(), Progress()) as scheduler,
    ):
        found = [rollout.score for rollout in scheduler.run(trials, "eval")]
    return [found[place :: len(trees)] for place in range(len(trees))]


@pytest.mark.parametrize(
    ("after", "error", "jobs"),
    [(0, "HTTP Error 503", 1), (2, "Connection refused", 3), (CASES - 1, "429", 1)],
)
def test_five_minutes_cost_no_score_and_only_the_probes(clock, after, error, jobs):
    toy = failing(clock, f'[ "$calls" -gt {after} ] && [ "$now" -lt 300 ]', error, jobs)
    assert scores(toy) == [[1] * CASES]
    assert clock.now > 300 and len(toy.paid()) <= CASES + 2 * jobs + 10


def test_seven_failures_in_a_row_count_against_neither_tree(clock):
    toy = failing(clock, '[ "$calls" -gt 3 ] && [ "$calls" -le 10 ]', "Error code: 500")
    toy.commit({"tool.txt": "Other.\n"})
    assert scores(toy, "HEAD~", "HEAD") == [[1] * CASES] * 2


def test_a_longer_outage_stops_and_nothing_is_paid_twice_afterwards(clock):
    toy = failing(clock, '[ "$calls" -gt 2 ] && [ "$now" -lt 380 ]', jobs=1)
    with pytest.raises(Unfinished, match=r"(?s)after 367 s.*HTTP Error 503.*Repeat the command"):
        scores(toy)
    assert scores(toy) == [[1] * CASES]
    assert [Counter(toy.paid())[line] for line in toy.paid()[:2]] == [1, 1]


def test_nothing_starts_until_the_time_that_the_server_names(clock):
    toy = failing(clock, '[ "$now" -lt 200 ]', "429, Retry-After: 200", jobs=1)
    assert scores(toy) == [[1] * CASES]
    assert (len(toy.paid()), clock.now) == (CASES + 1, 200)


def test_a_server_that_asks_for_an_hour_stops_the_run_at_once(clock):
    with pytest.raises(Unfinished, match="asks to wait 3,600 s"):
        scores(failing(clock, "true", "429, Retry-After: 3600", jobs=1))
    assert clock.now < 1


@pytest.mark.parametrize("broken", [0, 1])
def test_a_tree_that_breaks_its_own_service_scores_zero_at_little_extra_cost(clock, broken):
    toy = failing(clock, "grep -q BROKEN tool.txt", "Connection refused", jobs=1)
    for place in range(2):
        toy.commit({"tool.txt": "BROKEN" if place == broken else "Fine."})
    assert scores(toy, "HEAD~", "HEAD") == [[int(place != broken)] * CASES for place in range(2)]
    assert len(toy.paid()) <= 2 * CASES + 3 + 2


def test_a_case_on_which_the_server_always_fails_does_not_stop_the_run(clock):
    assert scores(failing(clock, '[ "$number" = 10 ]', jobs=1)) == [[0] + [1] * (CASES - 1)]
