"""GAIA2. The agent runs a scenario that lacks its answers; a second process judges what it did."""

from pathlib import Path

import msgspec

from saddler_git.adapters.adapter import Suite
from saddler_git.adapters.script import script
from saddler_git.config.cases import make_case
from saddler_git.config.project import Project
from saddler_git.config.section import Section
from saddler_git.config.text import Place
from saddler_git.model.cases import Case

GUIDANCE = """\
Each case is a GAIA2 scenario: the agent serves a user through simulated apps, while time passes
and events arrive. In `expected`, the events of class `OracleEvent` are the actions that a correct
agent takes. The judge matches every write action against them by tool, arguments, order and, where
the task names a time, timing. One write too many fails the case; reads are free. A message to the
user ends a turn. Read `transcript.md` in a trace first. The apps are not part of the harness, but
the agent can wrap their tools, describe them differently and add its own."""

SCENARIOS, FILESYSTEM = "scenarios", "filesystem"
"""The folders that the template's prepare.py fills."""


class Gaia2Options(Section, frozen=True):
    model: str
    judge_model: str
    model_args: dict[str, object] = {}
    judge_args: dict[str, object] = {}
    python: str = "python3"


class _Scenario(msgspec.Struct):
    input: str
    expected: list[dict[str, object]]


class Gaia2:
    api_version = 1

    def __init__(self, project: Project) -> None:
        self._project, self._options = project, project.options("run", Gaia2Options)

    def suite(self) -> Suite:
        options = self._options
        folder = self._project.locate(SCENARIOS)
        if not (found := sorted(folder.glob("*/case.json"))):
            raise self._project.document.place("run", "adapter").error(
                f"there are no scenarios in {folder}", "Run prepare.py, from the `gaia2` template."
            )
        return Suite(
            cases=[_case(path) for path in found],
            command=self._script("gaia2.run", options.model, options.model_args),
            judge=self._script("gaia2.judge", options.judge_model, options.judge_args),
            protected=(SCENARIOS,),
            # By default, each rollout would download files and a price list that can change.
            env={"DEMO_FS_PATH": FILESYSTEM, "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
            guidance=GUIDANCE,
        )

    def _script(self, main: str, model: str, args: dict[str, object]) -> tuple[str, ...]:
        modules = ("gaia2.usage", "gaia2.engine", "gaia2.world", main)
        return script(self._options.python, *modules, model=model, args=args)


def _case(path: Path) -> Case:
    try:
        scenario = msgspec.json.decode(path.read_bytes(), type=_Scenario)
    except (OSError, msgspec.DecodeError) as error:
        raise Place(str(path)).error(str(error), "Run prepare.py again.") from None
    folder = path.parent
    return make_case(folder.name, scenario.input, scenario.expected, files=folder / "files")
