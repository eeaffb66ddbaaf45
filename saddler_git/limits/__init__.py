"""The `limits` gate: what no change may add, whatever it scores."""

from saddler_git.limits.gate import Limits

__all__ = ["Limits"]
