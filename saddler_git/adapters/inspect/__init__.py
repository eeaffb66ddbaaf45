"""An Inspect task: each sample is a case, and its scorers give the score."""

import os

from saddler_git.adapters.adapter import Suite
from saddler_git.adapters.listing import as_globs, is_harness, list_suite
from saddler_git.adapters.script import script
from saddler_git.config.project import Project
from saddler_git.config.section import Section
from saddler_git.config.text import quote

GUIDANCE = """\
Each case is one sample of an Inspect task. Its `expected` is the sample's target. You cannot change
the task's file, its data set or its scorers, only what its solver is built from. In a trace,
`transcript.json` has the sample's messages and tool calls."""

MODEL_VARIABLE = "INSPECT_EVAL_MODEL"


class InspectOptions(Section, frozen=True):
    task: str
    model: str | None = None
    task_args: dict[str, object] = {}
    score: str | None = None
    python: str = "python3"


class Inspect:
    api_version = 1

    def __init__(self, project: Project) -> None:
        self._project, self._options = project, project.options("run", InspectOptions)

    def suite(self) -> Suite:
        project, options = self._project, self._options
        name = options.task.rpartition("@")[0] or options.task
        if not (file := project.locate(name)).is_file():
            raise project.document.place("run", "options", "task").error(
                f"there is no file {quote(name)}", "Write the task as FILE, or as FILE@NAME."
            )
        remedy = "Check `task` and `python` under `run.options`, and that `inspect eval` runs it."
        listing = list_suite(
            project,
            script(
                options.python,
                *("batch", "inspect.task", "inspect.collect"),
                task=options.task,
                task_args=options.task_args,
            ),
            remedy,
        )
        read = (path for path in map(project.locate, listing.read) if not is_harness(project, path))
        # In `run.env`, the shell's choice of model becomes part of a rollout's cache key.
        inherited = None if options.model else os.environ.get(MODEL_VARIABLE)
        return Suite(
            cases=listing.cases,
            command=script(
                options.python,
                *("batch", "inspect.task", "inspect.samples", "inspect.run"),
                task=options.task,
                task_args=options.task_args,
                model=options.model,
                score=options.score,
                jobs=project.settings.run.jobs,
            ),
            batch=True,
            protected=as_globs(project, [file, *map(project.locate, listing.scoring), *read]),
            env={MODEL_VARIABLE: inherited} if inherited else {},
            guidance=GUIDANCE,
        )
