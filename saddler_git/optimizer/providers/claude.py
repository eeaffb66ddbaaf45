"""`provider: claude`: Claude Code through claude-agent-sdk, with our tools in place of its own."""

import asyncio
import contextlib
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
from saddler_git.optimizer.providers.endpoint import SYSTEM_PROMPT, Endpoint

SERVER = "saddler"
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "ENABLE_TOOL_SEARCH": "false",
}
INTERRUPT_SECONDS = 5


class Claude:
    api_version = 1
    reports_usd = True

    def __init__(self, project: Project) -> None:
        self._endpoint = Endpoint(project, "ANTHROPIC_API_KEY")

    def check(self) -> None:
        program = _program()
        # Only the program knows of every kind of login: a token, a keychain, a cloud account.
        logged_in = bool(self._endpoint.key) or not (
            subprocess.run(
                [program, "auth", "status"],
                cwd="/",
                env=os.environ | QUIET,
                stdin=subprocess.DEVNULL,
                capture_output=True,
            ).returncode
        )
        self._endpoint.check(logged_in=logged_in, login="log in with `claude auth login`")

    async def hold(self, conversation: Conversation) -> None:
        errors: deque[str] = deque(maxlen=20)
        try:
            async with sdk.ClaudeSDKClient(self._options(conversation, errors)) as client:
                chat = _Chat(client, conversation, self._endpoint)
                message: str | None = conversation.prompt
                while message is not None:
                    message = conversation.submit(await chat.send(message))
        except sdk.ClaudeSDKError as error:
            raise Unfinished("\n".join([f"Claude Code failed: {error}", *errors])) from error

    def _options(self, conversation: Conversation, errors: deque[str]) -> sdk.ClaudeAgentOptions:
        endpoint = self._endpoint
        access = {"ANTHROPIC_BASE_URL": endpoint.base_url, "ANTHROPIC_API_KEY": endpoint.key}
        server = sdk.create_sdk_mcp_server(
            SERVER, tools=[_tool(tool) for tool in conversation.tools]
        )
        return sdk.ClaudeAgentOptions(
            cli_path=conversation.program([_program()]),
            cwd=conversation.folder,
            env=QUIET | {name: value for name, value in access.items() if value},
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
            extra_args={"no-session-persistence": None},
            max_buffer_size=1 << 26,
            stderr=errors.append,
        )


class _Chat:
    def __init__(
        self, client: sdk.ClaudeSDKClient, conversation: Conversation, endpoint: Endpoint
    ) -> None:
        self._client, self._conversation, self._endpoint = client, conversation, endpoint
        self._requests: dict[str | None, Tokens] = {}
        self._failure: SaddlerError | None = None
        conversation.report(Usage(tokens=Tokens()))

    async def send(self, message: str) -> str:
        await self._client.query(message)
        listening = asyncio.create_task(self._listen())
        try:
            return await asyncio.shield(listening)
        except asyncio.CancelledError:
            # Only a turn's result gives its cost, so interrupt the turn and wait for that.
            with contextlib.suppress(TimeoutError, SaddlerError):
                async with asyncio.timeout(INTERRUPT_SECONDS):
                    await asyncio.gather(self._client.interrupt(), listening)
            raise

    async def _listen(self) -> str:
        async for message in self._client.receive_response():
            match message:
                case sdk.SystemMessage(subtype="api_retry", data=data):
                    failure = self._endpoint.failure(data.get("error_status"), data.get("error"))
                    if isinstance(failure, UsageError):  # Else it retries for three minutes.
                        self._failure = failure
                        await self._client.interrupt()
                case sdk.AssistantMessage(error="billing_error"):
                    self._failure = self._endpoint.failure(402, "the credit is used up")
                case sdk.AssistantMessage(error="authentication_failed"):
                    self._failure = self._endpoint.failure(401, "the key or login was refused")
                case sdk.AssistantMessage(usage=dict(used)):
                    self._requests[message.message_id] = _tokens(used)
                    self._conversation.report(Usage(tokens=sum(self._requests.values(), Tokens())))
                case sdk.ResultMessage():
                    return self._result(message)
        raise Unfinished("Claude Code ended without a result.")

    def _result(self, result: sdk.ResultMessage) -> str:
        self._conversation.report(*_totals(result))
        if self._failure or result.is_error:
            detail = result.result or " ".join(result.errors or [result.subtype])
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


def _tool(tool: Tool) -> sdk.SdkMcpTool[Any]:
    async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": await tool.call(arguments)}]}

    return sdk.SdkMcpTool(tool.name, tool.description, tool.schema, handle)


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
