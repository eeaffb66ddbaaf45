"""Tell from a variable's name whether its value is a secret."""

import re

_STEMS = r"KEY|SECRET|PASSWORD|CREDENTIAL"
_WORDS = r"PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN"

_SECRET = re.compile(
    rf"(?:{_STEMS}|TOKEN|PASSWD|PASSPHRASE)S?(?:_|\d*$)|(?:^|[_.])(?:{_WORDS})$", re.IGNORECASE
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|URL|NAME|TYPE|LIMIT|ENV)$|^GIT_CONFIG_KEY", re.IGNORECASE
)
_MAYBE_SECRET = re.compile(
    rf"(?:(?:{_STEMS})S?|TOKEN|PASSWD|PASSPHRASE)(?:_|\d*$)"
    rf"|(?:^|_)(?:{_WORDS}|PWD?|PIN|BEARER|JWT|COOKIES|SALT|SIG|SIGNATURE|HEADERS?|WEBHOOK"
    r"|(?:API|ACCESS)_TOKENS)(?:_|\d*$)",
    re.IGNORECASE,
)


def is_secret(name: str, value: str) -> bool:
    """Whether to mask the value in all text. A wrong yes damages traces, so this is strict."""
    is_a_count = "TOKENS" in name.upper() and value.isdigit()
    return bool(_SECRET.search(name)) and not (_ABOUT_A_SECRET.search(name) or is_a_count)


def may_be_secret(name: str) -> bool:
    """Whether to keep the value out of cache keys. Changing this changes stored runs' keys."""
    return bool(_MAYBE_SECRET.search(name))
