"""Sums and gathers between the replicas of a tf.distribute strategy.

Within a process they are ordinary ops on the devices, and TensorFlow copies their inputs from one
device to another. So no replica waits for another, and a failure anywhere ends the whole step.
Between workers, TensorFlow's own collectives take one total from the CPU of each.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.distribute import cross_device_ops, device_util, distribute_lib
from tensorflow.python.distribute.cross_device_utils import (
    CollectiveKeys,
    aggregate_tensors_or_indexed_slices,
    copy_tensor_or_indexed_slices_to_device,
    divide_by_n_tensors_or_indexed_slices,
)
from tensorflow.python.distribute.distribute_utils import regroup
from tensorflow.python.distribute.values import Mirrored, PerReplica

from kermes._tensorflow import steps

# Every device adds a share of a tensor that is this large. For less, the extra ops cost more.
SHARED_BYTES = 1 << 20


class Pieces(NamedTuple):
    """A value whose consecutive parts along `axis` may be on different devices."""

    parts: Sequence[Any]
    axis: int = 0

    def join_on(self, device: str) -> Any:
        if len(self.parts) == 1:
            return copy_tensor_or_indexed_slices_to_device(self.parts[0], device)
        with tf.device(device):
            return tf.concat(list(self.parts), self.axis)


def require_equal_workers(counts: Sequence[int]) -> None:
    """Or each would have its own idea of the number of replicas, and scale its loss by that."""
    if len(set(counts)) > 1:
        raise ValueError(
            f"The workers have {counts} KERMES devices, and must have equally many. "
            f"Choose them with KERMES_VISIBLE_DEVICES"
        )


def refuse_compilation(what: str) -> None:
    if steps.is_within_jit_compile():
        raise NotImplementedError(
            f"On KERMES devices, a function with jit_compile=True runs on one device, so it cannot "
            f"{what}. Compile a function that only computes the loss and the gradients, and call "
            f"it, and then the optimiser, from the function that is given to strategy.run"
        )


class Reduction(cross_device_ops.CollectiveAllReduce):  # type: ignore[misc]
    """Stands in for its base class, whose collective ops have no kernels on the devices."""

    def __init__(
        self,
        devices: Sequence[str],
        group_size: int,
        options: Any,
        collective_keys: Any = None,
        canonicalize_devices: bool = True,
    ) -> None:
        cross_device_ops.CrossDeviceOps.__init__(self)
        self._devices = tuple(map(device_util.canonicalize, devices))
        self._group_size = group_size
        self._options = options
        self._collective_keys = collective_keys or CollectiveKeys()
        self._canonicalize_devices = canonicalize_devices
        self._host = device_util.get_host_for_device(self._devices[0])
        self._hosts = None
        if (workers := group_size // len(devices)) > 1:
            self._hosts = cross_device_ops.CollectiveAllReduce(
                [self._host], workers, options, self._collective_keys
            )
            if tf.executing_eagerly():
                require_equal_workers(self._count_devices_of_workers())

    def _count_devices_of_workers(self) -> Any:
        with tf.device(self._host):
            count = tf.constant([len(self._devices)])
        return self._gather_between_workers(count, 0, self._options).numpy().tolist()

    def _all_reduce(self, reduce_op: Any, value: Any, replica_id: int, options: Any) -> Any:
        """One replica calls this. The general form brings them all together first."""
        extended = tf.distribute.get_strategy().extended
        general = distribute_lib.StrategyExtendedV2._replica_ctx_all_reduce
        return general(extended, reduce_op, value, options)

    def _all_reduce_per_replica_values(
        self, reduce_op: Any, per_replica_values: Sequence[Any], options: Any
    ) -> list[Any]:
        turns = itertools.cycle(self._devices)
        sums = [self._add(value.values, next(turns)) for value in per_replica_values]
        if self._hosts:
            refuse_compilation("reduce between workers")
            totals = [pieces.join_on(self._host) for pieces in sums]
            totals = self._hosts._all_reduce(tf.distribute.ReduceOp.SUM, totals, 0, options)
            sums = [Pieces([total]) for total in totals]
        if reduce_op == tf.distribute.ReduceOp.MEAN:
            sums = [Pieces(list(map(self._average, parts)), axis) for parts, axis in sums]
        return list(map(self._mirror, sums))

    def _batch_all_gather(
        self, per_replica_values: Sequence[Any], axis: int, options: Any
    ) -> list[Any]:
        gathered = [Pieces(value.values, axis) for value in per_replica_values]
        if self._hosts:
            refuse_compilation("gather between workers")
            gathered = [
                Pieces([self._gather_between_workers(pieces.join_on(self._host), axis, options)])
                for pieces in gathered
            ]
        return list(map(self._mirror, gathered))

    def _gather_between_workers(self, tensor: Any, axis: int, options: Any) -> Any:
        assert self._hosts
        return self._hosts._batch_all_gather([PerReplica([tensor])], axis, options)[0]

    def _add(self, terms: Sequence[Any], device: str) -> Pieces:
        """The sum of one term from each device. If it is small or sparse, `device` makes it."""
        if len(terms) == 1:
            return Pieces(terms)
        if not is_shared(terms):
            with tf.device(device):
                return Pieces([aggregate_tensors_or_indexed_slices(list(terms))])
        shape, count = terms[0].shape.as_list(), len(self._devices)
        axis = shape.index(max(shape))
        sizes = [(shape[axis] + i) // count for i in range(count)]
        shares, parts = [], []
        for owner, term in zip(self._devices, terms, strict=True):
            with tf.device(owner):
                shares.append(tf.split(term, sizes, axis))
        for owner, *share in zip(self._devices, *shares, strict=True):
            with tf.device(owner):
                parts.append(tf.add_n(share))
        return Pieces(parts, axis)

    def _average(self, total: Any) -> Any:
        with tf.device(total.device):
            return divide_by_n_tensors_or_indexed_slices(total, self._group_size)

    def _mirror(self, pieces: Pieces) -> Any:
        return regroup([pieces.join_on(device) for device in self._devices], wrap_class=Mirrored)


def is_shared(terms: Sequence[Any]) -> bool:
    first = terms[0]
    return bool(
        all(isinstance(term, tf.Tensor) and term.shape == first.shape for term in terms)
        and (first.shape.num_elements() or 0) * first.dtype.size >= SHARED_BYTES
    )
