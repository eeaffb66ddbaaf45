"""The demo is honest only if scores follow from what the agent's files do."""

import json
import runpy
import subprocess
import sys

import pytest

from saddler_git.onboarding.templates import FOLDER, copy_template

REPAIRS = {
    repair.title: repair
    for repairs in runpy.run_path(str(FOLDER / "demo/standin/repairs.py"))["REPAIRS"].values()
    for repair in repairs
}
# The agent's own `main` on every case, five times over, in one process.
MEASURE = """
import contextlib, csv, io, json, os, sys, agent
rates = {}
for case in csv.DictReader(open("cases.csv")):
    passes = 0
    for repeat in range(5):
        os.environ["SADDLER_REPEAT"], sys.stdin = str(repeat), io.StringIO(case["input"])
        with contextlib.redirect_stdout(io.StringIO()) as output:
            agent.main()
        passes += output.getvalue().endswith(f" {case['expected']}.\\n")
    rates[case["id"]] = passes / 5
print(json.dumps(rates))
"""


def pass_rates(folder, *edits):
    copy_template("demo", folder)
    for file, old, new in edits:
        text = (folder / file).read_text()
        assert old in text
        (folder / file).write_text(text.replace(old, new))
    return json.loads(subprocess.check_output([sys.executable, "-c", MEASURE], cwd=folder))


def repair(title):
    return REPAIRS[title].file, REPAIRS[title].old, REPAIRS[title].new


@pytest.fixture(scope="module")
def seed(tmp_path_factory):
    return pass_rates(tmp_path_factory.mktemp("seed"))


def flips(before, after):
    """Whether it fixed, and whether it broke, a tenth of the cases."""
    changes = [after[case] - before[case] for case in before]
    return tuple(sum(sign * change > 0.5 for change in changes) > 7 for sign in (1, -1))


def test_the_model_is_noisy_but_seeded(seed, tmp_path):
    assert sum(0 < rate < 1 for rate in seed.values()) > 10
    assert pass_rates(tmp_path) == seed


@pytest.mark.parametrize(
    ("title", "fixes", "breaks"),
    [
        ("Read 1,200.00 as a number", True, False),
        ("Pass tool results on whole", True, False),
        ("Ask for numbers without commas", True, False),
        ("Shorten rows to status and amount", True, False),
        ("Leave out cancelled expenses", True, False),
        ("Count only paid expenses", True, True),
        ("Allow the agent more steps", False, False),
        ("Tell the model to miss no row", False, False),
    ],
)
def test_some_repairs_work_some_do_nothing_and_one_does_harm(seed, tmp_path, title, fixes, breaks):
    assert flips(seed, pass_rates(tmp_path, repair(title))) == (fixes, breaks)


def test_the_harm_can_be_mended(seed, tmp_path):
    edits = repair("Count only paid expenses"), repair("Count pending expenses again")
    assert flips(seed, pass_rates(tmp_path, *edits)) == (True, False)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("prompts/system.md", "Add up every row", "Skip rows marked Cancelled. Add each other row"),
        ("prompts/system.md", "every row", "only paid and pending rows, not cancelled ones,"),
        (
            "tools/ledger.py",
            "for row in csv.reader(file)",
            "for row in csv.reader(file) if 'cancelled' not in row",
        ),
    ],
)
def test_a_real_optimizers_own_fixes_work_too(seed, tmp_path, file, old, new):
    assert flips(seed, pass_rates(tmp_path, (file, old, new))) == (True, False)
