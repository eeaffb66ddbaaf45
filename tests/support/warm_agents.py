"""A service for `run.serve`, which answers with `reply` of the `agent.py` beside it."""

SERVICE = """\
import os, socketserver, agent

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        if line := self.rfile.readline().decode():
            if line.startswith("GET"):
                while self.rfile.readline().strip():
                    pass
                self.wfile.write(b"HTTP/1.0 %d \\r\\n\\r\\n" % (200 if " /up " in line else 404))
            else:
                self.wfile.write(agent.reply(line.strip()).encode())

socketserver.TCPServer(("127.0.0.1", int(os.environ["SADDLER_PORT"])), Handler).serve_forever()
"""
SERVE = {"command": "python3 -S service.py"}
CLIENT = [
    "bash",
    "-c",
    'exec 3<>/dev/tcp/127.0.0.1/$SADDLER_PORT; echo "$(cat)" >&3; grep . <&3',
]
