"""`provider: openai`: OpenAI through its Responses API, any other server through chat completions.

A model's messages go back to it as they came. Services add fields of their own that they need to
see again, such as OpenRouter's `reasoning_details`.
"""

import json
from typing import Any

import openai as sdk

from saddler_git.config.project import Project
from saddler_git.model.errors import UsageError
from saddler_git.model.money import Tokens
from saddler_git.optimizer.provider import Conversation
from saddler_git.optimizer.providers.chat import Chat
from saddler_git.optimizer.providers.endpoint import NO_KEY, Endpoint, is_openai
from saddler_git.optimizer.session.failures import ContextOverflow, ModelRefusal

Json = dict[str, Any]
RETRIES = 8
"""Retries of a request, with a back-off that adds up to about 40 seconds."""
TIMEOUT = sdk.Timeout(None, connect=30)
"""The session has its own time-out. The SDK's would resend a slow request, and pay for it twice."""


class OpenAI:
    api_version = 1
    reports_usd = False

    def __init__(self, project: Project) -> None:
        self._endpoint = Endpoint(project, "OPENAI_API_KEY", "OPENAI_BASE_URL")

    def check(self) -> None:
        self._endpoint.require_model()
        self._endpoint.check()

    async def hold(self, conversation: Conversation) -> None:
        endpoint = self._endpoint
        url, key = endpoint.base_url or "https://api.openai.com/v1", endpoint.key or NO_KEY
        async with sdk.AsyncOpenAI(
            base_url=url, api_key=key, max_retries=RETRIES, timeout=TIMEOUT
        ) as client:
            try:
                api = _Responses if is_openai(url) else _Completions
                await api(client, conversation, endpoint).talk()
            except _NeedsResponses:
                await _Responses(client, conversation, endpoint).talk()


class _NeedsResponses(Exception):
    """A gateway passed on OpenAI's error that this model takes tools only in the Responses API."""


class _Api(Chat):
    def __init__(
        self, client: sdk.AsyncOpenAI, conversation: Conversation, endpoint: Endpoint
    ) -> None:
        super().__init__(conversation)
        self._client, self._endpoint = client, endpoint
        self._messages: list[Json] = []
        self._tools = {tool.name: tool for tool in conversation.tools}
        self._functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in conversation.tools
        ]

    async def send(self, message: str) -> str:
        self._messages.append({"role": "user", "content": message})
        return await self.resume()

    async def _post(self, path: str, body: Json, tools: list[Json]) -> Json:
        body = body | {"model": self.conversation.model} | ({"tools": tools} if tools else {})
        try:
            try:
                answer = await self._client.post(path, cast_to=object, body=body)
            except sdk.AuthenticationError:  # The SDK never retries a 401, which can be a glitch.
                answer = await self._client.post(path, cast_to=object, body=body)
        except sdk.APIStatusError as error:
            is_first = len(self._messages) == 1 and path != "/responses"
            if is_first and "v1/responses" in error.message:
                raise _NeedsResponses from error
            raise self._endpoint.failure(error.status_code, error.body) from error
        except sdk.APIConnectionError as error:
            raise self._endpoint.failure(None, f"{error} {error.__cause__}") from error
        if not isinstance(answer, dict):
            cause = f"{self._client.base_url} does not answer in JSON."
            raise UsageError(cause, "Check `optimizer.base_url`, which usually ends in /v1.")
        return answer

    def _count(self, answer: Json, input_name: str, output_name: str) -> None:
        used = answer.get("usage") or {}
        cached = (used.get(f"{input_name}_details") or {}).get("cached_tokens") or 0
        self.count(Tokens((used.get(input_name) or 0) - cached, cached, used.get(output_name) or 0))

    def _raise_error_in(self, part: Json) -> None:
        """An error that occurs once the model has started comes with HTTP 200."""
        if error := part.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise self._endpoint.failure(code if isinstance(code, int) else None, error)

    async def _call(self, function: Json) -> str:
        if not (tool := self._tools.get(function["name"])):
            return f"Error: the only tools are: {', '.join(self._tools)}."
        try:
            arguments = dict(json.loads(function.get("arguments") or "{}"))
        except (TypeError, ValueError):
            return "Error: the arguments must be a JSON object."
        return await tool.call(arguments)


class _Completions(_Api):
    async def resume(self) -> str:
        tools = [{"type": "function", "function": function} for function in self._functions]
        while True:
            answer = await self._post("/chat/completions", {"messages": self._messages}, tools)
            self._count(answer, "prompt_tokens", "completion_tokens")
            self._raise_error_in(answer)
            self._raise_error_in(choice := answer["choices"][0])
            message, finish = choice["message"], choice.get("finish_reason")
            if message.get("refusal") or finish == "content_filter":
                raise ModelRefusal(message.get("refusal") or finish)
            if finish == "length":
                raise ContextOverflow("its answer was cut off.")
            # Strict servers refuse the empty fields of their own messages.
            filled = {name: value for name, value in message.items() if value}
            self._messages.append({"content": ""} | filled)
            if not message.get("tool_calls"):
                return _text(message.get("content") or "")
            for call in message["tool_calls"]:
                result = await self._call(call["function"])
                self._messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": result}
                )


class _Responses(_Api):
    async def resume(self) -> str:
        # A strict schema, which is the default here, may have no optional argument.
        tools = [{"type": "function", "strict": False} | function for function in self._functions]
        # OpenAI would otherwise keep the traces. So the model's reasoning travels with the request.
        private = {"store": False, "include": ["reasoning.encrypted_content"]}
        while True:
            answer = await self._post("/responses", {"input": self._messages} | private, tools)
            self._count(answer, "input_tokens", "output_tokens")
            self._raise_error_in(answer)
            items = answer["output"]
            said = [item["content"] for item in items if item["type"] == "message"]
            refusals = [part["refusal"] for parts in said for part in parts if part.get("refusal")]
            cut_by = (answer.get("incomplete_details") or {}).get("reason")
            if refusals or cut_by == "content_filter":
                raise ModelRefusal(" ".join(refusals) or cut_by)
            if cut_by == "max_output_tokens":
                raise ContextOverflow("its answer was cut off.")
            self._messages += items
            if not (calls := [item for item in items if item["type"] == "function_call"]):
                return _text(said[-1]) if said else ""
            for call in calls:
                result = {"call_id": call["call_id"], "output": await self._call(call)}
                self._messages.append({"type": "function_call_output"} | result)


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
