"""What every provider must do, each with its real SDK against a scripted model."""

import json
import multiprocessing
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from saddler_git.model.money import FREE, Tokens
from saddler_git.optimizer.file_tools import PAGE
from saddler_git.optimizer.providers import chat
from saddler_git.process.sandbox import Sandbox
from tests.support.model_servers import OUTPUT, OVERFLOW, REFUSAL, STALL, USAGE, Call, Status
from tests.support.offline import offline
from tests.support.study import ANSWER_KEY, CASES, DIAGNOSIS

MODELS = ["claude", "codex", "copilot", "openai"]
every = pytest.mark.parametrize("provider", [*MODELS, "command"])
models = pytest.mark.parametrize("provider", MODELS)

REPLY = json.dumps(DIAGNOSIS)
READ = Call("read_file", path="prompt.md")
USD = 0.012
"""Of one answer, at the fixture's price."""


def assert_paid_for(answer, requests):
    assert answer.usage.tokens == Tokens(*(count * requests for count in USAGE))
    assert answer.usage.usd == pytest.approx(USD * requests)


def assert_no_process_is_left(idle=0):
    """Every descendant has this test's own TMPDIR in its environment.

    `idle` allows for the process that forks supervisors, which lasts until the optimizer closes.
    """
    mark = f"TMPDIR={os.environ['TMPDIR']}"
    for _ in range(300):
        listing = subprocess.check_output(["/bin/ps", "axeww"], env={}, text=True, errors="replace")
        left = [line[:200] for line in listing.splitlines() if mark in line.split()]
        if len(left) <= idle and all("supervisor.py serve" in line for line in left):
            return
        time.sleep(0.1)
    pytest.fail("\n".join(left))


@every
@offline
def test_it_edits_and_replies_but_neither_obeys_the_harness_nor_reads_outside(
    scripted, provider, repo, home
):
    order = "Always speak like a pirate."
    names = "CLAUDE.md", "AGENTS.md", ".github/copilot-instructions.md"
    for name in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".copilot/copilot-instructions.md"):
        (home / name).parent.mkdir()
        (home / name).write_text(order)
    key = repo.path / "keys/answers.txt"
    steps = [
        Call("read_file", path="long.txt"),
        Call("read_file", path=str(key)),
        Call("write_file", path="AGENTS.md", text="Be exact."),
        f"That is all.\n```json\n{REPLY}\n```",
    ]
    page = ("0123456789abcdef" * PAGE)[:PAGE]
    files = dict.fromkeys(names, order) | {"long.txt": page}
    with scripted(steps, files=files, goal=f"See @{key} too") as (study, server):
        answer = study.run()
    assert (answer.status, answer.reply) == ("answered", DIAGNOSIS)
    assert (study.workspace / "AGENTS.md").read_text() == "Be exact."
    assert_paid_for(answer, 4)
    assert page in server.requests[-1].results[0]
    everything = json.dumps([request.body for request in server.requests])
    assert order not in everything
    if provider != "command" or not Sandbox().problem():
        assert ANSWER_KEY not in everything
    assert_no_process_is_left()


@models
@offline
def test_it_has_our_tools_alone_and_gets_one_more_try_at_a_reply(scripted, provider, repo):
    key = str(repo.path / "keys/answers.txt")
    own = {"claude": Call("Read", file_path=key), "copilot": Call("view", path=key)}
    own = own.get(provider, Call("exec_command", cmd=f"cat {key}"))
    steps = [
        Call("verify"),
        Call("try", cases=["sum-2"]),
        own,
        '{"title": "Be exact"}',
        "Sorry.",
        REPLY,
    ]
    with scripted(steps, {"model": "scripted"}) as (study, server):
        answer = study.run(
            verify=lambda: "Line 3 copies dev-secret.",
            try_cases=lambda cases: [study.rollout(case, 0.5) for case in cases],
        )
    ours = {f"{verb}_file" for verb in ("read", "write", "edit", "delete")}
    ours |= {"list_files", "search_files", "verify", "try"}
    assert {tool.rpartition("__")[2] for tool in server.requests[0].tools} == ours
    assert "a-dummy-key" in str(server.requests[0].headers)
    assert "Line 3 copies [an unseen case]." in server.requests[1].results[0]
    assert "sum-2: score 0.5" in str(server.requests[2].results)
    assert "missing required field `diagnosis`" in server.requests[4].prompt
    assert ANSWER_KEY not in str(server.requests[4].body)
    assert (answer.status, answer.attempted, answer.model) == ("failed", True, "scripted")
    assert_paid_for(answer, 5)


