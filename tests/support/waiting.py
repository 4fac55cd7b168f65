"""Waits for states that no interface reports. Each takes longer under load, where a sleep would
end too early."""

import contextlib
import os
import signal
import sys
import threading
import time
from pathlib import Path


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.005)


def wait_until_computing():
    """Until other threads have had far more of the processor than it takes to start a program."""

    def used_by_others():
        return time.process_time() - time.thread_time()

    before = used_by_others()
    wait_until(lambda: used_by_others() > before + 0.2)


def threads(name=None, process="self"):
    """The state of each thread, by its id: R if it runs or waits for a processor, S if blocked."""
    states = {}
    for task in Path(f"/proc/{process}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            own_name, _, rest = (task / "stat").read_text().partition("(")[2].rpartition(") ")
            if name in (None, own_name):
                states[int(task.name)] = rest[0]
    return states


def wait_until_blocked(process):
    """Until no thread of another process can go on. One look could miss work that changes hands."""
    wait_until(lambda: all({*threads(process=process).values()} <= {"S", "Z"} for _ in range(5)))


def press_ctrl_c_while_waiting_for(array):
    """Calls `array.block_until_ready()`, and sends SIGINT once that has blocked."""
    waiter, frame = threading.current_thread(), sys._getframe()

    def press():
        # This thread has the GIL, so a waiter on that line has given it up inside the call.
        wait_until(lambda: frame.f_lineno == waiting_line)
        wait_until(lambda: threads()[waiter.native_id] == "S")
        os.kill(os.getpid(), signal.SIGINT)

    waiting_line = frame.f_lineno + 2
    threading.Thread(target=press, daemon=True).start()
    array.block_until_ready()
