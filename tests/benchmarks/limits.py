"""How long `accept` takes on a change with a very large file, against one with a small file.

python -m tests.benchmarks.limits
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from random import Random

from tests.support.quiz import quiz_files
from tests.support.repo import Repo

MEGABYTE = 10**6


def text(make_line, size):
    lines, length = [], 0
    while length < size:
        lines.append(make_line(len(lines)))
        length += len(lines[-1])
    return "".join(lines)


def changes():
    rng = Random(0)
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(20_000)]

    def prose(number):
        return " ".join(rng.choices(words, k=12)) + "\n"

    def row(number):
        return f"{number},{rng.choice(words)},{rng.random():.4f},{rng.randrange(10**6)}\n"

    def record(number):
        return json.dumps({"key": f"item{number:06}", "text": prose(number)}) + "\n"

    yield "a small file", {"notes.txt": "A note.\n"}
    yield "a 24 MB prompt, over its cap", {"knows.txt": text(prose, 24 * MEGABYTE)}
    yield "8 MB of CSV", {"data.csv": text(row, 8 * MEGABYTE)}
    yield "8 MB of JSON lines", {"data.jsonl": (records := text(record, 8 * MEGABYTE))}
    yield "8 MB of JSON on one line", {"data.json": records.replace("\n", ",")}


def accept(repo):
    """Seconds, CPU seconds and peak megabytes. A limit of one rollout stops it after `limits`."""
    began, quiet = time.monotonic(), subprocess.DEVNULL
    command = ["git", "saddler", "accept", "main", "--rollouts", "1"]
    with subprocess.Popen(command, cwd=repo.path, stdout=quiet, stderr=quiet) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (1, 3)
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo.create(Path(folder, "repo"))
        repo.git("config", "user.name", "Benchmark")
        repo.git("config", "user.email", "benchmark@example.com")
        repo.commit(quiz_files(repo))
        print("| The change adds | Seconds | CPU seconds | CPU, to the first row | Peak MB |")
        print("|---|---|---|---|---|")
        small = None
        for name, files in changes():
            repo.git("switch", "-qC", "change", "main")
            repo.commit(files)
            seconds, cpu, peak = accept(repo)
            small = small or cpu
            print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {cpu / small:.1f} | {peak:.0f} |")
