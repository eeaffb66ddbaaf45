"""An eval suite that an adapter can run: a promptfoo config or an Inspect task."""

import re
from dataclasses import dataclass
from typing import get_args

from saddler_git.adapters.promptfoo.references import CONFIG_NAMES, References
from saddler_git.model.patches import Component
from saddler_git.onboarding.detect.command import EntryPoint, python
from saddler_git.onboarding.detect.folder import File, Folder, Guess
from saddler_git.onboarding.detect.harness import guess_harness

_IMPORTS_INSPECT = re.compile(rb"^(?:from|import) inspect_ai\b", re.MULTILINE)
_TASK = re.compile(rb"^@(?:inspect_ai\.)?task\b.*?^def (\w+)", re.MULTILINE | re.DOTALL)
_SCORES = re.compile(rb"^@(?:[\w.]+\.)?(?:task|scorer|metric)\b", re.MULTILINE)
_DEEPEST = 3


@dataclass(frozen=True)
class AdapterRun:
    """Evals that an adapter runs."""

    adapter: str
    path: str
    unit: str
    """What each case is, such as a `pytest test`."""
    options: dict[str, object]
    harness: Guess[dict[Component, list[str]]] | None = None


def find_tool_suite(folder: Folder) -> AdapterRun | None:
    near = [file for file in folder.files if len(file.parts) <= _DEEPEST]
    for file in near:
        if file.name in CONFIG_NAMES:
            return _promptfoo(folder, file)
    modules = {file: folder.read(file) for file in near if file.suffix == ".py"}
    for file, code in modules.items():
        if _IMPORTS_INSPECT.search(code) and (task := _TASK.search(code)):
            scoring = [str(other) for other in modules if _SCORES.search(modules[other])]
            return _inspect(folder, file, task[1].decode(), scoring)
    return None


def pytest_suite(folder: Folder, path: str) -> AdapterRun:
    return AdapterRun("pytest", path, "pytest test", {"paths": [path], "python": python(folder)})


def _promptfoo(folder: Folder, config: File) -> AdapterRun:
    named = References(folder.path / config)
    files = {folder.name(path): part for path, part in named.agent.items()}
    parts = {
        part: [str(file) for file in folder.files if files.get(file) == part]
        for part in get_args(Component)
    }
    harness = _harness({part: paths for part, paths in parts.items() if paths}, config)
    return AdapterRun("promptfoo", str(config), "promptfoo test", {"config": str(config)}, harness)


def _inspect(folder: Folder, file: File, name: str, scoring: list[str]) -> AdapterRun:
    options: dict[str, object] = {"task": f"{file}@{name}", "python": python(folder)}
    harness = guess_harness(folder, EntryPoint(Guess("", ""), File()), scoring)
    return AdapterRun("inspect", str(file), "sample of the task", options, _harness(harness, file))


def _harness(found: dict[Component, list[str]], suite: File) -> Guess[dict[Component, list[str]]]:
    if found:
        return Guess(found, "by what the suite uses")
    why = f"{suite} is protected, so move its prompt into a file of its own"
    return Guess({"prompt": ["prompts/*.md"]}, why, found=False)
