"""The Python side of the TensorFlow adapter, which stands in for some of TensorFlow's functions.

The adapter calls `initialize` once it has added its device, at the end of `import tensorflow`.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from kermes import _NATIVE, _frameworks

DEVICE_TYPE = "KERMES"

Function = Callable[..., Any]


@functools.cache
def adapter() -> ctypes.CDLL:
    return ctypes.CDLL(str(_NATIVE / "lib" / "libkermes_tensorflow.so"))


def stand_in(method: Function, original: Function) -> Function:
    @functools.wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        return method(original, *args, **kwargs)

    return function


def replace(owner: Any, name: str, method: Function) -> None:
    """`method` takes what it replaces, and then that function's arguments."""
    setattr(owner, name, stand_in(method, getattr(owner, name)))


def initialize() -> None:
    if note := _frameworks.beside_tensorflow_rocm():
        print(f"kermes: {note}", file=sys.stderr)
    from kermes._tensorflow import habits, keras, strategies, workarounds  # They import this.

    # Nothing is asked of TensorFlow here: it is in the middle of loading the plugin.
    for module in (habits, workarounds, strategies, keras):
        module.initialize()
