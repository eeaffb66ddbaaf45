"""How a rollout counts when the agent never got as far as its case."""

import re
from collections.abc import Callable, Container

from msgspec.structs import replace

from saddler_git.model.errors import UsageError
from saddler_git.model.money import FREE
from saddler_git.model.steps import Outcome
from saddler_git.rollouts.checkout import SetupFailed
from saddler_git.rollouts.outages import Outage, outage_of
from saddler_git.rollouts.warm.process import StartFailed

_PORT_TAKEN = re.compile(r"address already in use|EADDRINUSE", re.IGNORECASE)


class StartFailures:
    """A failure on a tree on which the agent has `started` before is an outage."""

    def __init__(
        self,
        seed: str,
        started: Container[str],
        retry_on: tuple[str, ...],
        storable: Callable[[str], str],
    ) -> None:
        self._seed, self._started = seed, started
        self._retry_on, self._storable = retry_on, storable
        self.without_setup: dict[str, Outcome] = {}
        """The outcome to return for each tree on which `setup` failed."""

    def of_setup(self, tree: str, failure: SetupFailed) -> Outcome:
        """Give no score. A 0 for a parent that failed to install would make its child look good."""
        cause = self._storable(str(failure))
        if outage := outage_of(failure.result, cause, self._retry_on):
            return replace(outage.outcome(FREE), may_be_own_fault=False)
        if tree in self._started:
            return Outage(cause).outcome(FREE)
        if tree == self._seed:
            raise UsageError(
                cause, "Make it work in a fresh clone, or add what it lacks to `run.link`."
            )
        return self.without_setup.setdefault(tree, Outcome("invalid", feedback=cause, usage=FREE))

    def of_start(self, tree: str, failure: StartFailed) -> Outcome:
        """A patch that breaks the import or the service scores 0, as if it had crashed."""
        cause = self._storable(str(failure))
        outage = outage_of(failure.result, cause, self._retry_on, stdout_too=True)
        if outage and not outage.may_be_own_fault:
            return outage.outcome(FREE)
        if tree in self._started:
            return Outage(cause).outcome(FREE)
        if tree == self._seed:
            remedy = "Check `run` in the settings. Untracked files that it needs go in `run.link`."
            raise UsageError(f"{cause}\n", remedy)
        if outage or _PORT_TAKEN.search(cause):
            return Outage(cause, may_be_own_fault=True).outcome(FREE)
        return Outcome("crashed", 0.0, cause, FREE)
