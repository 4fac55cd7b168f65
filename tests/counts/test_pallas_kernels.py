"""What a Pallas kernel does, by a simulated card's counts."""

import importlib.util
import sys

import jax
import numpy as np
import pytest
from fresh_process import KERMES, run_fresh
from sim_stats import Stats


def check_attention(stats):
    from jax.experimental.pallas.ops.gpu.attention import mha

    q = np.ones((1, 128, 2, 32), "float16")
    result, pull_back = jax.vjp(lambda *xs: mha(*xs, None), q, q, q)
    jax.block_until_ready(result)
    forward = stats.total()
    jax.block_until_ready(pull_back(q))
    backward = stats.total()
    assert (forward["launches"], backward["launches"]) == (1, 2)  # One for each call.
    product = q.size * 128 / 16**3
    assert forward["matrix_instructions"] >= 2 * product
    assert backward["matrix_instructions"] >= 7 * product

    q = np.ones((1, 512, 1, 64), "float16")
    jax.block_until_ready(mha(q, q, q, None))
    kernel = stats.total()
    jax.block_until_ready(jax.jit(jax.nn.dot_product_attention)(q, q, q))
    assert kernel["instructions"] <= 1.5 * stats.total()["instructions"]


@pytest.mark.skipif(
    not importlib.util.find_spec("jax.experimental.pallas.triton"), reason="this JAX has none"
)
def test_jaxs_attention_is_a_launch_for_each_call_in_registers(tmp_path):
    stats = tmp_path / "stats.json"
    sim = [KERMES, "sim", "gfx1100", "--stats", stats, "--"]
    done = run_fresh(*sim, sys.executable, __file__, stats)
    assert (done.returncode, done.stderr) == (0, "")


if __name__ == "__main__":
    check_attention(Stats(sys.argv[1]))
