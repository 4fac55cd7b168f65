"""Every use of a private name of JAX's is in this package.

These names change without notice, so each function that sets something up is one feature: where JAX
no longer has what it needs, it says what is lost, and the rest goes on.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import jax

PLATFORM = "kermes"

logger = logging.getLogger("kermes")


@contextmanager
def feature(consequence: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        logger.warning(
            "Kermes does not know the internals of JAX %s (%r), so %s. A newer Kermes may.",
            jax.__version__,
            error,
            consequence,
        )


def private(module: str) -> Any:
    return import_module(f"jax._src.{module}")


@cache
def warn_once(message: str) -> None:
    logger.warning("%s", message)


def is_card(device: Any) -> bool:
    """For one of Kermes's devices."""
    return not device.device_kind.startswith("host")


class Disguised:
    """An object of JAX's, with some attributes replaced."""

    def __init__(self, original: Any, **replacements: Any) -> None:
        vars(self).update(replacements, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def lowers_for_kermes(ctx: Any) -> bool:
    """And for no other platform, whatever a rule has been told."""
    module = getattr(ctx.module_context, "_original", ctx.module_context)
    return tuple(module.platforms) == (PLATFORM,)
