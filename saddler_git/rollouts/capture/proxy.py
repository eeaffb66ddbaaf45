"""`run.capture: proxy`: pass an agent's model calls on, and keep a copy.

Only bytes are kept while the agent waits. They are read as messages when its rollout has ended.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import httpx2
from msgspec.structs import replace

from saddler_git.process.secrets import Secrets
from saddler_git.rollouts.capture.outages import outage_in
from saddler_git.rollouts.capture.recording import Captured, Headers, Request, Response, refusal
from saddler_git.rollouts.capture.stream_usage import asking_for_usage, without_usage_event
from saddler_git.rollouts.capture.upstreams import Upstream
from saddler_git.transcripts.builder import TranscriptBuilder
from saddler_git.transcripts.model_apis import HttpCall, is_model_call, read_call

CONNECT_SECONDS = 15

_NOT_FORWARDED = frozenset(
    {"host", "connection", "keep-alive", "upgrade", "te", "trailer", "transfer-encoding", "expect"}
    | {"proxy-authorization", "proxy-connection", "content-length", "accept-encoding"}
)
_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_AFTER_SENDING = (httpx2.ReadError, httpx2.ReadTimeout, httpx2.RemoteProtocolError)


class Proxy:
    """A `Capture`. No call waits for an upstream longer than `timeout`, that of a rollout."""

    def __init__(self, upstreams: Sequence[Upstream], timeout: float) -> None:
        self._upstreams = {upstream.variable.lower(): upstream for upstream in upstreams}
        # A wait that outlasts the rollout only ends the thread, so it is never taken for an outage.
        self._timeout = httpx2.Timeout(timeout + CONNECT_SECONDS, connect=CONNECT_SECONDS)
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        self._client = httpx2.Client(limits=limits)

    def variables(self, address: str) -> dict[str, str]:
        """Each address ends as the upstream's does, since some agents look for `/v1` there."""
        return {
            upstream.variable: f"{address}/{name}{upstream.url[len(upstream.origin) :]}"
            for name, upstream in self._upstreams.items()
        }

    def recording(self) -> "ProxyRecording":
        return ProxyRecording(self)

    def close(self) -> None:
        self._client.close()

    def url_for(self, path: str) -> str | None:
        """The agent chooses the path, but never the host."""
        name, _, rest = path.removeprefix("/").partition("/")
        upstream = self._upstreams.get(name)
        return f"{upstream.origin}/{rest}" if upstream else None

    def send(self, request: Request, url: str, body: bytes) -> httpx2.Response:
        # Built without the client, which would add the cookies that other rollouts were given.
        headers = [(k.encode(), v.encode("latin-1")) for k, v in _forwarded(request.headers)]
        extensions = {"timeout": self._timeout.as_dict()}
        sent = httpx2.Request(
            request.method, url, headers=headers, content=body, extensions=extensions
        )
        return self._client.send(sent, stream=True)


@dataclass
class _Call:
    url: str
    request: Request
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    status: int | None = None
    pieces: list[bytes] = field(default_factory=list)
    is_whole: bool = False
    error: str = ""
    retry_after: str = ""
    is_unanswered: bool = False

    def so_far(self) -> HttpCall:
        seconds = (self.ended or time.monotonic()) - self.started
        return HttpCall(
            url=self.url,
            request=self.request.body,
            status=self.status,
            response=b"".join(self.pieces),
            seconds=seconds,
            is_whole=self.is_whole,
            error=self.error,
            retry_after=self.retry_after,
            is_unanswered=self.is_unanswered,
        )


class ProxyRecording:
    def __init__(self, proxy: Proxy) -> None:
        self._proxy = proxy
        self._calls: list[_Call] = []

    def handle(self, request: Request) -> Response:
        if (url := self._proxy.url_for(request.path)) is None:
            return refusal(404, "no upstream has this address")
        self._calls.append(call := _Call(url, request))
        try:
            reply, added_usage = self._send(request, url)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            call.is_unanswered = isinstance(error, _AFTER_SENDING)
            call.ended, call.status, call.error = time.monotonic(), 502, _cause(url, error)
            return refusal(502, call.error)
        call.status, call.retry_after = reply.status_code, reply.headers.get("retry-after", "")
        pieces = self._relay(reply, call)
        raw = ((k.decode("latin-1"), v.decode("latin-1")) for k, v in reply.headers.raw)
        headers = [pair for pair in _forwarded([*raw]) if pair[0].lower() != "content-encoding"]
        return Response(
            call.status, headers, without_usage_event(pieces) if added_usage else pieces
        )

    def await_reports(self) -> None:
        """A call is recorded as it is made."""

    def captured(self) -> Captured:
        calls = [call for call in self._calls[:] if call.request.method == "POST"]
        made = [http for call in calls if is_model_call(http := call.so_far())]
        builder, outcomes = TranscriptBuilder(), []
        for http in made:
            prompt, reply, model_call = read_call(http)
            builder.add_call(prompt, replace(reply, call=model_call))
            outcomes.append((http, model_call))
        # A key that is written in the agent's code is in no variable, yet an error may repeat it.
        sent = {call.request.header(name) for call in calls for name in _KEY_HEADERS}
        keys = Secrets({f"API_KEY{n or ''}": key.split()[-1] for n, key in _numbered(sent)})
        return Captured(builder.transcript(), outage_in(outcomes)).masked(keys)

    def _send(self, request: Request, url: str) -> tuple[httpx2.Response, bool]:
        """The reply, and whether it is a stream with a count that the agent did not ask for."""
        if body := asking_for_usage(url, request.body):
            reply = self._proxy.send(request, url, body)
            if reply.status_code not in (400, 422):  # Some servers refuse the option.
                return reply, reply.is_success
            reply.close()
        return self._proxy.send(request, url, request.body), False

    def _relay(self, reply: httpx2.Response, call: _Call) -> Iterator[bytes]:
        """A piece is kept before it is sent on, since the agent may exit as soon as it has it."""
        try:
            for piece in reply.iter_bytes():
                call.ended = time.monotonic()
                call.pieces.append(piece)
                yield piece
            call.is_whole = True
        except httpx2.HTTPError as error:
            call.error = _cause(call.url, error)
            raise ConnectionError(call.error) from error
        finally:
            reply.close()


def _forwarded(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in _NOT_FORWARDED]


def _numbered(keys: set[str]) -> Iterator[tuple[int, str]]:
    return enumerate(sorted(filter(str.strip, keys)))


def _cause(url: str, error: Exception) -> str:
    host = url.split("/")[2].rpartition("@")[2]
    return f"the connection to {host} failed: {str(error) or type(error).__name__}"
