"""Decide from the calls that the proxy saw whether the model's service let a rollout down."""

import re
from collections.abc import Sequence

from saddler_git.rollouts.outages import Outage, retry_after
from saddler_git.transcripts.model_apis import ABANDONED, HttpCall
from saddler_git.transcripts.transcript import ModelCall

_NOT_THE_AGENTS_FAULT = (401, 402, 403, 408, 429)
_BAD_REQUEST = re.compile(r"invalid|context_length|content_filter")


def outage_in(calls: Sequence[tuple[HttpCall, ModelCall]]) -> Outage | None:
    """A failure does not count if the same request was answered afterwards."""
    failed: dict[bytes, Outage] = {}
    for http, call in calls:
        if _service_failed(http, call):
            wait = retry_after(f"{call.error} Retry-After: {http.retry_after}")
            failed[http.request] = Outage(f"A call to the model failed: {call.error}", wait)
        elif not call.error:
            failed.pop(http.request, None)
    return next(iter(failed.values()), None)


def _service_failed(http: HttpCall, call: ModelCall) -> bool:
    if http.status is None:
        return False
    if http.status >= 300:
        return http.status >= 500 or http.status in _NOT_THE_AGENTS_FAULT
    # The error came in the reply's body, or broke it off.
    has_failed = call.error not in ("", ABANDONED)
    return has_failed and not _BAD_REQUEST.search(call.error.partition(":")[0])
