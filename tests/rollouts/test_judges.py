import subprocess

import pytest

from saddler_git.model.cases import Case
from saddler_git.model.money import FREE, Tokens, Usage
from saddler_git.model.steps import Outcome
from saddler_git.rollouts.trace import mask_trace
from tests.support.runner import eventually, grading, running
from tests.support.toy import Toy

PASS = """echo '{"score": 1}'"""


def test_a_text_judge_says_what_it_wanted(plain):
    plain.start("cat", judge="number")
    assert plain.run(input="So 1,200.", expected="2*600=1200\n#### 1200").score == 1
    outcome = plain.run(input="25", expected=5)
    assert (outcome.score, outcome.feedback) == (0, "Expected 5 as the last number, got 25.")


def test_a_case_that_cannot_be_judged_is_not_paid_for(plain, tmp_path):
    plain.start(f"touch {tmp_path}/ran", judge="exact", price=1)
    outcome = plain.run()
    assert (outcome.status, outcome.usage) == ("invalid", FREE)
    assert not (tmp_path / "ran").exists()


def test_under_exit_code_a_failure_is_a_verdict_not_a_crash(plain):
    plain.start("sh", judge="exit-code")
    scripts = "true", "echo 'test_rate_limit failed'; false", "no-such-program", "exit 125"
    endings = [(o.status, o.score) for o in (plain.run(input=script) for script in scripts)]
    assert endings == [("scored", 1), ("scored", 0), ("crashed", 0), ("outage", None)]


def test_a_command_judge_is_the_seeds_and_sees_all_of_the_rollout(scheduler):
    judge = """set -e; grep -q '"expected": "x"' $SADDLER_CASE; cat key > $SADDLER_OUT/leak
        seen=$(echo $(cat - $SADDLER_WORK/w $SADDLER_OUT/o))
        echo "a line of logging"
        echo "{\\"score\\": 0.5, \\"feedback\\": \\"$seen\\"}" """
    agent = "echo said; echo work > $SADDLER_WORK/w; echo out > $SADDLER_OUT/o"
    files = {"judge.sh": judge, "key": "secret"}
    scheduler.start(
        agent, files, judge={"command": "sh judge.sh"}, price=1, top={"protected": ["key"]}
    )
    outcome = scheduler.run(scheduler.candidate({"judge.sh": PASS}), expected="x")
    assert (outcome.score, outcome.feedback, outcome.usage.usd) == (0.5, "said work out", 1)
    assert not (scheduler.trace / "leak").exists()


@pytest.mark.parametrize(("failures", "status"), [(2, "scored"), (3, "invalid")])
def test_a_failing_judge_is_asked_again_and_the_agent_is_not(plain, tmp_path, failures, status):
    agent, judge = tmp_path / "agent", tmp_path / "judge"
    script = f"echo >> {judge}; [ $(wc -l < {judge}) -gt {failures} ] && {PASS}"
    plain.start(f"echo >> {agent}", judge={"command": script}, retries=2)
    assert plain.run().status == status
    assert (agent.read_text(), judge.read_text()) == ("\n", "\n\n\n")


@pytest.mark.parametrize(
    ("price", "usd"), [(None, None), (2, 2), ({"input": 1e6, "output": 1e6}, 4)]
)
def test_the_tokens_of_a_command_judge_are_priced(plain, price, usd):
    result = {"score": 1, "tokens": {"input": 1, "output": 1}}
    more = {"price": price} if price else {}
    plain.start("tee $SADDLER_OUT/result.json", judge={"command": "cat"}, **more)
    assert plain.run(input=result).usage == Usage(usd, Tokens(2, 0, 2))


def test_a_rubric_is_graded_and_every_grading_is_charged(plain):
    asked, cost = [], Usage(0.25, Tokens(1))
    replies = [Outcome("outage", usage=cost), Outcome("scored", 0.75, "terse", cost)]

    def grader(rubric, case, output):
        asked.append((rubric, case.expected, output))
        return replies[len(asked) - 1]

    plain.start("cat", judge={"rubric": "Be kind."}, grader=grading(grader), price=1)
    outcome = plain.run(input="hello", expected="hi")
    assert (outcome.score, outcome.feedback, outcome.usage.usd) == (0.75, "terse", 1.5)
    assert asked == [("Be kind.", "hi", "hello")] * 2


def test_an_interruption_does_not_wait_for_a_rubrics_model(tmp_path):
    stall = f"import time; open({str(tmp_path / 'asked')!r}, 'w'); time.sleep(999)"
    toy = Toy.make(tmp_path, optimizer=stall, sizes=(1, 1, 1), run={"judge": {"rubric": "Fine?"}})
    with subprocess.Popen(["git-saddler", "eval"], cwd=toy.path) as command:
        try:
            eventually((tmp_path / "asked").exists)
            command.terminate()
            assert command.wait(60) == 130
        finally:
            command.kill()
    assert not running(str(tmp_path / "optimizer.py"))


def test_a_changed_judge_scores_stored_output(plain):
    plain.start("cat", judge="exact", price=1)
    assert plain.run(input="It is 5.", expected="5").score == 0
    runner = plain.start("false", judge="number", price=1)
    assert runner.rescore(Case(id="a", expected="5"), plain.trace) == Outcome("scored", 1, "", FREE)
    assert runner.rescore(Case(id="a", expected="6"), plain.trace).score == 0
    assert runner.rescore(Case(id="a", expected="5"), plain.trace / "absent") is None


def test_a_crash_stays_a_crash_and_masked_output_is_not_judged(plain):
    runner, case = plain.start("sh", judge="contains"), Case(id="a", expected="5")
    first = plain.run(input="echo 5; false", expected="5")
    assert runner.rescore(case, plain.trace) == Outcome("crashed", 0, first.feedback, FREE)
    assert plain.run(input=f"echo sk-{'5' * 30}", expected="5").score == 1
    mask_trace(plain.trace, runner.secrets)
    assert runner.rescore(case, plain.trace) is None


def test_a_command_judge_gets_the_work_folder_back_as_it_was_left(scheduler, tmp_path):
    (fixture := tmp_path / "fixture/gone").mkdir(parents=True)
    for name in ("same", "edited", "gone/deep"):
        (fixture.parent / name).write_text("old ")
    case = Case(id="a", files=str(fixture.parent))
    listing = (
        "cd $SADDLER_WORK; echo $(find . $SADDLER_OUT/* | sed s,.*/,, | sort) $(cat *e*; ./run)"
    )
    judge = f"""echo "{{\\"score\\": 1, \\"feedback\\": \\"$({listing})\\"}}" """
    runner = scheduler.start("cd $SADDLER_WORK; sh", judge={"command": judge})
    work = "rm -r gone; echo new > edited; mkdir void; echo 'echo ran' > run; chmod +x run"
    first = scheduler.run(input=f"{work}; touch $SADDLER_OUT/log", files=case.files)
    assert first.feedback == ". edited log run same void new old ran"
    assert runner.rescore(case, scheduler.trace).feedback == first.feedback
    assert not (scheduler.trace / "saddler-work/same").exists()
    scheduler.run(input="ln -s same link", files=case.files)
    assert runner.rescore(case, scheduler.trace) is None
