import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from saddler_git.model.errors import UsageError
from saddler_git.model.money import FREE, Tokens, Usage
from saddler_git.process.children import Cancelled
from saddler_git.process.scratch import scratch_root
from saddler_git.rollouts.trace import TraceWriter
from tests.support.runner import eventually, running

RESULT = "> $SADDLER_OUT/result.json"


def test_the_agent_gets_its_case_and_its_result_is_the_outcome(scheduler):
    result = {"score": 0.5, "feedback": "half", "cost_usd": 0.25, "tokens": 9}
    script = f"cat; echo; cat $SADDLER_CASE; echo; echo $SADDLER_REPEAT; cat result {RESULT}"
    scheduler.start(script, {"result": json.dumps(result)})
    outcome = scheduler.run(repeat=7, input={"q": "é $(id)"}, expected=4, extra={"topic": "sums"})
    assert (outcome.status, outcome.score, outcome.feedback) == ("scored", 0.5, "half")
    assert outcome.usage == Usage(0.25, Tokens(unsplit=9))
    stdin, case, repeat = map(json.loads, (scheduler.trace / "stdout.txt").read_text().splitlines())
    assert (stdin, repeat) == ({"q": "é $(id)"}, 7)
    assert case == {"id": "a", "input": stdin, "expected": 4, "topic": "sums"}


def test_with_a_judge_the_agent_neither_sees_the_answer_nor_scores_itself(scheduler):
    script = f"""cat $SADDLER_CASE; ls -A; echo '{{"score": 1, "cost_usd": 2}}' {RESULT}"""
    scheduler.start(
        script, {"key.txt": "", "a.md": ""}, judge="exact", top={"protected": ["key.txt"]}
    )
    outcome = scheduler.run(input="q", expected="five")
    assert (outcome.score, outcome.usage.usd) == (0, 2)
    assert (scheduler.trace / "stdout.txt").read_text() == '{"id": "a", "input": "q"}a.md\n'


def test_without_a_judge_the_scorer_is_there_but_the_cases_are_not(scheduler):
    script = f"""ls -A; echo '{{"score": 1}}' {RESULT}"""
    scheduler.start(script, {"scorer.py": ""}, top={"protected": ["scorer.py"]})
    assert scheduler.output().split() == ["saddler.yaml", "scorer.py"]


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        ("echo oops >&2; exit 3", "crashed", "exited with code 3.\noops"),
        (f"""echo '{{"score": 1}}' {RESULT}; exit 1""", "crashed", "code 1"),
        ("kill -9 $$", "crashed", "code 137"),
        ("exit 125", "outage", "code 125"),
        ("echo 'HTTP 429' >&2; exit 1", "outage", "HTTP 429"),
        ("echo 'API Error: Overloaded'; exit 1", "outage", "Overloaded"),
        ("""echo 'File "a.py", line 429, in f (a.js:529:3)' >&2; exit 1""", "crashed", "a.py"),
        (f"""echo 429 >&2; echo '{{"score": 0}}' {RESULT}""", "scored", ""),
        ("true", "invalid", "wrote no"),
        (f"""echo '{{"score": true}}' {RESULT}""", "invalid", "has true"),
        ("mkfifo $SADDLER_OUT/result.json", "invalid", "wrote no"),
        ("rm -r $SADDLER_OUT $SADDLER_WORK", "invalid", "wrote no"),
    ],
)
def test_each_ending_counts_as_the_protocol_says(plain, script, status, said):
    plain.start(script)
    outcome = plain.run()
    assert outcome.status == status
    assert outcome.score == (None if status in ("outage", "invalid") else 0)
    assert said in outcome.feedback


def test_a_hang_after_a_score_is_zero_and_its_cost_still_counts(scheduler):
    scheduler.start(f"""echo '{{"score": 1, "cost_usd": 3}}' {RESULT}; sleep 999""", timeout=1)
    outcome = scheduler.run()
    assert (outcome.status, outcome.score, outcome.usage.usd) == ("crashed", 0, 3)
    assert "timed out" in outcome.feedback


def test_like_crashes_read_alike(scheduler):
    scheduler.start("echo $PWD $PWD/agent.py $SADDLER_OUT/x $TMPDIR >&2; exit 1")
    with ThreadPoolExecutor(3) as pool:
        feedback = {outcome.feedback for outcome in pool.map(lambda _: scheduler.run(), range(3))}
    assert len(feedback) == 1
    assert str(scratch_root()) not in feedback.pop()


def test_price_applies_only_where_no_cost_is_reported(plain):
    plain.start(f"cat {RESULT}", price={"input": 2, "output": 10})
    tokens = {"input": 1_000_000, "output": 100_000}
    assert plain.run(input={"score": 1, "tokens": tokens}).usage.usd == 3
    assert plain.run(input={"score": 1, "tokens": tokens, "cost_usd": 0}).usage.usd == 0
    assert plain.run(input={"score": 1}).usage.usd is None


def test_each_rollout_gets_a_fresh_copy_of_the_fixture(scheduler, tmp_path):
    (fixture := tmp_path / "fixture").mkdir()
    (fixture / "a").write_text("one")
    scheduler.start("cd $SADDLER_WORK; cat *; echo two > a; echo three > b", judge="exit-code")
    assert [scheduler.output(files=str(fixture)) for _ in range(2)] == ["one", "one"]
    assert [path.read_text() for path in fixture.iterdir()] == ["one"]


