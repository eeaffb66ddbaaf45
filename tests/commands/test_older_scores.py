"""What is reused of the scores and rollouts that release 0.1 stored."""

import json

import pytest

from saddler_git.config.project import load_project
from saddler_git.engine.components import Components
from saddler_git.engine.measurements import open_scheduler
from saddler_git.engine.progress import Progress
from saddler_git.engine.store import RunStore
from saddler_git.model.money import Budget
from saddler_git.model.steps import Trial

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
