"""Letters take a relay's clock from its answers, so every one needs a Date, from a released relay too."""

import time
from email.utils import parsedate_to_datetime

import pytest
from harness import BIN
from releases import COMMITS, folder_of
from wire import Connection, batch, new_queue, request

TOKEN = "Authorization: Bearer sesame\r\n"


@pytest.mark.parametrize("release", [None, *COMMITS])
def test_every_answer_to_a_send_or_a_fetch_has_a_date(lab, release):
    (tokens := lab.path("tokens")).write_text("sesame\n")
    program = (folder_of(release) if release else BIN) / "dyad-relay"
    options = ["--plain", "--listen", "127.0.0.1:0", "--token-file", tokens, "--max-memory", "512K"]
    port = int(lab.spawn([program, *options]).line().rpartition(":")[2])
    queue = new_queue()

    def status_of(text):
        connection, before = Connection(port, tls=None), int(time.time())
        status = connection.write(text).read()
        assert before <= parsedate_to_datetime(connection.headers["Date"]).timestamp() <= time.time()
        return status

    def send(*blobs):
        return status_of(request("/v1/send", queue, batch(*blobs), TOKEN))

    assert [send(b"x"), send(b""), send(bytes(300_000)), send(*[bytes(200_000)] * 3)] == [204, 400, 413, 503]
    assert send(*[b"x"] * 4096) == 429
    fetches = [request(f"/v1/fetch?wait={wait}", queue, fields=TOKEN) for wait in (0, 0, 1, "soon")]
    assert [status_of(text) for text in fetches] == [200, 204, 204, 400]
    for route in ("/v1/send", "/v1/fetch"):
        assert status_of(request(route, queue)) == 401
        assert status_of(f"GET {route} HTTP/1.1\r\n\r\n".encode()) == 405
        assert status_of(request(route, queue, fields=f"Long: {'x' * 17_000}\r\n")) == 431
