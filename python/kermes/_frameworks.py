"""Which versions of the frameworks Kermes supports, and which are installed. Imports none."""

import json
import re
from importlib import metadata
from typing import NamedTuple

OLDEST_JAX, NEWEST_JAX = "0.10.2", "0.12"
# A test holds these to kReleases in src/tensorflow/abi.h.
TENSORFLOW_VERSIONS = ("2.19", "2.20", "2.21", "2.22")

# The distributions that provide the module `tensorflow`.
_TENSORFLOWS = ("tensorflow-rocm", "tensorflow", "tensorflow-cpu", "tf-nightly", "tf-nightly-cpu")

# Each of these is a heading of docs/troubleshooting.md.
FRAMEWORK_VERSION = "framework-version"
TWO_PLUGINS = "two-plugins"


class Diagnosis(NamedTuple):
    name: str
    cause: str
    cure: str
    is_problem: bool

    def __str__(self) -> str:
        return f"{self.cause}. {self.cure} [{self.name}]"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _installed(*distributions: str) -> str | None:
    """The version of the first that is."""
    for name in distributions:
        for found in metadata.distributions(name=name):
            return found.version
    return None


def diagnose_jax(version: str) -> Diagnosis | None:
    cure = f"`pip install 'jax>={OLDEST_JAX},<={NEWEST_JAX}.99'`"
    if _numbers(version) < _numbers(OLDEST_JAX):
        cause = f"JAX {version} is not supported: Kermes needs {OLDEST_JAX} or later"
        return Diagnosis(FRAMEWORK_VERSION, cause, f"Run {cure}", is_problem=True)
    if _numbers(version)[:2] > _numbers(NEWEST_JAX):
        cause = f"JAX {version} is newer than any that this Kermes was tested with"
        return Diagnosis(FRAMEWORK_VERSION, cause, f"If it fails, run {cure}", is_problem=False)
    return None


def diagnose_tensorflow(version: str) -> Diagnosis | None:
    if _numbers(version)[:2] in map(_numbers, TENSORFLOW_VERSIONS):
        return None
    cause = f"TensorFlow {version} is not supported: Kermes knows {', '.join(TENSORFLOW_VERSIONS)}"
    cure = f"Run `pip install 'tensorflow=={TENSORFLOW_VERSIONS[-1]}.*'`"
    return Diagnosis(FRAMEWORK_VERSION, cause, cure, is_problem=True)


def makers_jax_plugin(platform: str) -> str | None:
    """For `rocm` or `cuda`: the name of its distribution, such as jax-rocm7-pjrt, if installed."""
    for entry in metadata.entry_points(group="jax_plugins"):
        if entry.name.startswith(f"xla_{platform}"):
            return entry.dist.name if entry.dist else entry.name
    return None


def beside_jax_plugin(rival: str, serves: bool | None = None) -> Diagnosis:
    """`serves` is whether Kermes has opened a card, if that is known."""
    outcome = {
        True: "Kermes serves the card",
        False: "Kermes found no usable card, and leaves any to it",
        None: "Kermes serves any card that it can use",
    }[serves]
    cause = f"AMD's JAX plugin ({rival}) is installed too; {outcome}"
    cure = "Choose with `export JAX_PLATFORMS=rocm` or `export JAX_PLATFORMS=kermes`"
    return Diagnosis(TWO_PLUGINS, cause, cure, is_problem=False)


def beside_tensorflow_rocm() -> Diagnosis | None:
    if not _installed("tensorflow-rocm"):
        return None
    cause = "tensorflow-rocm is installed too; Kermes serves any card that it can use"
    cure = "For AMD's device, first call `tf.config.set_visible_devices([], 'KERMES')`"
    return Diagnosis(TWO_PLUGINS, cause, cure, is_problem=False)


def report() -> str:
    """What `kermes doctor` shows of this environment, as JSON."""
    jax, tensorflow = _installed("jax"), _installed(*_TENSORFLOWS)
    rival = makers_jax_plugin("rocm")
    diagnoses = [
        diagnose_jax(jax) if jax else None,
        diagnose_tensorflow(tensorflow) if tensorflow else None,
        beside_jax_plugin(rival) if rival else None,
        beside_tensorflow_rocm(),
    ]
    return json.dumps(
        {
            "versions": {"jax": jax, "tensorflow": tensorflow},
            "diagnoses": [diagnosis._asdict() for diagnosis in diagnoses if diagnosis],
        }
    )
