"""The options that follow from `jax.distributed.initialize`."""

import os
import socket

from kermes._jax import registration


def create_options() -> dict[str, str]:
    """A variable that the user has set wins over each."""
    options = {}
    coordinator, cards = registration.distributed_setting() or (None, "all")
    if coordinator and (address := address_towards(coordinator)):
        options["listen_address"] = address
    # Under Slurm or Open MPI, JAX assigns cards even on a machine that has none.
    has_cards = os.access("/dev/kfd", os.F_OK) or os.environ.get("KERMES_BACKEND") == "nvidia"
    if cards != "all" and has_cards:
        options["visible_devices"] = cards
    return {n: value for n, value in options.items() if not os.environ.get(f"KERMES_{n.upper()}")}


def address_towards(coordinator: str) -> str | None:
    """This machine's end of the route to HOST:PORT. To connect a UDP socket sends nothing."""
    host, _, port = coordinator.rpartition(":")
    try:
        routes = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_DGRAM)
        family, kind, _, _, destination = min(routes, key=lambda route: route[0] != socket.AF_INET)
        with socket.socket(family, kind) as probe:
            probe.connect(destination)
            return str(probe.getsockname()[0])
    except OSError:
        return None
