"""Run the candidate's agent in a scenario. Runs in the benchmark's environment."""

import json
from importlib import import_module
from typing import Any

from are.simulation.data_handler.exporter import JsonScenarioExporter
from are.simulation.scenario_runner import ScenarioRunner
from are.simulation.scenarios.config import ScenarioRunnerConfig
from are.simulation.types import OperationType

from saddler_git.adapters.gaia2.engine import AgentEngine
from saddler_git.adapters.gaia2.world import load_world
from saddler_git.adapters.rollout import exit_now, out

_REPEATED = {"llm_input", "step", "thought", "rationale", "action", "tool_call"}
"""Kinds of log entry that add nothing to the others."""


class Recorder:
    """An `AgentBuilder` that wraps the candidate's, to see what the agent says and does."""

    def __init__(self, builder: Any) -> None:
        self._builder = builder

    def build(self, agent_config: Any, env: Any) -> Any:
        self._env, self._log = env, env.append_to_world_logs
        env.append_to_world_logs = self._transcribe
        return self._builder.build(agent_config=agent_config, env=env)

    def save_events(self) -> None:
        """Save all events but the agent's reads, which are large and which the judge ignores."""
        events = [
            JsonScenarioExporter.convert_completed_event(event).model_dump()
            for event in self._env.event_log.list_view()
            if event.event_type.name != "AGENT" or event.action.operation_type != OperationType.READ
        ]
        (out() / "events.json").write_text(json.dumps(events, indent=1))

    def _transcribe(self, entry: Any) -> None:
        self._log(entry)
        if entry.get_type() not in _REPEATED and (text := entry.get_content_for_llm()):
            with (out() / "transcript.md").open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"## {entry.get_type()} at {entry.timestamp:.0f}\n\n{text}\n\n")


def main(model: str, args: dict[str, Any]) -> None:
    scenario, _ = load_world()
    engine = AgentEngine(model, args)
    recorder = Recorder(import_module("agent.agent_builder").AgentBuilder(engine))
    configs = import_module("agent.agent_config_builder").AgentConfigBuilder()
    config = ScenarioRunnerConfig(agent="default", model=model, use_custom_logger=False)
    ending = ScenarioRunner(configs, recorder).run(config, scenario)
    if ending.exception:
        exit_now(1, f"The agent failed: {ending.exception!r}")
    recorder.save_events()
    exit_now(0)
