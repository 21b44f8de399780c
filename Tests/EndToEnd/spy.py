"""An HTTP server that writes down each request, and answers it or passes it on."""

import contextlib
import http.client
import ssl
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Seen = namedtuple("Seen", "path headers body port")


class Spy:
    """With `behind`, a --plain relay or waker, it is that server's TLS front. Otherwise it answers `status`."""

    def __init__(self, lab, behind=None, certificate=None, status=200, location=None):
        self.seen, self.status = [], status
        spy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def handle(self):
                with contextlib.suppress(OSError, http.client.HTTPException):
                    super().handle()

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status, answer = spy.status, b""
                spy.seen.append(Seen(self.path, dict(self.headers), body, self.client_address[1]))
                if behind:
                    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", behind.port)) as onward:
                        onward.request("POST", self.path, body, dict(self.headers))
                        response = onward.getresponse()
                        status, answer = response.status, response.read()
                self.send_response(status)
                if location:
                    self.send_header("Location", location)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        self.port = server.server_port
        self.address = f"https://localhost:{self.port}" if certificate else f"http://127.0.0.1:{self.port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        lab.closers += [server.server_close, server.shutdown]

    def at(self, path):
        return [seen for seen in self.seen if seen.path.startswith(path)]

    @property
    def everything(self):
        return "\n".join(f"{seen.path} {seen.headers} {seen.body} {seen.body.hex()}" for seen in self.seen)
