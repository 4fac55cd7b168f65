import os
import subprocess
import sys

PROGRAM = """
import jax, numpy
def attend(x):
    return jax.nn.softmax(x @ x)
jax.jit(attend)(numpy.ones((20, 20), "float32")).block_until_ready()
"""


def test_dump_dir_holds_every_stage(tmp_path):
    environment = os.environ | {"JAX_PLATFORMS": "kermes", "KERMES_DUMP_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True, timeout=300)

    (folder,) = tmp_path.glob("*attend")
    given, imported, *passes, plan = sorted(folder.glob("[0-9]*"))
    assert given.read_bytes().startswith(b"ML\xefR")
    assert imported.name.endswith("import.ir")
    assert passes
    assert all("dot" in stage.read_text() for stage in [imported, *passes])

    kernels = list(folder.glob("kernels/*.kernel"))
    assert len(kernels) >= 2
    for kernel in kernels:
        for text in [plan, kernel, kernel.with_suffix(".ll"), kernel.with_suffix(".s")]:
            assert kernel.stem in text.read_text()
        code = kernel.with_suffix(".o").read_bytes()
        assert code.startswith(b"\x7fELF") or b"\n.target sm_" in code
        assert b"\n.target sm_" in code or "\t.text\n" in kernel.with_suffix(".s").read_text()
