"""Runs a device against its relay, over HTTPS, on threads."""

import contextlib
import http.client
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Self, TypeVar

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from .addressing import Code, Relay
from .device import Device, Stored
from .letterboxes import Exchange
from .notation import Reader, public, require, sha256
from .run import MESSAGES, Message

T = TypeVar("T")
WAIT = 25


class Connection:
    """To one queue."""

    def __init__(self, relay: Relay, queue: bytes, unverified: bool = False) -> None:
        checks_chain = not (relay.pin or unverified)
        context = ssl.create_default_context() if checks_chain else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        if not checks_chain:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self.http = http.client.HTTPSConnection(relay.host.strip("[]"), relay.port, timeout=WAIT + 8, context=context)
        self.http.connect()
        self.http.auto_open = 0  # A silent reconnection would skip the pin.
        self.socket, self.prefix = self.http.sock, relay.prefix
        self.date = 0.0  # Of the latest answer.
        self.headers = {"Dyad-Queue": queue.hex()} | ({"Authorization": f"Bearer {relay.token}"} if relay.token else {})
        key = x509.load_der_x509_certificate(self.socket.getpeercert(True) or b"").public_key()
        self.pin = sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
        if relay.pin and self.pin != relay.pin:
            self.http.close()
            raise ValueError("the relay's key is not the pinned one")

    def send(self, *blobs: bytes) -> None:
        self._post("/v1/send", b"".join(len(blob).to_bytes(4) + blob for blob in blobs))

    def fetch(self, wait: int = WAIT) -> list[bytes]:
        reader, blobs = Reader(self._post(f"/v1/fetch?wait={wait}", b"")), []
        while reader:
            blobs.append(reader.take(reader.integer(4)))
        return blobs

    def interrupt(self) -> None:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self.http.close()

    def _post(self, route: str, body: bytes) -> bytes:
        self.http.request("POST", self.prefix + route, body, self.headers)
        answer = self.http.getresponse()
        require(answer.status in (200, 204), f"the relay answered {answer.status}")
        self.date = parsedate_to_datetime(answer.headers["Date"]).timestamp()
        return answer.read()


class Client:
    """It is stricter than a real client: a relay's failure or a malformed frame is raised from `wait`."""

    def __init__(self, stored: Stored, code: Code | None = None) -> None:
        self.stored, self.code, self.device = stored, code, Device(stored, code)
        self.lock, self.stopped = threading.Condition(), False
        self.failure: Exception | None = None
        self.lose: Callable[[bytes], bool] = lambda blob: False  # Whether to lose a blob, in either direction.
        self.polls: dict[bytes, Connection] = {}
        self.posts: dict[bytes, Connection] = {}
        self.threads: list[threading.Thread] = []
        self._spawn(self._drive)

    @classmethod
    def invite(cls, address: str, hybrid: bool, letters: bool = False) -> Self:
        stored = Stored("inviter", Relay.parse(address), hybrid, Exchange() if letters else None)
        return cls(stored, Code(0, int(time.time()) + 300, os.urandom(32), public(stored.static), (stored.relay,)))

    @classmethod
    def join(cls, text: str, hybrid: bool, letters: bool = False) -> Self:
        code = Code.parse(text)
        return cls(Stored("joiner", code.relays[0], hybrid, Exchange() if letters else None), code)

    def wait(self, condition: Callable[[], T | None], patience: float = 60) -> T:
        """Returns the condition's first true value."""
        with self.lock:
            value = self.lock.wait_for(lambda: self.failure or condition(), patience)
        if isinstance(value, Exception):
            raise value
        if not value:
            raise TimeoutError("the condition never held")
        return value

    def send(self, body: bytes, sent: int | None = None) -> Message:
        with self.lock:
            self.lock.notify_all()
            return self.device.run.outgoing[MESSAGES].add(body, int(time.time()) if sent is None else sent)

    def peek(self, count: int) -> list[Message]:
        """All that are unread, once there are that many."""
        return self.wait(lambda: unread if len(unread := self.device.run.unread) >= count else None)

    def read(self, message: Message) -> bytes:
        with self.lock:
            self.lock.notify_all()
            self.device.run.mark_read(message)
        return message.body

    def stop(self) -> None:
        with self.lock:
            self.stopped = True
            for connection in self.polls.values():
                connection.interrupt()
        for thread in self.threads:
            thread.join()
        for connection in [*self.polls.values(), *self.posts.values()]:
            connection.close()

    def _spawn(self, step: Callable[..., None], *arguments: bytes) -> None:
        def repeat() -> None:
            try:
                while not self.stopped:
                    step(*arguments)
            except Exception as failure:
                with self.lock:
                    self.failure = self.failure or failure
                    self.lock.notify_all()

        self.threads.append(threading.Thread(target=repeat, daemon=True))
        self.threads[-1].start()

    def _drive(self) -> None:
        with self.lock:
            if self.stopped:
                return
            for queue in self.device.queues(time.time()).keys() - self.polls.keys():
                self.polls[queue] = Connection(self.stored.relay, queue)
                self._spawn(self._poll, queue)
            for queue, blob in self.device.step(time.time()):
                if queue not in self.posts:
                    self.posts[queue] = Connection(self.stored.relay, queue)
                if not self.lose(blob):
                    self.posts[queue].send(blob)
            self.lock.wait(0.05)

    def _poll(self, queue: bytes) -> None:
        blobs = self.polls[queue].fetch()
        with self.lock:
            for blob in blobs:
                if not self.lose(blob):
                    self.device.hear(queue, blob, time.time())
            self.lock.notify_all()
