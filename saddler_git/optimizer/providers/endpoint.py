"""Where a model is served and with which key: the options that all model providers share."""

import os

from saddler_git.config.project import Project
from saddler_git.config.section import Section
from saddler_git.model.errors import SaddlerError, Unfinished, UsageError

SYSTEM_PROMPT = (
    "Do the task with the tools that you have. They reach the folders that the task names, "
    "whatever working directory you are told of elsewhere."
)
"""Replaces an SDK's own system prompt, which describes tools that the model does not get."""


class EndpointOptions(Section, frozen=True):
    base_url: str | None = None
    api_key_env: str | None = None


class Endpoint:
    def __init__(self, project: Project, usual_key: str) -> None:
        self._options = project.options("optimizer", EndpointOptions)
        self._models = project.settings.optimizer.model
        self.base_url = self._options.base_url
        self.key_name = self._options.api_key_env or usual_key

    @property
    def key(self) -> str:
        return os.environ.get(self.key_name, "")

    def check(self, *, logged_in: bool = False, login: str = "") -> None:
        """A server of one's own may need no key. `login` is the other way to get access."""
        if self.base_url and not self.base_url.startswith(("http://", "https://")):
            cause = f"`optimizer.base_url` is {self.base_url}, which is no web address."
            raise UsageError(cause, "Start it with http:// or https://.")
        if not self.key and (self._options.api_key_env or not (self.base_url or logged_in)):
            other = f", or {login}" if login and not self._options.api_key_env else ""
            raise UsageError("The optimizer has no key.", f"Set {self.key_name}{other}.")

    def require_model(self) -> None:
        models = self._models
        if not (models.get("default") if isinstance(models, dict) else models):
            cause = "This optimizer has no model of its own to fall back on."
            raise UsageError(cause, "Set `optimizer.model`, or its `default` if it is a mapping.")

    def failure(self, status: int | None, detail: object) -> SaddlerError:
        """A `UsageError`, which stops the run, if waiting cannot help. Otherwise `Unfinished`."""
        cause = (
            f"The optimizer's service failed{f' with HTTP {status}' if status else ''}: {detail}"
        )
        if status in (401, 403):
            return UsageError(cause, f"Check the key in {self.key_name}, or log in again.")
        if status == 402:
            return UsageError(cause, "Add credit to the account.")
        if status == 404:
            return UsageError(cause, "Check `optimizer.model` and `optimizer.base_url`.")
        return Unfinished(cause)
