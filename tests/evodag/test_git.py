import fcntl
import os
import signal
import subprocess
import sys
import termios
from pathlib import Path

from saddler_git.process.scratch import Scratch
from tests.support.runner import eventually

EXTRACT = """
import sys
from pathlib import Path
from saddler_git.evodag.repository import Repository
repository = Repository.open(Path.cwd())
repository.extract(repository.tree_of("HEAD"), Path(sys.argv[1]), bool)
"""


def filtered(repo, smudge):
    repo.commit({"model.bin": "weights", ".gitattributes": "*.bin filter=large\n"})
    for key, value in {"smudge": smudge, "clean": "cat", "required": "true"}.items():
        repo.git("config", f"filter.large.{key}", value)
    return [sys.executable, "-c", EXTRACT, repo.path.parent / "out"]


def test_a_filter_that_asks_for_a_password_fails_and_does_not_hang(repo):
    terminal, line = os.openpty()
    done = subprocess.run(
        filtered(repo, "read password < /dev/tty && cat"),
        cwd=repo.path,
        stdin=line,
        capture_output=True,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
    )
    os.close(terminal)
    os.close(line)
    assert b"git checkout-index failed" in done.stderr and b"/dev/tty" in done.stderr


def test_a_private_index_that_a_kill_left_goes_when_the_next_run_starts(repo):
    command = filtered(repo, "kill -9 $OWNER; cat")
    done = subprocess.run(["sh", "-c", 'OWNER=$$ exec "$@"', "sh", *command], cwd=repo.path)
    temporary = Path(os.environ["TMPDIR"])
    assert done.returncode == -signal.SIGKILL and list(temporary.rglob("index"))
    Scratch().close()
    eventually(lambda: not any(files for *_, files in os.walk(temporary)))
