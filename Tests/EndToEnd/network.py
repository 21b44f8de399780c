"""Network namespaces of the tests' own, in which any port is free and nothing leads outside."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

import pytest

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def isolated():
    """Moves this thread, and whatever it starts, to a namespace that has only loopback."""
    with open("/proc/thread-self/ns/net") as outside:
        if libc.unshare(CLONE_NEWNET) != 0:
            assert not os.environ.get("CI"), "CI must be able to make network namespaces"
            pytest.skip("needs the right to make network namespaces")
        try:
            run("ip link set lo up")
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


def run(command):
    subprocess.run(command.split(), check=True)
