"""Starts TensorFlow on two of Kermes's devices, with its own CPU beside them as a reference."""

import os

import pytest

os.environ.setdefault("KERMES_BACKEND", "host")
os.environ.setdefault("KERMES_CACHE_DIR", "off")
os.environ.setdefault("KERMES_HOST_DEVICES", "2")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# On some processors oneDNN would take ops over from the reference, and treat NaN in its own way.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ["KERAS_BACKEND"] = "tensorflow"

pytest.register_assert_rewrite("reference")


def pytest_addoption(parser):
    parser.addoption(
        "--device-kind",
        default="",
        metavar="PREFIX",
        help="fail unless the device's kind starts so: host, gfx1100, gfx, ...",
    )
    parser.addoption("--seed", type=int, default=0, help="of the sweep's values and types")
    parser.addoption("--every-type", action="store_true", help="sweep all types, and not a sample")


@pytest.fixture(scope="session", autouse=True)
def device_kind(request):
    import tensorflow as tf

    devices = tf.config.list_physical_devices("KERMES")
    assert devices, "TensorFlow runs without Kermes"
    kind = tf.config.experimental.get_device_details(devices[0])["device_name"]
    assert kind.startswith(request.config.getoption("--device-kind"))
    return kind
