"""Foreign functions, and primitives that have rules only for other platforms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import run_jax
from jax.experimental.sparse.linalg import spsolve
from jax.extend.core import Primitive
from jax.interpreters import mlir
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("device")

MATRICES = np.float32([[[4, 9], [2, 5]], [[9, 9], [3, 2]]])  # Only their lower triangles count.
FACTORS = np.float32([[[2, 9], [1, 2]], [[3, 9], [1, 1]]])


def cholesky(a):
    """LAPACK's handler works in place, on columns, and takes an attribute."""
    columns = (*range(a.ndim - 2), a.ndim - 1, a.ndim - 2)
    call = jax.ffi.ffi_call(
        "lapack_spotrf_ffi",
        [a, jax.ShapeDtypeStruct(a.shape[:-2], np.int32)],
        input_layouts=[columns],
        output_layouts=[columns, None],
        input_output_aliases={0: 0},
    )
    return call(a, uplo=np.uint8(ord("L")))[0]


@pytest.fixture(autouse=True, scope="module")
def lapack():
    with jax.default_device(jax.devices("cpu")[0]):
        jnp.linalg.cholesky(np.eye(1))


def test_a_handler_for_the_cpu_runs_and_leaves_its_argument_alone(device):
    a = jnp.asarray(MATRICES)
    twice = jax.jit(lambda a: (cholesky(a) + 1, a, jax.lax.map(cholesky, a), cholesky(4 * a)))(a)
    assert twice[0].device == device
    assert_array_equal(twice[:3], [FACTORS + 1, MATRICES, FACTORS])
    assert_array_equal(np.tril(twice[3]), 2 * np.tril(FACTORS))


def test_a_handlers_error_arrives():
    call = jax.ffi.ffi_call("lapack_spotrf_ffi", jax.ShapeDtypeStruct((), np.int32))
    with pytest.raises(jax.errors.JaxRuntimeError, match="Wrong number of"):
        call(MATRICES)


def test_on_a_card_it_warns_once():
    script = f"""
    import sys
    sys.path.insert(0, {__file__.rpartition("/")[0]!r})
    from test_ffi import FACTORS, MATRICES, cholesky
    with jax.default_device(jax.devices("cpu")[0]):
        jnp.linalg.cholesky(np.eye(1))
    assert np.array_equal(cholesky(jnp.asarray(MATRICES)), FACTORS)
    assert np.array_equal(cholesky(jnp.asarray(MATRICES[1])), FACTORS[1])
    """
    (warning,) = run_jax(script, cards="gfx1100").stderr.splitlines()
    assert "lapack_spotrf_ffi on the CPU" in warning


def test_a_handler_that_needs_hip_is_refused_with_a_way_out():
    jax.ffi.register_ffi_target("needs_hip", object(), platform="ROCM")
    with pytest.raises(NotImplementedError, match=r"needs_hip .* ROCM, and Kermes .* for the CPU"):
        jax.ffi.ffi_call("needs_hip", MATRICES)(MATRICES)


def test_an_unknown_target_is_refused_by_name():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"my_kernel is not supported.*Kermes"):
        jax.ffi.ffi_call("my_kernel", MATRICES)(MATRICES)


def test_a_primitive_takes_the_cpus_rule_but_not_a_gpus():
    double = Primitive("double")
    double.def_abstract_eval(lambda x: x)

    def rule(ctx, x):
        assert ctx.module_context.platforms == ("cpu",)
        by_platform = lambda x: jax.lax.platform_dependent(x, cpu=jnp.sin, kermes=lambda x: 2 * x)  # noqa: E731
        return mlir.lower_fun(by_platform, multiple_results=False)(ctx, x)

    mlir.register_lowering(double, rule, platform="cuda")
    with pytest.raises(NotImplementedError, match=r"Kermes cannot run .*'double'.* only for cuda"):
        jax.jit(double.bind)(1)
    mlir.register_lowering(double, rule, platform="cpu")
    assert jax.jit(double.bind)(1.5) == 3


def test_spsolve_and_its_gradient():
    def solve(b):
        return spsolve(jnp.float32([2, 1, 4]), jnp.int32([0, 1, 1]), jnp.int32([0, 2, 3]), b)

    assert_allclose(solve(jnp.float32([3, 4])), [1, 1])
    assert_allclose(jax.grad(lambda b: solve(b)[0])(jnp.ones(2)), [0.5, -0.125])


def test_cudnns_lstm_raises_what_keras_falls_back_on():
    from jax.experimental import rnn

    x = jnp.ones((1, 1, 1))
    with pytest.raises(RuntimeError, match=r"Kermes does not use.*lstm_ref"):
        rnn.lstm(x, x, x, jnp.ones(16), jnp.int32([1]), 1, 1, 1, 0.0, False)
