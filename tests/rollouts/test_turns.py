"""Conversations, and the judge `tools`."""

import json

import pytest

from saddler_git.config.cases.load import load_cases
from saddler_git.config.project import load_project
from saddler_git.model.cases import Case, ExpectedTool
from saddler_git.model.errors import UsageError
from saddler_git.rollouts.judges.tool_calls import missing_call
from saddler_git.transcripts.transcript import ToolCall
from tests.support.calling_agent import AGENT, COMMAND
from tests.support.model_servers import Call, ModelServer

TALKER = """import json, os, sys
def reply(messages):
    assert messages[-1]["content"] != "crash"
    print(open(os.environ["SADDLER_CASE"]).read(), file=sys.stderr)
    open(os.environ["SADDLER_OUT"] + "/result.json", "w").write('{"cost_usd": 1}')
    return "+".join(message["role"][0] + message["content"] for message in messages)
if __name__ == "__main__":
    print(reply(json.load(sys.stdin)))
"""


def loaded(repo, row):
    repo.write({"cases.jsonl": json.dumps(row)})
    [case] = load_cases(load_project(repo.path, "saddler.yaml")).of("train", "dev", "test")
    return case


@pytest.mark.parametrize(
    "run", [{"command": COMMAND}, {"command": None, "function": "agent:reply"}]
)
def test_each_turn_gets_the_conversation_so_far_and_no_later_turn(plain, run):
    runner = plain.start(files={"agent.py": TALKER}, judge="exact", **run)
    case = loaded(plain.repo, {"turns": ["One", "Two"], "expected": "uOne+auOne+uTwo"})
    (trace := plain.repo.path.parent / "trace").mkdir()
    outcome = runner.run(plain.seed, case, 0, trace)
    assert (outcome.score, outcome.usage.usd) == (1, 2)
    first, second = (trace / "stderr.txt").read_text().splitlines()
    assert ("Two" in first, "Two" in second) == (False, True)
    assert len(json.loads((trace / "conversation.json").read_text())) == 4
    outcome = plain.run(turns=("One", "crash", "Three"), expected="x")
    assert (outcome.status, outcome.usage.usd) == ("crashed", 1)


CALLS = [ToolCall("find", {"id": 3, "deep": True}), ToolCall("log"), ToolCall("pay", {"sum": 2.0})]


@pytest.mark.parametrize(
    ("expected", "said"),
    [
        ([], None),
        ([("find", {"id": 3}), ("pay", {"sum": 2})], None),
        ([("pay", {}), ("find", {})], "too early"),
        ([("log", {}), ("log", {})], "after `log`"),
        ([("find", {"id": "3"})], 'It was called with {"id": 3'),
        ([("find", {"deep": 1})], "It was called"),
        ([("log", {"level": None})], "no arguments"),
        ([("mail", {})], "The agent called `find`"),
    ],
)
def test_calls_are_matched_in_order_by_the_arguments_named(expected, said):
    feedback = missing_call([ExpectedTool(*call) for call in expected], CALLS)
    assert said in feedback if said else feedback is None


def test_the_tools_judge_scores_a_rollout_and_its_stored_trace(plain):
    with ModelServer([Call("find", order=3), "Sent."]) as server:
        env = {"OPENAI_BASE_URL": f"{server.url}/v1"}
        runner = plain.start(COMMAND, {"agent.py": AGENT}, capture="proxy", judge="tools", env=env)
        assert plain.run(input="q", expected_tools=(ExpectedTool("find", {"order": 3}),)).score == 1
    scores = [
        runner.rescore(Case("a", expected_tools=(ExpectedTool(name),)), plain.trace).score
        for name in ("find", "pay")
    ]
    assert scores == [1, 0]


def test_the_tools_judge_refuses_what_it_cannot_score(plain):
    with pytest.raises(UsageError, match=r"needs `run\.capture`"):
        plain.start(COMMAND, judge="tools")
    plain.start(COMMAND, judge="tools", capture="proxy")
    misspelt, unnamed = [{"name": "f", "args": {"x": 1}}], [{"arguments": {}}]
    for cell in (None, "find", {"name": "f"}, misspelt, unnamed, [""]):
        with pytest.raises(UsageError, match=r"cases\.jsonl:1.*`expected_tools`"):
            loaded(plain.repo, {"input": "q", "expected_tools": cell})
