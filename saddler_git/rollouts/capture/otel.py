"""`run.capture: otel`: receive the spans of an agent that exports OpenTelemetry over HTTP."""

import threading
import time
import zlib
from collections.abc import Mapping

from saddler_git.rollouts.capture.recording import Captured, Request, Response, refusal
from saddler_git.transcripts.loose_json import mapping, parse
from saddler_git.transcripts.otlp import Span, from_protobuf, spans_in
from saddler_git.transcripts.spans import transcript_of

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32

QUIET_SECONDS = 0.25
"""A service that sends nothing for this long has no batch waiting, at the delay that we set."""
LATE_SECONDS = 6.0
"""The longest wait for a service's spans. An SDK that ignores our delay sends every 5 seconds."""


class OtelReceiver:
    """A `Capture`. `env` is the agent's environment."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    def variables(self, address: str) -> dict[str, str]:
        defaults = {
            # An agent that is killed never sends its last batch, so batches are sent early.
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            # OpenInference takes an attribute for each message, and the usual limit is 128.
            "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "100000",
        }
        return {name: self._env.get(name, value) for name, value in defaults.items()} | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": address,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            # These two win over the general ones, so the user's own values must not stay.
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{address}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
            "OTEL_TRACES_SAMPLER": "always_on",
        }

    def recording(self) -> "OtelRecording":
        return OtelRecording()

    def close(self) -> None:
        pass


class OtelRecording:
    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._arrived, self._began = threading.Condition(), time.time()
        self._earliest = 0.0

    def handle(self, request: Request) -> Response:
        """Logs and metrics are accepted and dropped, so that no exporter tries again."""
        kind = request.header("content-type") or "application/x-protobuf"
        is_json = "json" in kind
        if request.method == "POST" and not request.path.endswith(("/logs", "/metrics")):
            try:
                body = request.body
                if request.header("content-encoding") in ("gzip", "deflate"):
                    body = zlib.decompress(body, _GZIP_OR_ZLIB)
                spans = [*spans_in(mapping(parse(body)) if is_json else from_protobuf(body))]
            except (ValueError, zlib.error) as error:
                return refusal(400, f"this is not OTLP: {error}")
            with self._arrived:
                self._spans += spans
                self._arrived.notify_all()
        return Response(200, [("Content-Type", kind)], [b"{}" if is_json else b""])

    def await_reports(self) -> None:
        """Wait until each trace has its root, which ends last, and no more spans follow."""
        # What began before this rollout is a late part of another. Some clocks count milliseconds.
        self._earliest, deadline = self._began - 0.001, time.monotonic() + LATE_SECONDS
        with self._arrived:
            while (left := deadline - time.monotonic()) > 0:
                spans = self._own_spans()
                unfinished = {s.trace for s in spans} - {s.trace for s in spans if not s.parent}
                if not self._arrived.wait(left if unfinished or not spans else QUIET_SECONDS):
                    break

    def captured(self) -> Captured:
        return Captured(transcript_of(self._own_spans()))

    def _own_spans(self) -> list[Span]:
        return [span for span in self._spans[:] if span.start >= self._earliest]
