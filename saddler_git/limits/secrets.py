"""Credentials written into a file, as detect-secrets knows them.

Only its detectors' `analyze_string` is called. That matches patterns and no more: the library's
scanner would read global settings, and send what it finds to the issuer to see whether it works.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Protocol

from saddler_git.limits.edits import Edit


class _Plugin(Protocol):
    secret_type: str

    def analyze_string(self, string: str) -> Iterable[str]: ...


# Formats that nothing but a credential has. The library's entropy detectors flag every checksum.
_FORMATS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "npm": "NpmDetector",
    "openai": "OpenAIDetector",
    "private_key": "PrivateKeyDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
# The library predates the keys of most model providers.
_PROVIDER_KEY = r"\b(?:sk-|hf_|gsk_|xai-|AIza|github_pat_|Bearer )[\w-]{20,}"
# Some of the library's patterns are quadratic in the length of a line.
_SPAN = 400


def secrets_added(edits: Sequence[Edit], known: str) -> Iterator[str]:
    for edit in edits:
        found = (kind for line in edit.added for kind in secrets_in(line) if line not in known)
        if kind := next(found, None):
            yield f"{edit.path} holds a secret ({kind})."


def secrets_in(line: str) -> Iterator[str]:
    """The kind of each credential in a line, never its value."""
    for start in range(0, max(1, len(line) - _SPAN), _SPAN):
        span = line[start : start + 2 * _SPAN]
        for plugin in map(_plugin, _FORMATS, _FORMATS.values()):
            if any(plugin.analyze_string(span)):
                yield plugin.secret_type
        yield from _unless_placeholders(span)


def _unless_placeholders(span: str) -> Iterator[str]:
    """Credentials in forms that are often placeholders. Only random-looking values count."""
    if any(map(_looks_random, re.findall(_PROVIDER_KEY, span))):
        yield "API key"
    url = _plugin("basic_auth", "BasicAuthDetector")
    if any(map(_looks_random, url.analyze_string(span))):
        yield url.secret_type
    keyword = _plugin("keyword", "KeywordDetector")
    for quoted in re.finditer(r"""["'`]([^\s"'`]{8,})["'`]""", span):
        # This detector is cubic, so it is shown only the name before the value.
        name = span[max(0, quoted.start() - 40) : quoted.start()]
        if _looks_random(quoted[1]) and "x1" in keyword.analyze_string(f'{name}"x1"'):
            yield keyword.secret_type


@cache
def _plugin(module: str, name: str) -> _Plugin:
    plugin: _Plugin = getattr(import_module(f"detect_secrets.plugins.{module}"), name)()
    return plugin


def _looks_random(value: str) -> bool:
    """Whether it often switches between letters and digits or cases, unlike `your-key-here`."""
    value = value.removeprefix("Bearer ")
    switches = re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z]{2})", value)
    return len(value) >= 8 and len(switches) >= 3 and not re.search(r"[\s{<]|(.)\1{5}", value)
