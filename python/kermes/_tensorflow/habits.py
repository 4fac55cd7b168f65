"""Serves the habits of scripts that were written for a GPU.

Of `tf.config`, only the public names are replaced, so TensorFlow's own code sees no change.
"""

import ctypes
import re
import sys
import warnings
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import config

from kermes._tensorflow import DEVICE_TYPE, Function, adapter, replace

# The modules behind tf.config and tf.config.experimental, and their twins in tf.compat.
PUBLIC_MODULE = re.compile(r"tensorflow\._api\..*\.config(\.experimental)?")
# These list the logical GPUs to learn whether they have cuDNN.
ASKS_FOR_CUDNN = re.compile(r"(tf_)?keras\..*\brnn\b")
MEBIBYTE = 1 << 20


def kind_of(index: int) -> str:
    text = ctypes.c_void_p()
    size = adapter().kermes_tensorflow_device_kind(index, ctypes.byref(text))
    return ctypes.string_at(text, size).decode()


def resolve(device_type: str | None) -> str | None:
    """Cards answer to "GPU", unless TensorFlow has GPUs of its own."""
    if device_type != "GPU" or config.list_physical_devices("GPU") or kind_of(0).startswith("host"):
        return device_type
    return DEVICE_TYPE


def ordinal_of(device: str) -> int | None:
    named = re.search(r"([A-Z]+):(\d+)$", device.upper())
    if not named or resolve(named[1]) != DEVICE_TYPE:
        return None
    if int(named[2]) >= len(config.list_logical_devices(DEVICE_TYPE)):
        raise ValueError(f"No matching devices found for {device!r}")
    return int(named[2])


class Habits:
    """Each method stands in for the function of its name, which is its first argument."""

    def __init__(self) -> None:
        self._configurations: dict[Any, Any] = {}

    def list_physical_devices(self, original: Function, device_type: str | None = None) -> Any:
        return original(resolve(device_type))

    def list_logical_devices(self, original: Function, device_type: str | None = None) -> Any:
        caller = sys._getframe(2).f_globals.get("__name__", "")
        return original(device_type if ASKS_FOR_CUDNN.match(caller) else resolve(device_type))

    def get_visible_devices(self, original: Function, device_type: str | None = None) -> Any:
        return original(resolve(device_type))

    def set_visible_devices(
        self, original: Function, devices: Any, device_type: str | None = None
    ) -> None:
        original(devices, resolve(device_type))
        visible = config.get_visible_devices(DEVICE_TYPE)
        physical = config.list_physical_devices(DEVICE_TYPE)
        indices = [i for i, one in enumerate(physical) if one in visible]
        adapter().kermes_tensorflow_show((ctypes.c_int * len(indices))(*indices), len(indices))

    def get_device_details(self, original: Function, device: Any) -> Any:
        devices = config.list_physical_devices(DEVICE_TYPE)
        if device not in devices:
            return original(device)
        return {"device_name": kind_of(devices.index(device))}

    def get_logical_device_configuration(self, original: Function, device: Any) -> Any:
        return self._configurations.get(device) or original(device)

    def set_logical_device_configuration(
        self, original: Function, device: Any, logical_devices: Any
    ) -> None:
        devices = config.list_physical_devices(DEVICE_TYPE)
        if device not in devices:
            return original(device, logical_devices)  # type: ignore[no-any-return]
        if self._configurations.get(device) == logical_devices:
            return None
        if context.context()._context_handle is not None:
            raise RuntimeError("Virtual devices cannot be modified after being initialized")
        limits = [one.memory_limit for one in logical_devices]
        if len(limits) != 1 or not limits[0] or limits[0] < 0:
            raise ValueError(
                f"{device.name} takes one logical device, with a positive memory_limit, and got "
                f"{logical_devices}. For several devices without cards, set KERMES_BACKEND=host "
                f"and KERMES_HOST_DEVICES"
            )
        size = ctypes.c_int64(int(limits[0] * MEBIBYTE))
        adapter().kermes_tensorflow_limit_memory(devices.index(device), size)
        self._configurations[device] = logical_devices
        return None

    get_virtual_device_configuration = get_logical_device_configuration
    set_virtual_device_configuration = set_logical_device_configuration

    def get_memory_info(self, original: Function, device: str) -> Any:
        if (ordinal := ordinal_of(device)) is None:
            return original(device)
        use = (ctypes.c_int64 * 2)()
        adapter().kermes_tensorflow_memory_use(ordinal, use)
        return {"current": use[0], "peak": use[1]}

    def get_memory_usage(self, original: Function, device: str) -> Any:
        return self.get_memory_info(lambda other: {"current": original(other)}, device)["current"]

    def reset_memory_stats(self, original: Function, device: str) -> None:
        if (ordinal := ordinal_of(device)) is None:
            original(device)
        else:
            adapter().kermes_tensorflow_reset_peak_memory(ordinal)


def enter_device(original: Function, owner: Any, device: Any) -> Any:
    """GPU:1 is KERMES:1. Soft placement would put it on the first device."""
    name = device.to_string() if isinstance(device, tf.DeviceSpec) else device
    if (
        not isinstance(name, str)
        or "GPU" not in name.upper()
        or config.list_physical_devices("GPU")
    ):
        return original(owner, device)
    spec = tf.DeviceSpec.from_string(name)
    count = len(config.get_visible_devices(DEVICE_TYPE))
    if spec.device_type != "GPU" or not count:
        return original(owner, device)
    if spec.job in (None, "localhost") and (spec.device_index or 0) >= count:
        warnings.warn(f"There is no {name}: Kermes has {count} visible devices", stacklevel=4)
    return original(owner, spec.replace(device_type=DEVICE_TYPE).to_string())


def initialize() -> None:
    habits = Habits()
    names = [name for name in vars(Habits) if not name.startswith("_")]
    for module_name, module in list(sys.modules.items()):
        if PUBLIC_MODULE.fullmatch(module_name):
            for name in names:
                if hasattr(module, name):
                    replace(module, name, getattr(habits, name))
    replace(context.Context, "device", enter_device)
    replace(tf.Graph, "device", enter_device)
