"""Points JAX at Kermes, with JAX's own CPU back end beside it as a reference."""

import os
import sys

import jax
import pytest

os.environ.setdefault("KERMES_CACHE_DIR", "off")
jax.config.update("jax_platforms", "kermes,cpu")

# These have environments of their own. Here, libraries would take one for TensorFlow itself.
collect_ignore = ["libraries", "tensorflow"]
sys.modules["tensorflow"] = None


def pytest_addoption(parser):
    parser.addoption(
        "--device-kind",
        default="",
        metavar="PREFIX",
        help="fail unless tests/ops runs on a device whose kind starts so: host, gfx1100, gfx, ...",
    )


@pytest.fixture(scope="session")
def device(request):
    """The device under test, which is JAX's default."""
    device = jax.devices()[0]
    assert device == jax.devices("kermes")[0]
    assert device.device_kind.startswith(request.config.getoption("--device-kind"))
    return device
