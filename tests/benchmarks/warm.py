"""What a rollout costs besides the call itself, for an agent that takes 5 seconds to import.

python -m tests.benchmarks.warm
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support.repo import Repo
from tests.support.runner import RolloutScheduler
from tests.support.warm_agents import CLIENT, SERVE, SERVICE

AGENT = """\
import time
HEAP = [str(number) for number in range(2_000_000)]  # 130 MB, which makes a fork slower
time.sleep(5)
def reply(text):
    return text
"""
FILES = {"agent.py": AGENT, "service.py": SERVICE} | {
    f"lib/{n // 20}/{n}.py": "" for n in range(500)
}
KINDS = {
    "command": ({"command": [sys.executable, "-c", "import agent; print(input())"]}, 1),
    "function": ({"command": None, "function": "agent:reply"}, 40),
    "serve": ({"command": CLIENT, "serve": SERVE}, 40),
}


def seconds_of_rollouts(sandbox, run, further):
    with tempfile.TemporaryDirectory() as folder:
        scheduler = RolloutScheduler(Repo.create(Path(folder, "repo")), sandbox)
        scheduler.start(files=FILES, judge="exact", **run)
        try:
            for _ in range(1 + further):
                began = time.perf_counter()
                assert scheduler.run(input="q", expected="q").score == 1
                yield time.perf_counter() - began
        finally:
            scheduler.close()


if __name__ == "__main__":
    for sandbox in ("strict", "none"):
        for kind, (run, further) in KINDS.items():
            first, *rest = seconds_of_rollouts(sandbox, run, further)
            each = median(rest) * 1000
            target = "" if kind == "command" else f"50 ms: {'met' if each < 50 else 'MISSED'}"
            print(
                f"| {kind} | sandbox: {sandbox} | first {first:.1f} s | {each:,.0f} ms | {target} |"
            )
