"""Load a task and name its samples, in the same way when they are listed and when they are run."""

from __future__ import annotations

from typing import Any

from inspect_ai._eval.loader import load_tasks
from inspect_ai._util.dotenv import init_dotenv

from saddler_git.adapters.batch import fingerprint, identified, portable
from saddler_git.adapters.rollout import exit_now


def load_task(spec: str, args: dict[str, Any]) -> Any:
    init_dotenv()
    tasks = load_tasks([spec], args)
    if len(tasks) != 1:
        names = ", ".join(task.name for task in tasks) or "none"
        exit_now(1, f"{spec} must name one task, as FILE@NAME does. It has: {names}.")
    if not tasks[0].scorer:
        exit_now(1, f"{spec} has no scorer.")
    if tasks[0].sample_source:
        exit_now(1, f"{spec} makes its samples while it runs, so it has no fixed cases.")
    return tasks[0]


def cases_of(task: Any) -> dict[str, dict[str, Any]]:
    """Each case has its `place` in the data set. Ids that only count the samples are not used."""
    cases = [{**_case(sample), "place": place} for place, sample in enumerate(task.dataset)]
    ids = [str(sample.id) for sample in task.dataset if sample.id is not None]
    counted = ({str(n + first) for n in range(len(cases))} for first in (0, 1))
    if len(set(ids)) < len(cases) or set(ids) in counted:
        return identified(cases)
    return dict(zip(ids, cases))  # noqa: B905


def _case(sample: Any) -> dict[str, Any]:
    asked = sample.input
    if not isinstance(asked, str):
        asked = [{"role": message.role, "content": message.text} for message in asked]
    if sample.choices:
        asked = {"question": asked, "choices": sample.choices}
    # A message's id is drawn at random each time.
    whole = sample.model_dump(exclude={"id": True, "input": {"__all__": {"id"}}}, exclude_none=True)
    return {"input": asked, "expected": sample.target, "fingerprint": fingerprint(portable(whole))}
