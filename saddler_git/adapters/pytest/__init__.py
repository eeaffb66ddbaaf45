"""An eval suite written for pytest: each test is a case."""

from typing import Annotated

import msgspec

from saddler_git.adapters.adapter import Suite
from saddler_git.adapters.listing import list_cases
from saddler_git.adapters.script import script
from saddler_git.config.cases import make_case
from saddler_git.config.project import Project
from saddler_git.config.section import Section

GUIDANCE = """\
Each case is one pytest test, which you cannot change. Its `expected` holds the source of the test
and its parameters. The trace is pytest's output, with all that the test and the agent printed."""

_PYTEST_FILES = ("**/conftest.py", "**/{,.}pytest.{ini,toml}")


class PytestOptions(Section, frozen=True):
    paths: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = ("tests",)
    args: tuple[str, ...] = ()
    python: str = "python3"


class Pytest:
    api_version = 1

    def __init__(self, project: Project) -> None:
        self._project, self._options = project, project.options("run", PytestOptions)

    def suite(self) -> Suite:
        options, retry_on = self._options, self._project.settings.run.retry_on
        collect = script(
            options.python, "pytest.tests", "pytest.collect", args=[*options.args, *options.paths]
        )
        remedy = "Check `paths` and `python` under `run.options`, and that pytest runs the suite."
        listing = list_cases(self._project, collect, remedy)
        tests = msgspec.json.decode(listing, type=dict[str, object])
        return Suite(
            cases=[make_case(name, name, test, content=test) for name, test in tests.items()],
            command=script(
                options.python, "pytest.tests", "pytest.run", args=options.args, retry_on=retry_on
            ),
            protected=(*options.paths, *_PYTEST_FILES),
            guidance=GUIDANCE,
        )
