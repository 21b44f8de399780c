"""Leaves letters at a relay, and collects them. Each function takes the letterbox as of the letters' day."""

import time
from contextlib import closing

from .addressing import NOTICE, OTHER, Relay, pair_queue, wrap
from .client import Connection
from .device import Stored
from .letterboxes import DAY, FIRST_QUEUE, SPARE_QUEUE, Letterbox
from .letters import Letter, pad, seal, unseal, unwrap
from .letters import wrap as wrap_letter
from .notation import require


def today() -> int:
    return int(time.time() // DAY)


def deposit(relay: Relay, queue: bytes, blobs: list[bytes]) -> None:
    """Returns once the queue has taken them."""
    with closing(Connection(relay, queue)) as connection:
        connection.send(*blobs)
        require(abs(connection.date - time.time()) <= 3600, "the relay's clock is not ours")


def drain(relay: Relay, queue: bytes) -> list[bytes]:
    blobs: list[bytes] = []
    with closing(Connection(relay, queue)) as connection:
        while batch := connection.fetch(wait=0):
            blobs += batch
    return blobs


def leave(relay: Relay, box: Letterbox, *letters: Letter) -> None:
    sealed = [seal(box, pad(letter.encode())) for letter in letters]
    for which in SPARE_QUEUE, FIRST_QUEUE:
        queue = box.queue(which, relay.authority)
        deposit(relay, queue, [wrap_letter(box, queue, each) for each in sealed])


def give_notice(stored: Stored, box: Letterbox) -> None:
    """Tells the contact of letters in its letterbox."""
    assert stored.keys
    key, to = stored.keys[0], OTHER[stored.role]
    queue = pair_queue(key, to, today(), stored.relay.authority)
    deposit(stored.relay, queue, [wrap(key, to, queue, NOTICE, box.notice)])


def collect(relay: Relay, box: Letterbox, which: int) -> list[Letter]:
    """Empties one queue. It is stricter than a real client: a blob that does not open raises ValueError."""
    queue = box.queue(which, relay.authority)
    return [unseal(box, unwrap(box, queue, blob)) for blob in drain(relay, queue)]
