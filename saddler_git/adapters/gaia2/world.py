"""Load a scenario's apps and events. Runs in the benchmark's environment."""

import json
import os
from pathlib import Path
from typing import Any

from are.simulation.data_handler.importer import JsonScenarioImporter
from are.simulation.scenarios import scenario as rules
from are.simulation.scenarios.config import MAX_SCENARIO_DURATION, MAX_TIME_SCENARIO_DURATION
from are.simulation.scenarios.scenario_imported_from_json.utils import (
    get_scenario_duration,
    preprocess_scenario,
)

from saddler_git.adapters.rollout import OUTAGE, exit_now, work


def load_world(judge_config: object = None, **parts: object) -> tuple[Any, list[Any]]:
    """The scenario, ready to run, and its completed events. `parts` replace those of its file."""
    if not Path(files := os.environ["DEMO_FS_PATH"]).is_dir():
        cause = f"There is no folder `{files}`. Run prepare.py, and list it in `run.link`."
        exit_now(OUTAGE, cause)
    # Turn off the check that all messages are on one branch: removing the answers breaks that.
    rules.SPECIAL_RULE_FOR_SEND_MESSAGE_EVENTS = False
    world = json.loads((work() / "world.json").read_bytes()) | parts
    scenario, completed, _ = JsonScenarioImporter().import_from_json_to_benchmark(json.dumps(world))
    seconds = get_scenario_duration(scenario, MAX_TIME_SCENARIO_DURATION, MAX_SCENARIO_DURATION)
    try:
        preprocess_scenario(scenario, judge_config, seconds, offline_validation=True)
    except ValueError as error:
        exit_now(OUTAGE, f"The scenario cannot be loaded: {error}")
    # The benchmark only logs this, and would blame the agent for the missing tools.
    if lost := {app["name"] for app in world["apps"]} - {app.name for app in scenario.apps}:
        exit_now(OUTAGE, f"These apps failed to load: {', '.join(sorted(lost))}.")
    return scenario, completed
