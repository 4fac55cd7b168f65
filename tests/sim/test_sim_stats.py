"""The file that --stats writes."""

import json

import pytest

ADD = "alloc a device 1024\ndispatch add 1024 a a a\nwait\n"


@pytest.fixture
def kernels(tmp_path):
    def read():
        entries = json.loads((tmp_path / "stats.json").read_text())["kernels"]
        by_name = {entry["name"]: entry for entry in entries}
        assert len(by_name) == len(entries)
        return by_name

    return read


def test_counts(card, kernels):
    card.values(f"{ADD}{ADD}dispatch large_scratch 128 a\nwait", "--stats", "stats.json")
    found = kernels()
    assert {name: entry["runtime"] for name, entry in found.items()} == {
        "rocr_blit": True,
        "add": False,
        "large_scratch": False,
    }
    assert found["large_scratch"]["scratch_bytes"] >= 4096

    add = found["add"]
    waves = 2 * 1024 // card.wave_size
    per_wave, remainder = divmod(add.pop("instructions"), waves)
    assert remainder == 0
    assert 8 <= per_wave <= 32
    assert add.pop("vgprs") in (8, 16)
    assert add == {
        "name": "add",
        "runtime": False,
        "scratch_bytes": 0,
        "launches": 2,
        "barrier_bits": 2,
        "matrix_instructions": 0,
        "bytes_read": 2 * 2 * 4096 + waves * 24,  # Each wave also loads the three arguments.
        "bytes_written": 2 * 4096,
        "cache_lines": 2 * 3 * 4096 // 128,
        "lds_bank_conflicts": 0,
    }


def test_processes_add_up(card, kernels, tmp_path):
    (tmp_path / "script").write_text(card.load + ADD * 20)
    command = 'cd /; for i in 1 2 3; do "$0" < "$1" & done; wait'
    arguments = ["sh", "-c", command, card.program, tmp_path / "script"]
    card.sim(card.target, "--stats", "stats.json", "--", *arguments)
    assert kernels()["add"]["launches"] == 60
    assert kernels()["add"]["bytes_written"] == 60 * 4096


def test_a_process_that_crashes_is_counted(card, kernels):
    result = card.run(f"{ADD}print a 1", "--set", "bar=small", "--stats", "stats.json")
    assert result.returncode < 0
    assert kernels()["add"]["launches"] == 1
