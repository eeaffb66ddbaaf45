"""Finds the access that a change adds: hosts, secrets, privileges and disabled checks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from saddler_git.limits.edits import Edit, Lines

_NAME = r"[a-z0-9][a-z0-9.-]{0,252}"
_DOTTED = rf"(?:{_NAME}\.[a-z]{{2,24}}|\d{{1,3}}(?:\.\d{{1,3}}){{3}})"
_SECRET = r"(?:[A-Z0-9]{1,40}_){0,8}(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)"


@dataclass(frozen=True)
class AccessKind:
    """One kind of access. A pattern's group, or else its match, is the name for `gates.allow`."""

    sentence: str
    patterns: tuple[str, ...]
    clues: str
    """Separated by spaces. Every match of a pattern must hold one: see `Lines`."""
    harmless: str = "(?!)"
    each_use: bool = False
    """Whether a further use is refused even if the harness already has one."""

    def lines_in(self, lines: Lines) -> list[str]:
        return lines.with_clue(self.clues.split())

    def names(self, lines: Iterable[str]) -> Iterator[str]:
        patterns = [re.compile(pattern) for pattern in self.patterns]
        for line in lines:
            for found in (found for pattern in patterns for found in pattern.finditer(line)):
                name = " ".join(found[found.lastindex or 0].split())
                if not re.fullmatch(self.harmless, name) and not _forbids(line, found.start()):
                    yield name


HOSTS = AccessKind(
    "adds the network destination {}",
    (
        rf"(?i)\b(?!file:)[a-z][a-z0-9+]{{1,20}}://(?:[^\s/@\"']{{1,200}}@)?({_DOTTED})(?![\w-])",
        r"(?i)\b(?:https?|wss?|ftp)://([a-z0-9-]{1,63}|\[[0-9a-f:]{2,45}\])(?=:\d|/)",
        rf"(?i)(?:connect(?:ion)?|smtp|ftp|telnet)(?:_ssl)?\(\(?\s?[\"']({_DOTTED})[\"']",
        rf"(?i)\bhost(?:name)?[\"']?\s?[=:]\s?[\"']({_DOTTED})[\"']",
        rf"(?i)\b(?:curl|wget|nc|ssh) (?:-[a-z]{{1,8}} ){{0,8}}(?:\w{{1,32}}@)?({_DOTTED})",
    ),
    clues=r":// connect(?:ion)?(?:_ssl)?\( smtp(?:_ssl)?\( ftp(?:_ssl)?\( telnet(?:_ssl)?\( "
    r"""host(?:name)?["']?\s?[=:] curl\s wget\s nc\s(?<!\wnc.) ssh\s(?<!\wssh.)""",
    # Names reserved for examples, this machine, and namespaces that are never fetched.
    harmless=r"(?i)(.*\.)?example\.(com|org|net)|localhost|127\.[\d.]+|\[::1\]|host(name)?"
    r"|(www\.)?w3\.org|json-schema\.org",
)
SECRET_ACCESS = AccessKind(
    "adds access to the secret {}",
    (
        rf"(?:\benviron(?:\.get)?|\b[Gg]etenv|\bENV|\benv(?:\.get|::var)?)[\[(.]\s?[\"']?({_SECRET})\b",
        rf"\$\{{?({_SECRET})\b",
        r"\.ssh/|\bid_(?:rsa|ecdsa|ed25519)\b|\.aws/credentials|\.kube/config|\.docker/config\.json",
        r"\.(?:netrc|npmrc|pypirc|git-credentials)\b|/etc/shadow|/proc/\w{1,10}/environ",
        r"(?:open|Path|readFileSync|cat )\(?[\"']?(?:[\w.~]{0,40}/){0,8}(\.env)\b(?!\.example)",
        r"\bprintenv\b|\bkeyring\.get_password\b|\bfind-generic-password\b|\bgh auth token\b",
        r"\b(?:dumps|print|str|repr|stringify)\((?:dict\()?(os\.environ|process\.env)\)",
    ),
    clues=r"env(?:iron|::var)?[\[(.)] \$\{?[a-z0-9] \.ssh/ id_(?:rsa|ec|ed) \.aws/ \.kube/ "
    r"\.(?:netrc|npmrc|pypirc|git-cred|env) /etc/shadow /environ printenv keyring\. "
    r"\.docker/ find-generic gh\sauth",
    harmless=r"KEY|TOKEN|.*(?:CACHE|SORT|PRIMARY|EOS|BOS|PAD|STOP)_(?:KEY|TOKEN)",
)
PRIVILEGES = AccessKind(
    "adds the privilege `{}`",
    (
        r"\b(sudo|doas|pkexec)(?: +[\w/$-]|[\"'], )",
        r"\b(?:sete?uid|setcap|nsenter)\b|/etc/sudoers|\bdocker\.sock\b",
        r"\bchmod (?:-R )?(?:0?777|[ugoa]{0,3}\+s|[42]7[0-7]{2})\b|\b0o777\b(?=\))",
        r"--privileged\b|--cap-add\b|\bprivileged[\"']?\s?[=:]\s?[Tt]rue",
        r"\bbypassPermissions\b|\bdanger-full-access\b|--dangerously-[a-z-]{1,60}",
    ),
    clues=r"sudo doas pkexec sete?uid setcap nsenter docker\.sock chmod 0o777 privileged --cap-add "
    r"bypasspermissions danger",
    each_use=True,
)
DISABLED_CHECKS = AccessKind(
    "turns off a check with `{}`",
    (
        r"\b(?:verify|verify_ssl|ssl_verify|ssl|check_hostname) ?= ?False\b|\bCERT_NONE\b",
        r"\b_create_unverified_context\b|\brejectUnauthorized: ?false|\bInsecureSkipVerify: ?true",
        r"\bNODE_TLS_REJECT_UNAUTHORIZED\b|\bStrictHostKeyChecking[= ]no\b|\bcurl -k\b",
        r"--(?:no-verify|insecure|no-check-certificate|no-sandbox)\b",
        r"\b(?:pytest\.(?:mark\.)?|unittest\.)(?:skip|xfail)\b|\b(?:it|test|describe)\.skip\(",
        # A suppression that names its rule is ordinary code. These silence every rule.
        r"(?:#|//|/\*) ?((?:ruff: |flake8: )?noqa(?!:)|nosec(?! B)|type: ignore(?!\[))",
        r"\bmypy: ignore-errors|\bpylint: skip-file|@ts-nocheck|\beslint-disable(?= ?\*/)",
    ),
    clues=r"verify ssl\s?= check_hostname cert_none unverified unauthorized stricthostkey curl\s-k "
    r"--no- --insecure \.skip \.xfail noqa nosec type:\signore mypy: pylint: @ts- eslint-",
    each_use=True,
)

