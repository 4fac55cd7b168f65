"""Serves the habits of scripts that were written for a GPU.

The adapter calls `initialize` once it has added its device, at the end of `import tensorflow`.
Of `tf.config`, only the public names are replaced, so TensorFlow's own code sees no change.
"""

import ctypes
import functools
import re
import sys
import zlib
from collections.abc import Callable
from typing import Any

from kermes import _NATIVE, _frameworks

DEVICE_TYPE = "KERMES"
ADAPTER = str(_NATIVE / "lib" / "libkermes_tensorflow.so")
# The modules behind tf.config and tf.config.experimental, and their twins in tf.compat.
PUBLIC_MODULE = re.compile(r"tensorflow\._api\..*\.config(\.experimental)?")
# These load a model into a session of their own, and read its variables as host memory.
CONVERTERS = {
    "tensorflow.compiler.mlir.lite.python.wrap_converter": "wrapped_convert",
    "tensorflow.python.pywrap_mlir": "experimental_convert_saved_model_v1_to_mlir",
}

Function = Callable[..., Any]


class Habits:
    """Each public method stands in for the function of its name, which is its first argument."""

    def __init__(self, config: Any) -> None:
        self._adapter = ctypes.CDLL(ADAPTER)
        self._list_physical = config.list_physical_devices
        self._list_logical = config.list_logical_devices
        self._get_visible = config.get_visible_devices

    def list_physical_devices(self, original: Function, device_type: str | None = None) -> Any:
        return original(self._resolve(device_type))

    def get_visible_devices(self, original: Function, device_type: str | None = None) -> Any:
        return original(self._resolve(device_type))

    def set_visible_devices(
        self, original: Function, devices: Any, device_type: str | None = None
    ) -> None:
        original(devices, self._resolve(device_type))
        visible = self._get_visible(DEVICE_TYPE)
        indices = [i for i, one in enumerate(self._list_physical(DEVICE_TYPE)) if one in visible]
        self._adapter.kermes_tensorflow_show((ctypes.c_int * len(indices))(*indices), len(indices))

    def get_device_details(self, original: Function, device: Any) -> Any:
        devices = self._list_physical(DEVICE_TYPE)
        if device not in devices:
            return original(device)
        return {"device_name": self._kind(devices.index(device))}

    def get_memory_info(self, original: Function, device: str) -> Any:
        named = re.search(r"([A-Z]+):(\d+)$", device.upper())
        if not named or self._resolve(named[1]) != DEVICE_TYPE:
            return original(device)
        if int(named[2]) >= len(self._list_logical(DEVICE_TYPE)):
            raise ValueError(f"No matching devices found for {device!r}")
        use = (ctypes.c_int64 * 2)()
        self._adapter.kermes_tensorflow_memory_use(int(named[2]), use)
        return {"current": use[0], "peak": use[1]}

    def get_memory_usage(self, original: Function, device: str) -> Any:
        return self.get_memory_info(lambda other: {"current": original(other)}, device)["current"]

    def _kind(self, index: int) -> str:
        text = ctypes.c_void_p()
        size = self._adapter.kermes_tensorflow_device_kind(index, ctypes.byref(text))
        return ctypes.string_at(text, size).decode()

    def _resolve(self, device_type: str | None) -> str | None:
        """Cards answer to "GPU", unless TensorFlow has GPUs of its own."""
        if device_type != "GPU" or self._list_physical("GPU") or self._kind(0).startswith("host"):
            return device_type
        return DEVICE_TYPE


def gather_nd(original: Function, variable: Any, indices: Any, name: str | None = None) -> Any:
    """The op that gathers straight from a variable has no kernel, and cannot leave its device."""
    if DEVICE_TYPE not in variable.device:
        return original(variable, indices, name)
    return sys.modules["tensorflow"].gather_nd(variable.value(), indices, name=name)


def set_global_seed(original: Function, context: Any, seed: Any) -> None:
    """Under jit_compile, XLA drops the seeds of random ops. Kermes gives each run one instead."""
    original(context, seed)
    start = None if seed is None else ctypes.byref(ctypes.c_uint64(zlib.crc32(str(seed).encode())))
    ctypes.CDLL(str(_NATIVE / "lib" / "libkermes.so")).kermes_restart_seeds(start)


def without_devices(original: Function, *args: Any, **kwargs: Any) -> Any:
    """A session that is opened meanwhile on this thread has only TensorFlow's own devices."""
    withhold = ctypes.CDLL(ADAPTER).kermes_tensorflow_withhold
    withhold(True)
    try:
        return original(*args, **kwargs)
    finally:
        withhold(False)


def stand_in(method: Function, original: Function) -> Function:
    @functools.wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        return method(original, *args, **kwargs)

    return function


def initialize() -> None:
    if note := _frameworks.beside_tensorflow_rocm():
        print(f"kermes: {note}", file=sys.stderr)
    # Nothing is asked of TensorFlow here: it is in the middle of loading the plugin.
    habits = Habits(sys.modules["tensorflow"].config)
    names = [name for name in vars(Habits) if not name.startswith("_")]
    for module_name, module in list(sys.modules.items()):
        if PUBLIC_MODULE.fullmatch(module_name):
            for name in names:
                if hasattr(module, name):
                    setattr(module, name, stand_in(getattr(habits, name), getattr(module, name)))
    variable = sys.modules["tensorflow.python.ops.resource_variable_ops"].BaseResourceVariable
    variable.gather_nd = stand_in(gather_nd, variable.gather_nd)
    context = sys.modules["tensorflow.python.eager.context"].Context
    context._set_global_seed = stand_in(set_global_seed, context._set_global_seed)
    for module_name, name in CONVERTERS.items():
        if converter := getattr(sys.modules.get(module_name), name, None):
            setattr(sys.modules[module_name], name, stand_in(without_devices, converter))

    from kermes._tensorflow import strategies  # It imports TensorFlow, and this module.

    strategies.initialize()
