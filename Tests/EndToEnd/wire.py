"""A bare HTTP client for the relay's routes, which can also say things that a library would not."""

import http.client
import os
import socket
import ssl

from harness import eventually


def batch(*blobs):
    return b"".join(len(blob).to_bytes(4, "big") + blob for blob in blobs)


def unbatch(body):
    blobs, at = [], 0
    while at < len(body):
        end = at + 4 + int.from_bytes(body[at : at + 4], "big")
        blobs.append(body[at + 4 : end])
        at = end
    return blobs


def new_queue():
    return os.urandom(32).hex()


def request(target, queue, body=b"", fields=""):
    return (
        f"POST {target} HTTP/1.1\r\nHost: x\r\nDyad-Queue: {queue}\r\n{fields}Content-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


def bearer(token):
    return f"Authorization: Bearer {token}\r\n"


def unverified():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


UNVERIFIED = unverified()


class Connection:
    def __init__(self, port, tls=UNVERIFIED, host="127.0.0.1"):
        self.socket = socket.create_connection((host, port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket)
        self.reader = self.socket.makefile("rb")

    def write(self, data):
        self.socket.sendall(data)
        return self

    def read(self):
        """The next answer's status; its headers and body are kept."""
        status = int(self.reader.readline().split()[1])
        self.headers = http.client.parse_headers(self.reader)
        self.body = self.reader.read(int(self.headers.get("Content-Length", 0)))
        return status

    def send(self, queue, *blobs, fields=""):
        return self.write(request("/v1/send", queue, batch(*blobs), fields)).read()

    def poll(self, queue, wait=55, fields=""):
        return self.write(request(f"/v1/fetch?wait={wait}", queue, fields=fields))

    def fetch(self, queue, fields=""):
        assert self.poll(queue, 0, fields).read() in (200, 204)
        return unbatch(self.body)

    def get(self, target):
        return self.write(f"GET {target} HTTP/1.1\r\nHost: x\r\n\r\n".encode()).read()

    def is_closed(self):
        """Waits until the server closes, or says something more."""
        try:
            return self.reader.read(1) == b""
        except ConnectionError:
            return True

    def close(self):
        self.reader.close()
        self.socket.close()


def metrics(relay):
    """Of a relay that was started with METRICS."""
    line = eventually(lambda: [line for line in relay.process.errors if "metrics at" in line])[0]
    connection = Connection(int(line.rpartition(":")[2].partition("/")[0]), tls=None)
    assert connection.get("/metrics") == 200
    connection.close()
    rows = [row.rsplit(" ", 1) for row in connection.body.decode().splitlines() if not row.startswith("#")]
    return {name.removeprefix("dyad_relay_"): int(value) for name, value in rows}


METRICS = ("--metrics-listen", "127.0.0.1:0")
