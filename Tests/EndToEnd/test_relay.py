"""The relay as seen by another TLS stack. Tests/RelayTests covers its routes and limits."""

import hashlib
import ssl
import subprocess

import pytest
from wire import Connection, unverified


def test_the_first_line_is_the_address_and_the_key_is_kept(relay):
    certificate = Connection(relay.port).socket.getpeercert(binary_form=True)
    pem = subprocess.check_output(["openssl", "x509", "-inform", "der", "-pubkey", "-noout"], input=certificate)
    key = subprocess.check_output(["openssl", "pkey", "-pubin", "-outform", "der"], input=pem)
    address = f"https://127.0.0.1:{relay.port}#pin={hashlib.sha256(key).hexdigest()}"
    relay.kill()
    assert relay.process.lines == [address] and relay.process.errors == []
    relay.start()
    assert relay.address == address and sorted(path.name for path in relay.state.iterdir()) == ["cert.pem", "key.pem"]


def test_only_tls_1_3_is_spoken(relay):
    old = unverified()
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError):
        Connection(relay.port, tls=old)
