"""Which flags and lessons a later `iterate` keeps from an earlier one."""

import json

from saddler_git.commands.fork import fork
from saddler_git.commands.iterate import iterate
from saddler_git.engine.progress import Progress
from saddler_git.engine.starting import IterateOptions
from saddler_git.engine.store import RunStore
from tests.support.toy import Toy


def test_a_remembered_limit_counts_earlier_spend_is_named_and_can_be_lifted(tmp_path):
    toy = Toy.make(tmp_path, sizes=(3, 3, 1), budget={"iterations": 1, "usd": 50})
    toy.saddler("iterate", "--usd", 1)
    assert toy.json("iterate", "--usd", 1.2)["cost_usd"] == 1

    stuck = toy.saddler("iterate", "--tokens", 900, "--usd", 9, code=2).stderr
    assert "--tokens none" in stuck and "earlier call" not in stuck
    told = " ".join(toy.saddler("iterate", "--tokens", "none").stderr.split())
    assert "`--usd 9` is kept from an earlier call, and overrides `budget.usd`" in told
    budget = toy.json("iterate", "--usd", "none")["budget"]
    assert {name: limit for name, limit in budget.items() if limit} == {"iterations": 1}


def test_no_session_sees_a_case_that_is_held_out_now(tmp_path):
    """It is neither in the workspace nor in a lesson from a run in which the case was in train."""
    seen = tmp_path / "seen"
    spy = f"""\
if request["kind"] == "diagnose":
    open({str(seen)!r}, "w").write(" ".join(sorted(os.listdir())))
if request["kind"] == "reflect":
    reply(lessons=[{{"text": f"Mind {{n}}.", "cases": [f"train-{{n}}"]}} for n in range(3)])
"""
    toy = Toy.make(tmp_path, optimizer=spy, sizes=(3, 1, 1))
    toy.saddler("iterate", "--iterations", 1)
    assert seen.read_text() == "agent.sh prompt.md tool.txt"
    journal = (toy.path / ".git/saddler/run-1/journal.jsonl").read_text().splitlines()
    assert {json.loads(line).get("split") for line in journal} == {None, "train", "dev"}

    moved, *kept = (toy.path / "train.jsonl").read_text().splitlines(keepends=True)
    toy.write({"train.jsonl": "".join(kept), "test.jsonl": moved})
    toy.saddler("iterate", "--new", "--rollouts", 1)
    assert [lesson["text"] for lesson in toy.json("lessons")] == ["Mind 1.", "Mind 2."]


def test_each_worktree_goes_on_with_the_run_that_it_began(tmp_path):
    toy = Toy.make(tmp_path, sizes=(2, 1, 1))
    toy.git("worktree", "add", "-q", str(tmp_path / "second"))
    first, second = (RunStore.find(p / "saddler.yaml") for p in (toy.path, tmp_path / "second"))

    def run(store, new=False):
        return iterate(store, IterateOptions(new=new, flags={"rollouts": 3}), Progress()).name

    assert [run(first), run(second), run(second, new=True)] == ["run-1", "run-1", "run-2"]
    assert [run(first), run(second)] == ["run-1", "run-2"]
    assert fork(second, None, 0, None).name == second.latest_run() == "run-3"
    assert first.latest_run() == "run-1"
