"""Raises the errors of the checks in a step's clusters."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import resource_variable_ops

from kermes._tensorflow import checks

_reader = ThreadPoolExecutor(1, "kermes-faults")


class Faults:
    """The variables, one for each device, in which the runs of a step leave a failed check."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        self._reading: Future[Any] | None = None

    def on(self, device: str) -> Any:
        if device not in self.variables:
            with tf.init_scope(), tf.device(device):  # A strategy would mirror a tf.Variable.
                clear = tf.constant([0.0] * checks.FAULT_SIZE, tf.float64)
                self.variables[device] = resource_variable_ops.ResourceVariable(clear, False)
        return self.variables[device]

    def poll(self) -> None:
        """Raises a fault that has been seen, and does not wait for the device."""
        if not self.variables or (self._reading and not self._reading.done()):
            return
        if self._reading and self._reading.result():
            self.settle()
        self._reading = _reader.submit(self._read)

    def settle(self) -> None:
        """Waits for the device, and raises any fault. The next step starts without it."""
        self._reading = None
        if found := self._read():
            for variable in self.variables.values():
                variable.assign([0.0] * checks.FAULT_SIZE)
            raise checks.error(found[0]) from None

    def _read(self) -> list[list[float]]:
        faults = [variable.numpy().tolist() for variable in list(self.variables.values())]
        return [fault for fault in faults if fault[0]]
