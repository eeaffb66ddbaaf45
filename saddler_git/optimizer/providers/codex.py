"""`provider: codex`: Codex through openai-codex, with our tools in place of its own."""

import asyncio
import json
import os
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from codex_cli_bin import bundled_codex_path  # type: ignore[import-untyped]
from openai_codex.client import CodexClient, CodexConfig
from openai_codex.generated import v2_all as api
from openai_codex.models import UnknownNotification

from saddler_git.config.project import Project
from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.model.money import Tokens
from saddler_git.optimizer.provider import Conversation
from saddler_git.optimizer.providers.chat import Chat
from saddler_git.optimizer.providers.endpoint import SYSTEM_PROMPT, Endpoint

FEATURES_OFF = """
    apps browser_use computer_use goals hooks image_generation multi_agent plugins shell_snapshot
    shell_tool skill_search sleep_tool tool_suggest unbounded_connection_retries unified_exec
    view_image
"""
SETTINGS = {
    **{f"features.{name}": False for name in FEATURES_OFF.split()},
    "agents.enabled": False,
    "analytics.enabled": False,
    "check_for_update_on_startup": False,
    "feedback.enabled": False,
    "project_doc_max_bytes": 0,
    "skills.bundled.enabled": False,
    "skills.include_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
    "web_search": "disabled",
}


class Codex:
    api_version = 1
    reports_usd = False

    def __init__(self, project: Project) -> None:
        self._endpoint = Endpoint(project, "OPENAI_API_KEY", "OPENAI_BASE_URL")
        self._login = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "auth.json"

    def check(self) -> None:
        config = self._login.with_name("config.toml")
        if not self._endpoint.base_url and _names_a_server(config):
            raise UsageError(
                f"{config} sends Codex to another server, but sessions run without that file.",
                "Set `optimizer.base_url` to that server, or to https://api.openai.com/v1.",
            )
        self._endpoint.check(has_access=self._login.is_file(), other_way="run `codex login`")

    async def hold(self, conversation: Conversation) -> None:
        answer = partial(_answer, conversation, asyncio.get_running_loop())
        client = CodexClient(self._config(conversation), approval_handler=answer)
        client.start()
        try:
            started = await asyncio.to_thread(_start_thread, client, conversation)
            chat = _Chat(client, started.thread.id, conversation, self._endpoint)
            chat.count(Tokens(), started.model)
            await chat.talk()
        finally:
            client.close()

    def _config(self, conversation: Conversation) -> CodexConfig:
        """An empty home keeps out the user's AGENTS.md, skills and servers. A login is linked."""
        endpoint, home = self._endpoint, conversation.folder
        settings = dict(SETTINGS)
        if endpoint.key or endpoint.base_url:
            provider = {"name": "saddler", "wire_api": "responses"}
            provider |= {"base_url": endpoint.base_url or "https://api.openai.com/v1"}
            provider |= {"env_key": endpoint.key_name} if endpoint.key else {}
            settings |= {f"model_providers.saddler.{k}": v for k, v in provider.items()}
            settings["model_provider"] = "saddler"
        else:
            (home / "auth.json").symlink_to(self._login.absolute())
        return CodexConfig(
            codex_bin=str(conversation.program([str(bundled_codex_path())])),
            config_overrides=tuple(f"{key}={json.dumps(v)}" for key, v in settings.items()),
            cwd=str(home),
            env={"CODEX_HOME": str(home), "HOME": str(home)},
        )


class _Chat(Chat):
    def __init__(
        self, client: CodexClient, thread: str, conversation: Conversation, endpoint: Endpoint
    ) -> None:
        super().__init__(conversation)
        self._client, self._thread, self._endpoint = client, thread, endpoint

    async def send(self, message: str) -> str:
        return await asyncio.to_thread(self._turn, message)

    def _turn(self, message: str) -> str:
        turn, text = self._client.turn_start(self._thread, message).turn, ""
        failure: SaddlerError | None = None
        while True:
            match self._client.next_turn_notification(turn.id).payload:
                case UnknownNotification(params={"responseId": _, "usage": dict(usage)}):
                    self.count(_tokens(api.TokenUsageBreakdown.model_validate(usage)))
                    failure = None
                case api.ItemCompletedNotification(item=item):
                    if isinstance(item.root, api.AgentMessageThreadItem):
                        text = item.root.text
                case api.ErrorNotification(error=error):
                    before, failure = failure, self._failure(error)
                    if isinstance(before, UsageError) and isinstance(failure, UsageError):
                        raise failure  # One retry covers a glitch, and Codex would make five.
                case api.TurnCompletedNotification(turn=ended):
                    if ended.error:
                        raise failure or self._failure(ended.error)
                    return text

    def _failure(self, error: api.TurnError) -> SaddlerError:
        info = error.model_dump(mode="json")["codex_error_info"]
        detail = error.additional_details or error.message
        if isinstance(info, dict):
            status = next((fields.get("http_status_code") for fields in info.values()), None)
            return self._endpoint.failure(status, detail)
        status = {"unauthorized": 401, "modelNotFound": 404}.get(info)
        return self._endpoint.failure(status, f"{detail} ({info})")


def _names_a_server(config: Path) -> bool:
    try:
        settings = tomllib.loads(config.read_text("utf-8-sig")) if config.is_file() else {}
    except (OSError, ValueError) as error:
        cause = f"{config} may say where Codex is served, and cannot be read: {error}"
        raise UsageError(cause, "Correct it, or set `optimizer.base_url`.") from error
    settings |= settings.get("profiles", {}).get(settings.get("profile"), {})
    return settings.get("model_provider", "openai") != "openai" or "openai_base_url" in settings


def _start_thread(client: CodexClient, conversation: Conversation) -> api.ThreadStartResponse:
    client.initialize()
    tools: list[Any] = [
        {"type": "function", "name": t.name, "description": t.description}
        | {"inputSchema": t.schema}
        for t in conversation.tools
    ]
    return client.thread_start(
        {
            "model": conversation.model,
            "baseInstructions": SYSTEM_PROMPT,
            "dynamicTools": tools,
            "environments": [],  # So that Codex's remaining tools can reach no files.
            "approvalPolicy": "never",
            "sandbox": "read-only",
            "ephemeral": True,
            # The usual count of tokens comes only once the next request is under way.
            "experimentalRawEvents": True,
        }
    )


def _answer(
    conversation: Conversation,
    loop: asyncio.AbstractEventLoop,
    method: str,
    request: dict[str, Any] | None,
) -> dict[str, Any]:
    """Called on the client's own thread, for a tool call or for any other permission."""
    tools = {tool.name: tool for tool in conversation.tools}
    if method != "item/tool/call" or request is None:
        return {"decision": "decline"}

    async def call() -> str:
        return await tools[request["tool"]].call(request["arguments"])

    text = asyncio.run_coroutine_threadsafe(call(), loop).result()
    return {"success": True, "contentItems": [{"type": "inputText", "text": text}]}


def _tokens(used: api.TokenUsageBreakdown) -> Tokens:
    cached = used.cached_input_tokens
    return Tokens(used.input_tokens - cached, cached, used.output_tokens)
