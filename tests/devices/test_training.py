import gc
import runpy
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest

EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "examples" / "train_sharded.py")
DEVICES = jax.devices()[:4]
# A simulated card is slow.
SMALL = EXAMPLE["Config"](vocabulary=16, width=16, heads=4, layers=1, length=4, batch=4)
FULL = EXAMPLE["Config"]()


@cache
def losses_of(config, strategy, count):
    return EXAMPLE["train"](config, strategy, DEVICES[:count], steps=4)[0]


@pytest.mark.parametrize("strategy", EXAMPLE["STRATEGIES"])
@pytest.mark.parametrize(
    "config", [SMALL, pytest.param(FULL, marks=pytest.mark.large)], ids=["small", "full"]
)
def test_a_transformer_has_the_losses_of_one_device(config, strategy):
    expected = losses_of(config, "data", 1)
    assert len(set(expected)) == 4
    np.testing.assert_allclose(losses_of(config, strategy, len(DEVICES)), expected, rtol=1e-5)


def bytes_held_after_training(devices):
    def in_use():
        gc.collect()
        return np.array([device.memory_stats()["bytes_in_use"] for device in devices])

    jax.clear_caches()
    before = in_use()
    _, state = EXAMPLE["train"](FULL, "sharded", devices, steps=1)
    jax.block_until_ready(state)
    return in_use() - before


@pytest.mark.large
def test_fully_sharded_each_of_four_devices_holds_a_quarter():
    (whole,) = bytes_held_after_training(DEVICES[:1])
    shares = bytes_held_after_training(DEVICES) / whole
    assert len(shares) == 4
    assert ((shares > 0.2) & (shares <= 0.35)).all()


@pytest.mark.large
@pytest.mark.parametrize("strategy", ["sharded", "tensor"])
def test_a_step_never_holds_all_the_weights(strategy):
    config = EXAMPLE["Config"](width=256, layers=8, length=4, batch=4)
    mesh = jax.sharding.Mesh(np.array(DEVICES), [EXAMPLE["AXIS"]])
    shardings = EXAMPLE["state_shardings"](config, strategy, mesh)
    state = jax.eval_shape(lambda: EXAMPLE["initialize"](config))
    rows = jax.NamedSharding(mesh, jax.P(*mesh.axis_names if strategy == "sharded" else []))
    step = jax.jit(
        EXAMPLE["step"],
        in_shardings=(shardings, rows),
        out_shardings=(shardings, None),
        donate_argnums=0,
    )
    tokens = jax.ShapeDtypeStruct([config.batch, config.length + 1], "int32")
    temporary = step.lower(state, tokens).compile().memory_analysis().temp_size_in_bytes
    weights = sum(4 * array.size for array in jax.tree.leaves(state[0]))
    assert temporary < weights
