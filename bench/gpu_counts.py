"""Count what whole programs ask of a GPU, under Kermes and under XLA:GPU, with no GPU present.

Both compile the same JAX programs ahead of time, through jax.experimental.topologies, and nothing
runs. XLA's figures are saved once, by a Python that has JAX's CUDA or ROCm plugin:

    python gpu_counts.py --save-xla [--workloads FILE]

A Python that has Kermes then compares with them:

    python gpu_counts.py [--workloads FILE] [--card gfx1100] [--max-bytes 1.2]

Kermes's figures are those of `kermes explain`, and XLA's optimised HLO is counted by the same rule:

launches  Kernels, copies and library calls, with a loop's body counted once for each trip.
bytes     Each launch's operands and results, once each, as if its re-reads all hit a cache. A slice
          or a gather counts what it takes, and an update in place what it changes.
memory    Arguments, results and temporaries, less what is donated, from memory_analysis().

These are counts, not times. They leave out arithmetic, caches, the quality of a kernel's loops, and
what happens inside XLA's libraries. The status is 1 if a limit is missed, and 2 on an error.
"""

import argparse
import hashlib
import json
import os
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Any, NoReturn

import hlo_counts
from xla_targets import TARGETS

Figures = dict[str, Any]

# A kernel's work is its bytes, or its arithmetic over this if that is more: about the ratio of
# large cards' peaks in bf16. It only weights the share of kernels that leave the card idle.
FLOPS_A_BYTE = 200


def fail(message: str) -> NoReturn:
    print(f"gpu_counts: {message}", file=sys.stderr)
    sys.exit(2)


def show_top(title: str, kernels: list[tuple[float, int, str]], count: int) -> None:
    for size, launches, name in sorted(kernels, reverse=True)[:count]:
        print(f"{title}: {size / 2**20:10.1f} MiB in {launches:5} x {name}", file=sys.stderr)


# Compiling. JAX is imported late, once JAX_PLATFORMS is set.


def absent_device(name: str, platform: str, **options: str) -> Any:
    from jax.experimental import topologies

    try:
        return topologies.get_topology_desc(name, platform, **options).devices[0]
    except (RuntimeError, NotImplementedError) as error:
        fail(f"this Python cannot compile for the platform {platform}: {error}")


def compile_for(device: Any, make: Callable[[], Any], **flags: Any) -> tuple[Any, Any, Figures]:
    """The time is the processors', over all threads and children, without tracing and lowering."""
    import jax

    function, shapes = make()
    place = jax.sharding.SingleDeviceSharding(device)
    traced = function.trace(*jax.tree.map(lambda shape: shape.update(sharding=place), shapes))
    lowered = traced.lower()
    began = sum(os.times()[:4])
    compiled = lowered.compile(flags or None)
    seconds = sum(os.times()[:4]) - began
    memory = compiled.memory_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    program = re.sub(r"0x[0-9a-f]+", "", str(traced.jaxpr))
    return (
        lowered,
        compiled,
        {
            "memory": held + memory.temp_size_in_bytes,
            "temporaries": memory.temp_size_in_bytes,
            "seconds": round(seconds, 2),
            "jax": jax.__version__,
            "program": hashlib.sha256(program.encode()).hexdigest()[:16],
        },
    )


def measure_xla(name: str, make: Callable[[], Any], options: argparse.Namespace) -> Figures:
    target = (
        TARGETS[options.xla_target]()
        if options.xla_target in TARGETS
        else Path(options.xla_target).read_text()
    )
    platform = hlo_counts.find(r'platform_name: "(\w+)"', target)[1].lower()
    device = absent_device("", platform, target_config=target, topology="1x1x1")
    flags = os.environ.get("XLA_FLAGS", "")
    try:
        _, compiled, figures = compile_for(device, make)
    except RuntimeError as error:
        # With no card to tune on, Triton's products get a default tiling, which does not always
        # fit. On a card XLA would then choose cuBLAS for that product; here all must go that way.
        print(f"{name}: trying again without Triton's products: {error!s:.70}", file=sys.stderr)
        _, compiled, figures = compile_for(device, make, xla_gpu_enable_triton_gemm=False)
        flags = f"{flags} --xla_gpu_enable_triton_gemm=false".strip()
    if options.keep:
        (options.keep / f"{name}.hlo").write_text(compiled.as_text())
    tally = hlo_counts.count(compiled.as_text())
    show_top(name, [(tally.bytes[k], tally.launches[k], k) for k in tally.bytes], options.top)
    return figures | {
        "launches": tally.launches.total(),
        "bytes": round(sum(tally.bytes.values())),
        "doubts": sorted(tally.doubts),
        "device": device.device_kind,
        "flags": flags,
    }


