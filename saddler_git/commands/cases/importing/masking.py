"""Mask secrets, mail addresses and phone numbers in what users and agents wrote."""

import re

from saddler_git.limits.secrets import secrets_in
from saddler_git.process.secrets import Secrets

_MAIL = re.compile(r"(?<![\w.+%-])[\w.+%'-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/@]+(?=@)")
_NAMED_SECRET = re.compile(
    r"""((?:password|passwd|passcode|secret|token|api[ _-]?key)["']?(?:\s*[:=]|\s+is:?)\s*["']?)"""
    # Words may follow too, as in "my password is wrong", so the value must hold more than letters.
    r"""(?=[^\s"']{0,80}(?:\d|[_!#$%&*+@^]\w))(?!\[masked)[^\s"',;]{5,}[^\s"',;.]""",
    re.IGNORECASE,
)
_SECRET_WORDS = ("pass", "secret", "token", "key")
_LONG_WORD = re.compile(r"(?<![\w.:/+=-])[\w.:/+=-]{30,400}+(?![\w.:/+=-])", re.ASCII)
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]{0,15}\d)[A-Za-z\d]{16}")
"""detect-secrets is slow, so it is not asked about a word without one, such as a path or a UUID."""

# Digits with no grouping are as likely an order or an amount, unless a word says otherwise.
_PHONE = re.compile(
    r"""(?<![\w.+/#$-])(?:
        \+[1-9](?:[ .()-]{0,2}\d){7,14}                                # +44 20 7946 0958
      | (?:1[ .-])?(?:\(\d{3}\)[ .-]?|\d{3}[ .-])\d{3}[ .-]\d{4}       # (415) 555-0132
      | \(?0\d{1,4}\)?[ /-](?!\d\d?[/-]\d{4}\b)\d(?:[ -]?\d){5,8}      # 020 7946 0958
      | 0\d(?:\.\d\d){4}                                               # 01.23.45.67.89
    )(?![\w-]|[.,:]\d)""",
    re.VERBOSE,
)
_NAMED_PHONE = re.compile(
    r"(\b(?:phone|tel|telephone|mobile|cell|fax|whatsapp|call me|text me|reach me)\b"
    r"(?:\W|\b(?:number|no|is|at|on|back)\b){1,12})\d(?:[ .-]?\d){6,14}",
    re.IGNORECASE,
)
_MANY_DIGITS = re.compile(r"\d[\d ().-]{5}\d")


def masked(text: str, secrets: Secrets) -> str:
    """Each pattern is slow on long texts, so a quick test comes before it."""
    text = _LONG_WORD.sub(_unless_secret, secrets.mask(text))
    if "@" in text:
        text = _MAIL.sub("[email]", _URL_PASSWORD.sub(r"\1[masked]", text))
    if any(map(text.lower().__contains__, _SECRET_WORDS)):
        text = _NAMED_SECRET.sub(r"\1[masked]", text)
    if _MANY_DIGITS.search(text):
        text = _NAMED_PHONE.sub(r"\1[phone]", _PHONE.sub("[phone]", text))
    return text


def _unless_secret(found: re.Match[str]) -> str:
    word = found[0]
    return "[masked]" if _RANDOM_RUN.search(word) and any(secrets_in(word)) else word
