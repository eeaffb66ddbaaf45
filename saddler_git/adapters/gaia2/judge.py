"""Judge the recorded events with the installed benchmark. No code of the candidate runs."""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

from are.simulation.environment import Environment
from are.simulation.types import EventLog
from are.simulation.validation.configs import GraphPerEventJudgeConfig

from saddler_git.adapters.gaia2.engine import Engine
from saddler_git.adapters.gaia2.world import load_world
from saddler_git.adapters.rollout import case, exit_now, out


def main(model: str, args: dict[str, Any]) -> None:
    engine = Engine(model, args)
    done = json.loads((out() / "events.json").read_bytes())
    with redirect_stdout(sys.stderr):
        config = GraphPerEventJudgeConfig(engine=engine)
        scenario, events = load_world(config, events=case()["expected"], completed_events=done)
        env = Environment()
        env.event_log = EventLog.from_list_view(events)
        verdict = scenario.validate(env)
    feedback = "" if verdict.success else str(verdict.exception or verdict.rationale)
    print(engine.counter.result(float(verdict.success), feedback).to_json())
    exit_now(0)