def explain(program: Path, card: str) -> Figures:
    command = [sys.executable, "-m", "kermes", "explain", str(program), "--target", card, "--json"]
    found: Figures = json.loads(subprocess.check_output(command))
    return found


def measure_kermes(name: str, make: Callable[[], Any], options: argparse.Namespace) -> Figures:
    os.environ["KERMES_CACHE_DIR"] = "off"
    lowered, _, figures = compile_for(absent_device(options.card, "kermes"), make)
    with tempfile.TemporaryDirectory() as temporary:
        program = Path(options.keep or temporary, f"{name}.mlir")
        program.write_text(lowered.as_text(debug_info=True))
        found = explain(program, options.card)
        program.with_suffix(f".{options.card}.json").write_text(json.dumps(found, indent=1))
    rows = [(k["bytes"], k["launches"], f"{k['name']}, {k['source']}") for k in found["kernels"]]
    show_top(name, rows, options.top)
    kernels = [kernel for kernel in found["kernels"] if kernel["workgroups"]]

    def work(groups_below: float) -> float:
        chosen = [k for k in kernels if k["workgroups"] < groups_below]
        return float(sum(max(k["bytes"], k["flops"] / FLOPS_A_BYTE) for k in chosen))

    return figures | {
        "launches": found["launches"],
        "bytes": round(found["bytes"]),
        "doubts": ["a loop or a branch depends on data"] * found["depends_on_data"],
        "thin": work(found["compute_units"]) / max(work(inf), 1),
        "under_half": work(found["compute_units"] / 2) / max(work(inf), 1),
        "kernels": len(kernels),
        "scratch": {k["name"]: k["spilled_bytes"] for k in kernels if k["spilled_bytes"]},
        "device": options.card,
    }


# The report.

COLUMNS = [  # Key, heading, unit and decimals.
    ("launches", "Launches", 1, 0),
    ("bytes", "Moved, MiB", 2**20, 0),
    ("memory", "Peak, MiB", 2**20, 0),
    ("temporaries", "Temporaries, MiB", 2**20, 1),
    ("seconds", "Compile, CPU s", 1, 1),
]
COMPARED = ["launches", "bytes", "memory"]


