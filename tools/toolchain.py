"""Install a pinned set of conda-forge packages, once, and print its prefix.

Sets live outside the checkout, in $KERMES_TOOLCHAIN_DIR or the user's cache, so
that every clone and every `pip install` from source shares them.
"""

import argparse
import asyncio
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PACKAGE_SETS = {
    "build": [
        "llvmdev ==22.1.2",
        "lld ==22.1.2",
        "gxx_linux-64 14.4.*",
        "sysroot_linux-64 2.28.*",
        "zlib 1.3.*",
        "zstd-static 1.5.*",
        "rocr-runtime ==6.3.3",
        "rocm-device-libs ==6.4.3",
        "gtest 1.18.*",
        "cli11 2.7.*",
        "nlohmann_json 3.12.*",
        "ccache 4.14.*",
        "patchelf 0.19.*",
    ],
    # libdevice and cuda.h for the build; ptxas and the driver's stub library for the tests.
    # CUDA 12 is the last that knows sm_70.
    "cuda": [
        "cuda-nvvm-tools ==12.9.86",
        "cuda-cudart-dev_linux-64 ==12.9.79",
        "cuda-nvcc-tools ==12.9.86",
        "cuda-driver-dev_linux-64 ==12.9.79",
    ],
    # The sockets between processes. Only its headers are used.
    "asio": ["asio 1.36.*"],
    # clang-22 is there for the built-in headers, which clang-tidy needs and does not carry.
    "lint": ["clang-tools ==22.1.0", "clang-22 ==22.1.0"],
    # For the test of the SDK's pkg-config file.
    "pkg-config": ["pkg-config 0.29.*"],
    # An older ROCr than the bundled one, for the tests.
    "rocr-6.1": ["rocr-runtime ==6.1.0"],
    # The ends of the range of Pythons that JAX allows, for the wheel's test.
    "python-oldest": ["python 3.11.*"],
    "python-newest": ["python 3.15.*"],
    # For the newest JAX, which needs a newer Python than some systems have.
    "python": ["python 3.12.*", "pip"],
    # For tests/libraries. PyPI's PyTorch would bring gigabytes of CUDA's libraries.
    "pytorch": ["python 3.12.*", "pip", "pytorch 2.10.* cpu_generic_*"],
}


# No smaller package from OpenXLA has the current headers of the PJRT C API, or its extensions.
PJRT_WHEEL = "tensorflow-cpu==2.22.1"
PJRT_HEADERS = [
    "xla/backends/profiler/plugin/profiler_c_api.h",
    "xla/pjrt/c/pjrt_c_api.h",
    "xla/pjrt/c/pjrt_c_api_layouts_extension.h",
    "xla/pjrt/c/pjrt_c_api_profiler_extension.h",
]


def toolchain_root() -> Path:
    if chosen := os.environ.get("KERMES_TOOLCHAIN_DIR"):
        return Path(chosen).resolve()
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache) / "kermes-toolchain"


async def install(specs: list[str], prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


def keep_licences(prefix: Path) -> None:
    """A wheel needs the packages' licences, which conda leaves in its disposable cache."""
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_text())
        texts = Path(record["extracted_package_dir"], "info", "licenses")
        if texts.is_dir():
            shutil.copytree(texts, prefix / "licenses" / record["name"])


def extract_pjrt_headers(prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip = [str(ensure("python") / "bin" / "python"), "-I", "-m", "pip", "download", "--quiet"]
        options = ["--no-deps", "--only-binary", ":all:", "--dest", folder]
        subprocess.run([*pip, *options, PJRT_WHEEL], check=True, stdout=sys.stderr)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            for header in PJRT_HEADERS:
                (prefix / header).parent.mkdir(parents=True, exist_ok=True)
                (prefix / header).write_bytes(wheel.read(f"tensorflow/include/{header}"))


def ensure(name: str) -> Path:
    specs = [PJRT_WHEEL, *PJRT_HEADERS] if name == "pjrt" else PACKAGE_SETS[name]
    digest = hashlib.sha256("\n".join(specs).encode()).hexdigest()[:12]
    prefix = toolchain_root() / f"{name}-{digest}"
    finished = prefix / ".finished"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            print(f"Fetching the {name} toolchain into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            if name == "pjrt":
                extract_pjrt_headers(prefix)
            else:
                asyncio.run(install(specs, prefix))
                keep_licences(prefix)
            finished.touch()
    return prefix


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=[*PACKAGE_SETS, "pjrt"])
    print(ensure(parser.parse_args().set))


if __name__ == "__main__":
    main()
