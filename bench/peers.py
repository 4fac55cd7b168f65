"""Run the code of Kermes, IREE and Triton on simulated cards, check it, and count what it does.

The exit status is 1 if a result is wrong or the simulator stops a kernel. Every tiling of Triton's
runs, and its row is the one with the fewest instructions. These are counts, and not speeds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from peer_programs import PROGRAMS, Program

BENCH = Path(__file__).resolve().parent
KERMES = Path(sys.executable).with_name("kermes")
CARDS = ["gfx1100", "gfx942", "gfx1201"]
# Each column's field in the simulator's statistics, its unit, and its decimals.
COUNTS = {
    "Launches": ("launches", 1, 0),
    "Instructions, thousands": ("instructions", 1e3, 0),
    "Matrix instructions": ("matrix_instructions", 1, 0),
    "Read, MB": ("bytes_read", 1e6, 1),
    "Written, MB": ("bytes_written", 1e6, 1),
    "Bank conflicts, thousands": ("lds_bank_conflicts", 1e3, 0),
}

Command = Sequence[str | Path]
Counts = dict[str, float]


def simulate(card: str, command: Command, folder: Path, hip: Path | None) -> Counts:
    """The totals of the command's kernels, without those of ROCr and HIP."""
    options = ["--set", "races=on", "--stats", "stats.json"]
    environment = {"LD_LIBRARY_PATH": str(hip)} if hip else {"KERMES_BACKEND": "amd"}
    subprocess.run(
        [KERMES, "sim", card, *options, "--", *command],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    kernels = json.loads((folder / "stats.json").read_text())["kernels"]
    own = [k for k in kernels if not k["runtime"] and not k["name"].startswith("__amd_rocclr")]
    return {field: sum(kernel[field] for kernel in own) for field, _, _ in COUNTS.values()}


class Trial:
    """One program on one card, with its files in `folder`."""

    def __init__(self, program: Program, card: str, folder: Path, hip: Path) -> None:
        self.program, self.card, self.folder, self.hip = program, card, folder, hip
        arrays = program.inputs()
        self.inputs = [f"input_{i}.npy" for i in range(len(arrays))]
        for file, array in zip(self.inputs, arrays, strict=True):
            np.save(folder / file, array)
        self.expected = {f"result_{i}.npy": x for i, x in enumerate(program.expected(arrays))}
        (folder / "program.mlir").write_text(jax.jit(program.function).lower(*arrays).as_text())

    def run(self, label: str, command: Command, hip: Path | None) -> Counts:
        for file in self.expected:
            (self.folder / file).unlink(missing_ok=True)
        counts = simulate(self.card, command, self.folder, hip)
        errors = [
            np.abs(np.load(self.folder / file) - expected).max() / np.abs(expected).max()
            for file, expected in self.expected.items()
        ]
        error = float(np.max(errors))
        if not error <= self.program.tolerance:
            sys.exit(f"{label} on {self.card}: wrong by {error:.0e} of the largest result")
        return counts | {"error": error}

    def kermes(self) -> Counts:
        return self.run("Kermes", [KERMES, "run", "program.mlir", *self.inputs, "-o", "."], None)

    def iree(self, tools: Path) -> Counts | str:
        """If IREE cannot compile the program, its reason."""
        options = ["--iree-hal-target-device=hip", f"--iree-rocm-target={self.card}"]
        options += ["--iree-opt-level=O3", "-o", "program.vmfb"]
        compiled = subprocess.run(
            [tools / "iree-compile", "program.mlir", *options],
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if compiled.returncode != 0:
            return compiled.stderr.partition("\n")[0].rpartition("error: ")[2]
        options = ["--device=hip", "--module=program.vmfb", "--function=main"]
        options += [f"--input=@{file}" for file in self.inputs]
        options += [f"--output=@{file}" for file in self.expected]
        return self.run("IREE", [tools / "iree-run-module", *options], self.hip)

    def triton(self, python: Path, name: str) -> list[tuple[str, Counts]]:
        """The best comes first."""
        sizes = map(str, self.program.triton_sizes)
        compile_all: Command = [python, BENCH / "triton_kernels.py", self.card, name, *sizes]
        launch: Command = [sys.executable, BENCH / "triton_launch.py", "kernel.json", *self.inputs]
        rows = []
        for line in subprocess.check_output(compile_all, text=True).splitlines():
            (self.folder / "kernel.json").write_text(line)
            label = json.loads(line)["label"]
            rows.append((label, self.run(label, launch, self.hip)))
        return sorted(rows, key=lambda row: row[1]["instructions"])


def cells(counts: Counts | str) -> list[str]:
    if isinstance(counts, str):
        return [f"Does not compile: {counts}"]
    figures = [f"{counts[field] / unit:.{decimals}f}" for field, unit, decimals in COUNTS.values()]
    return [*figures, f"{counts['error']:.0e}"]


def show(*row: str) -> None:
    print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hip", type=path, required=True, help="the folder of libamdhip64.so")
    parser.add_argument("--iree", type=path, required=True, help="the folder of iree-compile")
    parser.add_argument("--triton", type=path, required=True, help="a Python that has Triton")
    parser.add_argument("--cards", nargs="+", choices=CARDS, default=CARDS)
    parser.add_argument("--programs", nargs="+", choices=list(PROGRAMS), default=list(PROGRAMS))
    parser.add_argument("--all-tilings", action="store_true", help="not only Triton's best")
    arguments = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")  # type: ignore[no-untyped-call]

    for card in arguments.cards:
        with tempfile.TemporaryDirectory() as name:
            folder, hip = Path(name), arguments.hip
            simulate(card, [sys.executable, BENCH / "hip_programs.py", card], folder, hip)
            print(f"\n{card}: the HIP programs give the right results.\n")
            show("Program", "Compiler", *COUNTS, "Error")
            show(*["---"] * (len(COUNTS) + 3))
            for program in arguments.programs:
                trial = Trial(PROGRAMS[program], card, folder, hip)
                show(program, "Kermes", *cells(trial.kermes()))
                show(program, "IREE", *cells(trial.iree(arguments.iree)))
                if trial.program.triton_sizes:
                    rows = trial.triton(arguments.triton, program)
                    for label, counts in rows if arguments.all_tilings else rows[:1]:
                        show(program, label, *cells(counts))


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{' '.join(map(str, error.cmd))} ended with status {error.returncode}")
