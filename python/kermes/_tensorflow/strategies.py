"""Gives the strategies of tf.distribute the KERMES devices, where they would look for GPUs.

Each function that takes `original` stands in for a private one of TensorFlow's.
"""

import collections
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import (
    cross_device_ops,
    device_util,
    mirrored_run,
    mirrored_strategy,
)
from tensorflow.python.distribute.collective_all_reduce_strategy import CollectiveAllReduceExtended
from tensorflow.python.distribute.parameter_server_strategy import ParameterServerStrategyExtended
from tensorflow.python.distribute.parameter_server_strategy_v2 import (
    ParameterServerStrategyV2Extended,
)
from tensorflow.python.framework import config

from kermes._tensorflow import DEVICE_TYPE, Function, replace, stand_in
from kermes._tensorflow.reduction import Reduction, refuse_compilation, require_equal_workers


def parse(device: Any) -> Any:
    return tf.DeviceSpec.from_string(getattr(device, "name", device))


def any_is_ours(devices: Sequence[Any]) -> bool:
    return any(parse(device).device_type == DEVICE_TYPE for device in devices)


def numbered(count: int, worker: str = "") -> tuple[str, ...]:
    return tuple(f"{worker}/device:{DEVICE_TYPE}:{i}" for i in range(count))


def count_local() -> int:
    """If TensorFlow has GPUs of its own, strategies keep to them."""
    return 0 if config.get_visible_devices("GPU") else len(config.get_visible_devices(DEVICE_TYPE))


def require_local(count: int) -> None:
    """Or soft placement would put the replicas that have no device on the first."""
    if count > count_local():
        raise ValueError(f"The strategy needs {count} KERMES devices, and has {count_local()}")


def translate(device: Any) -> Any:
    """GPU:1 is KERMES:1."""
    spec = parse(device)
    if spec.device_type not in ("GPU", DEVICE_TYPE) or not count_local():
        return device
    if spec.job in (None, "localhost"):
        require_local((spec.device_index or 0) + 1)
    return spec.replace(device_type=DEVICE_TYPE).to_string()


def mirrored_devices(original: Function, num_gpus: int | None = None) -> Any:
    return numbered(count_local())[:num_gpus] or original(num_gpus)


def start_mirrored(original: Function, extended: Any, devices: Sequence[Any]) -> None:
    devices = list(map(translate, devices))
    if any_is_ours(devices) and isinstance(extended._cross_device_ops, tf.distribute.NcclAllReduce):
        extended._cross_device_ops = None  # The default.
    original(extended, devices)


def multi_worker_devices(
    original: Function, extended: Any, resolver: Any, worker_device: str
) -> Any:
    devices, device_type = original(extended, resolver, worker_device)
    if device_type == "TPU" or not count_local():
        return devices, device_type
    # Only this kind of resolver repeats what its user said. Others count the whole cluster's.
    is_told = isinstance(resolver, tf.distribute.cluster_resolver.SimpleClusterResolver)
    told = resolver.num_accelerators() if is_told else {}
    usual = len(devices) if device_type == "GPU" else count_local()
    count = told.get(DEVICE_TYPE, told.get("GPU", usual))
    require_local(count)
    return (numbered(count, worker_device), DEVICE_TYPE) if count else (devices, device_type)


def initial_value(
    original: Function, extended: Any, replica_id: int, device: str, **rest: Any
) -> Any:
    """A worker's first replica gets a variable's value from the chief, by way of their CPUs."""
    if replica_id == 0 and extended._num_workers > 1 and any_is_ours([device]):
        device = device_util.get_host_for_device(device)
    return original(extended, replica_id, device, **rest)


def start_central_storage(
    original: Function, extended: Any, compute_devices: Any, parameter_device: Any, **rest: Any
) -> None:
    if compute_devices is None:
        compute_devices = numbered(count_local()) or None
    else:
        compute_devices = list(map(translate, compute_devices))
    original(extended, compute_devices, parameter_device and translate(parameter_device), **rest)


def count_on_workers(original: Function, extended: Any) -> None:
    """A parameter server's coordinator counts the devices of its workers."""
    original(extended)
    specs = map(parse, config.list_logical_devices(DEVICE_TYPE))
    by_task = collections.Counter(spec.task for spec in specs if spec.job == "worker")
    if extended._num_gpus_per_worker or not by_task:
        return
    counts = [by_task[task] for task in range(extended._num_workers)]
    require_equal_workers(counts)
    extended._num_gpus_per_worker = counts[0]
    extended._kermes_devices = numbered(counts[0])


def devices_on_workers(original: Function, extended: Any) -> Any:
    return getattr(extended, "_kermes_devices", None) or original(extended)


def new_all_reduce(cls: type, devices: Sequence[Any] = (), *args: Any, **kwargs: Any) -> Any:
    is_replaced = cls is cross_device_ops.CollectiveAllReduce and any_is_ours(devices)
    return object.__new__(Reduction if is_replaced else cls)


def has_several_of_ours(strategy: Any) -> bool:
    devices = strategy.extended.worker_devices
    return len(devices) > 1 and any_is_ours(devices)


def run_replicas(
    original: Function, strategy: Any, fn: Function, args: Any = None, kwargs: Any = None
) -> Any:
    """Left to itself, TensorFlow compiles one `fn` for all replicas, on the default device."""
    devices = strategy.extended.worker_devices
    if has_several_of_ours(strategy):
        refuse_compilation("call strategy.run")
    if not (getattr(fn, "_jit_compile", False) and any_is_ours(devices)):
        return original(strategy, fn, args, kwargs)
    if len(devices) > 1:
        return mirrored_run._call_for_each_replica(strategy, fn, args or (), kwargs or {})
    with tf.device(devices[0]):
        return original(strategy, fn, args, kwargs)


def merge_replicas(original: Function, replica: Any, *args: Any) -> Any:
    if has_several_of_ours(replica.strategy):
        refuse_compilation("combine the replicas' values, as all_reduce and an optimiser do")
    return original(replica, *args)


def initialize() -> None:
    for owner, name, method in (
        (mirrored_strategy, "all_local_devices", mirrored_devices),
        (mirrored_strategy.MirroredExtended, "_initialize_strategy", start_mirrored),
        (CollectiveAllReduceExtended, "_initialize_local_devices", multi_worker_devices),
        (CollectiveAllReduceExtended, "_get_variable_creator_initial_value", initial_value),
        (ParameterServerStrategyExtended, "_initialize_local", start_central_storage),
        (ParameterServerStrategyV2Extended, "_set_num_gpus", count_on_workers),
        (mirrored_run, "call_for_each_replica", run_replicas),
        (mirrored_run._MirroredReplicaContext, "_merge_call", merge_replicas),
    ):
        replace(owner, name, method)
    getter = ParameterServerStrategyV2Extended.worker_devices.fget
    ParameterServerStrategyV2Extended.worker_devices = property(
        stand_in(devices_on_workers, getter)
    )
    cross_device_ops.CollectiveAllReduce.__new__ = staticmethod(new_all_reduce)
