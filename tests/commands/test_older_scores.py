"""What is reused of the scores and rollouts that release 0.1 stored."""

import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from saddler_git.cli.merge import merge_command
from saddler_git.commands import iterate, test
from saddler_git.config.project import load_project
from saddler_git.engine import starting
from saddler_git.engine.components import Components
from saddler_git.engine.measurements import open_scheduler
from saddler_git.engine.progress import Progress
from saddler_git.engine.store import RunStore
from saddler_git.model.money import Budget
from saddler_git.model.steps import Trial
from saddler_git.review.sealed_results import result_for

SETTINGS = """\
version: 1
cases: {train: cases.jsonl}
harness: {middleware: [agent.sh]}
run: {command: sh agent.sh, judge: JUDGE}
sandbox: none
"""


@pytest.fixture
def measure(repo):
    def measure(*version):
        """The score of the one case, and the rollouts that were paid for it."""
        store = RunStore.find(repo.path / "saddler.yaml")
        project, tree = load_project(repo.path, store.config), repo.tree()
        with (
            Components(store.repository, project, tree, *version) as components,
            open_scheduler(store, components, Budget(), Progress()) as scheduler,
        ):
            [rollout] = scheduler.run([Trial(tree, "a", 0)], "eval")
            return rollout.score, scheduler.budget_guard.spend.rollouts

    return measure


def project(agent, judge, **columns):
    row = json.dumps({"id": "a", "input": "When?", "expected": "11:15"} | columns)
    settings = SETTINGS.replace("JUDGE", judge)
    return {"agent.sh": agent, "cases.jsonl": row, "saddler.yaml": settings}


def test_a_wrong_score_stands_in_its_run_and_is_corrected_for_free_elsewhere(repo, measure):
    repo.commit(project("echo 6:15", "number"))
    assert [measure(1), measure(1), measure()] == [(1, 1), (1, 0), (0, 0)]


def test_a_rollout_that_could_read_the_answer_is_not_reused(repo, measure):
    repo.commit(project('cat "$SADDLER_CASE"', "contains", explanation="So 11:15."))
    assert [measure(1), measure(), measure()] == [(1, 1), (0, 1), (0, 0)]


def test_a_command_judge_reads_a_withheld_column_and_notices_its_change(repo, measure):
    judge = """echo "{\\"score\\": $(grep -c 'So 11' "$SADDLER_CASE")}" """
    files = project("true", "{command: sh judge.sh}", explanation="So 11:15.")
    repo.commit(files | {"judge.sh": judge})
    assert measure() == (1, 1)
    repo.write({"cases.jsonl": files["cases.jsonl"].replace("So 11", "At 11")})
    assert measure() == (0, 0)


@pytest.mark.parametrize(
    ("judge", "agent", "columns", "paid"),
    [
        ("contains", 'cat "$SADDLER_CASE"', {"rationale": "So 11:15."}, 2),
        ("number", "echo 6:15", {}, 0),
    ],
)
def test_an_older_false_gain_is_not_reprinted(repo, monkeypatch, judge, agent, columns, paid):
    files = project("true", judge, **columns)
    sources = "b.jsonl, dev: c.jsonl, test: cases.jsonl"
    files["saddler.yaml"] = files["saddler.yaml"].replace("cases.jsonl", sources)
    files["saddler.yaml"] += "optimizer: {provider: command, command: 'true'}"
    others = {f"{id}.jsonl": json.dumps({"input": id, "expected": "9"}) for id in "bc"}
    repo.commit(files | others)
    repo.git("checkout", "-qb", "patched")
    repo.commit({"agent.sh": agent})
    repo.git("checkout", "-q", "main")
    monkeypatch.chdir(repo.path)
    store, first_event = RunStore.find(), starting.first_event

    def result():
        found = test.sealed_test(store, None, "1", test.SealedTestOptions(), Progress())
        return found.best_score, found.reprinted, found.spend.rollouts

    with monkeypatch.context() as old:
        old.setattr(iterate, "KEY_VERSION", 1)
        old.setattr(starting, "first_event", lambda *a: replace(first_event(*a), key_version=1))
        old.setattr(test, "Components", lambda *a, **_: Components(*a))
        iterate.iterate(store, starting.IterateOptions(flags={"iterations": 1}), Progress())
        CliRunner().invoke(merge_command, ["seed", "patched"], catch_exceptions=False)
        assert result() == (1, False, 2)
    assert [result(), result()] == [(0, False, paid), (0, True, paid)]
    assert result_for(store, store.history(), repo.tree("patched")).best_score == 0
