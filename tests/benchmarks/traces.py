"""What capture adds to a call, and the speed and memory of `cases import`.

python -m tests.benchmarks.traces [proxy] [import]
"""

import http.client
import json
import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from saddler_git.rollouts.capture.proxy import Proxy
from saddler_git.rollouts.capture.recorder import Recorder
from saddler_git.rollouts.capture.recording import Response
from saddler_git.rollouts.capture.server import LoopbackServer
from saddler_git.rollouts.capture.upstreams import find_upstreams
from tests.benchmarks.speed import cost, row
from tests.support.exports import otlp, span

CALLS, STREAMS, EVENTS, PAUSE = 300, 20, 5, 0.02
WORDS = "the order of 12 March was sent to our depot and should reach you in 3 days".split()  # noqa: SIM905


def upstream(request):
    def events():
        for _ in range(EVENTS):
            time.sleep(PAUSE)
            yield b'data: {"choices": [{"delta": {"content": "%r"}}]}\n\n' % time.perf_counter()

    return Response(200, [], events() if b'"stream"' in request.body else [b'{"choices": []}'])


def caller(base):
    """A function that makes one call with a 20 kB prompt, on a connection that stays open."""
    url = urlsplit(base)
    connection = http.client.HTTPConnection(url.netloc)
    request = {"model": "gpt-4o", "messages": [{"role": "user", "content": "word " * 4000}]}

    def call(**options):
        connection.request("POST", f"{url.path}/chat/completions", json.dumps(request | options))
        return connection.getresponse()

    return call


def call_times(call):
    began = time.perf_counter()
    call().read()
    yield time.perf_counter() - began


def event_delays(call):
    for line in call(stream=True):
        if line.strip():
            sent = json.loads(line[5:])["choices"][0]["delta"]["content"]
            yield time.perf_counter() - float(sent)


def proxy():
    with closing(LoopbackServer(upstream)) as server:
        env = {"OPENAI_BASE_URL": f"{server.url}/v1"}
        recorder = Recorder(Proxy(find_upstreams(env, []), 60), env)
        with closing(recorder), recorder.slot() as slot, slot.record():
            callers = [caller(variables["OPENAI_BASE_URL"]) for variables in (slot.variables, env)]
            for work, measure, times in (
                ("A call", call_times, CALLS),
                ("An event of a stream", event_delays, STREAMS),
            ):
                seen = [[], []]
                for _ in range(times):
                    for seconds, call in zip(seen, callers, strict=True):
                        seconds += measure(call)
                through, direct = (median(seconds) * 1000 for seconds in seen)
                row(f"{work}: through the proxy, and direct", through, direct, unit="ms")
                row(f"{work}: time added, and 5 ms", through - direct, 5, 1, "ms")


def write_traces(file, megabytes):
    """Conversations of three turns, a span to each, whose turns lie far apart in the file."""
    dice, number = random.Random(0), 0

    def words(count):
        return " ".join(dice.choices(WORDS, k=count))

    system = words(200)
    with file.open("w") as out:
        while out.tell() < megabytes * 1e6:
            histories = {f"c{number + n}": [] for n in range(200)}
            for _ in range(3):
                for conversation, history in histories.items():
                    history += [f"{words(30)} a{number}@example.com", words(80)]
                    made = span(
                        number := number + 1, history[:-1], history[-1], conversation, system
                    )
                    out.write(json.dumps(otlp(made)) + "\n")


def importing():
    parse = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
    with tempfile.TemporaryDirectory() as folder:
        costs, file = [], Path(folder, "traces.jsonl")
        for size in (10, 100):
            write_traces(file, size)
            command = Path(sys.executable).with_name("git-saddler"), "cases", "import", file
            costs.append(cost(*command, "--to", f"{size}.jsonl", cwd=folder))
        small, large = costs
        row("Import 100 MB, and 15 s", large.seconds, 15, 1)
        row(
            "Import 100 MB, and only parse it",
            large.seconds,
            cost(sys.executable, "-c", parse, file).seconds,
        )
        row("Memory to import 100 MB, and 10 MB", large.megabytes, small.megabytes, 1.25, "MB")


if __name__ == "__main__":
    benchmarks = {"proxy": proxy, "import": importing}
    print("| Work | First | Second | Ratio | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
