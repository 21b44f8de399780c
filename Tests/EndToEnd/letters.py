"""What the tests of letters and of send keys share."""

import contextlib
import subprocess
import time
from email.utils import formatdate

from faulty import FaultyProxy, answer
from harness import eventually

# libfaketime also shifts the deadlines of the daemon's timers, which then never fire.
LATER_CLOCK = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = ((int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime"))(clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += atol(getenv("DAYS_AHEAD")) * 86400;
    return result;
}
"""


def ready(*homes):
    """Waits until each can leave letters for its first contact, which is a moment after pairing."""
    for home in homes:
        eventually(lambda home=home: home.peer["letters"] == "ready")
    return homes


def unread(home, *words):
    """What has come so far. Unlike a plain `recv`, it does not wait for a contact who is away."""
    return home.json("recv", "--peek", "--timeout", 1, *words)


def arrived(home, count):
    """Waits for that many messages, and leaves them unread."""
    return home.json("recv", "--peek", "--count", count, "--timeout", 60)


def dated(offset=0):
    """A proxy's behaviour: it passes everything on, and its clock is that many seconds ahead."""

    def behave(exchange):
        status, body = exchange.forward()
        exchange.write(answer(status, body, f"Date: {formatdate(time.time() + offset, usegmt=True)}\r\n"))

    return behave


def front(relay):
    """A proxy that tells the time, as letters need."""
    proxy = FaultyProxy(relay)
    proxy.behaviour = dated()
    return proxy


def on_day(day, proxy, *homes):
    """Sets the clocks that many days ahead, for the proxy and for homes whose daemons are not running."""
    proxy.behaviour = dated(day * 86400)
    library = proxy.relay.lab.root / "later-clock.so"
    if not library.exists():
        words = ["clang", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
        subprocess.run(words, input=LATER_CLOCK.encode(), check=True)
    for home in homes:
        home.env |= {"LD_PRELOAD": str(library), "DAYS_AHEAD": str(day)}


@contextlib.contextmanager
def losing_a_fetch(proxy, size, skipping=0):
    """Drops the connection in place of one answer of at least that size, whose blobs the relay has then deleted."""
    sizes = []

    def behave(exchange):
        status, body = exchange.forward()
        if len(body) >= size:
            sizes.append(len(body))
            if len(sizes) == skipping + 1:
                return True
        exchange.write(answer(status, body, f"Date: {formatdate(usegmt=True)}\r\n"))
        return False

    proxy.behaviour = behave
    yield
    assert len(sizes) > skipping, "no fetch was cut"