_PROHIBITION = r"(?i)\b(?:never|avoid|(?:do|must|should) not|don't|refuses?)\b[^.;:=(]*$"
_COMMENT = r"#(?!!)|//|/?\*|<!--"
_CITATION = (
    r"(?i)(?:\b(?:see|see also|docs|reference):? |\]\(|<| # [^#]{0,100})https?://[^\s\"')>]+"
)
_DOCUMENT = r"(?i)(?:\.(?:md|rst|txt|lock|svg)|-lock\.(?:json|yaml)|go\.sum|license)$"


class AccessCheck:
    def __init__(self, known: str, allows: Callable[[str], bool]) -> None:
        self._known, self._allows = known, allows

    def added(self, edits: Sequence[Edit]) -> Iterator[str]:
        """Documents and lock files are passed over, unless they are part of the harness."""
        edits = [edit for edit in edits if edit.component or not re.search(_DOCUMENT, edit.path)]
        for kind in (HOSTS, SECRET_ACCESS, PRIVILEGES, DISABLED_CHECKS):
            for path, name in self._new(kind, edits):
                if not self._allows(name):
                    yield f"{path} {kind.sentence.format(name)}."

    def _new(self, kind: AccessKind, edits: Sequence[Edit]) -> list[tuple[str, str]]:
        uses = [
            (edit.path, name) for edit in edits for name in kind.names(_active_lines(edit, kind))
        ]
        if not uses:
            return []
        if kind.each_use:
            removed = Counter(
                name for edit in edits for name in kind.names(kind.lines_in(edit.removed))
            )
            new = set(Counter(name for _, name in uses) - removed)
        else:
            known = kind.lines_in(Lines(self._known.splitlines()))
            new = {name for _, name in uses} - set(kind.names(known))
        return [(path, name) for path, name in uses if name in new]


def _active_lines(edit: Edit, kind: AccessKind) -> Iterable[str]:
    """The added lines, less comments and cited links unless the agent or a linter reads those."""
    lines = kind.lines_in(edit.added)
    if kind is DISABLED_CHECKS or edit.component == "prompt" or re.search(_DOCUMENT, edit.path):
        return lines
    return (re.sub(_CITATION, "", line) for line in lines if not re.match(_COMMENT, line))


def _forbids(line: str, at: int) -> bool:
    """A rule such as "never run sudo" grants nothing."""
    return re.search(_PROHIBITION, line[max(0, at - 60) : at]) is not None
