"""A joiner reads the certificate authorities only for a relay that one of them could vouch for."""

import os
import subprocess

import pytest
from words import Joining, join_and_converse, offer


def test_a_self_made_certificate_needs_no_authorities(lab):
    os.mkfifo(unreadable := lab.path("authorities"))  # Opening it would stop the daemon for good.
    alice, bob = lab.home(), lab.home(env={"SSL_CERT_FILE": str(unreadable)})
    join_and_converse(alice, bob, offer(alice, lab.relay().address)["code"])


@pytest.mark.parametrize("is_trusted", [True, False])
def test_an_authority_can_vouch_for_an_ip_address(lab, is_trusted):
    cert, key = lab.path("cert"), lab.path("key")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=relay"
    words = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(words, check=True, capture_output=True)
    relay = lab.relay("--cert", cert, "--key", key)
    alice = lab.home(env={"SSL_CERT_FILE": str(cert)})
    bob = lab.home(env={"SSL_CERT_FILE": str(cert if is_trusted else lab.certificate()[0])})
    code = offer(alice, f"https://127.0.0.1:{relay.port}")["code"]
    if is_trusted:
        join_and_converse(alice, bob, code)
    else:
        assert Joining(bob, code).failure() == (4, "relay-impostor")
