"""Kermes runs stock JAX and TensorFlow on AMD GPUs. They find it: there is nothing to import."""

from pathlib import Path

_NATIVE = Path(__file__).with_name("native")
