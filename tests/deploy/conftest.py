import random

import pytest


@pytest.fixture
def addresses():
    """Loopback addresses for two pods. Their ports are fixed, so parallel runs must differ here."""
    return [f"127.0.0.{n}" for n in random.SystemRandom().sample(range(100, 250), 2)]
