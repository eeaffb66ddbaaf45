"""Agents that stay up between rollouts: `run.function` and `run.serve`."""