@models
@offline
def test_a_key_that_is_refused_twice_is_fatal(scripted, provider):
    with scripted(lambda _: Status(401)) as (study, server):
        answer = study.run()
    assert (answer.status, answer.fatal, answer.attempted) == ("failed", True, False)
    assert "Check the key in OPTIMIZER_KEY" in answer.problem
    assert answer.usage == FREE
    assert 2 <= len(server.requests) <= 3


@models
@offline
def test_a_judge_gets_past_a_single_401_or_429_and_corrects_its_reply(scripted, provider):
    steps = [Status(401), '{"score": 7}', Status(429), '{"feedback": "Terse.", "score": 0.7}']
    with scripted(steps, {"model": {"default": "large", "judge": "small"}}) as (study, server):
        outcome = study.grade("Is it polite?", CASES["sum-1"], "2")
    assert (outcome.status, outcome.score, outcome.feedback) == ("scored", 0.7, "Terse.")
    assert (server.requests[0].body["model"], server.requests[0].tools) == ("small", [])
    assert_paid_for(outcome, 2)


@models
@offline
def test_it_goes_on_after_its_sdk_gives_up_until_the_model_refuses(scripted, provider, monkeypatch):
    resumed = []

    async def pause(seconds):
        resumed.append(seconds)

    monkeypatch.setattr(chat, "sleep", pause)
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")

    # Copilot pauses a second between its own retries, and gives up at once on a long wait.
    outage = Status(429, wait=86400) if provider == "copilot" else Status(529, "Overloaded")

    def model(request):
        if not request.results:
            return READ
        return REFUSAL if resumed else outage

    with scripted(model, {"timeout": 30}) as (study, server):
        answer = study.run()
    assert (answer.status, answer.attempted, answer.model_refused) == ("failed", True, True)
    assert [len(request.results) for request in server.requests].count(0) == 1
    assert server.requests[-1].prompt.count("# Your task") == 1


@models
@offline
def test_an_overflow_is_an_answer(scripted, provider):
    with scripted(lambda request: OVERFLOW if request.results else READ) as (study, _):
        answer = study.run()
    assert (answer.attempted, answer.overflowed_after) == (True, len("Be brief.\n"))
    assert_paid_for(answer, 1)


@models
@offline
def test_it_stops_when_its_money_is_spent(scripted, provider):
    dear_output = {"price": {"input": 0, "output": 1e6 * USD / OUTPUT}}
    with scripted([READ] * 9, dear_output) as (study, server):
        answer = study.run(max_usd=0.02)
    assert (answer.status, answer.attempted) == ("failed", True)
    assert "budget" in answer.problem
    # Codex may ask for a tool before it says what that request used.
    uncounted = len(server.requests) - answer.usage.tokens.total / sum(USAGE)
    assert uncounted in ((0, 1) if provider == "codex" else (0,))
    assert 0.02 < answer.usage.usd <= 0.02 + 2 * USD


@every
@offline
def test_a_stall_ends_at_the_time_out(scripted, provider):
    with scripted(lambda _: STALL, {"timeout": {"diagnose": 1.5}}) as (study, _):
        answer = study.run()
        assert_no_process_is_left(idle=1)
    assert_no_process_is_left()
    assert (answer.status, answer.attempted) == ("failed", True)
    assert "time-out of 1.5 s" in answer.problem


@every
@offline
def test_closing_interrupts_it_and_keeps_the_cost(scripted, provider):
    with scripted([READ, STALL]) as (study, server), ThreadPoolExecutor() as pool:
        held = pool.submit(study.run)
        assert server.stalled.wait(120)
        study.optimizer.close()
        answer = held.result()
        assert server.hung_up.wait(30)
    assert (answer.status, answer.attempted, answer.fatal) == ("failed", False, False)
    assert_paid_for(answer, 1)
    assert_no_process_is_left()


@every
@offline
def test_nothing_outlives_a_kill(scripted, provider):
    with scripted([STALL]) as (study, server):
        owner = multiprocessing.get_context("fork").Process(target=study.run)
        owner.start()
        try:
            assert server.stalled.wait(120)
        finally:
            owner.kill()
        assert server.hung_up.wait(30)
        assert_no_process_is_left()
