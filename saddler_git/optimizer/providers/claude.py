"""`provider: claude`: Claude Code through claude-agent-sdk, with our tools in place of its own."""

import asyncio
import contextlib
import json
import os
import subprocess
from collections import deque
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from saddler_git.config.project import Project
from saddler_git.model.errors import SaddlerError, Unfinished, UsageError
from saddler_git.model.money import Tokens, Usage
from saddler_git.optimizer.provider import Conversation, Tool
from saddler_git.optimizer.providers.chat import Chat
from saddler_git.optimizer.providers.claude_access import claude_access
from saddler_git.optimizer.providers.endpoint import SYSTEM_PROMPT, Endpoint
from saddler_git.optimizer.session.failures import ModelRefusal

SERVER = "saddler"
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "ENABLE_TOOL_SEARCH": "false",
}
INTERRUPT_SECONDS = 5
COUNT_SECONDS = 2
"""How long a tool call waits for the end of the message that made it."""


class Claude:
    api_version = 1
    reports_usd = True

    def __init__(self, project: Project) -> None:
        self._endpoint = Endpoint(project, "ANTHROPIC_API_KEY")
        self._access = claude_access(project, self._endpoint)

    def check(self) -> None:
        program = _program()
        has_access = bool(self._endpoint.key) or self._finds_access(program)
        other_way = "set up Bedrock, Vertex or a gateway for Claude Code"
        self._endpoint.check(has_access=has_access, other_way=other_way)

    async def hold(self, conversation: Conversation) -> None:
        errors: deque[str] = deque(maxlen=20)
        chat = _Chat(conversation, self._endpoint)
        try:
            async with sdk.ClaudeSDKClient(self._options(chat, errors)) as chat.client:
                await chat.talk()
        except sdk.ClaudeSDKError as error:
            raise Unfinished("\n".join([f"Claude Code failed: {error}", *errors])) from error

    def _finds_access(self, program: str) -> bool:
        """Only the program knows of every kind. It is asked with the settings of a session."""
        settings = ["--setting-sources=", "--settings", json.dumps(self._access.settings)]
        return not subprocess.run(
            [program, *settings, "auth", "status"],
            cwd="/",
            env=os.environ | self._access.env | QUIET,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        ).returncode

    def _options(self, chat: "_Chat", errors: deque[str]) -> sdk.ClaudeAgentOptions:
        conversation = chat.conversation
        server = sdk.create_sdk_mcp_server(SERVER, tools=list(map(chat.tool, conversation.tools)))
        return sdk.ClaudeAgentOptions(
            cli_path=conversation.program([_program()]),
            cwd=conversation.folder,
            env=self._access.env | QUIET,
            settings=json.dumps(self._access.settings),
            model=conversation.model,
            max_budget_usd=conversation.max_usd,
            system_prompt=SYSTEM_PROMPT,
            tools=[],
            mcp_servers={SERVER: server} if conversation.tools else {},
            allowed_tools=[f"mcp__{SERVER}__{tool.name}" for tool in conversation.tools],
            permission_mode="default",
            # Otherwise it loads the user's CLAUDE.md, hooks and servers, and inlines any `@path`.
            setting_sources=[],
            strict_mcp_config=True,
            verbatim_prompts=True,
            # Only a stream's last event has the true count of output tokens.
            include_partial_messages=True,
            extra_args={"no-session-persistence": None},
            max_buffer_size=1 << 26,
            stderr=errors.append,
        )


