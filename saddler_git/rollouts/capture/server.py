"""The HTTP server on loopback that an agent's calls arrive at."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from saddler_git.rollouts.capture.recording import Request, Response, refusal


class LoopbackServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, respond: Callable[[Request], Response]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), OSError):  # An agent may hang up at any time.
            raise


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # It would add 40 ms to a call.

    def _serve(self) -> None:
        try:
            body = b"".join(self._body())
        except ValueError:
            self.close_connection = True
            return self._send(refusal(400, "the length of the request is no number"))
        self._send(
            self.server.respond(Request(self.command, self.path, self.headers.items(), body))
        )

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _body(self) -> Iterator[bytes]:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            yield self._read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            yield self._read(size)
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass

    def _read(self, size: int) -> bytes:
        if len(data := self.rfile.read(max(0, size))) < size:
            raise ConnectionError("The agent hung up in the middle of its request.")
        return data

    def _send(self, response: Response) -> None:
        has_body = self.command != "HEAD" and response.status not in (204, 304)
        self.send_response_only(response.status)
        for name, value in response.headers:
            self.send_header(name, value)
        if has_body:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in response.body:
            if piece and has_body:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        if has_body:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: object) -> None:
        pass
