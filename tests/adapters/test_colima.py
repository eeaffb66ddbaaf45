import os

import pytest

from saddler_git.adapters.harbor.colima import warn_if_not_mounted
from tests.support.ci_jobs import install


@pytest.mark.parametrize(
    ("socket", "in_home", "warns"),
    [(".colima/default", False, True), (".colima/default", True, False), (".docker", False, False)],
)
def test_a_scratch_folder_that_colima_cannot_mount_is_named(
    home, tmp_path, monkeypatch, caplog, socket, in_home, warns
):
    install(tmp_path, "docker", f"#!/bin/sh\necho unix:///Users/me/{socket}/docker.sock")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(home if in_home else tmp_path))
    warn_if_not_mounted()
    assert ("export TMPDIR" in caplog.text) == warns
