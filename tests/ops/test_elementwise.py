import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from harness import Roundings, Ulps, assert_same, check, check_in_float64, identically, run
from inputs import ALL_TYPES, FLOATS, INTEGERS, SIGNED, edges, normal, pairs, small, varied
from jax import lax


def maximum(x, y):
    """IEEE 754's, which NumPy's is but for the order of the zeros."""
    return np.where((x == 0) & (y == 0), x + y, np.maximum(x, y))


def round_away(x):
    return np.copysign(np.trunc(abs(x)) + (abs(x) % 1 >= 0.5), x)


COMPARISONS = {
    lax.eq: np.equal,
    lax.ne: np.not_equal,
    lax.lt: np.less,
    lax.le: np.less_equal,
    lax.gt: np.greater,
    lax.ge: np.greater_equal,
}
EXACT_UNARY = {
    lax.abs: np.abs,
    lax.neg: np.negative,
    lax.sign: lambda x: np.copysign(np.sign(x), x),
    lax.floor: np.floor,
    lax.ceil: np.ceil,
    lax.round: round_away,
    jnp.rint: np.rint,
    lax.sqrt: np.sqrt,
    lax.square: np.square,
    lax.is_finite: np.isfinite,
    jnp.isnan: np.isnan,
}
EXACT_BINARY = COMPARISONS | {
    lax.add: np.add,
    lax.sub: np.subtract,
    lax.mul: np.multiply,
    lax.div: np.divide,
    lax.rem: np.fmod,
    lax.max: maximum,
    lax.min: lambda x, y: -maximum(-x, -y),
    jnp.copysign: np.copysign,
}
ROUNDED_UNARY = {
    lax.rsqrt: lambda x: 1 / np.sqrt(x),
    lax.cbrt: np.cbrt,
    lax.exp: np.exp,
    lax.expm1: np.expm1,
    lax.log: np.log,
    lax.log1p: np.log1p,
    lax.tanh: np.tanh,
    lax.sin: np.sin,
    lax.cos: np.cos,
    lax.tan: np.tan,
    lax.erf: lambda x: scipy.special.erf(x.astype("float64")),
}
ROUNDED_BINARY = {lax.pow: np.power, lax.atan2: np.arctan2}


def apply_each(ops):
    return lambda *operands: {op.__name__: op(*operands) for op in ops}


def check_table(table, *operands, within, reference_type="float64"):
    """NumPy, unlike JAX's CPU back end, keeps denormals."""
    expected = {}
    with np.errstate(all="ignore"):
        for op, reference in table.items():
            wide = reference(*(x.astype("float64").astype(reference_type) for x in operands))
            narrow = (
                wide if wide.dtype == bool else wide.astype("float64").astype(operands[0].dtype)
            )
            expected[op.__name__] = narrow
    assert_same(run(apply_each(table), *operands), expected, within)


def of_every_size(dtype, seed=0):
    rng = np.random.default_rng(seed)
    info = jnp.finfo(dtype)
    sizes = np.exp2(rng.uniform(info.minexp, info.maxexp - 1, 200)) * rng.choice([-1, 1], 200)
    overflow = np.log(float(info.max))
    parts = [sizes, rng.normal(0, 2, 300), rng.uniform(-1.2 * overflow, 1.2 * overflow, 200)]
    return np.concatenate(parts).astype(dtype)


