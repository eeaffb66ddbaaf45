"""`provider: copilot`: GitHub Copilot through its SDK, with our tools in place of its own."""

import os
import shutil

import copilot as sdk
from copilot import session_events as events

from saddler_git.config.project import Project
from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.model.money import Tokens, Usage
from saddler_git.optimizer.provider import Conversation, Tool
from saddler_git.optimizer.providers.endpoint import SYSTEM_PROMPT, Endpoint

NO_TIMEOUT = 1e7
"""The session's own time-out cancels the wait."""


class Copilot:
    api_version = 1
    reports_usd = False

    def __init__(self, project: Project) -> None:
        # A GitHub token must not be sent to some other server.
        elsewhere = project.settings.optimizer.options.get("base_url")
        key = "COPILOT_PROVIDER_API_KEY" if elsewhere else "COPILOT_GITHUB_TOKEN"
        self._endpoint = Endpoint(project, key)

    def check(self) -> None:
        _program()
        self._endpoint.check()
        if self._endpoint.base_url:
            self._endpoint.require_model()

    async def hold(self, conversation: Conversation) -> None:
        endpoint, listener = self._endpoint, _Listener(conversation, self._endpoint)
        url, program = endpoint.base_url, conversation.program([_program()])
        # With a server of one's own, GitHub need not be contacted at all.
        own = {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": url or ""}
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
            session = await client.create_session(
                model=conversation.model,
                provider={"base_url": url, "api_key": endpoint.key} if url else None,
                tools=[_tool(tool) for tool in conversation.tools],
                available_tools=["custom:*"],
                skip_custom_instructions=True,
                large_output={"enabled": False},
                system_message={"mode": "replace", "content": SYSTEM_PROMPT},
                on_event=listener,
            )
            message: str | None = conversation.prompt
            while message is not None:
                last = await session.send_and_wait(message, timeout=NO_TIMEOUT)
                message = conversation.submit(getattr(last and last.data, "content", ""))
        finally:
            await client.force_stop()
            if listener.failure:  # The SDK raises a bare Exception, which has lost the status.
                raise listener.failure


class _Listener:
    def __init__(self, conversation: Conversation, endpoint: Endpoint) -> None:
        self._conversation, self._endpoint = conversation, endpoint
        self._tokens = Tokens()
        self.failure: SaddlerError | None = None
        conversation.report(Usage(tokens=self._tokens))

    def __call__(self, event: events.SessionEvent) -> None:
        match event.data:
            case events.AssistantUsageData() as used:
                cached = used.cache_read_tokens or 0
                fresh = (used.input_tokens or 0) - cached
                self._tokens += Tokens(fresh, cached, used.output_tokens or 0)
                self._conversation.report(Usage(tokens=self._tokens), used.model)
            case events.SessionErrorData() as error:
                self.failure = self._endpoint.failure(error.status_code, error.message)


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
