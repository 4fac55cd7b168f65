"""What the IR holds at each stage, as a dump shows it."""

import jax
import numpy as np
import pytest
from fresh_process import run_jax

PROGRAM = """
    from jax import lax

    def program(x):
        images, filters = x.reshape(1, 4, 8, 8), x.reshape(16, 4, 2, 2)
        return (
            lax.dot(x, x, precision=lax.DotAlgorithmPreset.BF16_BF16_F32_X3),
            lax.dot(x, x.T, precision=lax.DotAlgorithmPreset.TF32_TF32_F32),
            lax.conv(images, filters, (1, 1), "SAME", precision=("default", "high")),
            jnp.sort(x),
            jnp.linalg.cholesky(x),
        )

    lowered = jax.jit(program).lower(np.eye(16, dtype="float32"))
"""
FORMS = {
    "bytecode": "lowered.compile()",
    "text": "compile_program(lowered.as_text().encode())",
    "hlo": "compile_program(lowered.compiler_ir('hlo').as_serialized_hlo_module_proto())",
}
THROUGH_THE_COMMAND = """
    import pathlib, subprocess, sys

    def compile_program(code):
        file = pathlib.Path({folder!r}, "program")
        file.write_bytes(code)
        np.save(file.with_name("x.npy"), np.eye(16, dtype="float32"))
        command = [sys.executable, "-m", "kermes", "run", file, file.with_name("x.npy")]
        subprocess.run(command, check=True)
"""


@pytest.mark.parametrize("form", FORMS)
def test_composites_stay_whole_until_their_pass_and_dots_keep_their_precision(form, tmp_path):
    script = PROGRAM + THROUGH_THE_COMMAND.format(folder=str(tmp_path)) + f"    {FORMS[form]}"
    run_jax(script, KERMES_BACKEND="host", KERMES_DUMP_DIR=str(tmp_path / "dump"))
    imported, expanded, plan = (
        next(tmp_path.glob(f"dump/*program/*{stage}")).read_text()
        for stage in ("import.ir", "expand_composites.ir", "plan.txt")
    )
    for op in "= convolution", "= sort", "= linear_algebra":
        assert op in imported
        assert op not in expanded
    for precision in "as bf16 x3", "as tf32 x1", "HIGH":
        assert precision in plan


def test_a_custom_call_is_refused_only_if_it_is_needed(device):
    def program(has_side_effect):
        def function(x):
            call = jax.ffi.ffi_call("my_kernel", x, has_side_effect=has_side_effect)
            return x + 1, call(x)

        return function

    x = np.ones(3, "float32")
    pure, impure = (jax.jit(program(flag)) for flag in (False, True))
    assert jax.jit(lambda x: pure(x)[0])(x).tolist() == [2, 2, 2]
    with pytest.raises(jax.errors.JaxRuntimeError, match="the target my_kernel is not supported"):
        jax.jit(lambda x: impure(x)[0])(x)
