"""`provider: copilot`: GitHub Copilot through its SDK, with our tools in place of its own."""

import os
import shutil

import copilot as sdk
from copilot import session_events as events

from saddler_git.config.project import Project
from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.model.money import Tokens
from saddler_git.optimizer.provider import Conversation, Tool
from saddler_git.optimizer.providers.chat import Chat
from saddler_git.optimizer.providers.endpoint import SYSTEM_PROMPT, Endpoint, is_openai
from saddler_git.optimizer.session.failures import ModelRefusal

NO_TIMEOUT = 1e7
"""The session's own time-out cancels the wait."""
URL = "COPILOT_PROVIDER_BASE_URL"


class Copilot:
    api_version = 1
    reports_usd = False

    def __init__(self, project: Project) -> None:
        # A GitHub token must not be sent to some other server.
        elsewhere = project.settings.optimizer.options.get("base_url") or os.environ.get(URL)
        key = "COPILOT_PROVIDER_API_KEY" if elsewhere else "COPILOT_GITHUB_TOKEN"
        self._endpoint = Endpoint(project, key, URL)

    def check(self) -> None:
        _program()
        self._endpoint.check()
        if self._endpoint.base_url:
            self._endpoint.require_model()

    async def hold(self, conversation: Conversation) -> None:
        endpoint, chat = self._endpoint, _Chat(conversation, self._endpoint)
        url, program = endpoint.base_url, conversation.program([_program()])
        # With a server of one's own, GitHub need not be contacted at all.
        own = {"COPILOT_OFFLINE": "true", URL: url or ""}
        own |= {"COPILOT_MODEL": conversation.model or ""}
        client = sdk.CopilotClient(
            connection=sdk.RuntimeConnection.for_stdio(path=str(program)),
            mode="empty",
            working_directory=str(conversation.folder),
            base_directory=str(conversation.folder),
            env=os.environ | (own if url else {}),
            github_token=None if url else endpoint.key,
            use_logged_in_user=False,
        )
        try:
            chat.session = await client.create_session(
                model=conversation.model,
                provider=_server(url, endpoint.key) if url else None,
                tools=[_tool(tool) for tool in conversation.tools],
                available_tools=["custom:*"],
                skip_custom_instructions=True,
                large_output={"enabled": False},
                system_message={"mode": "replace", "content": SYSTEM_PROMPT},
                on_event=chat.listen,
            )
            await chat.talk()
        finally:
            await client.force_stop()


class _Chat(Chat):
    session: sdk.CopilotSession

    def __init__(self, conversation: Conversation, endpoint: Endpoint) -> None:
        super().__init__(conversation)
        self._endpoint = endpoint
        self._failure: SaddlerError | None = None

    async def send(self, message: str) -> str:
        self._failure = None
        try:
            last = await self.session.send_and_wait(message, timeout=NO_TIMEOUT)
        finally:
            if self._failure:  # The SDK raises a bare Exception, which has lost the status.
                raise self._failure
        return getattr(last and last.data, "content", "")

    def listen(self, event: events.SessionEvent) -> None:
        match event.data:
            case events.AssistantUsageData() as used:
                cached = used.cache_read_tokens or 0
                fresh = (used.input_tokens or 0) - cached
                self.count(Tokens(fresh, cached, used.output_tokens or 0), used.model)
                is_filtered = (
                    used.content_filter_triggered or used.finish_reason == "content_filter"
                )
                self._failure = ModelRefusal(used.finish_reason) if is_filtered else None
            case events.SessionErrorData() as error:
                self._failure = self._endpoint.failure(error.status_code, error.message)


def _server(url: str, key: str) -> sdk.ProviderConfig:
    return {
        "base_url": url,
        "api_key": key,
        "wire_api": "responses" if is_openai(url) else "completions",
    }


def _program() -> str:
    """Copilot's program. Without a path, the SDK would download one that we could not end."""
    if program := shutil.which(os.environ.get("COPILOT_CLI_PATH", "copilot")):
        return program
    raise UsageError("Copilot's program was not found.", "Run `npm install -g @github/copilot`.")


def _tool(tool: Tool) -> sdk.Tool:
    async def handle(call: sdk.ToolInvocation) -> sdk.ToolResult:
        return sdk.ToolResult(await tool.call(call.arguments or {}))

    name = f"saddler__{tool.name}"  # Copilot takes `read_file` for a tool of its own.
    return sdk.Tool(
        name, tool.description, handle, tool.schema, skip_permission=True, defer="never"
    )
