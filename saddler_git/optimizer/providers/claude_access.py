"""Where Claude Code sends a session, and with which credentials.

Sessions run without the user's Claude Code settings, whose hooks and plug-ins must stay out. What
those settings say about access is passed on, or the traces would go to another service.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from saddler_git.config.project import Project
from saddler_git.model.errors import UsageError
from saddler_git.optimizer.providers.endpoint import NO_KEY, Endpoint

ACCESS_SETTINGS = (
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "modelOverrides",
)
URL, KEY, TOKEN = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"
HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
CLOUD = "CLAUDE_CODE_USE_"
"""Begins the variables that choose Bedrock, Vertex and the like. They override any address."""


@dataclass(frozen=True)
class ClaudeAccess:
    env: dict[str, str]
    """Added to our own environment. Claude Code takes an empty variable for an unset one."""
    settings: dict[str, Any]


def claude_access(project: Project, endpoint: Endpoint) -> ClaudeAccess:
    env, settings = _from_settings(project)
    if url := endpoint.base_url:
        if _host(env.get(URL, "")) != _host(url):
            # The credentials and model names in the settings are meant for another service.
            env = {name: value for name, value in env.items() if not name.startswith("ANTHROPIC_")}
            settings = {}
        if _host(os.environ.get(URL) or url) != _host(url):
            env = dict.fromkeys((TOKEN, HEADERS), "") | env
        env |= {name: "" for name in (*os.environ, *env) if name.startswith(CLOUD)} | {URL: url}
    if endpoint.has_own_key:
        env |= {KEY: endpoint.key, TOKEN: ""}
        settings.pop("apiKeyHelper", None)
    final = os.environ | env
    has_key = final.get(KEY) or final.get(TOKEN) or settings.get("apiKeyHelper")
    if not has_key and _host(final.get(URL, "")) not in ("", "api.anthropic.com"):
        env[KEY] = NO_KEY  # With no key, Claude Code would send that server a login's token.
    if url:
        # The `env` of ~/.claude.json overrides variables, and only a setting overrides that.
        # No secret may go here, since settings are passed on the command line.
        unset = [name for name in (TOKEN, HEADERS, *env) if not final.get(name) and name != KEY]
        settings["env"] = dict.fromkeys(unset, "") | {URL: url}
    return ClaudeAccess(env, settings)


def _from_settings(project: Project) -> tuple[dict[str, str], dict[str, Any]]:
    """The user's own two files. A committed `.claude/settings.json` belongs to the agent."""
    personal = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    env: dict[str, str] = {}
    settings: dict[str, Any] = {}
    for file in (personal / "settings.json", project.root / ".claude/settings.local.json"):
        try:
            found = json.loads(file.read_bytes().strip() or "{}") if file.is_file() else {}
            for name, value in found.get("env", {}).items():
                env[name] = value if isinstance(value, str) else json.dumps(value)
        except (OSError, ValueError, AttributeError) as error:
            cause = f"{file} may say where Claude is served, and cannot be read: {error}"
            raise UsageError(cause, "Make it a JSON object, as Claude Code expects.") from error
        settings |= {name: found[name] for name in ACCESS_SETTINGS if name in found}
    return env, settings


def _host(url: str) -> str:
    return urlsplit(url).netloc or url
