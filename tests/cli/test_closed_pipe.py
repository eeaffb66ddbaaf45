"""A reader that leaves early, as `head` does, changes neither the work nor the exit code."""

import os
import subprocess

from tests.support.toy import Toy


def test_iterate_ends_as_usual_when_nobody_reads_it(tmp_path):
    toy = Toy.make(tmp_path, sizes=(1, 1, 1))
    reader, writer = os.pipe()
    os.close(reader)
    command = ["git", "saddler", "iterate", "--iterations", "1"]
    done = subprocess.run(command, cwd=toy.path, stdout=writer, stderr=writer)
    os.close(writer)
    assert (done.returncode, toy.known("saddler/run-1/best")) == (0, {"ants"})
