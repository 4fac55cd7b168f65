"""Kermes's place among JAX's back ends."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from kermes._jax import PLATFORM, feature, private


def _registration() -> Any:
    return private("xla_bridge")._backend_factories[PLATFORM]


@feature("it cannot be used")
def register(library: Path, priority: int, options: Callable[[], dict[str, str]]) -> None:
    private("xla_bridge").register_plugin(
        PLATFORM, library_path=str(library), priority=priority, options=options
    )


@feature("several machines need KERMES_LISTEN_ADDRESS, and local_device_ids is ignored")
def distributed_setting() -> tuple[str, str] | None:
    """The coordinator's address and this process's cards, if there is a coordinator."""
    state = private("distributed").global_state
    if state.client is None:
        return None
    return state.coordinator_address, jax.config.values["jax_rocm_visible_devices"]


@feature("only KERMES_BACKEND selects an NVIDIA card")
def has_nvidia_card() -> bool:
    return bool(private("hardware_utils").has_visible_nvidia_gpu())


@feature("JAX's CPU back end may listen on the network")
def keep_cpu_off_the_network() -> None:
    jax.config.update("jax_cpu_collectives_implementation", None)  # type: ignore[no-untyped-call]


@feature("donated buffers are not reused")
def enable_donation() -> None:
    private("interpreters.mlir")._platforms_with_donation.append(PLATFORM)


@feature("a forked child that compiles may hang")
def refuse_to_compile(reason: str) -> None:
    """jaxlib compiles on threads that a forked child lacks, so the call never reaches Kermes."""

    def guarded(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(client: Any, *args: Any, **kwargs: Any) -> Any:
            if client._raw_platform == PLATFORM:
                raise jax.errors.JaxRuntimeError(f"FAILED_PRECONDITION: {reason}")
            return method(client, *args, **kwargs)

        return call

    client_type = private("lib").xla_client.Client
    for name in ("compile", "compile_and_load", "deserialize_executable"):
        setattr(client_type, name, guarded(getattr(client_type, name)))


@feature("JAX calls it experimental")
def drop_experimental_warning() -> None:
    _registration().experimental = False


@feature(f"a GPU is used only with JAX_PLATFORMS={PLATFORM}")
def after_other_plugins(action: Callable[[], None]) -> None:
    """JAX loads the installed plugins in no fixed order, and then those that a variable names."""
    bridge = private("xla_bridge")
    load_named = bridge.register_pjrt_plugin_factories_from_env

    def load_named_and_act() -> None:
        load_named()
        action()

    bridge.register_pjrt_plugin_factories_from_env = load_named_and_act


@feature(f"a GPU is used only with JAX_PLATFORMS={PLATFORM}")
def start_early(priority_for: Callable[[list[jax.Device] | Exception], int]) -> None:
    """Creates the client now, and sets its priority from its devices or its failure.

    JAX reads all priorities before it creates any client. It is handed this same client next, so
    the devices are opened once. A failure reaches only those who ask for the platform by name.
    """
    registration = _registration()
    create = registration.factory
    registration.fail_quietly = True
    try:
        unclaimed = [create()]
    except RuntimeError as error:
        registration.priority = priority_for(error)
        return
    registration.priority = priority_for(unclaimed[0].devices())
    registration.factory = lambda: unclaimed.pop() if unclaimed else create()
