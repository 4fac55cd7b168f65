"""The wheel in dist/, as a user gets it. `make test-wheel` builds it and runs these."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from fresh_process import toolchain

ROOT = Path(__file__).parents[2]
STEPS = 3

# The folder of the licence of each library that is bundled.
LICENCES = {
    "libhsa-runtime64": "rocr-runtime",
    "libdrm": "libdrm",
    "libdrm_amdgpu": "libdrm",
    "libelf": "elfutils",
    "libgcc_s": "gcc",
    "libnuma": "libnuma",
    "libstdc++": "gcc",
    "libz": "libzlib",
    "libzstd": "zstd",
}


def run(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel():
    (found,) = (ROOT / "dist").glob("*.whl")
    return found


def test_it_is_one_small_wheel_for_every_python(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size <= 50_000_000


def test_auditwheel_agrees_with_its_tag(wheel):
    verdict = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    tag = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', verdict)
    assert tag and int(tag[1]) <= 28, verdict


def test_it_has_the_licence_of_all_that_it_carries(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    bundled = re.findall(r"/rocr/(.*?)(?:-kermes)?\.so", "\n".join(names))
    needed = {LICENCES[library] for library in bundled}
    needed |= {"cli11", "lld", "llvmdev", "nlohmann_json", "rocm-device-libs", "rocr-runtime"}
    needed.add("asio")
    assert needed <= set(re.findall(r"native/licenses/([^/\n]+)/.", "\n".join(names)))
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


@pytest.fixture(scope="module")
def expected_losses(tmp_path_factory):
    file = tmp_path_factory.mktemp("reference") / "losses"
    arguments = [ROOT / "examples" / "digits.py", f"--steps={STEPS}", f"--losses={file}"]
    run(sys.executable, *arguments, env={"JAX_PLATFORMS": "cpu"})
    return np.loadtxt(file)


@pytest.mark.parametrize("python", ["python-oldest", "python-newest"])
def test_it_trains_on_a_card_in_a_fresh_environment(wheel, python, expected_losses, tmp_path):
    run(toolchain(python) / "bin" / "python", "-m", "venv", tmp_path)
    programs = tmp_path / "bin"
    install = [programs / "pip", "install", "--no-compile", "--only-binary=:all:"]
    example = ["flax", "optax", "scikit-learn", "tqdm"]
    run(*install, wheel, "jax", *example, "--constraint", ROOT / "examples" / "requirements.txt")

    def on_a_card(*command):
        # Without HOME there is no cache on disk either.
        return run(programs / "kermes", "sim", "gfx1100", "--", *command, env={}, cwd=tmp_path)

    report = json.loads(on_a_card(programs / "kermes", "doctor", "--json"))
    assert Path(report["hsa_library"]).is_relative_to(tmp_path.resolve())
    assert "tests passed" in on_a_card(programs / "kermes", "selftest", "--quick")
    example = [ROOT / "examples" / "digits.py", f"--steps={STEPS}", "--losses=losses"]
    assert "Device: gpu, gfx1100" in on_a_card(programs / "python", *example)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "losses"), expected_losses, rtol=1e-4)
