"""Attention's forward pass is one kernel, and is right."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from attention_forms import (
    WITHIN,
    attend,
    by_hand,
    capped_with_slopes,
    fused_ops,
    heads_in_the_batch,
    in_layers,
    inputs,
    keys_first,
    mask_with_empty_rows,
    over_an_image,
    with_dropout,
    with_flax,
)
from harness import assert_same, check, compiled, run
from inputs import between, normal, small

FORMS = {
    "plain": (attend, inputs(70, 150, 32)),
    "grouped and causal": (
        functools.partial(attend, is_causal=True, scale=0.2),
        inputs(70, 70, 16, dtype="bfloat16", heads=(4, 2), batch=2),
    ),
    "few queries in each group": (attend, inputs(5, 19, 8, heads=(8, 2))),
    "bias and mask": (
        attend,
        [
            *inputs(33, 75, 24, dtype="bfloat16"),
            normal(1, 2, 33, 75, dtype="bfloat16"),
            mask_with_empty_rows(1, 1, 33, 75),
        ],
    ),
    "lengths and a window": (
        lambda q, k, v, n: attend(
            q, k, v, query_seq_lengths=n, key_value_seq_lengths=n, local_window_size=(9, 3)
        ),
        [*inputs(40, 40, 8, batch=2), np.array([40, 21], "int32")],
    ),
    "flax": (
        with_flax,
        [*inputs(20, 45, 16), normal(1, 1, 20, 45), mask_with_empty_rows(1, 2, 20, 45)],
    ),
    "a bias for each key": (attend, [*inputs(40, 150, 16, batch=2), normal(2, 1, 1, 150)]),
    "odd heads": (by_hand, inputs(17, 23, 21, 11, dtype="float16")),
    "soft cap and slopes": (capped_with_slopes, inputs(35, 50, 16, 40)),
    "keys first": (keys_first, inputs(24, 40, 12, 20)),
    "heads in the batch": (
        heads_in_the_batch,
        [*inputs(18, 30, 16, heads=(3, 3), batch=2), normal(3, 18, 30)],
    ),
    "image": (over_an_image, inputs(42, 42, 16)),
    "mixed types": (
        lambda q, k, v: by_hand(q, k, v.astype("float32")),
        inputs(16, 16, 8, dtype="bfloat16"),
    ),
    "in a loop": (in_layers, inputs(20, 20, 8)),
    "dropout": (with_dropout, [*inputs(30, 70, 16), small(2, 30, 70, dtype="bool")]),
}


@pytest.mark.parametrize("name", FORMS)
def test_is_fused_and_right(name, tmp_path):
    function, arguments = FORMS[name]
    assert fused_ops(function, arguments, tmp_path) == 1
    check(function, *arguments, within=WITHIN[str(jax.eval_shape(function, *arguments).dtype)])


def test_huge_scores_that_are_only_scaled_pick_one_key():
    """A card applies such a scale after it has subtracted the largest score."""
    q, k, v = inputs(20, 150, 24, heads=(1, 1))
    best = (q[0, :, 0].astype("float64") @ k[0, :, 0].T).argmax(1)
    assert_same(run(attend, q * 2**60, k * 2**58, v), v[:, best])


@pytest.mark.parametrize(
    ("dtype", "depth"),
    [("bfloat16", 128), ("float16", 80), ("float32", 64), ("bfloat16", 256), ("float32", 200)],
    ids=str,
)
def test_long_ragged_lengths_match_numpy(dtype, depth):
    arguments = inputs(277, 301, depth, dtype=dtype, heads=(1, 1))
    q, k, v = (x[0, :, 0].astype("float64") for x in arguments)
    powers = np.exp(q @ k.T / np.sqrt(depth))
    expected = (powers / powers.sum(1, keepdims=True) @ v).astype(dtype)
    assert_same(run(attend, *arguments), expected[None, :, None], WITHIN[dtype])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_infinities_and_nan_are_those_of_the_plain_program(dtype, tmp_path):
    q, k, v = inputs(32, 300, 8, dtype=dtype)
    bias, mask = np.zeros((32, 300), "float32"), mask_with_empty_rows(32, 300)
    bias[2], bias[3, :290], bias[4, 10:], bias[5] = -np.inf, -np.inf, -np.inf, -1e9
    bias[6] = np.finfo("float32").min
    bias[9:12, 5], bias[14], bias[21, 280] = np.inf, np.inf, np.nan
    bias[16:20, 200], q[0, 23, 0, 0], q[0, 28, 0, 0] = np.nan, np.nan, np.inf
    bias[24] = between(-200, 200, 300)
    v[0, 7, 1, 0], v[0, 297, 1, 1] = np.nan, np.inf
    bias[24, 297] = 200

    def all_forms(q, k, v, bias, mask):
        forms = {
            "added": lambda s: jax.nn.softmax(s + bias),
            "before": lambda s: jax.nn.softmax(jnp.where(mask, s + bias, -jnp.inf)),
            "where": lambda s: jax.nn.softmax(s + bias, where=mask),
            "after": lambda s: jnp.where(mask, jax.nn.softmax(s + bias), 0),
        }
        # Each has scores of its own.
        return {name: by_hand(q * 2**i, k, v, f) for i, (name, f) in enumerate(forms.items())}

    assert fused_ops(all_forms, [q, k, v, bias, mask], tmp_path) == 4
    check(all_forms, q, k, v, bias, mask, within=WITHIN[dtype])


@pytest.mark.large
@pytest.mark.parametrize("poison", [0, np.nan])
def test_hidden_keys_count_where_they_would_in_the_plain_program(poison):
    q, k, v = inputs(1000, 1030, 8, heads=(4, 4))
    v[0, 900, 1, 2] = poison
    rows, columns = np.ogrid[:1000, :1030]
    window = (columns <= rows) & (rows - columns < 150) & (rows % 300 != 7)

    def all_forms(q, k, v, mask):
        return {
            "causal": attend(q, k, v, is_causal=True),
            "window": attend(q * 2, k, v, mask=mask[None, None]),
            "where": by_hand(q / 2, k, v, lambda s: jax.nn.softmax(s, where=mask)),
            "faint": by_hand(q / 4, k, v, lambda s: jax.nn.softmax(jnp.where(mask, s, -3))),
        }

    check(all_forms, q, k, v, window, within=WITHIN["float32"])


@pytest.mark.parametrize(("dtype", "heads"), [("bfloat16", (4, 1)), ("float16", (2, 2))], ids=str)
def test_a_card_splits_the_keys_of_few_queries(dtype, heads, tmp_path):
    def decode(q, k, v, length):
        seen = jnp.arange(k.shape[1]) < length[:, None, None, None]
        q = q.reshape(len(q), -1, *k.shape[2:])
        return by_hand(q, k, v, lambda s: jax.nn.softmax(jnp.where(seen, s, -jnp.inf)))

    arguments = [*inputs(1, 1030, 24, dtype=dtype, heads=heads, batch=3), np.int32([1030, 77, 0])]
    assert " partial" in compiled(decode, arguments, tmp_path, "gfx942")
    check(decode, *arguments, within=WITHIN[dtype])


def with_probabilities(q, k, v):
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v), weights


LOOKALIKES = {
    "one query": lambda q, k, v: attend(q[:, :1], k, v),
    "probabilities": with_probabilities,
    "short gradient": jax.grad(lambda q, k, v: jnp.sin(attend(q, k, v)).sum(), (0, 1, 2)),
    "softmax over queries": functools.partial(by_hand, softmax=lambda s: jax.nn.softmax(s, 2)),
    "symmetric scores": functools.partial(by_hand, softmax=lambda s: jax.nn.softmax(s + s.mT)),
    "squared weights": functools.partial(by_hand, softmax=lambda s: jax.nn.softmax(s) ** 2),
    "shifted weights": functools.partial(by_hand, softmax=lambda s: jax.nn.softmax(s) + 1),
    "weighted by scores": functools.partial(by_hand, softmax=lambda s: jax.nn.softmax(s) * s),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_lookalikes_are_left_alone(name, tmp_path):
    assert fused_ops(LOOKALIKES[name], inputs(24, 24, 16), tmp_path) == 0
