"""Tasks in Harbor's format, such as those of Terminal-Bench 2.0 and SWE-Bench Pro."""

from saddler_git.adapters.adapter import Suite
from saddler_git.adapters.harbor.colima import warn_if_not_mounted
from saddler_git.adapters.script import script
from saddler_git.config.cases import make_case
from saddler_git.config.project import Project
from saddler_git.config.section import Section
from saddler_git.config.text import MEGABYTE, read_text

GUIDANCE = """\
Each case is a Harbor task: the agent gets an instruction and a container, and tests that it never
sees then check the container's final state. What the agent says counts for nothing. The task sets
a time limit, after which the tests still run. In a trace, `agent/trajectory.json` holds the agent's
steps and `verifier/` the output of the tests. The harness runs outside the container, which is
different for every task: assume no tool or network inside it."""


class HarborOptions(Section, frozen=True):
    agent: str
    model: str
    agent_args: dict[str, object] = {}
    environment: str = "docker"
    tasks: str = "tasks"
    python: str = "python3"


class Harbor:
    api_version = 1

    def __init__(self, project: Project) -> None:
        self._project, self._options = project, project.options("run", HarborOptions)

    def suite(self) -> Suite:
        options = self._options
        folder = self._project.locate(options.tasks)
        if not (found := sorted(folder.glob("*/instruction.md"))):
            raise self._project.document.place("run", "options", "tasks").error(
                f"there are no tasks in {folder}",
                "Run the template's prepare.py, or name a folder of Harbor tasks.",
            )
        if options.environment == "docker":
            warn_if_not_mounted()
        return Suite(
            cases=[
                make_case(path.parent.name, read_text(path, str(path), MEGABYTE), files=path.parent)
                for path in found
            ],
            command=script(
                options.python,
                *("harbor.reward", "harbor.run"),
                agent=options.agent,
                model=options.model,
                agent_args=options.agent_args,
                environment=options.environment,
            ),
            protected=(options.tasks,),
            env={"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
            guidance=GUIDANCE,
        )
