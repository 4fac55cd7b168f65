"""Jobs of two processes on one machine. What each process does is in one_of_two.py."""

import contextlib
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from fresh_process import fresh

HOST = {"KERMES_HOST_DEVICES": "2"}
ON_BOTH = [
    "lists_devices",
    "no_longer_listens",
    "runs_collectives",
    "copies_between_processes",
    "trains",
]
ON_CARDS = [*ON_BOTH, "has_the_card_that_it_asked_for"]
ON_HOST = [
    *ON_BOTH,
    "sums_a_large_array",
    "shares_memory_only_with_a_neighbour",
    "trains_alone",
    "runs_pmap",
    "serves_multihost_utils",
    "joins_local_data",
    "finishes_its_part_before_it_exits",
]


@contextlib.contextmanager
def reserved_port():
    """While this socket has it, only a server that asks for it by number can have it too."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def run_job(*scenarios, survivors=(0, 1), ip="127.0.0.1", prefixes=([], []), **machine):
    """What each survivor printed, once all have ended well or one has not."""
    script = Path(__file__).with_name("one_of_two.py")
    machine = {"KERMES_BACKEND": "host", "JAX_PLATFORMS": "kermes"} | machine
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(reserved_port())
        watched = []
        for index in range(2):
            out, err = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2))
            how = fresh(
                *prefixes[index],
                sys.executable,
                script,
                ip,
                str(port),
                str(index),
                *scenarios,
                **machine,
            )
            process = stack.enter_context(subprocess.Popen(**how, stdout=out, stderr=err))
            stack.callback(process.kill)
            if index in survivors:
                watched.append((process, out, err))
        deadline = time.monotonic() + 900
        while None in (codes := [process.poll() for process, *_ in watched]) and not any(codes):
            if time.monotonic() > deadline:
                break
            time.sleep(0.1)
        return [
            subprocess.CompletedProcess(process.args, process.poll(), read(out), read(err))
            for process, out, err in watched
        ]


def read(file):
    return Path(f"/proc/self/fd/{file.fileno()}").read_text()


def assert_passed(job, scenario):
    errors = "\n".join(done.stderr for done in job)
    assert all(scenario in done.stdout.split() for done in job), errors


def losses(done, name):
    line = re.search(f"losses {name}:(.*)", done.stdout)
    assert line, done.stderr
    return np.array(line[1].split(), float)


@pytest.fixture(scope="module")
def on_host():
    return run_job(*ON_HOST, **HOST)


@pytest.fixture(scope="module")
def on_cards():
    return run_job(*ON_CARDS, cards="gfx942:2", KERMES_BACKEND="amd", KERMES_ALLOCATOR="platform")


@pytest.mark.parametrize("scenario", ON_HOST)
def test_on_the_host_each_process(on_host, scenario):
    assert_passed(on_host, scenario)


@pytest.mark.parametrize("scenario", ON_CARDS)
def test_with_a_card_each_process(on_cards, scenario):
    assert_passed(on_cards, scenario)


@pytest.mark.parametrize("strategy", ["data", "sharded", "tensor"])
def test_a_transformer_has_the_losses_of_one_device(on_host, on_cards, strategy):
    expected = losses(on_host[0], "alone")
    assert len(set(expected)) == 3
    for done in (*on_host, *on_cards):
        np.testing.assert_allclose(losses(done, strategy), expected, rtol=1e-5)


def test_both_exit_cleanly(on_host, on_cards):
    for done in (*on_host, *on_cards):
        assert done.returncode == 0 and "kermes:" not in done.stderr, done.stderr


def test_a_killed_process_is_named():
    """With no time limit at all, only the loss of the connection can end the wait."""
    (done,) = run_job("is_killed", survivors=[0], **HOST, KERMES_PEER_TIMEOUT="0")
    assert "process 1 (127.0.0.1) has ended" in done.stdout, done.stderr


def test_a_frozen_process_is_named():
    (done,) = run_job("is_stopped", survivors=[0], **HOST)
    assert "process 1 (127.0.0.1) has been silent for 20 s" in done.stdout, done.stderr


@pytest.fixture
def namespaces():
    """The commands that enter two network namespaces, at 10.0.0.1 and 10.0.0.2 of one link."""
    if not shutil.which("ip") or subprocess.run(["unshare", "-Urn", "true"]).returncode != 0:
        pytest.skip("this needs iproute2, and the right to make namespaces")
    with contextlib.ExitStack() as stack:
        holders, prefixes = [], []
        for create in ["unshare", "-Urn"], ["unshare", "-n"]:
            command = [*(prefixes[0] if prefixes else []), *create, "sh", "-c", "echo; exec cat"]
            holder = stack.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE))
            holder.stdout.readline()
            holders.append(holder.pid)
            prefixes.append(f"nsenter -t {holder.pid} -U -n --preserve-credentials".split())
        link = f"ip link add link0 type veth peer name link1 netns {holders[1]}"
        subprocess.run([*prefixes[0], *link.split()], check=True)
        for i, prefix in enumerate(prefixes):
            steps = (
                f"address add 10.0.0.{i + 1}/24 dev link{i}\nlink set link{i} up\nlink set lo up"
            )
            subprocess.run([*prefix, "ip", "-batch", "-"], input=steps, text=True, check=True)
        yield prefixes


def test_two_machines_train_until_their_link_is_cut(on_host, namespaces):
    scenarios = ["sums_a_large_array", "shares_memory_only_with_a_neighbour", "trains_on_rows"]
    (done,) = run_job(*scenarios, "is_cut_off", survivors=[0], ip="10.0.0.1", prefixes=namespaces)
    np.testing.assert_allclose(losses(done, "data"), losses(on_host[0], "alone"), rtol=1e-5)
    assert "process 1 (10.0.0.2) has been silent for 20 s" in done.stdout, done.stderr


def test_another_program_is_an_error():
    assert_passed(run_job("refuses_another_program"), "refuses_another_program")


def test_ctrl_c_ends_a_wait_and_the_other_process_hears_of_it():
    assert_passed(run_job("ends_a_wait_at_ctrl_c", **HOST), "ends_a_wait_at_ctrl_c")


@pytest.mark.parametrize("variable", ["KERMES_PORT_RANGE", "UCX_TCP_PORT_RANGE"])
def test_a_full_port_range_is_an_error(variable):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        taken = "{0}-{0}".format(holder.getsockname()[1])
        (done,) = run_job("lists_devices", survivors=[1], **{variable: taken})
    assert f"every port in {taken} of 127.0.0.1 is in use" in done.stderr
