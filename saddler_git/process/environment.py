"""The environment variables for a user's command, and the Python environments on its PATH."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from saddler_git.model.errors import UsageError
from saddler_git.process.scratch import scratch_root

VARIABLE = re.compile(r"\$\{(\w+)\}")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*"""
    r"""(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?$)""",
    re.MULTILINE,
)
_NOT_INHERITED = re.compile(
    r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|PREFIX)|OLDPWD"
    r"|SADDLER_(CASE|REPEAT|WORK|OUT|PORT|SESSION)"
)


def inherited() -> dict[str, str]:
    """Our own variables, less those that would lead `git` to the user's repository."""
    env = {key: value for key, value in os.environ.items() if not _NOT_INHERITED.fullmatch(key)}
    return env | {"GIT_CEILING_DIRECTORIES": str(scratch_root())}


def expanded(env: Mapping[str, str]) -> dict[str, str]:
    """`run.env` with each `${NAME}` replaced by that environment variable."""
    return {key: _expand(key, value) for key, value in env.items()}


def _expand(key: str, value: str) -> str:
    for name in VARIABLE.findall(value):
        if name not in os.environ:
            raise UsageError(
                f"`run.env.{key}` needs the environment variable {name}, which is not set.",
                f"Export {name}, or take it out of saddler.yaml.",
            )
    return VARIABLE.sub(lambda found: os.environ[found[1]], value)


def read_env_file(path: Path) -> dict[str, str]:
    """The variables in a file such as `.env`, `prod.env` or `.envrc`. Any other path has none."""
    if ".env" not in path.name or not path.is_file():
        return {}
    found = _ASSIGNMENT.findall(path.read_text("utf-8-sig", errors="replace"))
    return {name: "".join(values).strip() for name, *values in found}


def prefixes(env: Mapping[str, str]) -> list[Path]:
    """The folders that the programs on PATH were installed to."""
    entries = (Path(entry) for entry in os.get_exec_path(env) if entry.startswith("/"))
    return list(dict.fromkeys(entry.resolve().parent for entry in entries))


def is_venv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
