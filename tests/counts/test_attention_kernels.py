"""What attention's GPU kernels do, by the simulated cards' counts."""

import sys

import jax
import numpy as np
import pytest
from fresh_process import KERMES, run_fresh
from sim_stats import Stats


class Card:
    """The simulated card that this process runs on."""

    def __init__(self, stats):
        self.stats = Stats(stats)

    def run(self, function, *arguments):
        """The result, and the counts of its kernels."""
        result = np.asarray(jax.jit(function)(*arguments), "float32")
        return result, self.stats.total()


def inputs(heads, queries, keys, width, dtype):
    rng = np.random.default_rng(0)
    shapes = [(1, length, heads, width) for length in (queries, keys, keys)]
    return [rng.standard_normal(shape, "float32").astype(dtype) for shape in shapes]


def assert_matches_numpy(actual, q, k, v, mask=True):
    tolerance = 2 * float(jax.numpy.finfo(q.dtype).eps) + 2e-6
    q, k, v = (x[0].astype("float32").swapaxes(0, 1) for x in (q, k, v))
    logits = np.where(mask, q @ k.mT / np.float32(np.sqrt(q.shape[-1])), np.float32(-1e30))
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    with np.errstate(invalid="ignore"):
        expected = (powers @ v / powers.sum(-1, keepdims=True)).swapaxes(0, 1)
    largest = np.max(abs(expected), where=np.isfinite(expected), initial=0)
    np.testing.assert_allclose(actual[0], expected, rtol=0, atol=tolerance * largest)


def one_kernel(card, heads):
    """There are heads enough to fill the card with large tiles."""
    for dtype, width in [("bfloat16", 64), ("float16", 40)]:
        q, k, v = inputs(int(heads), 491, 263, width, dtype)
        result, counts = card.run(jax.nn.dot_product_attention, q, k, v)
        assert_matches_numpy(result, q, k, v)
        assert (counts["launches"], counts["scratch_bytes"]) == (1, 0)
        assert counts["bytes_written"] == q.nbytes
        assert counts["matrix_instructions"] * 16**3 >= 2 * q.size * 263


def hidden_blocks(card, heads, dtype):
    length = 1000
    q, k, v = inputs(int(heads), length, length, 16, dtype)
    rows, columns = np.ogrid[:length, :length]
    causal = columns <= rows

    def masked(q, k, v, mask):
        return jax.nn.dot_product_attention(q, k, v, mask=mask[None, None])

    def work(counts):
        return counts["matrix_instructions"] or counts["instructions"]

    everything = work(card.run(masked, q, k, v, np.ones_like(causal))[1])

    result, counts = card.run(lambda *x: jax.nn.dot_product_attention(*x, is_causal=True), q, k, v)
    assert_matches_numpy(result, q, k, v, causal)
    assert work(counts) < 0.7 * everything
    assert counts["bytes_written"] - q.nbytes < causal.size / 100

    # A query that sees no key takes the mean of all the values.
    window = causal & (rows - columns < 70) & (rows != 700)
    result, counts = card.run(masked, q, k, v, window)
    assert_matches_numpy(result, q, k, v, window)
    assert work(counts) < 0.7 * everything

    v[0, -1, 0, 3] = np.nan
    assert_matches_numpy(card.run(masked, q, k, v, causal)[0], q, k, v, causal)


def on_card(card, folder, check, *arguments):
    stats = folder / "stats.json"
    sim = [KERMES, "sim", card, "--stats", stats, "--"]
    command = [*sim, sys.executable, __file__, stats, check.__name__, *map(str, arguments)]
    settings = {"KERMES_BACKEND": "amd", "KERMES_ALLOCATOR": "platform"}
    done = run_fresh(*command, JAX_PLATFORMS="kermes", **settings)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("card", "heads"), [("gfx1100", 48), ("gfx942", 152), ("gfx1201", 32)])
def test_is_one_kernel_on_matrix_cores_that_writes_only_its_result(card, heads, tmp_path):
    on_card(card, tmp_path, one_kernel, heads)


# Skipping pays only where a card is kept busy, so these are small ones.
@pytest.mark.parametrize(
    ("card", "heads", "dtype"), [("gfx1103", 2, "bfloat16"), ("gfx1036", 1, "float16")]
)
def test_hidden_blocks_are_skipped_unless_they_matter(card, heads, dtype, tmp_path):
    on_card(card, tmp_path, hidden_blocks, heads, dtype)


if __name__ == "__main__":
    globals()[sys.argv[2]](Card(sys.argv[1]), *sys.argv[3:])
