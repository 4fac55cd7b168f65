"""Arrays that move between processes are matched by their order, so all must keep to one."""

from typing import Any

from kermes._jax import PLATFORM, feature, private


@feature("one device_put must not move arrays of several shardings between processes")
def keep_in_order() -> None:
    """jaxlib groups a call's arrays by their devices, in a hash table whose order differs."""
    client = private("lib").xla_client
    copy = client.batched_copy_array_to_devices_with_sharding

    def copy_in_order(arrays: Any, devices: Any, shardings: Any, semantics: Any) -> Any:
        crosses = any(
            not (x.is_fully_addressable and sharding.is_fully_addressable)
            and next(iter(sharding.device_set)).client._raw_platform == PLATFORM
            for x, sharding in zip(arrays, shardings, strict=True)
        )
        if not crosses:
            return copy(arrays, devices, shardings, semantics)
        each = zip(arrays, devices, shardings, semantics, strict=True)
        return [copy(*([part] for part in parts))[0] for parts in each]

    client.batched_copy_array_to_devices_with_sharding = copy_in_order