def float_operands(dtype):
    x, y = pairs(edges(dtype))
    return np.append(x, of_every_size(dtype)), np.append(y, of_every_size(dtype, seed=1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_arithmetic_is_correctly_rounded(dtype):
    x = np.append(edges(dtype), of_every_size(dtype))
    check_table(EXACT_UNARY, x, within=identically)
    check_table(EXACT_BINARY, *float_operands(dtype), within=identically)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_functions_are_within_a_few_ulps(dtype):
    # 16-bit types are computed in float32, so only their last rounding can be off.
    within = Ulps(1 if np.dtype(dtype).itemsize == 2 else 4)
    x = np.append(edges(dtype), of_every_size(dtype))
    check_table(ROUNDED_UNARY, x, within=within, reference_type=np.longdouble)
    check_table(ROUNDED_BINARY, *float_operands(dtype), within=within, reference_type=np.longdouble)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_constant_operands_keep_ieee_behaviour(dtype):
    """Each of these has a tempting rewrite that is wrong for NaN, infinity or negative zero."""

    def program(x):
        zero, one, two, three = (np.array(n, dtype) for n in range(4))
        return {
            "x + 0": x + zero,
            "x - 0": x - zero,
            "0 - x": zero - x,
            "x * 0": x * zero,
            "x * 1": x * one,
            "0 / x": zero / x,
            "x / 2": x / two,
            "x - x": x - x,
            "x / x": x / x,
            "x == x": x == x,
            "not x < 1": ~(x < one),
            "x * 3 > x": x * three > x,
        }

    x = edges(dtype)
    with np.errstate(all="ignore"):
        assert_same(run(program, x), program(x), identically)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_ops(dtype):
    """Includes division by zero, the least value over -1, and shifts by the width or more."""
    unary = [lax.neg, lax.sign, lax.bitwise_not, lax.population_count, lax.clz]
    unary += [lax.abs] if dtype in SIGNED else []
    binary = [lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.min, lax.max, *COMPARISONS]
    binary += [lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.shift_left]
    binary += [lax.shift_right_logical, lax.shift_right_arithmetic]

    x, y = pairs(np.append(edges(dtype), varied(4, dtype=dtype)))
    check(lambda x, y: apply_each(unary)(x) | apply_each(binary)(x, y), x, y)


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64"])
def test_integer_ops_with_a_constant(dtype):
    def program(x):
        constants = np.array([0, 1, 7, 8, -1]).astype(dtype)
        ops = [lax.div, lax.rem, lax.shift_right_arithmetic]
        return {op.__name__: jnp.stack([op(x, c) for c in constants]) for op in ops}, x**5

    check(program, edges(dtype))


def test_bool_ops():
    ops = [lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.min, lax.max, *COMPARISONS]
    check(lambda x, y: (~x, apply_each(ops)(x, y)), *pairs(edges("bool")))


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_select_and_clamp(dtype):
    def program(flags, which, x, y, z):
        return {
            "select": lax.select(flags, x, y),
            "select by a scalar": lax.select(flags[0], x, y),
            "select of three": lax.select_n(which, x, y, z),
            "clamp": lax.clamp(x, y, z),
            "clamp by scalars": lax.clamp(x[0], y, z[0]),
        }

    flags, which = small(67, dtype="bool"), np.arange(67, dtype="int32") % 3
    x, y, z = (varied(67, dtype=dtype, seed=seed) for seed in range(3))
    expected = {
        "select": np.where(flags, x, y),
        "select by a scalar": np.where(flags[0], x, y),
        "select of three": np.choose(which, [x, y, z]),
        "clamp": np.minimum(np.maximum(x, y), z),
        "clamp by scalars": np.minimum(np.maximum(x[0], y), z[0]),
    }
    assert_same(run(program, flags, which, x, y, z), expected)


def test_functions_that_jax_composes():
    anywhere = [lax.logistic, lax.sinh, lax.cosh, lax.atan, lax.asinh, lax.erfc, lax.exp2]
    anywhere += [jax.nn.gelu, jax.nn.silu, jax.nn.softplus, jax.nn.elu, jax.nn.log_sigmoid]
    below_one = [lax.asin, lax.acos, lax.atanh, lax.erf_inv]
    above_one = [lax.acosh, lax.lgamma, lax.digamma, jnp.log2, jnp.log10]

    def program(x, fraction, large):
        return (
            apply_each(anywhere)(x),
            apply_each(below_one)(fraction),
            apply_each(above_one)(large),
        )

    x = normal(131)
    check_in_float64(program, 2 * x, 0.9 * np.tanh(x), 1 + np.exp(x), within=Roundings(8))


def test_eager_ops_and_python_scalars():
    x = small(5, 3)
    on_device = jnp.asarray(x)
    assert_same((on_device * 2 + 1 > 0) & (on_device < 3), (x * 2 + 1 > 0) & (x < 3))


def test_every_length_around_the_vector_and_workgroup_sizes():
    lengths = [1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 255, 256, 257, 1023, 1025, 4099]
    arrays = [small(length) for length in lengths]

    def program(arrays):
        return [x * x + 1 for x in arrays]

    assert_same(run(program, arrays), program(arrays))


def test_constant_powers():
    x = np.concatenate(
        [edges("float32"), np.exp(20 * normal(100)), -normal(30), [4, 9]], dtype="f4"
    )
    exponents = [0.5, -0.5, -1.5, 3.0, -2.0, 5.5]
    with np.errstate(all="ignore"):
        # An array of exponents, since NumPy takes a square root for a plain 0.5.
        expected = [(x.astype("f8") ** np.full(len(x), y)).astype("f4") for y in exponents]
    assert_same(run(lambda x: [x**y for y in exponents], x), expected, Ulps(1))


def test_bf16_arithmetic_keeps_every_nan():
    nans = np.array([0x7F81, 0x7FC0, 0x7FFF, 0xFFFF] * 4, "uint16").view("bfloat16")
    y = small(16, dtype="bfloat16")
    for result in run(lambda x, y: [x + y, y - x, x * x, y / x, (y - y) / (y - y)], nans, y):
        assert np.isnan(np.asarray(result, "float32")).all()


@pytest.mark.large
def test_a_long_chain_of_functions_on_a_large_array():
    """The host takes several vectors at a time, and the size is no multiple of them."""
    x = normal(70_013)
    check_in_float64(lambda x: jnp.tanh(jnp.log1p(jnp.exp(x))), x, within=Roundings(4))
