"""How a rollout is tried again after an outage, such as a rate limit of the agent's model."""

import threading
from collections.abc import Callable

from saddler_git.model.steps import Rollout

_FIRST_PAUSE, _GROWTH, _LONGEST_PAUSE = 0.5, 4, 60.0


def retry_outages(
    attempt: Callable[[], tuple[Rollout, str]], retries: int, closing: threading.Event
) -> tuple[Rollout, str]:
    """The last attempt's rollout and feedback. Setting `closing` ends a pause and the retries."""
    for retry in range(retries):
        rollout, feedback = attempt()
        pause = min(_LONGEST_PAUSE, _FIRST_PAUSE * _GROWTH**retry)
        if rollout.status != "outage" or closing.wait(pause):
            return rollout, feedback
    return attempt()
