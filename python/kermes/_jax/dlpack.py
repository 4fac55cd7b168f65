"""jaxlib exports only the memory of platforms that it knows, so Kermes's arrays go by the host."""

from typing import Any

import jax
import numpy as np

from kermes._jax import PLATFORM, feature, is_card, private


def _device_of(array: Any) -> Any:
    """Its one device, if that is Kermes's."""
    device, *others = array.devices()
    return device if not others and device.client._raw_platform == PLATFORM else None


@feature("its arrays cannot be exported by DLPack")
def export_through_the_host() -> None:
    array_type, host = private("array").ArrayImpl, (private("typing").DLDeviceType.kDLCPU, 0)
    export, locate = array_type.__dlpack__, array_type.__dlpack_device__

    def dlpack(array: Any, *, copy: bool | None = None, **options: Any) -> Any:
        device = _device_of(array)
        if not device:
            return export(array, copy=copy, **options)
        if tuple(options.get("dl_device") or host) != host:
            raise BufferError("Kermes exports arrays only to the CPU. Move the tensor afterwards.")
        if copy is False and is_card(device):
            raise BufferError("Kermes exports a card's array by a copy. Leave out copy=False.")
        if copy is False:
            return np.asarray(array).__dlpack__(copy=False, **options)
        # The consumer may write to it, so it must not be the copy that the array keeps for itself.
        with jax.enable_x64(True):
            own = jax.device_put(np.array(array), jax.local_devices(backend="cpu")[0])
        return export(own, max_version=options.get("max_version"))

    array_type.__dlpack__ = dlpack
    array_type.__dlpack_device__ = lambda array: host if _device_of(array) else locate(array)
