"""What a command is doing now, for a display to show."""

from saddler_git.engine.budget import BudgetGuard
from saddler_git.model.events import Event


class Progress:
    """This base class shows nothing. Worker threads may call it."""

    def say(self, text: str) -> None:
        """A line that the user should read."""

    def follow(self, budget_guard: BudgetGuard, best: int | None = None) -> None:
        """Paid work begins. `budget_guard` has the spend to show."""

    def begin(self, activity: str, steps: int) -> None:
        """A batch of rollouts or sessions starts."""

    def saw(self, event: Event) -> None:
        """An event was written to the journal."""
