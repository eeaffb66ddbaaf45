"""A promptfoo config: each test is a case, and its assertions give the score."""

import json
import re
from importlib.resources import files
from typing import Annotated

from msgspec import Meta

from saddler_git.adapters.adapter import Suite
from saddler_git.adapters.listing import as_globs, is_harness, list_suite
from saddler_git.adapters.promptfoo.references import References
from saddler_git.adapters.script import script
from saddler_git.config.project import Project
from saddler_git.config.section import Section
from saddler_git.config.text import quote

GUIDANCE = """\
Each case is one promptfoo test. Its `input` holds the variables that fill the prompt's Nunjucks
template, so keep every `{{variable}}` in place. Its `expected` lists the assertions, which you
cannot change. It scores 1 if the test passes. In a trace, `transcript.json` has the filled prompt
and the output."""

_COMPARES_COLUMNS = re.compile(r'"type": "(select-best|max-score)"')


class PromptfooOptions(Section, frozen=True):
    config: str = "promptfooconfig.yaml"
    args: tuple[str, ...] = ()
    program: Annotated[tuple[str, ...], Meta(min_length=1)] = ("promptfoo",)
    python: str = "python3"


class Promptfoo:
    api_version = 1

    def __init__(self, project: Project) -> None:
        self._project, self._options = project, project.options("run", PromptfooOptions)

    def suite(self) -> Suite:
        project, name = self._project, self._options.config
        place = project.document.place("run", "options", "config")
        if not (config := project.locate(name)).is_file():
            raise place.error(f"there is no file {quote(name)}", "Name promptfoo's config.")
        remedy = "Check that `promptfoo eval` works here, and that `run.link` has what it needs."
        cases = list_suite(project, self._script(only_list=True, jobs=1), remedy).cases
        assertions = [case.expected for case in cases]
        if not any(assertions):
            cause = f"no test in {quote(name)} has an assertion, so every output would pass"
            raise place.error(cause, "Add `assert` to its tests, or to `defaultTest`.")
        if found := _COMPARES_COLUMNS.search(json.dumps(assertions)):
            cause = f"`{found[1]}` compares prompts after all tests have run, so it scores no case"
            raise place.error(cause, "Take it out: `git saddler accept` compares two prompts.")
        named = References(config)
        unclear = (file for file in named.unclear if not is_harness(project, file))
        return Suite(
            cases=cases,
            command=self._script(only_list=False, jobs=project.settings.run.jobs),
            batch=True,
            protected=as_globs(project, [*named.scoring, *unclear]),
            guidance=GUIDANCE,
        )

    def _script(self, only_list: bool, jobs: int) -> tuple[str, ...]:
        options = self._options
        return script(
            options.python,
            *("batch", "promptfoo.rows", "promptfoo.run"),
            only_list=only_list,
            program=options.program,
            config=options.config,
            args=options.args,
            hook=files(__package__).joinpath("hook.cjs").read_text("utf-8"),
            jobs=jobs,
        )
