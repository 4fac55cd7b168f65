"""When the adapter starts, and that TensorFlow is unharmed when it does not."""

import functools
import subprocess
import sysconfig
from pathlib import Path

import pytest
import tensorflow as tf
from fresh_process import without_a_card
from scripts import python

ROOT = Path(__file__).parents[2]
LOADER = Path(sysconfig.get_path("platlib"), "tensorflow-plugins", "libkermes_loader.so")
RELEASE = ".".join(tf.__version__.split(".")[:2])


@functools.cache
def compiler():
    command = [ROOT / ".venv/bin/python", ROOT / "tools/toolchain.py", "build"]
    return Path(
        subprocess.check_output(command, text=True).strip(), "bin/x86_64-conda-linux-gnu-g++"
    )


def test_the_declared_layouts_are_those_in_the_headers():
    headers = Path(tf.sysconfig.get_include())
    flags = ["-std=c++20", "-fsyntax-only", "-fno-access-control", "-w", f'-DRELEASE="{RELEASE}"']
    flags += [f"-I{folder}" for folder in (ROOT / "src", headers, headers / "xla/pjrt/c")]
    subprocess.run([compiler(), *flags, Path(__file__).with_name("abi.cc")], check=True)


ON_THE_CPU = """
import tensorflow as tf
doubled = tf.function(lambda x: x * 2, jit_compile=True, autograph=False)(tf.constant([7, 9]) + 1)
print([device.device_type for device in tf.config.list_physical_devices()], doubled.numpy())
print("kermes" in tf.config.list_physical_devices.__code__.co_filename)
"""


@without_a_card
def test_without_a_card_nothing_changes():
    assert python(ON_THE_CPU) == (["['CPU'] [16 20]", "False"], [])


def test_a_tensorflow_that_fails_the_checks_goes_on_with_the_cpu():
    flags = "--tf_xla_use_device_api_for_xla_launch=false"
    printed, (logged,) = python(ON_THE_CPU, KERMES_BACKEND="host", TF_XLA_FLAGS=flags)
    assert printed == ["['CPU'] [16 20]", "False"]
    assert logged.startswith("kermes: TensorFlow runs without Kermes: TF_XLA_FLAGS turns off")


LOAD = """
import ctypes, sys
*_, loader = [ctypes.CDLL(path) for path in sys.argv[1:]]
loader.TF_InitKernel()
loader.TF_InitKernel()
"""


@pytest.mark.parametrize(
    ("version", "backend", "reason"),
    [
        ("2.2.1", "host", "this is TensorFlow 2.2.1, and Kermes knows 2."),
        ("2.210.0", "host", "this is TensorFlow 2.210.0, and Kermes knows 2."),
        (tf.__version__, "host", "this build of TensorFlow lacks _ZN10tensorflow"),
        (tf.__version__, "abacus", "abacus"),
        pytest.param(tf.__version__, "amd", "no usable card", marks=without_a_card),
    ],
)
def test_one_line_says_why_kermes_is_not_used(version, backend, reason, tmp_path):
    """Here TensorFlow is a library that has nothing but a version."""
    library = tmp_path / "libtensorflow_cc.so.2"
    flags = ["-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{library.name}", "-xc", "-"]
    source = f'const char* TF_Version(void) {{ return "{version}"; }}'
    subprocess.run([compiler(), *flags, "-o", library], input=source, text=True, check=True)
    _, (logged,) = python(LOAD, library, LOADER, KERMES_BACKEND=backend)
    assert logged.startswith("kermes: TensorFlow runs without Kermes: ")
    assert reason in logged


WITH_CARDS = """
import jax
x = jax.numpy.arange(3.0) + 1

import tensorflow as tf
from tensorflow.python.eager import context
gpus = tf.config.list_physical_devices("GPU")
print([tf.config.experimental.get_device_details(gpu)["device_name"].split()[0] for gpu in gpus])
for gpu in gpus:
    tf.config.experimental.set_memory_growth(gpu, True)
tf.config.set_visible_devices(gpus[1], "GPU")
y = tf.square(x.tolist())
print(y.device[-8:], y.numpy(), str(x.device)[:6], x * y.numpy())

context._reset_context()
tf.config.set_visible_devices([], "GPU")
print(tf.square(2.0).device[-5:])
"""


def test_cards_are_the_default_and_are_shared_with_jax(tmp_path):
    printed, logged = python(WITH_CARDS, cards="gfx1100,gfx942", KERMES_DUMP_DIR=tmp_path)
    assert printed == [
        "['gfx1100', 'gfx942']",
        "KERMES:0 [1. 4. 9.] kermes [ 1.  8. 27.]",
        "CPU:0",
    ]
    assert not logged
    square = max(tmp_path.glob("*Square*"))
    assert any(b"gfx942" in path.read_bytes() for path in square.rglob("*.s"))
