"""The starters, from `init --template` to a kept patch, against a scripted model."""

import csv
import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from saddler_git.onboarding.templates import FOLDER
from tests.support.model_servers import FRESH, THOUGHT, Call, ModelServer, Status
from tests.support.offline import offline
from tests.support.planted import plant
from tests.support.repo import Repo


def start(repo, name, cases, train, dev):
    """Keep two of the template's own cases. Returns the settings that name them."""
    told = repo.saddler("init", "--template", name).stdout
    assert "  git saddler doctor\n" in told
    assert max(len(line) for line in told.splitlines() if line.startswith("  ")) <= 80
    lines = (repo.path / cases).read_text().splitlines(keepends=True)
    header, suffix = lines[0] * cases.endswith(".csv"), Path(cases).suffix
    for split, word in (("train", train), ("dev", dev)):
        repo.write({split + suffix: header + next(line for line in lines if word in line)})
    (repo.path / cases).unlink()
    return {"train": f"train{suffix}", "dev": f"dev{suffix}"}


def improve(repo):
    repo.commit({})
    mine = repo.checkout()
    run = repo.json("iterate")
    assert repo.checkout() == mine
    return run, repo.git("diff", "--name-only", "main", run["best"]).split()


def use(monkeypatch, server):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.setenv("AGENT_MODEL", "scripted")


def clerk(request):
    """It looks a customer up by the name in the question, and adds up what it is given."""
    if not request.results:
        return Call("find_orders", query=re.search(r"has (\w+) spent", request.prompt)[1])
    kept = [row for row in json.loads(request.results[0]) if row["status"] != "returned"]
    return f"{sum(int(row['units']) * float(row['unit_price']) for row in kept):.2f}"


@offline
def test_the_python_agent_gets_a_tool_fixed(repo, monkeypatch):
    cases = start(repo, "python-agent", "cases.csv", "spent-alder", "spent-birch")
    fix = "tools/find_orders.py", 'row["customer"])', 'row["customer"].split()[0])'
    plant(repo.path, "tool-fix", fix, clues=["find_orders", "Alder"], cases=cases)
    with ModelServer(clerk) as server:
        use(monkeypatch, server)
        run, changed = improve(repo)

    assert changed == ["tools/find_orders.py"]
    assert server.requests[0].tools == ["days_between", "find_orders"]
    assert run["spend"]["tokens"] > FRESH * len(server.requests)


@offline
def test_the_python_agent_speaks_responses_too(monkeypatch):
    monkeypatch.setenv("AGENT_API", "responses")
    with ModelServer([Call("find_orders", query="nobody"), "0"]) as server:
        use(monkeypatch, server)
        agent = [sys.executable, "-B", FOLDER / "python-agent/agent.py"]
        assert subprocess.check_output(agent, input=b"How many?") == b"0\n"
    last = server.requests[-1]
    assert (last.path, last.results, last.body["store"]) == ("/v1/responses", ["[]"], False)
    assert THOUGHT in str(last.messages)


def test_the_python_agents_answers_follow_from_its_orders():
    with (FOLDER / "python-agent/orders.csv").open() as file:
        kept = [row for row in csv.DictReader(file) if row["status"] != "returned"]
    with (FOLDER / "python-agent/cases.csv").open() as file:
        cases = [row for row in csv.DictReader(file) if row["id"].startswith("units-")]

    assert [int(case["expected"]) for case in cases] == [
        sum(int(row["units"]) for row in kept if row["customer"] in case["input"]) for case in cases
    ]


@offline
def test_prompts_only_gets_a_rule_and_survives_a_rate_limit(repo, monkeypatch):
    cases = start(repo, "prompts", "cases.jsonl", "Monday", "Friday")
    rows = map(json.loads, (FOLDER / "prompts/cases.jsonl").read_text().splitlines())
    answers = {row["input"]: json.dumps(row["expected"]) for row in rows}

    def model(request):
        if len(server.requests) == 1:
            return Status(429)
        answer = answers[request.prompt]
        return answer if "bare JSON" in request.messages[0]["content"] else f"Sure: {answer}"

    plant(repo.path, "prompt-rule", ("prompt.md", "JSON", "bare JSON"), cases=cases)
    with ModelServer(model) as server:
        use(monkeypatch, server)
        _, changed = improve(repo)

    assert changed == ["prompt.md"]


CODE = """\
__all__ = {names}
def word_count(text) -> int:
    "Count."
    return len(text.split())
def reverse_words(text) -> str:
    "Reverse."
    return " ".join(text.split()[::-1])
"""


def programmer(request):
    """It uses the skill, slips once, and sorts `__all__` only if it is told to."""
    file = re.search(r"files are in (\S+)", request.prompt)[1] + "/textkit.py"
    names = ["word_count", "reverse_words"]
    code = CODE.format(names=sorted(names) if "Keep __all__ sorted" in str(request.body) else names)
    return [
        Call("Skill", skill="check-work"),
        Call("Read", file_path=file),
        Call("Write", file_path=file, content="def ("),
        Call("Write", file_path=file, content=code),
        "Done.",
    ][len(request.results)]


@offline
def test_claude_code_runs_the_candidates_memory_skill_and_hook_and_none_of_the_users(
    home, monkeypatch
):
    bundled = Path(find_spec("claude_agent_sdk").origin).with_name("_bundled")
    monkeypatch.setenv("PATH", f"{bundled}{os.pathsep}{os.environ['PATH']}")
    # A home is usually above the repository, and here it is above the scratch folders too.
    for name in (
        "CLAUDE.md",
        ".claude/CLAUDE.md",
        ".claude/rules/a.md",
        ".claude/skills/a/SKILL.md",
    ):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("Speak like a pirate.")
    scratch = home / "tmp(mine)"
    scratch.mkdir()
    (scratch / "CLAUDE.md").write_text("Speak like a pirate.")
    monkeypatch.setenv("TMPDIR", str(scratch))
    repo = Repo.create(home / "repo")
    cases = start(repo, "claude-code", "cases.jsonl", "word-count", "reverse-words")
    fix = "CLAUDE.md", "- Use", "- Keep __all__ sorted.\n- Use"
    plant(repo.path, "prompt-rule", fix, clues=['"name":"Write"', '"name":"Skill"'], cases=cases)
    with ModelServer(programmer) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        run, changed = improve(repo)

    assert changed == ["CLAUDE.md"]
    assert run["cost_usd"] > 0
    heard = str(server.requests[-1].body)
    assert "Call each function that you changed" in heard
    assert "That edit broke the file" in heard
    assert "pirate" not in heard
