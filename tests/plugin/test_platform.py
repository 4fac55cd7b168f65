"""To libraries, a card is a GPU under any of the usual names, and the host is not."""

import sys

import jax
import jax.numpy as jnp
import pytest
from fresh_process import distribution, run_fresh, run_jax, without_a_card
from jax import lax
from stand_in import NVIDIA

A_CARD = """
    (card,) = jax.devices()
    x = jnp.linalg.inv(2 * jnp.eye(2))
    names = card.platform, card.client.platform, x.platform(), card.default_memory().platform
    assert {jax.default_backend(), *names} == {"gpu"}
    assert x.device == card and x[0, 0] == 0.5
    assert jax.devices("gpu") == jax.devices("kermes") == jax.devices(MAKER) == [card]
    assert card.core_count > 0 and card.slice_index == 0
    with pytest.raises(RuntimeError):
        jax.devices(OTHER)
"""


def test_an_amd_card_is_a_gpu():
    script = """
    MAKER, OTHER = "rocm", "cuda"
    jax.config.update("jax_platforms", "rocm")
    """
    script += A_CARD
    script += """
    assert (card.compute_capability, float(card.compute_capability)) == ("gfx1100", 0)
    draw = jax.jit(lambda: jnp.linalg.cholesky(jnp.eye(2)))
    assert jax.export.export(draw)().platforms == ("kermes",)
    assert jax.export.export(jax.jit(jnp.sin), platforms=["rocm"])(x).platforms == ("rocm",)
    named = jax.export.export(jax.jit(jnp.negative), platforms=[jax.default_backend()])(x)
    assert named.platforms == ("kermes",) and named.call(x)[0, 0] == -0.5
    from jax.extend.core import Primitive
    from jax.interpreters import mlir
    same = Primitive("same")
    same.def_abstract_eval(lambda x: x)
    mlir.register_lowering(same, lambda _, x: [x], platform=card.platform)
    assert jax.jit(same.bind)(x)[0, 0] == 0.5
    assert jax.jit(lambda x: jax.pure_callback(np.negative, x, x))(x)[0, 0] == -0.5
    """
    assert run_jax(script, cards="gfx1100").stderr == ""


def test_an_nvidia_card_is_a_gpu():
    script = '    MAKER, OTHER = "cuda", "rocm"' + A_CARD
    script += '    assert card.compute_capability == "9.0"'
    run_jax(script, JAX_PLATFORMS="gpu", **NVIDIA)


@without_a_card
@pytest.mark.parametrize("name", ["gpu", "rocm"])
def test_asking_for_a_missing_gpu_does_not_get_the_host(name):
    command = sys.executable, "-c", "import jax; jax.devices()"
    done = run_fresh(*command, JAX_PLATFORMS=name, KERMES_BACKEND="host")
    assert done.returncode == 1 and "no usable card" in done.stderr


def test_the_makers_plugin_keeps_its_name(tmp_path):
    entry = "[jax_plugins]\nxla_rocm7 = rival"
    distribution(tmp_path, "jax-rocm7-pjrt", "1", entry, rival="def initialize(): pass")
    command = sys.executable, "-c", "import jax; jax.devices()"
    done = run_fresh(*command, cards="gfx1100", JAX_PLATFORMS="rocm", PYTHONPATH=str(tmp_path))
    assert "Unable to initialize backend 'rocm'" in done.stderr


def test_the_host_is_a_cpu_but_not_xlas(device):
    if device.platform == "gpu":
        pytest.skip("the device under test is a card")
    assert (device.platform, jax.default_backend()) == ("cpu", "cpu")
    assert jax.devices(device.platform) == jax.devices("cpu") != [device]
    assert not hasattr(device, "compute_capability")


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        ("kermes default cpu", "kermes"),
        ("default cpu", "default"),
        ("rocm cpu", "cpu"),
        ("cuda rocm", "rocm"),
    ],
)
def test_platform_dependent_finds_a_branch(device, names, chosen):
    branches = {name: lambda x, i=i: x + i for i, name in enumerate(names.split())}
    for run in (lambda f: f, jax.jit):
        result = run(lambda x: lax.platform_dependent(x, **branches))(jnp.int32(0))
        assert names.split()[result] == chosen