def report(ours: dict[str, Figures], theirs: dict[str, Figures], limits: dict[str, float]) -> bool:
    """Prints the table and the summary, and says whether every limit is met."""
    rows = [["Program"]]
    for key, heading, *_ in COLUMNS:
        rows[0] += [heading, "XLA", *["Ratio"] * (key in COMPARED)]
    rows[0] += ["Thin", "Under half", "Scratch"]
    ratios: dict[str, dict[str, float]] = {key: {} for key in COMPARED}
    notes = []
    for name, kermes in ours.items():
        xla, row = theirs[name], [name]
        doubts = sorted({*kermes["doubts"], *xla["doubts"]})
        for key, _, unit, decimals in COLUMNS:
            row += [f"{side[key] / unit:.{decimals}f}" for side in (kermes, xla)]
            if key in COMPARED:
                ratio = max(kermes[key], 1) / max(xla[key], 1)
                counts = key == "memory" or not doubts
                row.append(f"{ratio:.2f}" if counts else f"({ratio:.2f})")
                ratios[key] |= {name: ratio} if counts else {}
        row += [f"{kermes['thin']:.0%}", f"{kermes['under_half']:.0%}"]
        rows.append([*row, f"{len(kermes['scratch'])} of {kermes['kernels']}"])
        if doubts:
            notes.append(f"{name}: the ratios in brackets do not count: {'; '.join(doubts)}.")
        if xla["flags"]:
            notes.append(f"{name}: XLA had {xla['flags']}.")
        if kermes["jax"] != xla["jax"]:
            notes.append(f"{name}: XLA's figures are from jax {xla['jax']}, and may be stale.")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    print("Thin: the share of Kermes's work in kernels with fewer workgroups than compute units.")
    print("Under half: with fewer than half as many. Scratch: its distinct kernels that use any.")
    for note in notes:
        print(note)

    found: dict[str, float] = {}
    parts = []
    for key, each in ratios.items():
        if each:
            worst = max(each, key=each.__getitem__)
            found |= {key: statistics.geometric_mean(each.values()), f"worst {key}": each[worst]}
            parts.append(f"{key} {found[key]:.2f} (worst {each[worst]:.2f}, {worst})")
    # A limit on a figure that could not be counted is missed too.
    missed = [f"{key} <= {most}" for key, most in limits.items() if found.get(key, inf) > most]
    devices = " / ".join(side[next(iter(ours))]["device"] for side in (ours, theirs))
    verdict = f"; MISSED {', '.join(missed)}" if missed else ""
    print(f"Kermes / XLA ({devices}), geometric means: {', '.join(parts)}{verdict}")
    return not missed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    default = Path(__file__).with_name("gpu_workloads.py")
    add("--workloads", type=Path, default=default, metavar="FILE", help="defines WORKLOADS")
    add("--only", nargs="+", metavar="NAME", help="these programs alone")
    add("--card", default="gfx942", help="Kermes's target")
    add("--xla", type=Path, metavar="FILE", help="XLA's figures; for NAME.py, NAME.xla.json")
    add("--save-xla", action="store_true", help="measure XLA, and not Kermes, into that file")
    add(
        "--xla-target",
        default="h100",
        metavar="FILE",
        help="XLA's description of a GPU, h100 or mi300x",
    )
    add("--save-kermes", type=Path, metavar="FILE", help="also write Kermes's figures, as JSON")
    add("--kermes", type=Path, metavar="FILE", help="read those, in place of compiling")
    add("--keep", type=Path, metavar="DIR", help="keep the programs and reports, or the HLO")
    add("--top", type=int, default=0, metavar="N", help="list the N kernels that move the most")
    for key in COMPARED:
        add(f"--max-{key}", type=float, metavar="RATIO", help="a limit on the geometric mean")
    add("--max-worst-memory", type=float, metavar="RATIO", help="a limit on every program")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    # Naming the platforms keeps JAX from probing for others.
    os.environ["JAX_PLATFORMS"] = "cpu" if options.save_xla else "cpu,kermes"
    os.environ.update(KERMES_BACKEND="host", JAX_ENABLE_COMPILATION_CACHE="false")
    for path in filter(None, [options.workloads, options.kermes]):
        if not path.is_file():
            fail(f"there is no file {path}")
    workloads = runpy.run_path(str(options.workloads))["WORKLOADS"]
    names = options.only or list(workloads)
    if unknown := [name for name in names if name not in workloads]:
        fail(f"no program is called {unknown[0]}; there are {', '.join(workloads)}")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    saved = options.xla or options.workloads.with_suffix(".xla.json")
    theirs = json.loads(saved.read_text()) if saved.exists() else {}

    if options.save_xla:
        for name in names:
            try:
                theirs[name] = measure_xla(name, workloads[name], options)
            except RuntimeError as error:
                theirs[name] = {"error": str(error).splitlines()[0]}
            saved.write_text(json.dumps(theirs, indent=1) + "\n")
            print(name, json.dumps(theirs[name]), flush=True)
        return

    if missing := [name for name in names if name not in theirs]:
        fail(f"{saved} lacks {', '.join(missing)}: run with --save-xla first")
    known = json.loads(options.kermes.read_text()) if options.kermes else {}
    ours = {}
    for name in names:
        xla = theirs[name]
        if "error" in xla:
            print(f"{name} is left out, since XLA did not compile it: {xla['error']}")
            continue
        ours[name] = known.get(name) or measure_kermes(name, workloads[name], options)
        if ours[name]["jax"] == xla["jax"] and ours[name]["program"] != xla["program"]:
            fail(f"{name} has changed since {saved} was written: run with --save-xla again")
    if not ours:
        fail("there is nothing to compare")
    if options.save_kermes:
        options.save_kermes.write_text(json.dumps(ours, indent=1) + "\n")
    limits = {key: getattr(options, f"max_{key}") for key in COMPARED}
    limits["worst memory"] = options.max_worst_memory
    given = {key: most for key, most in limits.items() if most is not None}
    sys.exit(0 if report(ours, theirs, given) else 1)


if __name__ == "__main__":
    main()
