import os
import socket
import sys

import pytest

from saddler_git.model.errors import UsageError
from saddler_git.process import sandbox
from saddler_git.process.children import Children
from saddler_git.process.sandbox import Bind, Hidden, Overlay, Sandbox, SandboxFailed, use_sandbox
from tests.support.runner import need_sandbox


@pytest.fixture
def inside(tmp_path):
    need_sandbox()
    children = Children()

    def run(sandbox, script):
        out = children.scratch.make() / "out"
        streams = {"stdout": out, "stderr": out.with_name("err")}
        children.run(script, cwd=tmp_path, env=os.environ, sandbox=sandbox, **streams)
        return out.read_text()

    yield run
    children.close()


def test_an_inner_mount_wins_whatever_the_order(inside, tmp_path):
    (tmp_path / "outer/inner").mkdir(parents=True)
    for name in ("outer/a", "outer/inner/b", "c"):
        (tmp_path / name).write_text(name)
    mounts = Overlay(tmp_path / "outer/inner"), Hidden(tmp_path / "outer"), Hidden(tmp_path / "c")
    script = "cat outer/a outer/inner/b c; echo ' new' > outer/inner/b; cat outer/inner/b"
    assert inside(Sandbox(mounts), script) == "outer/inner/b new\n"
    assert (tmp_path / "outer/inner/b").read_text() == "outer/inner/b"


def test_the_network_stays_open(inside):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()}); print('ok')"
        assert inside(Sandbox(), [sys.executable, "-IS", "-c", code]) == "ok\n"


def test_its_own_failure_is_told_from_a_crash(inside, tmp_path):
    assert inside(Sandbox(), "echo ran; echo 'bwrap: nested' >&2; exit 1") == "ran\n"
    with pytest.raises(SandboxFailed, match="absent"):
        inside(Sandbox((Bind(tmp_path / "absent"),)), "true")


@pytest.mark.parametrize(
    ("program", "problem"),
    [
        (None, "not installed"),
        ("echo 'bwrap: Unknown option --overlay-src' >&2; exit 1", "too old"),
        ("echo 'bwrap: No permissions to create a namespace' >&2; exit 1", "No permissions"),
    ],
)
def test_each_setting_where_there_is_no_sandbox(tmp_path, monkeypatch, caplog, program, problem):
    sandbox._warn_once.cache_clear()
    monkeypatch.setenv("PATH", str(tmp_path))
    if program:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "bwrap").chmod(0o755)
    assert not use_sandbox("none")
    assert not caplog.messages
    assert not use_sandbox("auto") and not use_sandbox("auto")
    [warning] = caplog.messages
    assert problem in warning
    with pytest.raises(UsageError, match=problem) as refusal:
        use_sandbox("strict")
    assert "conda install -c conda-forge bubblewrap" in str(refusal.value)
