"""What users exported with an earlier release still runs. The files are in tests/stored/."""

from pathlib import Path

import jax
import pytest
import stored_program
from kermes._linalg import TARGETS

EXPORTS = sorted((Path(__file__).parents[1] / "stored").glob("*.exported"))


@pytest.mark.parametrize("file", EXPORTS, ids=lambda file: file.name)
def test_an_export_gives_the_right_results(file, device):
    exported = jax.export.deserialize(bytearray(file.read_bytes()))
    assert abs(exported.call(stored_program.X)).max() < 1e-5


def test_every_call_that_can_be_exported_has_been():
    stored = b"".join(file.read_bytes() for file in EXPORTS)
    assert not [target for target in TARGETS if target.encode() not in stored]
