"""Arrays go in and out: DLPack, and layouts that are not row-major."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import run_jax
from jax.experimental import serialize_executable
from jax.experimental.layout import Format, Layout
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.usefixtures("device")

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64", "complex64"])
def test_dlpack_goes_both_ways(device, dtype):
    for x in (X.astype(dtype), X.astype(dtype).T, np.ones((0, 2), dtype), np.ones((), dtype)):
        with jax.enable_x64(True):
            array = jnp.from_dlpack(x, device=device)
        assert array.device == device
        assert_array_equal(np.from_dlpack(array), x, strict=True)


def test_an_exported_array_outlives_a_donation():
    x = jnp.asarray(X)
    copied, shared = np.from_dlpack(x), np.from_dlpack(x, copy=False)
    assert shared.ctypes.data == x.unsafe_buffer_pointer() != copied.ctypes.data
    jax.jit(jnp.negative, donate_argnums=0)(x).block_until_ready()
    assert_array_equal([copied, shared], [X, X])


def test_a_card_exports_by_a_copy_and_takes_any_layout():
    script = """
    from jax.experimental.layout import Format, Layout
    x = jnp.arange(6).reshape(2, 3)
    x = jax.device_put(x, Format(Layout((1, 0)), x.sharding))
    assert x.__dlpack_device__() == (1, 0)
    assert np.from_dlpack(x).tolist() == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(BufferError, match="Kermes exports a card's array by a copy"):
        np.from_dlpack(x, copy=False)
    """
    run_jax(script, cards="gfx1100")


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0), (0, 1, 2)])
def test_any_order_of_dimensions_is_a_layout(device, order):
    chosen = Format(Layout(order), jax.sharding.SingleDeviceSharding(device))
    x = jax.device_put(X, chosen)
    assert x.format.layout.major_to_minor == order
    assert_array_equal(x, X)
    assert_array_equal(x[1] @ x[0].T, X[1] @ X[0].T)

    compiled = jax.jit(jnp.negative, in_shardings=chosen, out_shardings=chosen).lower(x).compile()
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    assert compiled.input_formats[0][0].layout.major_to_minor == order
    assert loaded(x).format == x.format
    assert_array_equal(loaded(x), -X)


def test_a_layout_never_misleads(device):
    sharding = jax.sharding.SingleDeviceSharding(device)
    with pytest.raises(jax.errors.JaxRuntimeError, match="only the memory of row-major arrays"):
        jax.device_put(X, Format(Layout((2, 1, 0)), sharding)).unsafe_buffer_pointer()
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"Kermes does not .* no tiling"):
        jax.device_put(X, Format(Layout((0, 1, 2), ((2, 2),)), sharding))
