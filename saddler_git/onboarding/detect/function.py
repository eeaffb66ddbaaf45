"""Find a Python function that answers a case, and tell how the agent's calls can be recorded."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from saddler_git.onboarding.detect.folder import File, Folder, Guess

_MODULES = ("agent", "run_agent", "main", "app", "bot", "assistant")
_FUNCTIONS = ("answer", "run_agent", "respond", "reply", "solve", "ask", "chat", "predict", "run")
_NOT_THE_AGENT = frozenset({"test", "tests", "docs", "examples", "scripts", "evals"})
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts")
_MOST_FILES = 200

_READS_STDIN = re.compile(rb"\bstdin\b|\bSADDLER_CASE\b")
_USES_BASE_URL = re.compile(
    rb"""(?:import|from|require\()\s*["']?(?:openai|@?anthropic|agents\b|claude_agent_sdk|litellm"""
    rb"""|@?langchain[_/](?:openai|anthropic)|@ai-sdk/(?:openai|anthropic)|pydantic_ai\.models\."""
    rb"""(?:openai|anthropic))|["'](?:openai(?:-chat|-responses)?|anthropic)[:/]\w"""
    rb"""|(?:OPENAI|ANTHROPIC)_BASE_URL"""
)
_EXPORTS_SPANS = re.compile(rb"OTLPSpanExporter|OTLPTraceExporter|logfire\.instrument_")


@dataclass(frozen=True)
class FoundFunction:
    target: Guess[str]
    code_folder: File


def guess_function(folder: Folder) -> FoundFunction | None:
    """A function of one argument with a usual name, in a module with a usual name."""
    files = [f for f in _code(folder) if f.suffix == ".py" and f.stem in _MODULES]
    for file in sorted(files, key=lambda file: (_MODULES.index(file.stem), len(file.parts))):
        parts = file.with_suffix("").parts[file.parts[0] == "src" :]
        names = set(_functions_of_one_argument(folder.read(file)))
        if all(map(str.isidentifier, parts)) and (found := [n for n in _FUNCTIONS if n in names]):
            target = Guess(f"{'.'.join(parts)}:{found[0]}", "by its name, and its one argument")
            return FoundFunction(target, file.parent)
    return None


def reads_a_case(folder: Folder) -> bool:
    """Whether the code reads standard input or `SADDLER_CASE`, as `run.command` must."""
    return any(_READS_STDIN.search(folder.read(file)) for file in _code(folder))


def guess_capture(folder: Folder, command: str) -> Guess[str] | None:
    sources = [folder.read(file) for file in _code(folder)]
    if command.startswith("claude ") or any(map(_USES_BASE_URL.search, sources)):
        return Guess("proxy", "it calls the API of OpenAI or Anthropic")
    if any(map(_EXPORTS_SPANS.search, sources)):
        return Guess("otel", "it exports OpenTelemetry spans")
    return None


def _code(folder: Folder) -> Iterable[File]:
    code = (file for file in folder.files if file.suffix in _CODE)
    return [file for file in code if _NOT_THE_AGENT.isdisjoint(file.parts)][:_MOST_FILES]


def _functions_of_one_argument(source: bytes) -> Iterator[str]:
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return
    for node in statements:
        # A decorator makes it something else, such as a tool, a route or a command.
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.decorator_list:
            positional = len(node.args.posonlyargs) + len(node.args.args)
            required = positional - len(node.args.defaults)
            if positional and required <= 1 and None not in node.args.kw_defaults:
                yield node.name
