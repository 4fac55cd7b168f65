"""The PTX that Kermes writes, as NVIDIA's ptxas and the stand-in's interpreter find it."""

import re

import jax
import jax.numpy as jnp
import pytest
from fresh_process import KERMES, run_fresh
from stand_in import assemble, run_jax

# The type of a product's operands: that of its sums, and its instruction from sm_80 on.
PRODUCTS = {
    "float16": ("float32", "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"),
    "bfloat16": ("float32", "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"),
    "int8": ("int32", "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"),
    "float32": ("float32", "fma.rn.f32"),
    "float64": ("float64", "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64"),
}


def compile_ptx(folder, target, function, *arguments):
    with jax.enable_x64():
        shapes = [jax.ShapeDtypeStruct(*argument) for argument in arguments]
        (folder / "program.mlir").write_text(jax.jit(function).lower(*shapes).as_text())
    ptx = folder / "program.ptx"
    done = run_fresh(KERMES, "compile", folder / "program.mlir", "--target", target, "-o", ptx)
    assert done.returncode == 0, done.stderr
    return ptx


@pytest.mark.parametrize("target", ["sm_70", "sm_90"])
def test_each_kind_of_kernel_assembles(target, tmp_path):
    def program(x, wide, narrow, rows):
        return (
            jax.nn.softmax(x * x + 1),
            x.T.astype("float16") @ x.astype("float16"),
            x.at[rows].add(x),
            narrow.at[rows].max(narrow),
            jnp.sort(x[0]),
            jnp.cumsum(x, 1),
            jnp.tan(wide) ** wide,
            jnp.linalg.cholesky(x[:6, :6]),
        )

    arguments = ((40, 200), "float32"), ((3,), "float64"), ((40,), "int8"), ((40,), "int32")
    ptx = compile_ptx(tmp_path, target, program, *arguments)
    text = ptx.read_text()
    assert set(assemble(ptx, target)) == set(re.findall(r"\.entry (\w+)", text))
    assert "ld.global.nc.v4" in text or "ld.global.nc.v2.b64" in text
    # Without a rounding, ptxas may fuse a product with a sum.
    assert not re.search(r"\b(add|sub|mul)\.f(32|64)\s", text.replace("global.add", ""))


@pytest.mark.parametrize(
    ("target", "dtype"), [*(("sm_90", dtype) for dtype in PRODUCTS), ("sm_80", "bfloat16")]
)
def test_a_large_product_uses_its_instruction_and_spills_nothing(target, dtype, tmp_path):
    sums, instruction = PRODUCTS[dtype]
    matrix = (4096, 4096), dtype
    ptx = compile_ptx(
        tmp_path, target, lambda a, b: jnp.dot(a, b, preferred_element_type=sums), matrix, matrix
    )
    assert set(assemble(ptx, target).values()) == {0}
    assert instruction in ptx.read_text()
    assert ("mma" in ptx.read_text()) == (dtype != "float32")


def test_products_are_right_on_each_generation():
    script = """
    jax.config.update("jax_enable_x64", True)
    rng = np.random.default_rng(0)
    types = {"float16": "f4", "bfloat16": "f4", "int8": "i4", "uint8": "i4", "float64": "f8"}
    a, b = rng.integers(-99, 99, (48, 160)), rng.integers(-99, 99, (160, 40))
    pairs = [(a.astype(jnp.dtype(t)), b.astype(jnp.dtype(t))) for t in types]

    @jax.jit
    def products(pairs):
        return [jnp.dot(*pair, preferred_element_type=t) for pair, t in zip(pairs, types.values())]

    for card in jax.devices():
        for (a, b), result in zip(pairs, products(jax.device_put(pairs, card))):
            np.testing.assert_array_equal(result, a.astype("f8") @ b.astype("f8"))
    """
    run_jax(script, STAND_IN_CARDS="70,75,80", KERMES_ALLOCATOR="platform")


def test_atomics_keep_denormals_and_their_neighbours():
    script = """
    tiny = np.finfo("float32").smallest_subnormal
    rows = np.arange(70) % 7
    for start, updates in [
        (np.full(7, 3 * tiny), np.arange(70, dtype="float32") * tiny),
        (np.full(7, -0.0, "float32"), np.where(rows < 3, np.float32(-0.0), rows // 5).astype("f4")),
        (np.arange(7, dtype="int8"), np.arange(70, dtype="int8")),
        (np.arange(7, dtype="float16"), np.arange(70, dtype="float16")),
    ]:
        result = np.asarray(jax.jit(lambda x, y: x.at[rows].add(y))(start, updates))
        expected = start.copy()
        np.add.at(expected, rows, updates)
        assert result.tobytes() == expected.tobytes(), (result, expected)
    """
    run_jax(script, KERMES_ALLOCATOR="platform")


def test_a_tile_may_take_more_than_48_kib_of_shared_memory(tmp_path):
    script = """
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 512, 256)).astype("float16")
    np.testing.assert_array_equal(jax.jit(jnp.inner)(a, b), np.inner(a.astype("f4"), b))
    """
    run_jax(script, STAND_IN_CALLS=str(tmp_path / "calls"))
    assert "cuFuncSetAttribute" in (tmp_path / "calls").read_text()
