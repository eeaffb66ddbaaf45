"""The recorder that `run.capture` asks for, started when a rollout first needs it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from saddler_git.rollouts.capture.recording import NoCapture, RecorderSlot
from saddler_git.rollouts.capture.upstreams import find_upstreams
from saddler_git.rollouts.checkout_builder import CheckoutBuilder

if TYPE_CHECKING:
    from saddler_git.rollouts.capture.recorder import Recorder


class AgentRecorder:
    def __init__(self, builder: CheckoutBuilder) -> None:
        self._builder, self._lock = builder, threading.Lock()
        self._recorder: Recorder | None = None

    @contextmanager
    def slot(self) -> Iterator[RecorderSlot]:
        """Hold it until every process that was given its variables has ended."""
        if self._builder.run.capture == "none":
            yield RecorderSlot(NoCapture(), {})
            return
        with self._lock:
            self._recorder = recorder = self._recorder or self._start()
        with recorder.slot() as slot:
            yield slot

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()

    def _start(self) -> "Recorder":
        # The HTTP libraries are slow to import, and most commands need none.
        from saddler_git.rollouts.capture.otel import OtelReceiver
        from saddler_git.rollouts.capture.proxy import Proxy
        from saddler_git.rollouts.capture.recorder import Recorder

        builder = self._builder
        if builder.run.capture == "otel":
            return Recorder(OtelReceiver(builder.env), builder.env)
        upstreams = find_upstreams(
            builder.env, (builder.root / link.name for link in builder.links)
        )
        return Recorder(Proxy(upstreams, builder.run.timeout), builder.env)
