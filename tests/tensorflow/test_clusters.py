"""The strategies of several processes, on the loopback interface, train as one CPU does."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import training

BOTH = ["KERMES:0", "KERMES:1"]


class Task:
    def __init__(self, role, config, devices, folder):
        folder.mkdir()
        self._log, self._report = folder / "log", folder / "report"
        settings = {"KERMES_BACKEND": "host", "KERMES_HOST_DEVICES": str(devices)}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("cluster_task.py"), role, self._report],
                env=os.environ | settings | {"TF_CONFIG": json.dumps(config)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def log(self):
        """All that it has printed when it ends. A server is told to."""
        self.process.stdin.close()
        self.process.wait(timeout=600)
        return self._log.read_text()

    def report(self):
        log = self.log()
        assert self.process.returncode == 0, log
        return json.loads(self._report.read_text())


@pytest.fixture
def start(tmp_path):
    """Starts a process for each (job, role, number of devices), and ends them all with the test."""

    def reserve_address():
        # While this is bound, the port is given to nobody but the server that asks for it.
        holder = cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def start(*members):
        cluster, places, tasks = {}, [], []
        for job, _, _ in members:
            places.append({"type": job, "index": len(cluster.setdefault(job, []))})
            cluster[job].append(reserve_address())
        for place, (_, role, devices) in zip(places, members, strict=True):
            folder = tmp_path / str(len(tasks))
            tasks.append(Task(role, {"cluster": cluster, "task": place}, devices, folder))
            cleanup.enter_context(tasks[-1].process)
            cleanup.callback(tasks[-1].process.kill)
        return tasks

    with contextlib.ExitStack() as cleanup:
        yield start


def test_multi_worker_mirrored(start):
    workers = start(*[("worker", "mirrored_worker", 2)] * 2)
    expected_losses = training.train_on_the_cpu()
    for worker in workers:
        report = worker.report()
        np.testing.assert_allclose(report["losses"], expected_losses, rtol=1e-5)
        assert report["devices"] == BOTH
        assert report["exchanged"] == [[[10, [1, 2, 2, 3, 3, 3, 4, 4, 4, 4], True]] * 2] * 2
        assert report["seen"] == 20


def test_workers_must_have_equally_many_devices(start):
    for worker in start(("worker", "mirrored_worker", 2), ("worker", "mirrored_worker", 1)):
        assert "The workers have [2, 1] KERMES devices" in worker.log()


def test_parameter_server(start):
    chief, worker, _ = start(
        ("chief", "coordinator", 1), ("worker", "server", 2), ("ps", "server", 1)
    )
    report = chief.report()
    np.testing.assert_allclose(report["losses"], training.train_on_the_cpu(), rtol=1e-5)
    assert set(report["variables"]) == {"/job:ps/replica:0/task:0/device:CPU:0"}
    placed = set(re.findall(r"\(MatMul\): (/job:\S+)", worker.log()))
    assert placed == {f"/job:worker/replica:0/task:0/device:{name}" for name in BOTH}
