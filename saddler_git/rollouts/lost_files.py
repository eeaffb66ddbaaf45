"""Notice files that vanish from a scratch checkout, as when a cleaner of temporary files runs."""

import threading
from collections.abc import Sequence

from saddler_git.model.steps import Trial
from saddler_git.model.text import listed
from saddler_git.rollouts.outages import Outage


class LostFiles:
    """Tells a loss from the agent's own work. Only without a sandbox can an agent remove files."""

    def __init__(self, *, agent_can_remove: bool) -> None:
        self._agent_can_remove, self._lock = agent_can_remove, threading.Lock()
        self._earlier: dict[Trial, set[str]] = {}
        self._own: set[str] = set()
        """Paths that vanished in two attempts at one trial, and so by the agent's own doing."""

    def outage(self, trial: Trial, missing: Sequence[str]) -> Outage | None:
        with self._lock:
            if missing and self._agent_can_remove:
                self._own |= self._earlier.get(trial, set()).intersection(missing)
                self._earlier[trial] = set(missing)
            lost = [path for path in missing if path not in self._own]
        return Outage(f"The scratch checkout lost {listed(lost, 3)}.") if lost else None
