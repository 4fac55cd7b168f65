"""To libraries a card is a `gpu` and the host a `cpu`, since they raise on any other name.

JAX picks lowerings by the name that the plugin gives in C, which stays `kermes`.
"""

from functools import wraps
from typing import Any

from jax.stages import Traced

from kermes._jax import PLATFORM, feature, is_card, private


class _Platform(str):
    """A usual name, said of Kermes. JAX passes some back, to ask which lowerings they stand for."""


_GPU, _CPU = _Platform("gpu"), _Platform("cpu")


class _Gfx(str):
    """An AMD card's `compute_capability`, such as "gfx942".

    Libraries that know only NVIDIA's take it for a number. It has none of those cards' features.
    """

    def __float__(self) -> float:
        return 0.0


@feature("libraries do not take its cards for GPUs")
def report_usual_platforms() -> None:
    xla = private("lib").xla_client

    def usual(name: str, client: Any) -> str:
        # A client that only compiles, for a card that is absent, has a type of its own.
        if name != PLATFORM or type(client) is not xla.Client:
            return name
        return _GPU if is_card(client.local_devices()[0]) else _CPU

    of_client, of_device = xla.Client.platform.fget, xla.Device.platform.fget
    of_memory, array = xla.Memory.platform.fget, private("array").ArrayImpl
    of_array = array.platform
    xla.Client.platform = property(lambda self: usual(of_client(self), self))
    xla.Device.platform = property(lambda self: usual(of_device(self), self.client))
    xla.Memory.platform = property(
        lambda self: usual(of_memory(self), self.addressable_by_devices()[0].client)
    )
    array.platform = lambda self: usual(of_array(self), next(iter(self.devices())).client)

    def compute_capability(device: Any) -> Any:
        value = device.__getattr__("compute_capability")
        return _Gfx(value) if of_device(device) == PLATFORM and value.startswith("gfx") else value

    xla.Device.compute_capability = property(compute_capability)


@feature('jax.devices("gpu") does not find its cards')
def answer_to_usual_platforms() -> None:
    bridge = private("xla_bridge")
    canonicalize, get_backend = bridge.canonicalize_platform, bridge._get_backend_uncached

    def kind() -> str:
        client = bridge.backends().get(PLATFORM)
        return str(client.local_devices()[0].device_kind) if client else ""

    # Not `rocm` or `cuda`: a program that is exported for those must get their lowerings.
    def canonicalize_platform(platform: str) -> Any:
        is_ours = isinstance(platform, _Platform) or (
            platform == "gpu" and kind().startswith(("gfx", "sm_"))
        )
        return PLATFORM if is_ours else canonicalize(platform)

    def get_backend_uncached(platform: Any = None) -> Any:
        platform = platform or bridge._XLA_BACKEND.value or bridge._PLATFORM_NAME.value or None
        if isinstance(platform, str):
            platform = str(platform)  # JAX caches by its value, and "cpu" is XLA's back end.
            prefix = {"rocm": "gfx", "cuda": "sm_"}.get(platform)
            if prefix and kind().startswith(prefix) and platform not in bridge._backend_factories:
                platform = PLATFORM
        return get_backend(platform)

    bridge.canonicalize_platform = canonicalize_platform
    bridge._get_backend_uncached = get_backend_uncached


@feature("a device's platform cannot be given to register_lowering or to jax.export")
def take_platforms_back() -> None:
    bridge = private("xla_bridge")
    expand, lower = bridge.expand_platform_alias, Traced.lower

    # Other devices of that name are meant too: the caller cannot tell them apart.
    def expand_platform_alias(platform: str) -> Any:
        return [*expand(platform), *([PLATFORM] if isinstance(platform, _Platform) else [])]

    @wraps(lower)
    def lower_for(traced: Any, *, lowering_platforms: Any = None, **options: Any) -> Any:
        ours = lowering_platforms and tuple(
            PLATFORM if isinstance(x, _Platform) else x for x in lowering_platforms
        )
        return lower(traced, lowering_platforms=ours, **options)

    bridge.expand_platform_alias = expand_platform_alias
    Traced.lower = lower_for  # type: ignore[method-assign, assignment]
