"""XLA's HloModuleProto: JAX's programs in that form against their StableHLO, and then the forms
that only other clients write."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Roundings, run
from inputs import normal, small
from jax import lax
from written import RefusedError, assert_results, run_serialized, run_written


def elementwise(x):
    i = (x * 9).astype("int32")
    unary = [jnp.abs, jnp.cbrt, jnp.ceil, jnp.cos, jnp.exp, jnp.expm1, jnp.floor, jnp.isfinite]
    unary += [jnp.log, jnp.log1p, lax.logistic, lax.round, jnp.rint, lax.rsqrt, jnp.sign, jnp.sin]
    unary += [jnp.sqrt, jnp.tan, jnp.tanh, lax.erf, jnp.arcsinh, jnp.cosh, jnp.arccos]
    binary = [jnp.arctan2, jnp.divide, jnp.maximum, jnp.minimum, jnp.power, lax.rem, jnp.less]
    bits = [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic, lax.bitwise_xor]
    return (
        jnp.stack([f(x) for f in unary] + [f(x, x.T) for f in binary]),
        jnp.stack([f(i, i.T & 3) for f in bits] + [lax.clz(~i), lax.population_count(i | 1)]),
        lax.clamp(-0.5, lax.reduce_precision(x, 5, 2), 0.5),
        lax.complex(x, -x).imag.view("uint8"),
    )


def movement(x):
    at = jnp.argmax(x[0])
    return (
        lax.pad(x[1:, ::2], 7.0, [(1, -1, 2), (0, 1, 0)]),
        jnp.concatenate([x[::-1], lax.broadcasted_iota("float32", (4, 4), 1)], 1),
        lax.dynamic_update_slice(x, lax.dynamic_slice(x, (at, 0), (2, 3)), (1, at)),
        jax.vmap(lambda row, i: row.at[i].add(row[i + 1]))(x, jnp.array([2, 0, 1, 1])),
        lax.optimization_barrier(x)[jnp.array([3, 1]), 1:],
    )


def products(x):
    image, kernel = jnp.stack([x, x.T])[None], x.reshape(4, 1, 2, 2)
    layouts = ("NCHW", "OIHW", "NHWC")

    def pooled(y):
        return lax.reduce_window(y, -jnp.inf, lax.max, (2, 3), (2, 1), "SAME").sum()

    return (
        jnp.einsum("abc,dcb->bda", x.reshape(2, 2, 4), x.reshape(2, 4, 2)),
        lax.conv_general_dilated(
            image, kernel, (2, 1), [(1, 0), (0, 2)], (1, 2), (2, 1), layouts, 2
        ),
        lax.reduce_window(x, 0.0, lax.add, (2, 2), (1, 2), [(0, 1), (1, 0)], (2, 1), (1, 2)),
        jax.grad(pooled)(x),
    )


def control(x):
    branches = [jnp.negative, jnp.transpose, lambda y: y + x]
    return (
        lax.scan(lambda y, i: (lax.switch(i, branches, y), y.sum(0)), x, jnp.arange(3)),
        lax.while_loop(lambda y: abs(y).max() < 99, lambda y: y * 2, x),
        lax.sort((x, x.T), 0),
        lax.top_k(x, 2),
    )


def algorithms(x):
    factor = jnp.linalg.cholesky(x @ x.T + jnp.eye(4))
    key = jnp.arange(4, dtype="uint32")
    return (
        lax.linalg.triangular_solve(factor, x, lower=True, transpose_a=True),
        jnp.linalg.eigvalsh(x),
        jnp.linalg.qr(x),
        jnp.fft.irfft(jnp.fft.rfft(x) * 1j),
        lax.rng_bit_generator(key, (5,), algorithm=lax.RandomAlgorithm.RNG_THREE_FRY),
    )


def literals(_):
    types = ["bool", "int8", "int16", "int32", "uint8", "uint16", "uint32", "float16", "bfloat16"]
    types += ["int4", "uint4", "int2", "uint2", "float4_e2m1fn", "float8_e8m0fnu", "float8_e3m4"]
    types += ["float8_e4m3", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz"]
    types += ["float8_e5m2", "float8_e5m2fnuz"]
    # Without a barrier, jaxlib would convert them itself.
    constants = lax.optimization_barrier([np.array([1, -2, 0, 4]).astype(t) for t in types])
    return jnp.stack([x.astype("float32") for x in constants])


@pytest.mark.parametrize(
    "function", [elementwise, movement, products, control, algorithms, literals]
)
def test_matches_stablehlo(function):
    x = normal(4, 4)
    computation = jax.jit(function, keep_unused=True).lower(x).compiler_ir("hlo")
    results = run_serialized(computation.as_serialized_hlo_module_proto(), x)
    expected = dict(enumerate(jax.tree.leaves(run(function, x))))
    # On the way to HLO, jaxlib replaces some of CHLO's functions with formulae of its own.
    assert_results(results, expected, within=Roundings(4))


OTHER_FORMS = """HloModule other_forms

