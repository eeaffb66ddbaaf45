"""A pass over a promptfoo suite and an Inspect task, against each tool's own run of them.

    PYTEST_BENCHMARKS=.benchmarks python -m tests.benchmarks.suites

It needs the packages that `make test-adapters` installs. The model is scripted, and there is no
route out. "First" includes listing the cases, which takes one more start of the tool.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.adapted import adapted, benchmark_environment
from tests.support.model_servers import ModelServer
from tests.support.offline import leave_network
from tests.support.repo import Repo
from tests.support.suites import model_variables, real_suite, shouting

CASES, JOBS = 40, "4"
OWN_RUNS = {
    "promptfoo": ["node_modules/.bin/promptfoo", "eval", "--no-cache", "-j", JOBS],
    "inspect": [
        *("bin/inspect", "eval", "shout.py", "--model", "openai/gpt-4o-mini"),
        *("--max-connections", JOBS, "--display", "none"),
    ],
}
QUIET = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING")}


def timed(command, folder, server):
    asked, started = len(server.requests), time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert len(server.requests) - asked == CASES, done.stdout + done.stderr
    return time.monotonic() - started


def measure(adapter, folder, server):
    repo, words = Repo.create(folder / adapter), [f"WORD{n}" for n in range(CASES)]
    repo.commit(real_suite(adapter, words))
    ids = [case.id for case in adapted(repo).cases.of("train", "dev", "test")]
    repo.commit(real_suite(adapter, words, cases={"train": ids}))
    ours = ["git-saddler", "eval", "--split", "train", "--jobs", JOBS, "--fresh"]
    first, later = (timed(ours, repo.path, server) for _ in range(2))
    program, *arguments = OWN_RUNS[adapter]
    own = timed([benchmark_environment(adapter) / program, *arguments], repo.path, server)
    print(
        f"{adapter:10} own run {own:5.1f} s, first eval {first:5.1f} s ({first / own:.2f}x), "
        f"later eval {later:5.1f} s ({later / own:.2f}x)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=1.0, help="seconds for a model's reply")
    latency = parser.parse_args().latency

    def model(request):
        time.sleep(latency)
        return shouting(request)

    leave_network()
    with tempfile.TemporaryDirectory() as folder, ModelServer(model) as server:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        names = ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL")
        kept = {"PATH": path, "PYTEST_BENCHMARKS": str(benchmark_environment("")), "HOME": folder}
        os.environ.clear()
        os.environ.update(kept | QUIET | model_variables(server))
        os.environ.update({f"GIT_{name}": "benchmark" for name in names})
        for adapter in OWN_RUNS:
            measure(adapter, Path(folder), server)


if __name__ == "__main__":
    main()
