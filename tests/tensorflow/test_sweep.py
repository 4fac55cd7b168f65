"""The device takes an op only if it is right.

Run alone, an op must give the CPU's results to rounding, and raise the CPU's errors. Each row is
tried in every regime of sweep/draws.py, with its commonest type and one that `--seed` picks, or
with `--every-type`. Where an op misses, give it a kernel of its own, or add it to misses.cc.
"""

import random

import pytest
import tensorflow as tf
from sweep import compare, registry
from sweep.draws import Draw
from sweep.row import Row
from sweep.table import NOT_SWEPT, ROWS

ON_CARDS = """ArgMax ExtractImagePatches FloorDiv LeftShift MaxPool MaxPoolGrad ReluGrad
    ResizeBilinear ResourceScatterMax ResourceStridedSliceAssign StatefulUniform Tanh TopKV2"""


@pytest.fixture(autouse=True)
def no_falling_back():
    """Or a device could be compared with itself."""
    tf.config.set_soft_device_placement(False)
    yield
    tf.config.set_soft_device_placement(True)


def test_the_rows_are_the_ops_that_the_device_takes():
    assert set(ROWS) | set(NOT_SWEPT) == set(registry.kernels_of("KERMES"))
    assert not set(ROWS) & set(NOT_SWEPT)


def test_tensorflow_states_each_exception():
    for function, words in {row.on_gpus for rows in ROWS.values() for row in rows} - {None}:
        assert words in " ".join(function.__doc__.split()), function.__name__


@pytest.mark.parametrize(
    "op", [pytest.param(op, marks=[pytest.mark.card] * (op in ON_CARDS.split())) for op in ROWS]
)
def test_values(op, pytestconfig):
    seed, found = pytestconfig.getoption("--seed"), []
    for i, row in enumerate(ROWS[op]):
        first, *others = filter(row.has_type, registry.shared_types(op))
        if others and not pytestconfig.getoption("--every-type"):
            others = [random.Random(f"{op} {i} {seed}").choice(others)]
        for dtype in first, *others:
            misses = compare.misses(op, row, dtype, seed)
            found += [f"row {i}, {dtype.name}, {regime}: {how}" for regime, how in misses.items()]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("op", ROWS)
def test_a_large_size(op, pytestconfig):
    row, dtype = ROWS[op][0], registry.shared_types(op)[0]
    draw = Draw(dtype, "ordinary", f"{op} {pytestconfig.getoption('--seed')}", row.large)
    assert compare.excess_memory(op, row, draw) == 0
    assert compare.difference(op, row, draw) is None


def test_scratch_memory_is_seen(monkeypatch):
    @tf.function(jit_compile=True, autograph=False)
    def wasteful(x):
        square = tf.tanh(x[:, None] * x)
        return tf.reduce_sum(square @ square, 0)

    monkeypatch.setattr(tf.raw_ops, "Abs", wasteful)
    row = Row(lambda d: (d(d.n),))
    assert compare.excess_memory("Abs", row, Draw(tf.float32, "ordinary", 0, 1024)) > 0
