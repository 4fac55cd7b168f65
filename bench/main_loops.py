"""Compare the main loops that Kermes and Triton compile for AMD's matrix cores. No card is needed.

The programs are a product of two 4096 x 4096 f16 matrices, an f16 attention with 16 heads of
4096 x 128, and the two kernels of its gradient, with heads of 64.
 "Others" and "Bytes" are the other instructions, and the bytes that a wave loads from
global memory, for each 16x16x16 of matrix work. Triton's row is its tiling with the fewest spills
and then the least product of those two. These are counts, and not a measure of speed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
from amd_assembly import CARDS, MainLoop, main_loops

KERMES = Path(sys.executable).with_name("kermes")
SIZE = 4096
HEADS, LENGTH, WIDTH = 16, 4096, 128
COLUMNS = [
    *("Program", "Card", "Compiler", "Matrix instructions", "Others", "Bytes"),
    *("Registers", "Spills", "Shared KiB", "Waves a SIMD"),
]

Row = tuple[str, MainLoop]


def attention(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    scores = jnp.einsum("hqd,hkd->hqk", q, k, preferred_element_type=jnp.float32)
    weights = jax.nn.softmax(scores * WIDTH**-0.5)
    return jnp.einsum("hqk,hkd->hqd", weights.astype(v.dtype), v)


def gradient(wanted: slice) -> jax.stages.Wrapped:
    def pulled(q: jax.Array, k: jax.Array, v: jax.Array, upstream: jax.Array) -> object:
        result, pull_back = jax.vjp(jax.nn.dot_product_attention, q, k, v)
        return result, pull_back(upstream)[wanted]

    return jax.jit(pulled)


# The function, the shapes of its arguments, and the sizes that the peer's kernel takes.
PROGRAMS: dict[str, tuple[jax.stages.Wrapped, list[tuple[int, ...]], list[int]]] = {
    "product": (jax.jit(jnp.matmul), [(SIZE, SIZE)] * 2, [SIZE]),
    "attention": (jax.jit(attention), [(HEADS, LENGTH, WIDTH)] * 3, [LENGTH, WIDTH]),
    "query_gradient": (gradient(slice(1)), [(1, LENGTH, HEADS, 64)] * 4, [LENGTH, 64]),
    "key_gradient": (gradient(slice(1, 3)), [(1, LENGTH, HEADS, 64)] * 4, [LENGTH, 64]),
}


def keep(folder: Path | None, name: str, assembly: str) -> None:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / (re.sub(r"\W+", "_", name) + ".s")).write_text(assembly)


def kermes_rows(program: str, target: str, folder: Path | None) -> list[Row]:
    function, shapes, _ = PROGRAMS[program]
    inputs = [jax.ShapeDtypeStruct(shape, jnp.float16) for shape in shapes]  # type: ignore[no-untyped-call]
    lowered = function.trace(*inputs).lower(lowering_platforms=("kermes",))
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(lowered.as_text(), file=file, flush=True)
        command = [str(KERMES), "compile", file.name, "--target", target, "--emit", "asm"]
        assembly = subprocess.check_output(command, text=True)
    keep(folder, f"{program} {target} Kermes", assembly)
    if program.endswith("gradient"):
        return [("Kermes", x) for x in main_loops(assembly, target) if "gradient" in x.kernel]
    kernels = assembly.count(".end_amdhsa_kernel")
    return [
        ("Kermes" if kernels == 1 else f"Kermes, {loop.kernel} of {kernels} kernels", loop)
        for loop in main_loops(assembly, target)
    ]


def triton_rows(python: str, program: str, target: str, folder: Path | None) -> list[Row]:
    """The best comes first."""
    script = str(Path(__file__).with_name("triton_kernels.py"))
    command = [python, script, target, program, *map(str, PROGRAMS[program][2])]
    rows = []
    for tiling in map(json.loads, subprocess.check_output(command, text=True).splitlines()):
        [loop] = main_loops(tiling["assembly"], target, tiling["shared_bytes"])
        keep(folder, f"{program} {target} {tiling['label']} {loop.matrix}", tiling["assembly"])
        rows.append((tiling["label"], loop))
    return sorted(rows, key=lambda row: (row[1].spills, row[1].others * row[1].global_bytes))


def cells(loop: MainLoop, peer: MainLoop | None) -> list[object]:
    others, loaded = f"{loop.others:.2f}", f"{loop.global_bytes:.0f}"
    if peer:
        others += f" ({loop.others / peer.others:.2f}x)"
        loaded += f" ({loop.global_bytes / peer.global_bytes:.2f}x)"
    resources = [
        loop.registers,
        loop.spills,
        f"{loop.shared_bytes / 1024:.0f}",
        f"{loop.occupancy:g}",
    ]
    return [loop.matrix, others, loaded, *resources]


def show(*row: object) -> None:
    print("|", " | ".join(map(str, row)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--triton", metavar="PYTHON", help="has Triton; without it, Kermes runs alone"
    )
    parser.add_argument("--all-tilings", action="store_true", help="not only Triton's best")
    parser.add_argument("--programs", nargs="+", choices=list(PROGRAMS), default=list(PROGRAMS))
    parser.add_argument("--targets", nargs="+", choices=list(CARDS), default=list(CARDS))
    parser.add_argument("--assembly", type=Path, metavar="FOLDER", help="keeps the assembly there")
    arguments = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")  # type: ignore[no-untyped-call]

    show(*COLUMNS)
    show(*["---"] * len(COLUMNS))
    for program in arguments.programs:
        for target in arguments.targets:
            job = (program, target, arguments.assembly)
            peers = triton_rows(arguments.triton, *job) if arguments.triton else []
            for label, loop in peers if arguments.all_tilings else peers[:1]:
                show(program, target, label, *cells(loop, None))
            ours = kermes_rows(*job)
            for label, loop in ours:
                show(program, target, label, *cells(loop, peers[0][1] if peers else None))
            if not ours:
                show(program, target, "Kermes", "None in an innermost loop that loads")


if __name__ == "__main__":
    main()
