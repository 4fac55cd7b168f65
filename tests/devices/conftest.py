"""Programs for several devices. Each test uses as many as there are, which is at least two."""

import jax
import pytest


@pytest.fixture(autouse=True, scope="module")
def on_the_intended_devices(device):
    assert jax.device_count() > 1
    yield
    jax.clear_caches()
