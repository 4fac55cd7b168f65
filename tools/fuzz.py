"""Fuzz the text, bytecode and HLO readers, and the partitioner, with libFuzzer, ASan and UBSan.

Each corpus grows in build/fuzz from one run to the next. What breaks a reader is saved beside
them, and belongs in tests/unit/import once it is fixed.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, no_type_check

import jax
import jax.numpy as jnp
import toolchain
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jaxlib import _hlo, _jax  # type: ignore[attr-defined]
from jaxlib.mlir import ir

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "fuzz"
SOURCE = ROOT / "tests" / "fuzz"
TRIPLE = "x86_64-conda-linux-gnu"

# Small, so that a mutation is likely to meet something that matters.
SEEDS: list[Callable[[jax.Array], object]] = [
    lambda x: lax.fori_loop(0, 3, lambda i, y: lax.cond(i > 1, jnp.exp, jnp.flip, y * x[i]), x),
    lambda x: lax.conv(x[None, None], x[None, None], (2, 1), "SAME"),
    lambda x: x.at[jnp.array([2, 0])].add(x[jnp.array([1, 1])]),
    lambda x: (jnp.argmax(x, 0), jnp.sort(x), lax.top_k(x, 2)),
    lambda x: jnp.concatenate([x @ x.T, lax.pad(x[:, ::2], 0.0, [(1, -1, 0), (0, 1, 1)])]),
    lambda x: (jnp.cumsum(x, 1), lax.reduce_precision(x, 5, 2), x.view(jnp.uint8)),
    jax.grad(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (1, 1), "SAME").sum()),
    lambda x: (jnp.fft.rfft(x) * 1j, x.astype(jnp.int4)),
    lambda x: lax.linalg.triangular_solve(*[x.astype(jnp.float16)] * 2),  # Or it calls LAPACK.
    lambda x: lax.rng_bit_generator(x[0].astype(jnp.uint32), (3,)),  # type: ignore[no-untyped-call]
]


@no_type_check  # JAX's collectives have no types, and nor has jax.P.
def exchange(x: jax.Array) -> Any:
    """For one device's block."""
    x = lax.all_to_all(lax.all_gather(x, "a", tiled=True), "a", 0, 1, tiled=True)
    x = lax.psum_scatter(x, "a", scatter_dimension=1, tiled=True)
    return lax.ppermute(x, "a", [(0, 1)]) + lax.psum(x, "a") * lax.axis_index("a")


def build() -> Path:
    gcc, clang = toolchain.ensure("build"), toolchain.ensure("lint")
    cmake = Path(sys.executable).with_name("cmake")
    settings = {
        "CXX_COMPILER": clang / "bin" / "clang++-22",
        "CXX_COMPILER_TARGET": TRIPLE,
        "CXX_COMPILER_EXTERNAL_TOOLCHAIN": gcc,
        "SYSROOT": gcc / TRIPLE / "sysroot",
        "EXE_LINKER_FLAGS": f"--ld-path={gcc / 'bin' / 'ld.lld'}",
        "MAKE_PROGRAM": cmake.with_name("ninja"),
    }
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    subprocess.run([cmake, "-S", SOURCE, "-B", BUILD, "-G", "Ninja", *options], check=True)
    subprocess.run([cmake, "--build", BUILD], check=True)
    return BUILD / "fuzz_readers"


@no_type_check
def sharded_modules() -> Iterator[Any]:
    """For each number of partitions that readers.cc tries."""
    for rows in 1, 2:
        mesh = jax.make_mesh((2, rows), ("a", "b"), (AxisType.Auto,) * 2)
        x = jax.device_put(jnp.ones((4, 4)), NamedSharding(mesh, jax.P("a", "b")))
        for function in SEEDS:
            yield jax.jit(function).lower(x).compiler_ir()
    for spec in jax.P("a"), jax.P("a", "b"):
        manual = jax.shard_map(
            exchange, mesh=mesh, in_specs=spec, out_specs=spec, axis_names=set(spec)
        )
        yield jax.jit(manual).lower(x).compiler_ir()


def write_seeds(text: Path, bytecode: Path, hlo: Path) -> None:
    jax.config.update("jax_platforms", "cpu")  # type: ignore[no-untyped-call]
    jax.config.update("jax_num_cpu_devices", 4)  # type: ignore[no-untyped-call]
    for folder in text, bytecode, hlo:
        folder.mkdir(exist_ok=True)
    modules = list(sharded_modules())
    for path in sorted((SOURCE / "seeds").glob("*.mlir")):
        modules.append(ir.Module.parse(path.read_text(), modules[0].context))
    for i, function in enumerate(SEEDS):
        lowered = jax.jit(function).lower(jnp.ones((4, 4)))
        modules.append(lowered.compiler_ir())
        computation = lowered.compiler_ir("hlo")
        assert computation is not None
        (hlo / f"seed{i}").write_bytes(computation.as_serialized_hlo_module_proto())
    for i, module in enumerate(modules):
        (text / f"pretty{i}").write_text(module.operation.get_asm())
        (text / f"generic{i}").write_text(module.operation.get_asm(print_generic_op_form=True))
        artifact = _jax.mlir.serialize_portable_artifact(module, "1.17.0", True)
        (bytecode / f"seed{i}").write_bytes(artifact)
    for path in (ROOT / "tests" / "ops" / "hlo").glob("*.hlo"):
        parsed = _hlo.hlo_module_from_text(path.read_text())
        (hlo / path.stem).write_bytes(parsed.as_serialized_hlo_module_proto())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="for each reader")
    parser.add_argument("seeds", nargs="*", type=Path, help="more folders of text programs")
    arguments = parser.parse_args()

    fuzzer = build()
    text, bytecode, hlo = BUILD / "text", BUILD / "bytecode", BUILD / "hlo"
    write_seeds(text, bytecode, hlo)
    options = [
        f"-max_total_time={arguments.seconds}",
        f"-artifact_prefix={BUILD}/",
        "-max_len=8192",
        "-timeout=60",
    ]
    corpora = [[text, ROOT / "tests" / "programs", *arguments.seeds], [bytecode], [hlo]]
    statuses = [subprocess.run([fuzzer, *options, *corpus]).returncode for corpus in corpora]
    return 1 if any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main())
