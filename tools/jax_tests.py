"""Run JAX's own tests, unmodified, and count what passes in each file.

CHECKOUT is JAX's repository at the tag of the installed jax. Its tests need absl-py, hypothesis
and scipy. A test that crashes or hangs counts as failed, and the rest of its file still runs.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import pytest

FILES = """
    lax lax_autodiff lax_vmap lax_control_flow batching lax_numpy lax_numpy_operators
    lax_numpy_reducers lax_numpy_indexing lax_numpy_einsum lax_numpy_ufuncs linalg fft lax_scipy
    lax_scipy_special_functions scipy_stats image random random_lax nn dtypes api array
    python_callback debugging_primitives checkify
"""
STATUSES = ("passed", "failed", "skipped")


@dataclass
class Outcome:
    test: str
    status: str = "passed"
    message: str = ""


class Reporter:
    """A pytest plugin that sends each test's name as it starts, and then its outcome."""

    def __init__(self, pipe: Connection, finished: set[str]) -> None:
        self.pipe = pipe
        self.finished = finished
        self.outcome = Outcome("")

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.finished]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.pipe.send(Outcome(report.nodeid, "failed", report.longreprtext.splitlines()[-1]))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.outcome = Outcome(nodeid)
        self.pipe.send(nodeid)

    # A test has a report for each phase and subtest. The first failure among them stands.
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed or self.outcome.status == "failed":
            return
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.outcome.message = crash.message if crash else report.longreprtext
        elif isinstance(report, pytest.SubtestReport):
            return
        elif isinstance(report.longrepr, tuple):
            self.outcome.message = report.longrepr[2]
        self.outcome.status = report.outcome

    def pytest_runtest_logfinish(self) -> None:
        self.pipe.send(self.outcome)


def run_pytest(file: Path, keyword: str, name: str, finished: set[str], pipe: Connection) -> None:
    root = next(folder for folder in file.parents if (folder / "pyproject.toml").exists())
    os.chdir(root)
    import_module("jax._src.pallas").__path__.append(str(root / "pallas_helpers"))
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
    # absl reads these. The tests pick their cases and tolerances by the name of the device.
    sys.argv[1:] = [f"--jax_test_dut={name}"] if name else []
    arguments = [str(file), "-k", keyword, "--tb=line", "-p", "no:cacheprovider"]
    arguments.append("--continue-on-collection-errors")
    sys.exit(pytest.main(arguments, plugins=[Reporter(pipe, finished)]))


def run_process(file: Path, options: argparse.Namespace, outcomes: list[Outcome]) -> bool:
    """Adds to `outcomes`. False if a test ended the process, so that others may be left."""
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe(duplex=False)
    finished = {outcome.test for outcome in outcomes}
    process = context.Process(
        target=run_pytest, args=(file, options.k, options.name, finished, far_end)
    )
    process.start()
    far_end.close()
    running = None
    try:
        while pipe.poll(options.timeout):
            message = pipe.recv()
            running = message if isinstance(message, str) else None
            if not running:
                outcomes.append(message)
        process.kill()
        end = f"Hung for {options.timeout} s"
    except EOFError:
        end = "Crashed"
    process.join()
    usual = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
    if running or process.exitcode not in usual:
        test = running or f"{file.name}, outside any test"
        outcomes.append(Outcome(test, "failed", f"{end}: exit status {process.exitcode}"))
    return not running


def run_file(file: Path, options: argparse.Namespace) -> list[Outcome]:
    outcomes: list[Outcome] = []
    while not run_process(file, options, outcomes):
        pass
    print_counts(file.name, outcomes)
    return outcomes


def print_counts(title: str, outcomes: list[Outcome]) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    print(f"{title:40}", *(f"{counts[status]:5} {status}" for status in STATUSES), flush=True)


def gist(message: str) -> str:
    """What messages of one cause share: the start, without sizes or the user's source line."""
    start = " ".join(message.strip().splitlines()[:2])
    return re.sub(r"\b\d[\d.e+-]*", "N", re.sub(r" at \S+:\d+", "", start))[:160]


def write_report(path: Path, outcomes: list[Outcome]) -> None:
    lines = []
    for status in ("failed", "skipped"):
        groups = defaultdict(list)
        for outcome in outcomes:
            if outcome.status == status:
                groups[gist(outcome.message)].append(outcome)
        for cause, group in sorted(groups.items(), key=lambda item: -len(item[1])):
            lines.append(f"{len(group)} {status}: {cause}")
            if status == "failed":
                lines += [f"  | {line}" for line in group[0].message.splitlines()[:12]]
                lines += [*(f"    {outcome.test}" for outcome in group), ""]
    path.write_text("".join(f"{line}\n" for line in lines))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, metavar="CHECKOUT")
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="such as lax, or pallas/pallas_test.py"
    )
    parser.add_argument("--platform", default="kermes", help="or a peer, such as cpu")
    parser.add_argument("--name", default="", help="for the device under test, such as gpu")
    parser.add_argument("--x64", action="store_true", help="enable 64-bit types")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="as pytest's")
    parser.add_argument("--jobs", type=int, default=1, help="files to run at a time")
    parser.add_argument("--timeout", type=int, default=300, help="seconds for one test")
    parser.add_argument("--report", type=Path, default=Path("build/jax_tests.txt"))
    options = parser.parse_intermixed_args()
    names = options.files or FILES.split()
    stems = [
        name.removeprefix("tests/").removesuffix(".py").removesuffix("_test") for name in names
    ]
    options.files = [Path("tests", f"{stem}_test.py") for stem in stems]
    for file in options.files:
        if not (options.checkout / file).is_file():
            parser.error(f"{options.checkout} has no {file}")
    return options


def main() -> None:
    options = parse_options()
    os.environ["JAX_PLATFORMS"] = ",".join(dict.fromkeys([options.platform, "cpu"]))
    os.environ["JAX_ENABLE_X64"] = str(int(options.x64))
    os.environ.setdefault("JAX_NUM_GENERATED_CASES", "1")
    options.report.parent.mkdir(parents=True, exist_ok=True)

    outcomes: list[Outcome] = []
    # In a copy, because the checkout's own jax/ would hide the installed one.
    with tempfile.TemporaryDirectory() as copy, ThreadPoolExecutor(options.jobs) as pool:
        shutil.copytree(options.checkout / "tests", Path(copy, "tests"))
        for name in ("conftest.py", "pyproject.toml"):
            shutil.copy(options.checkout / name, copy)
        # JAX's wheel leaves this one out.
        Path(copy, "pallas_helpers").mkdir()
        for helper in options.checkout.glob("jax/_src/pallas/pallas_test_util.py"):
            shutil.copy(helper, Path(copy, "pallas_helpers"))
        for some in pool.map(lambda file: run_file(copy / file, options), options.files):
            outcomes += some
            write_report(options.report, outcomes)
    print_counts("total", outcomes)
    print(f"Failures and skips, by message: {options.report}")
    sys.exit(any(outcome.status == "failed" for outcome in outcomes))


if __name__ == "__main__":
    main()
