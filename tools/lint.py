"""Lint the project, or the chosen files: clang-format, layers, clang-tidy, ruff and mypy.

clang-tidy is slow, so its passes are remembered in the user's cache under a digest of all that
it read. Nothing in the digest depends on where the checkout is, so clones share their passes.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import layers
import toolchain

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
TYPED_FOLDERS = [ROOT / "python", ROOT / "tools", ROOT / "examples", ROOT / "bench"]
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def passes(*command: str | Path) -> bool:
    """Runs a linter, and shows what it said only if it failed."""
    result = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def report(name: str, passed: bool, detail: str) -> bool:
    print(f"{name}: {'passed' if passed else 'FAILED'} ({detail})", flush=True)
    return passed


def project_files() -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names if (ROOT / name).is_file()]


@dataclass(frozen=True)
class Unit:
    """A source file, and how the build compiles it."""

    source: Path
    compiler: Path
    flags: tuple[str, ...]

    @functools.cached_property
    def inputs(self) -> set[Path]:
        """The source and the project's headers that it reaches. The flags pin all others."""
        folders = [Path(flag[2:]) for flag in self.flags if flag.startswith("-I")]
        found, pending = {self.source}, [self.source]
        while pending:
            file = pending.pop()
            for name in INCLUDE.findall(file.read_text()):
                candidates = ((folder / name).resolve() for folder in [file.parent, *folders])
                header = next(filter(Path.is_file, candidates), None)
                if header and header.is_relative_to(ROOT) and header not in found:
                    found.add(header)
                    pending.append(header)
        return found


def compiled_units() -> list[Unit]:
    units = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        compiler, *words = shlex.split(entry["command"])
        flags = tuple(words[: words.index("-o")])
        units.append(Unit(Path(entry["file"]), Path(compiler), flags))
    return [unit for unit in units if not unit.source.is_relative_to(BUILD)]


def units_covering(files: list[Path]) -> list[Unit]:
    """The units of the sources among `files`, and one that includes each remaining header."""
    units = compiled_units()
    chosen = [unit for unit in units if unit.source in files]
    for file in files:
        if not any(file in unit.inputs for unit in chosen):
            chosen += [unit for unit in units if file in unit.inputs][:1]
    return chosen


def tidy_command(clang_tidy: Path, unit: Unit) -> list[str]:
    # Clang is to read the C and C++ libraries that the build's GCC does, not the system's.
    prefix = unit.compiler.parents[1]
    triple = unit.compiler.name.rpartition("-")[0]
    return [
        *(str(clang_tidy), "--quiet", str(unit.source), "--"),
        f"--target={triple}",
        f"--gcc-toolchain={prefix}",
        f"--sysroot={prefix / triple / 'sysroot'}",
        "-Wno-unknown-warning-option",
        *unit.flags,
    ]


def digest(command: list[str], inputs: set[Path]) -> str:
    state = hashlib.sha256(shlex.join(command).replace(str(ROOT), "").encode())
    for file in sorted({*inputs, ROOT / ".clang-tidy"}):
        state.update(hashlib.sha256(file.read_bytes()).digest())
    return state.hexdigest()


def tidy(clang_tidy: Path, units: list[Unit], jobs: int) -> bool:
    cache = toolchain.toolchain_root() / "tidy-passes"
    cache.mkdir(exist_ok=True)
    commands = {}
    for unit in units:
        command = tidy_command(clang_tidy, unit)
        mark = cache / digest(command, unit.inputs)
        if not mark.exists():
            commands[mark] = command

    def check(mark: Path) -> bool:
        if passed := passes(*commands[mark]):
            mark.touch()
        return passed

    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(check, commands))
    detail = f"{len(commands)} checked, {len(units) - len(commands)} unchanged"
    return report("clang-tidy", all(results), detail)


def lint_cpp(files: list[Path], jobs: int) -> list[bool]:
    tools = toolchain.ensure("lint") / "bin"
    formatted = passes(tools / "clang-format", "--dry-run", "--Werror", *files)
    # Sources are globbed, so the list of compile commands is out of date after any is added.
    configured = passes(Path(sys.executable).with_name("ninja"), "-C", BUILD, "build.ninja")
    violations = layers.violations(files)
    for violation in violations:
        print(violation)
    return [
        report("layers", not violations, f"{len(files)} files"),
        report("clang-format", formatted, f"{len(files)} files"),
        configured and tidy(tools / "clang-tidy", units_covering(files), jobs),
    ]


def lint_python(files: list[Path]) -> list[bool]:
    typed = [file for file in files if any(map(file.is_relative_to, TYPED_FOLDERS))]
    linters = [
        ("ruff check", ["ruff", "check"], files),
        ("ruff format", ["ruff", "format", "--diff"], files),
        ("mypy", ["mypy"], typed),
    ]
    return [
        report(name, passes(sys.executable, "-m", *command, *chosen), f"{len(chosen)} files")
        for name, command, chosen in linters
        if chosen
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    files = [file.resolve() for file in arguments.files] or project_files()
    for file in files:
        if not file.is_file():
            parser.error(f"{file} is not a file")

    results = lint_python([file for file in files if file.suffix == ".py"])
    if cpp := [file for file in files if file.suffix in (".c", ".cc", ".h")]:
        results += lint_cpp(cpp, arguments.jobs)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