class _Chat(Chat):
    client: sdk.ClaudeSDKClient

    def __init__(self, conversation: Conversation, endpoint: Endpoint) -> None:
        super().__init__(conversation)
        self._endpoint = endpoint
        self._requests: dict[str | None, Tokens] = {}
        self._streaming: str | None = None
        self._counted = asyncio.Event()
        self._failure: SaddlerError | None = None

    def tool(self, tool: Tool) -> sdk.SdkMcpTool[Any]:
        async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
            # A result leads to the next paid request, so the budget must know of this one first.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._counted.wait(), COUNT_SECONDS)
            return {"content": [{"type": "text", "text": await tool.call(arguments)}]}

        return sdk.SdkMcpTool(tool.name, tool.description, tool.schema, handle)

    async def send(self, message: str) -> str:
        await self.client.query(message)
        listening = asyncio.create_task(self._listen())
        try:
            return await asyncio.shield(listening)
        except asyncio.CancelledError:
            # Only a turn's result gives its cost, so interrupt the turn and wait for that.
            with contextlib.suppress(TimeoutError, SaddlerError):
                async with asyncio.timeout(INTERRUPT_SECONDS):
                    await asyncio.gather(self.client.interrupt(), listening)
            raise

    async def _listen(self) -> str:
        async for message in self.client.receive_response():
            match message:
                case sdk.SystemMessage(subtype="api_retry", data=data):
                    failure = self._endpoint.failure(data.get("error_status"), data.get("error"))
                    # One retry covers a glitch or an expired key. It would go on for three minutes.
                    if isinstance(failure, UsageError) and data["attempt"] > 1:
                        self._failure = failure
                        await self.client.interrupt()
                case sdk.AssistantMessage(error="billing_error"):
                    self._failure = self._endpoint.failure(402, "the credit is used up")
                case sdk.AssistantMessage(error="authentication_failed"):
                    self._failure = self._endpoint.failure(401, "access was refused")
                case sdk.AssistantMessage(usage=dict(used), error=None):
                    self._count(message.message_id, used)
                case sdk.StreamEvent(event={"type": "message_start", "message": started}):
                    self._counted.clear()
                    self._streaming = started.get("id")
                    self._requests.pop(self._streaming, None)  # A gateway may repeat its ids.
                    self._count(self._streaming, started.get("usage") or {})
                case sdk.StreamEvent(event={"type": "message_delta", "usage": dict(used)}):
                    self._count(self._streaming, used)
                    self._counted.set()
                case sdk.ResultMessage():
                    return self._result(message)
        raise Unfinished("Claude Code ended without a result.")

    def _count(self, request: str | None, used: dict[str, Any]) -> None:
        """A request is reported several times, each time with some of its totals so far."""
        old, new = self._requests.get(request, Tokens()), _tokens(used)
        more = Tokens(
            max(new.input - old.input, 0),
            max(new.cached - old.cached, 0),
            max(new.output - old.output, 0),
        )
        self._requests[request] = old + more
        self.count(more)

    def _result(self, result: sdk.ResultMessage) -> str:
        self.conversation.report(*_totals(result))
        if self._failure or result.is_error:
            detail = result.result or " ".join(result.errors or [result.subtype])
            if result.stop_reason == "refusal":
                raise ModelRefusal(detail.partition("\n")[0])
            raise self._failure or self._endpoint.failure(result.api_error_status, detail)
        return result.result or ""


def _program() -> str:
    """The SDK's own Claude Code. An older one inlines any file that a prompt names as `@path`."""
    bundled = Path(sdk.__file__).with_name("_bundled") / "claude"
    if bundled.is_file():
        return str(bundled)
    raise UsageError(
        "claude-agent-sdk was installed without Claude Code, which only its wheels hold.",
        "Install it from a wheel, or choose another `optimizer.provider`.",
    )


def _tokens(used: dict[str, Any]) -> Tokens:
    def count(name: str) -> int:
        return used.get(f"{name}_tokens") or 0

    fresh = count("input") + count("cache_creation_input")
    return Tokens(fresh, count("cache_read_input"), count("output"))


def _totals(result: sdk.ResultMessage) -> tuple[Usage, str]:
    """Totals for the conversation, and the model that did most of the work."""
    models = result.model_usage or {}
    tokens = Tokens()
    for used in models.values():
        fresh = used["inputTokens"] + used["cacheCreationInputTokens"]
        tokens += Tokens(fresh, used["cacheReadInputTokens"], used["outputTokens"])
    invented = any(used.get("costBasis") == "unknown" for used in models.values())
    main = max(models, key=lambda name: models[name]["costUSD"], default="")
    return Usage(None if invented else result.total_cost_usd, tokens), main
