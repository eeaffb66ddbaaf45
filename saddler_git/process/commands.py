"""Inspect a user's command without running it: its words, and the program that it starts."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

PLAIN_WORD = re.compile(r"[\w./ +@-]+")
"""A word that the shell does not expand or interpret."""


def words(command: str | Sequence[str]) -> list[str]:
    """Split a command into words and shell operators. Empty if a quote is left open."""
    if not isinstance(command, str):
        return list(command)
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []


def program(command: str | Sequence[str]) -> str:
    """The name of the program that a command starts. Empty if only the shell could tell."""
    first, second, *_ = *words(command), "", ""
    if not isinstance(command, str):
        return first
    is_syntax = first.isdigit() or second.startswith("(")  # `2>log agent`, `f() { ...; }`
    return first if PLAIN_WORD.fullmatch(first) and not is_syntax else ""


def locate(name: str, cwd: Path, env: Mapping[str, str]) -> Path | None:
    search = os.pathsep.join(str(cwd / entry) for entry in os.get_exec_path(env))
    found = shutil.which(cwd / name if "/" in name else name, path=search)
    return Path(found) if found else None


def cannot_start(command: str | Sequence[str], cwd: Path, env: Mapping[str, str]) -> bool:
    """Whether its program is known to be missing or not executable."""
    name = program(command)
    if not name or locate(name, cwd, env):
        return False
    return not (isinstance(command, str) and "/" not in name and _is_builtin(name))


def _is_builtin(name: str) -> bool:
    asked = ["/bin/sh", "-c", 'command -v "$1"', "sh", name]
    return subprocess.run(asked, env={"PATH": os.devnull}, capture_output=True).returncode == 0
