"""`provider: openai`: any endpoint that speaks OpenAI's chat completions, through pydantic-ai."""

import os
from typing import Any

import pydantic_ai as ai
from openai import AsyncOpenAI, Timeout
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from saddler_git.config.project import Project
from saddler_git.model.money import Tokens, Usage
from saddler_git.optimizer.provider import Conversation, Tool
from saddler_git.optimizer.providers.endpoint import Endpoint

RETRIES = 8
"""Retries of a request, with a back-off that adds up to about 40 seconds."""
TIMEOUT = Timeout(None, connect=30)
"""The session has its own time-out. The SDK's would resend a slow request, and pay for it twice."""


class OpenAI:
    api_version = 1
    reports_usd = False

    def __init__(self, project: Project) -> None:
        self._endpoint = Endpoint(project, "OPENAI_API_KEY")
        self._endpoint.base_url = self._endpoint.base_url or os.environ.get("OPENAI_BASE_URL")

    def check(self) -> None:
        self._endpoint.require_model()
        self._endpoint.check()

    async def hold(self, conversation: Conversation) -> None:
        endpoint = self._endpoint
        key = endpoint.key or "none"
        async with AsyncOpenAI(
            base_url=endpoint.base_url, api_key=key, max_retries=RETRIES, timeout=TIMEOUT
        ) as client:
            provider = OpenAIProvider(openai_client=client)
            model = OpenAIChatModel(conversation.model or "", provider=provider)
            agent = ai.Agent(model, tools=[_tool(tool) for tool in conversation.tools], retries=3)
            try:
                await _talk(agent, conversation)
            except ai.ModelHTTPError as error:
                raise endpoint.failure(error.status_code, error.body) from error
            except ai.ModelAPIError as error:
                raise endpoint.failure(None, error) from error


async def _talk(agent: ai.Agent[None, str], conversation: Conversation) -> None:
    used, unlimited = ai.RunUsage(), ai.UsageLimits(request_limit=None)
    past: list[ai.ModelMessage] = []
    message: str | None = conversation.prompt
    while message is not None:
        async with agent.iter(
            message, message_history=past, usage=used, usage_limits=unlimited
        ) as run:
            async for _ in run:
                conversation.report(_usage(used))
        assert run.result is not None
        past, message = run.result.all_messages(), conversation.submit(run.result.output)


def _tool(tool: Tool) -> ai.Tool[None]:
    async def call(**arguments: Any) -> str:
        return await tool.call(arguments)

    return ai.Tool.from_schema(call, tool.name, tool.description, tool.schema)


def _usage(used: ai.RunUsage) -> Usage:
    cached = used.cache_read_tokens
    return Usage(tokens=Tokens(used.input_tokens - cached, cached, used.output_tokens))
