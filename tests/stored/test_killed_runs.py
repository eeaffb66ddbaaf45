"""Runs that earlier code left in mid-round must resume without paying twice.

Never regenerate these files. `killed-format-1.bundle` holds a tiny project, and runs that commit
c85f622 made on it. Each was killed just after a step reached the journal, and `fsck` then brought
its refs up to date. `killed-format-1.json` holds how the papers' presets ended when not killed.

The agent and the optimizer add a line for each call to the file that `PAID_CALLS` names:
`rollout RULES CASE REPEAT`, or `KIND ITERATION`, which for a patch ends with its `RULES`. `RULES`
is the whole harness, so it stands for the tree.
"""

import json
from pathlib import Path

import pytest

from tests.support.repo import Repo

BUNDLE = Path(__file__).with_name("killed-format-1.bundle")
UNBROKEN = json.loads(BUNDLE.with_suffix(".json").read_text())
# The sessions that each run had paid for in its open round.
OPEN = {
    "autosaddler": ["evolve", "diagnose", "reflect"],
    "autosaddler-conflict": ["evolve", "evolve"],
    "activesaddler": ["evolve", "explore", "score", "diagnose", "reflect", "extract", "normalize"],
    "paretosaddler": ["diagnose"],
    "default-patched": ["diagnose"],
    "default-measuring": [],
}


class Killed(Repo):
    """A clone that holds one run, with its journal and candidates as the kill left them."""

    def __init__(self, path, name):
        super().__init__(path)
        self.name, self.ledger = name, path.with_name("paid")
        refs = (f"refs/saddler/{name}/*", f"refs/heads/saddler/{name}/*")
        self.git("fetch", "-q", "origin", *(f"{ref}:{ref}" for ref in refs))
        self.stored, self.earlier = self.journal(), self.commits()
        self.ledger.touch()

    def resume(self):
        """The run's status at its end, and the calls that were paid for to get there."""
        status = self.json("iterate", "--run", self.name)
        return status, self.ledger.read_text().splitlines()

    def journal(self):
        lines = self.git("grep", "-h", "", f"refs/saddler/{self.name}/journal").splitlines()
        return [json.loads(line) for line in lines]

    def commits(self):
        return self.git("for-each-ref", f"refs/saddler/{self.name}/candidates").splitlines()

    def candidates(self):
        log = self.json("log", "--run", self.name)
        return [[c["operation"], c["verdict"], c["title"], self.tree(c["commit"])] for c in log]

    def rules(self, tree):
        return self.git("show", f"{tree}:rules.txt")

    def stored_rollouts(self):
        """Each as the agent would write it into the ledger."""
        rollouts = of_type("rollout", self.stored)
        rules = {tree: self.rules(tree) for tree in {r["tree"] for r in rollouts}}
        return {f"rollout {rules[r['tree']]} {r['case']} {r['repeat']}" for r in rollouts}


def of_type(name, events):
    return [event for event in events if event["type"] == name]


def patches(events):
    return [session["patch"] for session in of_type("session", events) if session.get("patch")]


@pytest.fixture
def run(request, repo, tmp_path, monkeypatch):
    repo.git("clone", "-q", "-b", "main", str(BUNDLE), str(tmp_path / "clone"))
    run = Killed(tmp_path / "clone", request.param)
    monkeypatch.setenv("PAID_CALLS", str(run.ledger))
    last_round = max(at for at, event in enumerate(run.stored) if event["type"] == "round")
    open_round = run.stored[last_round + 1 :]
    assert open_round
    assert [session["kind"] for session in of_type("session", open_round)] == OPEN[run.name]
    return run


@pytest.mark.parametrize("run", UNBROKEN, indirect=True)
def test_a_papers_preset_ends_as_if_it_had_not_been_killed(run):
    unbroken = UNBROKEN[run.name]

    status, paid = run.resume()

    rollouts = [call for call in paid if call.startswith("rollout ")]
    assert run.stored_rollouts().isdisjoint(rollouts)
    assert len(rollouts) == unbroken["spend"]["rollouts"] - len(of_type("rollout", run.stored))
    assert [call for call in paid if call not in rollouts] == unbroken["sessions_left"]
    assert run.candidates() == unbroken["candidates"]
    assert set(run.earlier) <= set(run.commits())
    assert {name: status["spend"][name] for name in unbroken["spend"]} == unbroken["spend"]
    assert status["best_candidate"] == unbroken["best_candidate"]
    assert status["stop_reason"] == unbroken["stop_reason"]


@pytest.mark.parametrize("run", ["default-patched", "default-measuring"], indirect=True)
def test_the_default_search_keeps_all_that_it_paid_for(run):
    """How it goes on is left open, since the default search may change between releases."""
    before, earlier = run.json("status", "--run", run.name)["spend"], run.candidates()
    waiting = patches(run.stored)[-1]
    assert [verdict for _, verdict, _, _ in earlier] == ["accepted", "accepted"]
    assert waiting["tree"] not in [tree for *_, tree in earlier]

    status, paid = run.resume()

    journal, candidates = run.journal(), run.candidates()
    assert status["stop_reason"]
    assert of_type("stopped", journal)[-1]["finished"]
    assert journal[: len(run.stored)] == run.stored
    assert candidates[: len(earlier)] == earlier
    assert set(run.earlier) <= set(run.commits())

    rollouts = [call for call in paid if call.startswith("rollout ")]
    sessions = [call.split() for call in paid if call not in rollouts]
    assert run.stored_rollouts().isdisjoint(rollouts)
    written = [words[1:] for words in sessions if words[0] == "diagnose"]
    for patch in patches(run.stored):
        assert str(patch["iteration"]) not in [iteration for iteration, _ in written]
        assert run.rules(patch["tree"]) not in [rules for _, rules in written]

    # The agent reports $0.25 a call, and the optimizer $2.
    kept = {name: before[name] for name in ("iterations", "rollouts", "sessions", "usd")}
    assert kept["rollouts"] == len(of_type("rollout", run.stored))
    assert kept["sessions"] == len(of_type("session", run.stored))
    assert kept["usd"] == 0.25 * kept["rollouts"] + 2 * kept["sessions"]
    assert {name: status["spend"][name] - amount for name, amount in kept.items()} == {
        "iterations": len(written),
        "rollouts": len(rollouts),
        "sessions": len(sessions),
        "usd": 0.25 * len(rollouts) + 2 * len(sessions),
    }

    verdicts = ("accepted", "rejected", "inconclusive")
    judged = {tree for _, verdict, _, tree in candidates if verdict in verdicts}
    assert {patch["tree"] for patch in patches(journal)} <= judged
