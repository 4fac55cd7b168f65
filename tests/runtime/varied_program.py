"""A small program that needs most of what differs between families of cards.

As a script, it runs on each device of Kermes, checks the results against JAX's CPU back end and
prints the device's target.
"""

import jax
import jax.numpy as jnp
import numpy as np

RNG = np.random.default_rng(0)
ARGUMENTS = RNG.integers(-3, 4, (70, 40)).astype("float32"), RNG.integers(0, 9, 70).astype("int32")


def program(x, bins):
    half, wide = x.astype("float16"), x[:, 0].astype("float64")
    return {
        "products": half @ half.T,
        "rows": jax.nn.softmax(x),
        "atomics": jnp.zeros((9, 40)).at[bins].add(x),
        "sort": jnp.sort(bins),
        "arithmetic": (
            jnp.tan(wide / 7),
            jnp.maximum(half[:, 1] / 3, half[:, 2]),
            (x[:, 3] / 5).astype("bfloat16"),
            (bins.astype("int64") << 40) // (bins + 3),
            bins.astype("int8") * 99,
        ),
    }


def run_on(device):
    with jax.enable_x64():
        results = jax.jit(program)(*jax.device_put(ARGUMENTS, device))
    assert all(result.devices() == {device} for result in jax.tree.leaves(results))
    return jax.tree.map(np.asarray, results)


def lowered():
    with jax.enable_x64():
        return jax.jit(program).lower(*ARGUMENTS).as_text()


def assert_close(path, actual, expected):
    roundings = 4 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(
        actual.astype("float64"), expected.astype("float64"), roundings, err_msg=str(path)
    )


if __name__ == "__main__":
    jax.config.update("jax_platforms", "kermes,cpu")
    expected = run_on(jax.devices("cpu")[0])
    for device in jax.devices("kermes"):
        print(device.device_kind.split()[0], flush=True)
        jax.tree.map_with_path(assert_close, run_on(device), expected)