plus {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}

accumulate {
  row = f32[3] parameter(0)
  carry = f32[3] parameter(1)
  sum = f32[3] add(row, carry)
  ROOT both = (f32[3], f32[3]) tuple(sum, sum)
}

ENTRY main {
  nested = ((f32[2,3]), f32[3]) parameter(0)
  inner = (f32[2,3]) get-tuple-element(nested), index=0
  x = f32[2,3] get-tuple-element(inner), index=0
  v = f32[3] get-tuple-element(nested), index=1
  laid_out = s64[2,3,2]{0,2,1} constant({{{0,1},{2,3},{4,5}}, {{6,7},{8,9},{10,-11}}})
  pair = (c128[2], (u64[], f64[1], c64[])) constant(({(1,2), (3,4)}, (5, {0.1}, (6,7))))
  copied = f32[2,3] copy(x)
  mapped = f32[2,3] map(x, copied), dimensions={0,1}, to_apply=plus
  least = (f32[2,2], s32[2,2]) topk(x), k=2, largest=false
  greatest = (f32[2,1], s32[2,1]) custom-call(x), custom_call_target="TopK"
  four = f32[3] constant({3.75, 3.75, 3.75})
  normal = f32[2,3] batch-norm-inference(x, v, v, v, four), epsilon=0.25, feature_index=1
  alone = f32[3] all-reduce(v), replica_groups={{0}}, channel_id=1, to_apply=plus
  scanned = (f32[2,3], f32[3]) scan(x, v), dimensions={0}, num_carries=1, is_reverse=true,
      to_apply=accumulate
  experts = f32[2,3,1] reshape(x)
  groups = s32[2] constant({0, 2})
  ragged = f32[2,1] ragged-dot(x, experts, groups), lhs_contracting_dims={1},
      rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0}
  inexact = f32[4] constant({1.25, 1.25, -2.5, 300})
  bits = u32[4] constant({1073741823, 1073741824, 0, 0})
  rounded = s8[4] stochastic-convert(inexact, bits)
  ROOT results = tuple(laid_out, pair, mapped, least, greatest, normal, alone, scanned, ragged,
      rounded)
}"""


def test_forms_of_other_clients():
    x, v = np.float32([[2, -1, 2], [0, 5, -3]]), small(3)
    expected = {
        "laid out": np.reshape([*range(11), -11], (2, 3, 2)),
        "c128": [1 + 2j, 3 + 4j],
        "u64": 5,
        "f64": [0.1],
        "c64": 6 + 7j,
        "mapped": 2 * x,
        "least": [[-1, 2], [-3, 0]],
        "their positions": [[1, 0], [2, 0]],
        "greatest": [[2], [5]],
        "its position": [[0], [1]],
        "normal": (x - v) / 2 * v + v,
        "alone": v,
        "scanned": v + x[::-1].cumsum(0)[::-1],
        "its carry": v + x.sum(0),
        "ragged": x @ x[1:].T,
        "rounded": [2, 1, -3, 127],
    }
    assert_results(run_written(OTHER_FORMS, x, v, form="hlo"), expected)


@pytest.mark.parametrize("groups", ["{{0,1}}", "{{1}}", "[1,2]<=[2]"])
def test_refuses_a_collective_with_peers(groups):
    with pytest.raises(RefusedError, match=r"all.reduce: a group of several devices"):
        run_written(OTHER_FORMS.replace("{{0}}", groups), form="hlo")


def test_errors_name_the_users_line():
    def function(x):
        return jax.ffi.ffi_call("no_such_target", x)(x)

    computation = jax.jit(function).lower(small(3)).compiler_ir("hlo")
    with pytest.raises(RefusedError, match=r"no_such_target .* at .*test_hlo\.py:\d+"):
        run_serialized(computation.as_serialized_hlo_module_proto(), small(3))
