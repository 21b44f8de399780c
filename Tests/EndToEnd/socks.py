"""A SOCKS5 server that writes down what it is asked, and leads only to loopback."""

import contextlib
import socket
import threading
from collections import namedtuple

Asked = namedtuple("Asked", "login kind host port")


class RecordingProxy:
    def __init__(self, lab, reply=0, refuses_logins=False):
        self.reply, self.refuses_logins, self.asked, self.sockets = reply, refuses_logins, [], []
        # The port that each stream leaves from, and its login.
        self.exits = {}
        # Ports that it leads to others.
        self.detours = {}
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"socks5h://127.0.0.1:{self.listener.getsockname()[1]}"
        lab.closers.append(self.close)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for open_socket in [self.listener, *self.sockets]:
            with contextlib.suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
            open_socket.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                self.sockets.append(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        def read(count):
            return client.recv(count, socket.MSG_WAITALL)

        def sized():
            return read(read(1)[0])

        with contextlib.suppress(OSError, IndexError):
            read(1)
            if 2 not in sized():
                return client.sendall(b"\5\xff")
            client.sendall(b"\5\2")
            read(1)
            login = (sized().decode(), sized().decode())
            client.sendall(bytes([1, self.refuses_logins]))
            kind = read(4)[3]
            family, size = (socket.AF_INET, 4) if kind == 1 else (socket.AF_INET6, 16)
            host = sized().decode() if kind == 3 else socket.inet_ntop(family, read(size))
            port = int.from_bytes(read(2), "big")
            self.asked.append(Asked(login, kind, host, port))
            if self.reply:
                return client.sendall(bytes([5, self.reply, 0, 1]) + bytes(6))
            server = socket.create_connection(("127.0.0.1", self.detours.get(port, port)))
            self.sockets.append(server)
            self.exits[server.getsockname()[1]] = login
            client.sendall(b"\5\0\0\3\4exit\0\0")
            threading.Thread(target=pump, args=[server, client], daemon=True).start()
            pump(client, server)


def pump(source, sink):
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