def test_env_expands_variables_and_drops_those_that_lead_to_the_repository(plain, monkeypatch):
    monkeypatch.setenv("WHO", "me")
    plain.start('echo "$A ${GIT_DIR-no}"; ! git log', judge="exit-code", env={"A": "<${WHO}> $B"})
    monkeypatch.setenv("GIT_DIR", str(plain.repo.path / ".git"))
    assert plain.output() == "<me> $B no"


def test_commands_run_in_the_folder_of_the_settings(scheduler):
    scheduler.start("cat a ../b", {"sub/a": "A", "b": "B"}, at="sub/", judge="exit-code")
    assert scheduler.output() == "AB"


def test_setup_runs_once_and_what_it_makes_is_there(scheduler, tmp_path):
    log = tmp_path / "log"
    scheduler.start(
        "cat built", {"a.md": "A"}, judge="exit-code", setup=f"cp a.md built; echo >>{log}"
    )
    child = scheduler.candidate({"a.md": "B"})
    assert [scheduler.output(tree) for tree in (None, child, None, child)] == ["A", "B", "A", "B"]
    assert log.read_text() == "\n\n"


def test_a_failing_setup_stops_the_run_on_the_seed_alone(scheduler):
    scheduler.start(
        "true", {"agent.sh": "echo broken; exit 2"}, setup="sh agent.sh", judge="exit-code"
    )
    with pytest.raises(UsageError, match=r"`run.setup` exited with code 2.\nbroken"):
        scheduler.run()
    outcome = scheduler.run(scheduler.candidate({"agent.sh": "exit 3"}))
    assert (outcome.status, outcome.usage) == ("invalid", FREE)
    assert scheduler.run(scheduler.candidate({"agent.sh": "exit 125"})).status == "outage"
    assert scheduler.run(scheduler.candidate({"agent.sh": "true"})).score == 1


def test_a_setup_that_worked_before_and_fails_now_is_an_outage(plain, tmp_path):
    plain.start("echo spoilt > a.md", {"a.md": ""}, setup=f"mkdir {tmp_path}/once", judge="exact")
    assert [plain.run(expected="").status for _ in range(2)] == ["scored", "outage"]


def test_verify_sees_protected_files_but_no_cases(scheduler):
    top = {"protected": ["check.sh"], "verify": ["test ! -e cases.jsonl", ["sh", "check.sh"]]}
    files = {"check.sh": "touch litter; cat a.md; grep -q good a.md", "a.md": "good"}
    runner = scheduler.start("true", files, judge="exact", top=top)
    assert runner.verify(scheduler.seed) is None
    assert (
        runner.verify(scheduler.candidate({"a.md": "bad"}))
        == "`sh check.sh` exited with code 1.\nbad"
    )
    assert not (scheduler.repo.path / "litter").exists()


def test_the_output_of_verify_quotes_no_protected_file(scheduler):
    long = json.dumps({f"case-{n}": f"answer {n}" for n in range(400)})
    files = {"keys/test.py": "    assert capital() == 'Lima'\n", "keys/all.json": long}
    script = "cat keys/all.json; echo; echo '>' $(cat keys/test.py); cat data/key; echo 1 failed"
    scheduler.repo.write({"data/key": "an untracked answer\n"})
    top = {"protected": ["keys", "data/key"], "verify": [f"{script}; false"]}
    runner = scheduler.start("true", files | {".gitignore": "data"}, top=top, link=["data"])
    output = runner.verify(scheduler.seed).splitlines()[1:]
    assert output == [*["[a line of a protected file]"] * 3, "1 failed"]


def test_disk_use_does_not_grow_with_the_number_of_trees(scheduler):
    scheduler.start("cat a.md", {"a.md": "", "marker": ""}, judge="exit-code")
    for number in range(9):
        assert scheduler.output(scheduler.candidate({"a.md": str(number)})) == str(number)
    eventually(lambda: 0 < sum("marker" in files for *_, files in os.walk(scratch_root())) <= 4)


def test_close_spares_the_result_of_an_agent_that_has_ended(plain, monkeypatch):
    result = '{"score": 1, "cost_usd": 2}'
    runner = plain.start(f"echo '{result}' > $SADDLER_OUT/result.json")
    closing, add_out = threading.Thread(target=runner.close), TraceWriter.add_out

    def close_first(writer, out):
        closing.start()
        closing.join(0.5)
        add_out(writer, out)

    monkeypatch.setattr(TraceWriter, "add_out", close_first)
    outcome = plain.run()
    closing.join()

    assert (outcome.score, outcome.usage.usd) == (1, 2)
    assert (plain.trace / "result.json").read_text().strip() == result


def test_close_ends_running_rollouts_and_leaves_no_file(scheduler):
    nap = f"sleep 999.{os.getpid()}"
    runner = scheduler.start(f"exec {nap}")
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(scheduler.run) for _ in range(2)]
        eventually(lambda: running(nap).count(nap) == 2)
        runner.close()
        assert [type(call.exception()) for call in calls] == [Cancelled] * 2
    assert not running(nap)
    with pytest.raises(Cancelled):
        scheduler.run()
    eventually(lambda: not list(scratch_root().iterdir()))
