"""Takes a machine with an NVIDIA card through the back ends' suite and a benchmark.

It needs a Python that has JAX with its CUDA plugin, and no network. Carry this repository, with
the wheels of Kermes and pytest that `make nvidia-kit` leaves in dist/. They are unpacked in a
temporary folder, so nothing is installed.
"""

import argparse
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def unpack(wheels: list[Path], folder: Path) -> None:
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                Path(archive.extract(member, folder)).chmod(0o755)


def suite() -> list[Path]:
    left_out = {"test_examples.py": "it needs the network"}
    if not all(importlib.util.find_spec(name) for name in ("flax", "optax")):
        left_out["test_models.py"] = "it needs Flax and Optax"
    for name, reason in left_out.items():
        print(f"{name} is left out: {reason}")
    return [file for file in sorted(ROOT.glob("tests/ops/test_*.py")) if file.name not in left_out]


class Trial:
    def __init__(self, packages: Path, logs: Path, seconds: float) -> None:
        self.logs = logs
        self.deadline = time.monotonic() + seconds
        path = [str(packages), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.variables = os.environ | {
            "PYTHONPATH": os.pathsep.join(path),
            "PATH": f"{packages / 'kermes' / 'native' / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
            "KERMES_BACKEND": "nvidia",
        }

    def run(self, name: str, *arguments: str | Path, lines: int, share: float = 1) -> bool:
        """Runs Python for at most a share of the time left, and prints the end of its output."""
        log = self.logs / f"{name}.txt"
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=ROOT,
                env=self.variables,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        try:
            failed = process.wait(share * (self.deadline - time.monotonic()))
            outcome = "FAILED" if failed else "passed"
        except subprocess.TimeoutExpired:
            outcome = "RAN OUT OF TIME"
        finally:
            if process.poll() is None:
                os.killpg(
                    process.pid, signal.SIGKILL
                )  # With its children, which may hold the card.
        ending = log.read_text().splitlines()[-lines:]
        print("\n  ".join([f"{name}: {outcome}", *ending]), flush=True)
        return outcome == "passed"

    def test(self, file: Path) -> bool:
        options = "--quiet", "--tb=short", "--device-kind=sm_", "-p", "no:cacheprovider"
        return self.run(file.stem, "-m", "pytest", *options, file, lines=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kit", type=Path, default=ROOT / "dist", help="the folder of wheels")
    parser.add_argument("--logs", type=Path, default=ROOT / "build" / "nvidia-logs")
    parser.add_argument("--minutes", type=float, default=9, help="the limit for all of it")
    parser.add_argument("--peer", default="cuda", help="the platform to compare speed with")
    parser.add_argument("--scale", default="1", help="as in programs.py")
    parser.add_argument("files", nargs="*", type=Path, help="tests in place of all of tests/ops")
    options = parser.parse_args()
    wheels = sorted(options.kit.glob("*.whl"))
    if not any(wheel.name.startswith("kermes-") for wheel in wheels):
        parser.error(f"{options.kit} has no wheel of Kermes; `make nvidia-kit` makes one")
    options.logs.mkdir(parents=True, exist_ok=True)
    files = [file.resolve() for file in options.files] or suite()

    with tempfile.TemporaryDirectory() as packages:
        unpack(wheels, Path(packages))
        trial = Trial(Path(packages), options.logs, 60 * options.minutes)
        passed = [trial.run("doctor", "-m", "kermes", "doctor", lines=30, share=0.1)]
        # Alone on the card, and first: the suite uses whatever time is left.
        comparison = ROOT / "bench" / "beside.py", "--peer", options.peer, "--scale", options.scale
        passed.append(trial.run("benchmark", *comparison, lines=40, share=0.4))
        # A process for each file, since one fault ends a process's use of the card.
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 16)) as pool:
            passed += pool.map(trial.test, files)
    print(f"{sum(passed)} of {len(passed)} passed. The whole output is in {options.logs}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
