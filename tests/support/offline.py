"""Run a test with no route out, for those that start somebody else's program."""

import ctypes
import fcntl
import functools
import multiprocessing
import os
import socket
import struct
import sys
import traceback
from pathlib import Path

import pytest

CLONE_NEWUSER, CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x10000000, 0x40000000, 0x8914, 1


def offline(test):
    """The test's body runs in a fork whose only network is loopback, where the system allows.

    So it must start its servers itself: one from a fixture would be in the other network.
    """
    if sys.platform != "linux":
        return test

    def body(failures, kwargs):
        try:
            leave_network()
            test(**kwargs)
            failures.send(None)
        except (Exception, pytest.fail.Exception):  # noqa: BLE001
            failures.send(traceback.format_exc())

    @functools.wraps(test)
    def forked(**kwargs):
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=body, args=(theirs, kwargs))
        child.start()
        theirs.close()
        try:
            failure = ours.recv()
        finally:
            child.kill()
            child.join()
        if failure:
            pytest.fail(failure, pytrace=False)

    return forked


def leave_network():
    uid, gid, unshare = os.getuid(), os.getgid(), ctypes.CDLL(None).unshare
    if unshare(CLONE_NEWNET) != 0:
        if not _may_unshare() or unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
            return
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _may_unshare():
    """Some systems grant the namespace but no rights in it, which could not be undone."""
    return os.system("unshare -rn true 2>/dev/null") == 0
