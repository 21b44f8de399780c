import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture
def lab():
    from harness import Lab

    with tempfile.TemporaryDirectory(prefix="dyad-test-") as root:
        lab = Lab(Path(root))
        yield lab
        lab.close()


@pytest.fixture
def relay(lab):
    return lab.relay()


@pytest.fixture
def pair(lab, relay):
    return lab.pair(relay)
