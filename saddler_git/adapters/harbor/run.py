"""Run the candidate's agent on one task. Runs in the benchmark's environment."""

import asyncio
import io
import shutil
import signal
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harbor.models.trial.config import TrialConfig
from harbor.trial.hooks import TrialEvent
from harbor.trial.trial import Trial

from saddler_git.adapters.harbor.reward import read_trial
from saddler_git.adapters.rollout import Result, case, finish, out, work


class HiddenTests:
    """Keeps a task's tests in memory while the agent runs, since its code can read our files."""

    def __init__(self, task: Path) -> None:
        self._task, self._archive = task, io.BytesIO()

    async def hide(self, _event: object) -> None:
        with tarfile.open(fileobj=self._archive, mode="w") as archive:
            archive.add(self._task / "tests", "tests")
        shutil.rmtree(self._task / "tests")

    async def restore(self, _event: object) -> None:
        shutil.rmtree(self._task / "tests", ignore_errors=True)
        self._archive.seek(0)
        with tarfile.open(fileobj=self._archive) as archive:
            archive.extractall(self._task, filter="tar")


@contextmanager
def _task_folder() -> Iterator[Path]:
    """The task without its solution, in a folder named for the case (Harbor names images so)."""
    parts = [path for path in work().iterdir() if path.name != "solution"]
    shutil.rmtree(work() / "solution", ignore_errors=True)
    task = work() / ".task" / case()["id"]
    task.mkdir(parents=True)
    for path in parts:
        path.rename(task / path.name)
    try:
        yield task
    finally:
        shutil.rmtree(task.parent, ignore_errors=True)  # Or it would be kept as part of the trace.


async def _run_trial(config: Any) -> Result:
    trial, hidden = await Trial.create(config), HiddenTests(config.task.path)
    trial.add_hook(TrialEvent.START, hidden.hide)
    trial.add_hook(TrialEvent.VERIFICATION_START, hidden.restore)
    running = asyncio.ensure_future(trial.run())
    # On SIGTERM, cancel the trial so that it removes its container.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, running.cancel)
    result, tests = await running, trial.paths.test_stdout_path
    output = tests.read_text(errors="replace") if tests.is_file() else ""
    return read_trial(result.model_dump(mode="json"), output)


def main(agent: str, model: str, agent_args: dict[str, Any], environment: str) -> None:
    with _task_folder() as task:
        config = TrialConfig(
            task={"path": task},
            trials_dir=out(),
            agent={"import_path": agent, "model_name": model, "kwargs": agent_args},
            environment={"import_path" if ":" in environment else "type": environment},
        )
        # `asyncio.run` would wait for a thread of an agent that ran out of time.
        result = asyncio.new_event_loop().run_until_complete(_run_trial(config))
    finish(result)
