"""Attention's gradient stores no scores, and is right."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from attention_forms import (
    attend,
    by_hand,
    capped_with_slopes,
    heads_in_the_batch,
    inputs,
    keys_first,
    mask_with_empty_rows,
    with_dropout,
    with_flax,
)
from harness import Roundings, assert_same, check, check_in_float64, compiled, run
from inputs import normal, small

WITHIN = {"float32": Roundings(32), "float16": Roundings(4), "bfloat16": Roundings(4)}
causal = functools.partial(attend, is_causal=True)


def gradients(function):
    """Of the first three arguments, with the result."""

    def both(q, k, v, *others):
        result, pull_back = jax.vjp(lambda *qkv: function(*qkv, *others), q, k, v)
        return result, pull_back(
            jnp.asarray(small(*result.shape, dtype="int8", seed=9), result.dtype)
        )

    return both


def naive_softmax(s):
    powers = jnp.exp(s - s.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@jax.custom_jvp
def softmax_with_a_rule(s):
    return jax.nn.softmax(s)


@softmax_with_a_rule.defjvp
def _(primals, tangents):
    p = softmax_with_a_rule(*primals)
    return p, p * (tangents[0] - (p * tangents[0]).sum(-1, keepdims=True))


def with_an_entropy(q, k, v):
    s = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4
    p = jax.nn.softmax(s)
    return jnp.einsum("bhqk,bkhd->bqhd", p, v) + (p * s).sum(-1).mT[..., None]


def masked_twice(q, k, v, mask):
    return by_hand(q, k, v, lambda s: jax.nn.softmax(jnp.where(mask, s, -1e9)) * mask)


FORMS = {
    "plain": (attend, inputs(130, 150, 16, heads=(1, 1))),
    "grouped and causal": (causal, inputs(131, 131, 16, dtype="bfloat16", heads=(4, 2))),
    "bias and mask": (
        attend,
        [
            *inputs(129, 140, 24, dtype="bfloat16"),
            normal(1, 2, 129, 140, dtype="bfloat16"),
            mask_with_empty_rows(1, 1, 129, 140),
        ],
    ),
    "lengths and a window": (
        lambda q, k, v, n: attend(
            q, k, v, query_seq_lengths=n, key_value_seq_lengths=n, local_window_size=(9, 3)
        ),
        [*inputs(128, 128, 8, heads=(1, 1), batch=2), np.array([128, 41], "int32")],
    ),
    "flax": (
        with_flax,
        [
            *inputs(128, 135, 16, dtype="bfloat16"),
            normal(1, 1, 128, 135, dtype="bfloat16"),
            mask_with_empty_rows(1, 2, 128, 135),
        ],
    ),
    "odd heads": (by_hand, inputs(133, 129, 21, 11, dtype="float16", heads=(1, 1))),
    "soft cap and slopes": (capped_with_slopes, inputs(128, 130, 16, 24)),
    "keys first": (keys_first, inputs(128, 136, 12, 8)),
    "heads in the batch": (
        heads_in_the_batch,
        [*inputs(128, 130, 8, heads=(3, 3), batch=2), normal(3, 128, 130)],
    ),
    "dropout": (with_dropout, [*inputs(130, 128, 16), small(2, 130, 128, dtype="bool")]),
    "masked twice": (masked_twice, [*inputs(128, 130, 8), mask_with_empty_rows(128, 130)]),
    "checkpoint": (jax.checkpoint(causal), inputs(130, 130, 16, dtype="bfloat16")),
    "vmap": (lambda *qkv: jax.vmap(causal)(*qkv), inputs(128, 128, 8, batch=2)),
    "maximum with a gradient": (
        functools.partial(by_hand, softmax=naive_softmax),
        inputs(130, 129, 8, dtype="bfloat16"),
    ),
    "custom rule": (functools.partial(by_hand, softmax=softmax_with_a_rule), inputs(128, 128, 8)),
    "entropy": (with_an_entropy, inputs(128, 130, 8)),
    "checkpoint in a scan": (
        lambda q, k, v: jax.lax.scan(
            jax.checkpoint(lambda x, _: (x + causal(x, k, v), None)), q, length=2
        )[0],
        inputs(128, 128, 8, heads=(1, 1)),
    ),
    "scan": (
        lambda q, k, v: jax.lax.scan(lambda x, _: (x + causal(x, k, v), None), q, length=2)[0],
        inputs(128, 128, 8, heads=(1, 1)),
    ),
    "scan, with a mask for each trip": (
        lambda q, k, v: jax.lax.scan(
            lambda x, parts: (
                x + jax.nn.dot_product_attention(x, k, v, mask=parts[:, None] == parts),
                None,
            ),
            q,
            np.arange(128, dtype="int32") // np.int32([[40], [64]]),
        )[0],
        inputs(128, 128, 8, heads=(1, 1)),
    ),
}


def largest_temporary(function, arguments, folder):
    program = folder / "program.mlir"
    program.write_text(jax.jit(function).lower(*arguments).as_text())
    command = [Path(sys.executable).with_name("kermes"), "explain", program, "--target", "host"]
    live = json.loads(subprocess.check_output([*command, "--json"]))["live_at_peak"]
    return max((array["bytes"] for array in live), default=0)


@pytest.mark.parametrize("name", FORMS)
def test_stores_no_scores_and_is_right(name, tmp_path):
    function, arguments = FORMS[name]
    q, k = arguments[:2]
    assert "= attention_gradient " in compiled(gradients(function), arguments, tmp_path)
    scores = q[..., 0].size * k.shape[1]
    assert largest_temporary(gradients(function), arguments, tmp_path) < 2 * scores
    check_in_float64(gradients(function), *arguments, within=WITHIN[str(q.dtype)])


@pytest.mark.parametrize("name", ["plain", "grouped and causal", "flax", "dropout", "custom rule"])
def test_the_usual_gradient_is_two_kernels(name, tmp_path):
    function, arguments = FORMS[name]
    assert compiled(gradients(function), arguments, tmp_path).count("= attention_gradient ") == 2


def in_numpy(q, k, v, mask, scale):
    """For one head, what `gradients` gives."""
    upstream = small(*q.shape, dtype="int8", seed=9)
    q, k, v, upstream = (x[0, :, 0].astype("float64") for x in (q, k, v, upstream))
    logits = np.where(mask, q @ k.T * scale, -1e30)
    p = np.exp(logits - logits.max(1, keepdims=True))
    p /= p.sum(1, keepdims=True)
    dp = upstream @ v.T
    ds = mask * p * (dp - (dp * p).sum(1, keepdims=True)) * scale
    return p @ v, (ds @ k, ds.T @ q, p.T @ upstream)


def assert_like_numpy(q, k, v, mask, scale):
    actual = run(
        gradients(lambda q, k, v, mask: attend(q, k, v, mask=mask[None, None], scale=scale)),
        q,
        k,
        v,
        mask,
    )
    expected = jax.tree.map(
        lambda x: x.astype(q.dtype)[None, :, None], in_numpy(q, k, v, mask, scale)
    )
    assert_same(actual, expected, WITHIN[str(q.dtype)])


@pytest.mark.parametrize(
    ("dtype", "depth"),
    [("bfloat16", 64), ("bfloat16", 128), ("float16", 80), ("float32", 64), ("bfloat16", 256)],
    ids=str,
)
def test_long_ragged_lengths_match_numpy(dtype, depth):
    q, k, v = inputs(149, 277, depth, dtype=dtype, heads=(1, 1))
    assert_like_numpy(q, k, v, np.tri(149, 277, 100, bool), depth**-0.5)


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_skipped_blocks_count_for_queries_that_see_nothing(dtype):
    rows, columns = np.ogrid[:6410, :6370]
    window = (columns <= rows) & (rows - columns < 150) & (rows % 3000 != 7)
    assert_like_numpy(*inputs(6410, 6370, 8, dtype=dtype, heads=(1, 1)), window, 0.5)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_huge_logits_are_computed_again_exactly(dtype):
    """Each query has one key. An ulp's difference from the forward pass would lose it."""
    q, k, v = inputs(130, 140, 40, dtype=dtype, heads=(1, 1))
    sharp = gradients(functools.partial(attend, scale=1e12))
    check(lambda *qkv: sharp(*qkv)[1][2], q, k, v, within=Roundings(1))


def test_a_key_that_takes_nearly_all_the_weight():
    """As the first token does in many language models."""
    q, k, v = inputs(130, 256, 32, dtype="bfloat16", heads=(1, 1))
    q[..., 0], k[..., 0] = 8, 0
    k[0, 0] = 0
    k[0, 0, 0, 0] = 12
    assert_like_numpy(q, k, v, np.ones((130, 256), bool), 1 / 8)


def test_a_bias_that_is_trained_keeps_the_plain_program(tmp_path):
    arguments = [*inputs(128, 128, 8), normal(1, 2, 128, 128)]
    function = jax.grad(lambda *x: jnp.sin(attend(*x)).sum(), (0, 3))
    assert "= attention" not in compiled(function, arguments, tmp_path)
    check(function, *arguments, within=WITHIN["float32"])
