#!/usr/bin/env python3
"""Sends every message back to its sender. Usage: echo_bot.py [--home DIR]

A message is acknowledged only once its echo is queued. If the bot dies in between, its next run sees that message
again: it may echo twice, but it never skips one.
"""

import base64
import json
import signal
import subprocess
import sys

DYAD = ["dyad", *sys.argv[1:]]


def echo(message: dict[str, str]) -> None:
    body = message["text"].encode() if "text" in message else base64.b64decode(message["base64"])
    if subprocess.run([*DYAD, "send", "--", message["contact"]], input=body).returncode == 0:
        # This fails, harmlessly, if the sender has withdrawn the message meanwhile.
        subprocess.run([*DYAD, "ack", message["id"]])


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with subprocess.Popen([*DYAD, "recv", "--follow", "--peek", "--json"], stdout=subprocess.PIPE) as reader:
        try:
            for line in reader.stdout or []:
                if (event := json.loads(line))["event"] == "message":
                    echo(event)
            return reader.wait()
        finally:
            reader.terminate()


if __name__ == "__main__":
    sys.exit(main())
