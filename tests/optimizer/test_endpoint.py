import json
import re

import pytest

from saddler_git.model.errors import UsageError
from tests.support.model_servers import Call
from tests.support.offline import offline
from tests.support.study import DIAGNOSIS


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"provider": "openai", "model": "m"}, "Set OPENAI_API_KEY"),
        ({"provider": "openai", "model": {"diagnose": "m"}}, "optimizer.model"),
        ({"provider": "openai", "model": "m", "base_url": "localhost:1"}, "http://"),
        ({"provider": "openai", "model": "m", "base_ulr": "http://localhost:1"}, "base_url"),
        ({"provider": "codex"}, "codex login"),
        ({"provider": "codex", "base_url": "http://localhost:1", "api_key_env": "K"}, "Set K."),
    ],
)
def test_check_names_what_is_missing(study, settings, message):
    with pytest.raises(UsageError, match=message):
        study(settings).optimizer.check()


def test_a_server_of_ones_own_needs_no_key_but_a_price_for_dollars(study):
    optimizer = study({"provider": "openai", "model": "m", "base_url": "http://[::1]:1"}).optimizer
    optimizer.check()
    assert not optimizer.reports_usd


def test_copilot_names_its_missing_program(study, monkeypatch):
    monkeypatch.setenv("COPILOT_CLI_PATH", "/absent")
    with pytest.raises(UsageError, match="npm install"):
        study({"provider": "copilot"}).optimizer.check()


@pytest.mark.parametrize("provider", ["copilot"])
@offline
def test_copilot_sends_no_github_token_to_another_server(scripted, provider, monkeypatch):
    monkeypatch.setenv("COPILOT_GITHUB_TOKEN", "a-dummy-token")
    monkeypatch.setenv("COPILOT_PROVIDER_API_KEY", "its-own-key")
    with scripted([json.dumps(DIAGNOSIS)], {"api_key_env": None}) as (study, server):
        assert study.run().status == "answered"
    [request] = server.requests
    assert "its-own-key" in str(request.headers)
    assert "a-dummy-token" not in str(request.headers)


@pytest.mark.parametrize("provider", ["codex"])
@offline
def test_what_codex_leaves_its_own_model_reaches_no_file_shell_or_agent(scripted, provider, repo):
    key = repo.path / "keys/answers.txt"
    patch = f"*** Begin Patch\n*** Update File: {key}\n@@\n-x\n+y\n*** End Patch"
    steps = [
        Call("exec", js="text(ALL_TOOLS.map(tool => tool.name).join(' '))"),
        Call("exec", js=f"await tools.apply_patch({json.dumps(patch)})"),
        json.dumps(DIAGNOSIS),
    ]
    with scripted(steps) as (study, server):
        assert study.run().status == "answered"
    reachable, patched = server.requests[-1].results
    assert "read_file" in reachable
    assert not re.search("command|shell|agent|image|web", f"{reachable} {server.requests[0].tools}")
    assert "No usable execution environment" in patched
