"""`cases list` and `cases audit`."""

import json

import pytest
from click.testing import CliRunner

from saddler_git.cli.cases import cases
from saddler_git.commands.cases.near_copies import near_copies
from saddler_git.config.cases import join_splits, make_case
from saddler_git.engine.measurements import measurements
from saddler_git.engine.store import RunStore
from saddler_git.model.events import Round
from saddler_git.model.facts import Doubted

SETTINGS = """\
version: 1
cases: {train: train.jsonl, dev: dev.jsonl, test: test.jsonl}
harness: {middleware: [agent.sh]}
run: {command: sh agent.sh, judge: exact, repetitions: 2, jobs: 1, env: {MARK: %s}}
sandbox: none
"""
AGENT = 'read -r word; [ "$word" = toss ] && ! mkdir "$MARK" && word=other; echo "$word"'
LONG = "Which river runs through the old town of Prague, and where does it end?"


def rows(*cases):
    return "".join(
        json.dumps({"id": i, "input": q, "expected": a} | more) + "\n" for i, q, a, more in cases
    )


@pytest.fixture
def run(repo, monkeypatch):
    meta = {"meta": {"topic": "t", "rationale": "r"}}
    train = rows(("good", "a", "a", meta), ("coin", "toss", "toss", {}), ("typo", "b", "bb", {}))
    files = {
        "train.jsonl": train,
        "dev.jsonl": rows(("river", LONG, "Vltava", {})),
        "test.jsonl": rows(("copy", LONG.replace("runs", "flows"), "sealed answer", {})),
    }
    repo.commit(files | {"agent.sh": AGENT, "saddler.yaml": SETTINGS % (repo.path.parent / "mark")})
    monkeypatch.chdir(repo.path)
    return lambda *args: CliRunner().invoke(cases, args, catch_exceptions=False).stdout


def test_list_shows_what_the_agent_gets_and_only_counts_test(run):
    found = json.loads(run("list", "--json"))
    assert found["sizes"] == {"train": 3, "dev": 1, "test": 1}
    first = found["cases"][0]
    assert first["columns"] == {"meta": {"topic": "t"}}
    assert first["withheld"] == ["expected", "meta.rationale"]
    assert "river" in run("list")
    assert not any(word in run("list") + json.dumps(found) for word in ("copy", "flows"))


def test_audit_finds_each_kind_until_the_case_is_corrected(repo, run):
    def findings():
        return [(f["case"], f["finding"]) for f in json.loads(run("audit", "--json"))]

    assert findings() == [("river", "near-copy")]
    for split in ("train", "test"):
        repo.saddler("eval", "--split", split)
    journal = measurements(RunStore.find())
    with journal.writing():
        journal.append(Round((Doubted("typo", "One b is too many."),), 0.0))
    lasting = [("coin", "flaky"), ("river", "near-copy")]
    assert findings() == [("typo", "doubted"), ("typo", "never-passes"), *lasting]
    assert "One b is too many." in run("audit")

    repo.write({"train.jsonl": (repo.path / "train.jsonl").read_text().replace("bb", "b")})
    assert findings() == lasting


def test_cases_from_one_template_are_no_near_copies():
    def case(id, number):
        return make_case(id, f"A crate holds {number} jars. How many jars do seven of them hold?")

    train, dev = ([case(f"{n}", n) for n in range(start, start + 30)] for start in (0, 30))
    cases = join_splits({"train": train, "dev": [*dev, case("again", "3!")]})
    assert [(a.id, b.id) for a, b, _ in near_copies(cases)] == [("3", "again"), ("again", "3")]
