"""The `jax_plugins` entry point: registers the platform, and decides whether it is the default."""

import atexit
import ctypes
import logging
import os
import signal
import sys
from pathlib import Path

import jax
from jax.extend import source_info_util

from kermes import _NATIVE, _frameworks, _linalg, _processes
from kermes._jax import PLATFORM, dlpack, ffi, is_card, lowerings, naming, registration, transfers

logger = logging.getLogger("kermes")

LIBRARY = _NATIVE / "lib" / "libkermes.so"

# JAX's default is the platform of the highest priority. Its CPU has 0, and GPU plugins up to 500.
DEFAULT = 600
ON_REQUEST = -1


def initialize() -> None:
    named = [name for name in (jax.config.values["jax_platforms"] or "").split(",") if name]
    backends = {name: backend for name in named if (backend := backend_for(name))}
    named = list(dict.fromkeys(PLATFORM if name in backends else name for name in named))
    if named and PLATFORM not in named:
        return  # JAX would never start Kermes, so the library need not be loaded.
    if (diagnosis := _frameworks.diagnose_jax(jax.__version__)) and diagnosis.is_problem:
        logger.warning("%s", diagnosis)
    requested = bool(named or os.environ.get("KERMES_BACKEND"))
    if named and "cpu" not in named:
        named.append("cpu")  # That is where JAX puts a callback's arguments.
        registration.keep_cpu_off_the_network()
    if named:
        jax.config.update("jax_platforms", ",".join(named))  # type: ignore[no-untyped-call]

    # Whoever asks for a GPU must not get the host.
    insistence = {"backend": next(iter(backends.values()))} if backends else {}
    priority = DEFAULT if requested else ON_REQUEST
    options = insistence | _linalg.create_options()
    registration.register(LIBRARY, priority, lambda: _processes.create_options() | options)
    registration.enable_donation()
    registration.drop_experimental_warning()
    naming.report_usual_platforms()
    naming.answer_to_usual_platforms()
    naming.take_platforms_back()
    lowerings.enable_callbacks()
    lowerings.borrow_lowerings()
    lowerings.lower_linear_algebra(_linalg.RULES)
    lowerings.fall_back_to_other_rules()
    lowerings.refuse_cudnn_rnn()
    lowerings.allow_export([*_linalg.TARGETS, lowerings.FMA, lowerings.GRID])
    ffi.run_handlers_on_the_host()
    dlpack.export_through_the_host()
    transfers.keep_in_order()
    # Or else a kernel's source line could be that of a wrapper of ours.
    source_info_util.register_exclusion(str(Path(__file__).parent))
    cancel_on_interrupt()
    fail_in_forked_children()
    # Exit fails unfinished runs, and a daemon thread that woke for that would abort the process.
    atexit.register(ctypes.CDLL(str(LIBRARY)).kermes_before_exit)
    if requested:
        return
    if rival := _frameworks.makers_jax_plugin("rocm"):
        # It cannot run on the bundled ROCr, so its own must be the one in the process.
        registration.after_other_plugins(lambda: start_beside(rival))
    else:
        registration.start_early(priority_for)


def backend_for(platform: str) -> str | None:
    """Kermes's back end for a name in JAX_PLATFORMS, unless that is another plugin's to serve."""
    makers = {"gpu": ["rocm", "cuda"], "rocm": ["rocm"], "cuda": ["cuda"]}.get(platform)
    if not makers or any(map(_frameworks.makers_jax_plugin, makers)):
        return None
    chosen = os.environ.get("KERMES_BACKEND")
    # JAX itself passes over `cuda` where there is no such card, so "cuda,cpu" is portable.
    has_nvidia = chosen == "nvidia" or registration.has_nvidia_card()
    if platform == "cuda":
        return "nvidia" if has_nvidia else None
    prefers_amd = chosen == "amd" or (chosen != "nvidia" and os.access("/dev/kfd", os.F_OK))
    return "nvidia" if platform == "gpu" and has_nvidia and not prefers_amd else "amd"


def start_beside(rival: str) -> None:
    def announce(outcome: list[jax.Device] | Exception) -> int:
        priority = priority_for(outcome)
        logger.warning("%s", _frameworks.beside_jax_plugin(rival, serves=priority == DEFAULT))
        return priority

    registration.start_early(announce)


def cancel_on_interrupt() -> None:
    """JAX stops waiting at Ctrl-C, but the computation would go on, ahead of all later ones."""
    watch = ctypes.CDLL(str(LIBRARY)).kermes_cancel_on_interrupt

    def watch_unless_handled(*_: object) -> None:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            watch()

    watch_unless_handled()
    # Jupyter sets Python's handler anew for each cell.
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        shell.events.register("pre_run_cell", watch_unless_handled)


def fail_in_forked_children() -> None:
    """A child would wait for ever within jaxlib, for pending results or for the compiler."""
    after_fork = ctypes.CDLL(str(LIBRARY)).kermes_after_fork
    after_fork.restype = ctypes.c_char_p

    def in_child() -> None:
        if reason := after_fork():
            registration.refuse_to_compile(reason.decode())

    os.register_at_fork(after_in_child=in_child)


def priority_for(outcome: list[jax.Device] | Exception) -> int:
    if isinstance(outcome, Exception):
        logger.warning("Kermes did not start, so JAX runs without it: %s", outcome)
        return ON_REQUEST
    return DEFAULT if is_card(outcome[0]) else ON_REQUEST
