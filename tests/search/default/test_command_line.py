"""The benchmark's lab in memory and the user's command line make the same search."""

import json
import subprocess
import sys

from saddler_git.config.search import SearchSettings
from saddler_git.model.money import Budget
from saddler_git.search.default.loop import DefaultSearch
from tests.support import world as script
from tests.support.memory_lab import MemoryLab, drive, world


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_both_paths_pay_for_the_same_rollouts_and_ship_the_same_edits(tmp_path):
    changes = {"train": 16, "dev": 8, "weaknesses": 3, "one_weakness": 0.5}
    repo, options = tmp_path / "world", [f"--set={k}={v}" for k, v in changes.items()]
    run(sys.executable, script.__file__, "create", repo, "--shape=strong", "--seed=6", *options)
    result = json.loads(run("git", "-C", repo, "saddler", "iterate", "--usd", "80", "--json"))
    files = (
        run("git", "-C", repo, "show", f"{result['best']}:{name}") for name in script.FILES.values()
    )
    ledger = (tmp_path / "world.world" / "ledger").read_text().splitlines()

    lab = MemoryLab(world("strong", 6, **changes), Budget(usd=80))
    assert drive(DefaultSearch(SearchSettings(), 1), lab) == result["stop_reason"]
    assert lab.gain(lab.history.head) > 0
    assert script.edits_in("\n".join(files)) == lab.edits[lab.history.best.tree]
    assert sorted(line.split()[2:4] for line in ledger if line.startswith("rollout")) == sorted(
        [rollout.case, str(rollout.repeat)] for rollout in lab.history.rollouts
    )
