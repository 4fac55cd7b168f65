"""`kermes check`, `compile` and `run`, and the text that they read."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import KERMES, run_fresh
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxlib import _jax

PROGRAMS = Path(__file__).with_name("programs")


def kermes(*arguments, cards=None):
    return run_fresh(KERMES, *arguments, cards=cards, KERMES_BACKEND="amd" if cards else "host")


def lower(function, *arguments):
    with jax.default_device(jax.devices("cpu")[0]):
        return jax.jit(function).lower(*arguments)


def save_program(folder, function, *arguments):
    path = folder / "program.mlir"
    path.write_text(lower(function, *arguments).as_text())
    return path


def save_arrays(folder, arrays):
    paths = [folder / f"{i}.npy" for i in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    return paths


def many_ops(x, image, at):
    mesh = Mesh(jax.devices("cpu")[:1], ["d"])
    rows, whole = PartitionSpec("d"), PartitionSpec()
    x = lax.with_sharding_constraint(x, NamedSharding(mesh, rows))
    x = jax.shard_map(lambda x: lax.psum(x, "d"), mesh=mesh, in_specs=rows, out_specs=whole)(x)
    kernel = jnp.arange(24.0).reshape(2, 3, 2, 2)
    image = lax.conv_general_dilated(image, kernel, (2, 1), ((1, 0), (0, 2)), (1, 2), (2, 1))
    pool = jax.grad(lambda y: lax.reduce_window(y, -np.inf, lax.max, (2, 2), (1, 2), "SAME").sum())
    return (
        image,
        pool(x),
        *lax.top_k(x, 2),
        lax.nextafter(jnp.arcsinh(x), x),
        jnp.fft.rfft(x),
        x.astype(jnp.float8_e4m3fn),
        lax.fori_loop(0, at[0], lambda i, x: lax.cond(i > 1, jnp.sin, lax.erf, x), x),
        jax.vmap(lambda row, i: row.at[i].add(row[i]))(x, at),
        jnp.einsum("ab,cb->ca", x, x, precision="highest"),
        lax.pad(x[::-1, 1::2].T, 0.5, [(1, -1, 0), (0, 2, 1)]),
        lax.dynamic_update_slice(x, lax.dynamic_slice(x, at[:2], (1, 2)), at[1:]),
        jnp.concatenate([jnp.argmax(x, 1), jnp.argsort(at), jnp.arange(3)]),
        lax.reduce_precision(lax.clamp(0.0, x, np.float32(np.inf)), 5, 2),
        jnp.where(np.arange(200) % 3 == 0, np.linspace(0, 1, 200, dtype=np.float32), np.nan),
        lax.optimization_barrier((lax.complex(x, x) * (1 - 2j), at)),
        lax.rng_bit_generator(jnp.zeros(4, jnp.uint32), (3,)),
    )


def test_every_form_of_a_program_gives_the_same_results(tmp_path):
    normal = np.random.default_rng(0).standard_normal
    arrays = [normal((3, 4), "f4"), normal((1, 3, 5, 5), "f4"), np.int32([3, 0, 2])]
    inputs = save_arrays(tmp_path, arrays)
    lowered = lower(many_ops, *arrays)
    module = lowered.compiler_ir()
    forms = [
        lowered.as_text().encode(),
        lowered.as_text(debug_info=True).replace("\n", "\r\n").encode("utf-8-sig"),
        module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True).encode(),
        _jax.mlir.serialize_portable_artifact(module, "1.17.0", True),
    ]
    results = []
    for form in forms:
        (tmp_path / "program").write_bytes(form)
        done = kermes("run", tmp_path / "program", *inputs, "-o", tmp_path / "out")
        assert (done.returncode, done.stderr) == (0, "")
        results.append({path.name: path.read_bytes() for path in tmp_path.glob("out/*")})
    assert results[0]
    assert results == [results[0]] * len(forms)


@pytest.mark.parametrize("cards", [None, "gfx1100"])
def test_check_passes_the_programs_here(cards):
    done = kermes("check", PROGRAMS, cards=cards)
    assert done.stdout == f"{len(list(PROGRAMS.iterdir()))} passed, 0 failed\n"
    assert done.returncode == 0


def comparing(check, actual, expected, element="f32"):
    return f"""func.func @test() {{
      %a = stablehlo.constant dense<[{expected}, {actual}]> : tensor<2x{element}>
      %b = stablehlo.constant dense<{expected}> : tensor<2x{element}>
      "check.{check}"(%a, %b) : (tensor<2x{element}>, tensor<2x{element}>) -> ()
      return
    }}
    """


FAILING = {
    "at [1], got 3 but expected 4": comparing("expect_eq", 3, 4, "i64"),
    "2 of 2 elements differ;": comparing("expect_eq", "0x7FC00000", "0x7FC00000"),
    "differ by more than 1e-04": comparing("expect_almost_eq", 1.0002, 1.0),
    "got nan": comparing("expect_almost_eq", "0x7FC00000", 1.0),
    "more than 1 ulp": comparing("expect_close", "0x80000001", "0x00000001"),
    "got inf": comparing("expect_close", "0x7F800000", "0x7F7FFFFF"),
    "it compares floats": comparing("expect_close", 1, 1, "i8"),
    ".mlir:11:7: check": comparing("expect_eq", 1, 1)
    + "// -----\r\n"
    + comparing("expect_eq", 1, 2),
    "no check ran": "func.func @main() { return }\n" + comparing("expect_eq", 1, 1),
    ".mlir:1:1: expected an op": "What is this?",
}


def test_check_says_why_each_file_fails(tmp_path):
    for i, program in enumerate(FAILING.values()):
        (tmp_path / f"{i:02}.mlir").write_text(program)
    (tmp_path / "empty").mkdir()
    done = kermes(
        "check", tmp_path, tmp_path / "absent", tmp_path / "empty", PROGRAMS / "forms.mlir"
    )
    reasons = [*FAILING, "cannot read", "has no .mlir"]
    for reason, report in zip(reasons, done.stdout.split("FAIL ")[1:], strict=True):
        assert reason in report
    assert done.stdout.endswith(f"\n1 passed, {len(reasons)} failed\n")
    assert done.returncode == 1


@pytest.mark.parametrize(("target", "machine"), [("gfx942", 224), ("gfx1100", 224), ("host", 62)])
def test_compile_puts_every_kernel_in_one_module(tmp_path, target, machine):
    program = save_program(tmp_path, lambda x: (x @ x).sum(0) @ x, np.ones((64, 64), "f4"))
    llvm = kermes("compile", program, "--target", target, "--emit", "llvm").stdout
    kernels = re.findall(r"^define .*@(\w+)\(", llvm, re.MULTILINE)
    assert len(kernels) > 1
    assert llvm.count("target triple") == 1

    assembly = kermes("compile", program, "--target", target).stdout
    assert kermes("compile", program, "--target", target, "-o", tmp_path / "out").returncode == 0
    elf = (tmp_path / "out").read_bytes()
    assert (elf[:4], elf[18]) == (b"\x7fELF", machine)
    assert all(f"{name}:" in assembly and name.encode() in elf for name in kernels)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--target", "sm_60"], 1, "sm_90"),
        (["--target", "gfx1"], 1, "it knows gfx"),
        (["--target", "host", "-o", "/nowhere/out"], 1, "cannot write /nowhere/out"),
        (["--target", "host", "--emit", "pdf"], 2, "--emit"),
        ([], 2, "--target"),
    ],
)
def test_compile_refuses(arguments, status, message):
    done = kermes("compile", PROGRAMS / "forms.mlir", *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_run_takes_any_layout_and_writes_what_numpy_reads(tmp_path):
    x = np.arange(24, dtype="f4").reshape(2, 3, 4)
    arrays = [x, x[0] * (1 + 2j), x[0, 0] > 1, np.int16(-3), x.astype(jnp.bfloat16), x[:0]]
    program = save_program(tmp_path, lambda *arrays: [a + a for a in arrays], *arrays)
    stored = [np.asfortranarray(x).astype(">f4"), arrays[1].astype(">c8"), *arrays[2:]]
    inputs = save_arrays(tmp_path, stored)

    assert kermes("run", program, *inputs, "-o", tmp_path / "new/out").returncode == 0
    for i, array in enumerate(arrays):
        result = np.load(tmp_path / f"new/out/result_{i}.npy")
        result = result.view(array.dtype) if result.dtype.kind == "V" else result
        np.testing.assert_array_equal(result, array + array, strict=True)
    lines = kermes("run", program, *inputs).stdout.splitlines()
    assert lines[2:4] == ["bool[4] = [false, false, true, true]", "i16[] = [-6]"]


def test_run_refuses_inputs_that_do_not_fit(tmp_path):
    program, path = save_program(tmp_path, jnp.exp, np.ones(3, "f4")), tmp_path / "x.npy"

    def refusal(*inputs):
        done = kermes("run", program, *inputs)
        assert (done.returncode, done.stdout) == (1, "")
        return done.stderr

    assert "takes 1 inputs (f32[3]), but got 0" in refusal()
    assert "is not a .npy file" in refusal(program)
    for array, held in [(np.ones(3), "f64[3]"), (np.ones((1, 3), "f4"), "f32[1, 3]")]:
        np.save(path, array)
        assert f"x.npy holds {held}, but its parameter is f32[3]" in refusal(path)
    np.save(path, np.ones(3, "f4"))
    whole = path.read_bytes()
    for size, message in [(-1, "has 11 bytes of data"), (40, "header is cut short")]:
        path.write_bytes(whole[:size])
        assert message in refusal(path)
