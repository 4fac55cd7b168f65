"""Races in global memory between kernels and copies. tests/unit/sim_isa has those within one."""

import pytest

RACES = ("--set", "races=on")
START = "alloc a device 4\nalloc out host 4\n"
WRITE = "dispatch fill 4 a 21\n"
READ = "dispatch add 4 out a a\n"
COPY = "copy out a 4\n"
PRINT = "print out 4\n"


def unannounced(work):
    """The work has ended, but no signal says so."""
    return f"signals 0\n{work}ring\nsettle\nsignals 1\n"


def held_back(work):
    """The other queue has the work from the start, and may begin it when `gate` is cleared."""
    return f"swap\nand gate\n{work}ring\nswap\n"


ORDERED = {
    "a barrier bit": (WRITE + READ + "wait\n", 42),
    "a barrier bit on a packet between": (
        "signals 0\n" + WRITE + "and\nheader 0 system system\nsignals 1\n" + READ + "wait\n",
        42,
    ),
    "readers need no order": (WRITE + "and\nheader 0 system system\n" + READ * 2 + "wait\n", 42),
    "the host waits between queues": (WRITE + "wait\nswap\n" + READ + "wait\n", 42),
    "a queue waits for another": (held_back(READ) + WRITE + "notify gate\nwait\n", 42),
    "a queue waits for a value": (
        "swap\nuntil gate 1 eq 0\n" + READ + "ring\nswap\n" + WRITE + "notify gate\nwait\n",
        42,
    ),
    "the host passes a signal on": (
        held_back(READ) + WRITE + "ring\nsettle\nclear gate\nwait\n",
        42,
    ),
    "the host waits before a copy": (WRITE + "wait\n" + COPY, 21),
}

RACING = {
    "no barrier bit": ("header 0 system system\n" + WRITE + READ + "wait\n", "in the same queue"),
    "a read in another queue": (
        unannounced(WRITE) + "swap\n" + READ + "wait\n",
        "which kernel 'fill' in another queue wrote",
    ),
    "a write in another queue": (
        WRITE + "wait\n" + unannounced(READ) + "swap\n" + WRITE + "wait\n",
        "which kernel 'add' in another queue read",
    ),
    "a signal that comes before the write": (
        unannounced("notify gate\n" + WRITE) + "swap\nand gate\n" + READ + "wait\n",
        "which kernel 'fill' in another queue wrote",
    ),
    "a signal that nobody waited for": (
        "swap\n" + READ + "swap\n" + WRITE + "ring\nsettle\nswap\nwait\n",
        "which kernel 'fill' in another queue wrote",
    ),
    "a copy from what a kernel writes": (unannounced(WRITE) + COPY, "copy of 16 bytes"),
    "a copy to what a kernel reads": (
        WRITE + "wait\n" + unannounced(READ) + "copy a out 4\n",
        "which kernel 'add' in another queue read",
    ),
}


@pytest.mark.parametrize(("script", "expected"), ORDERED.values(), ids=ORDERED)
def test_ordered_work_is_no_race(card, script, expected):
    assert card.values(START + script + PRINT, *RACES) == [[expected] * 4]


@pytest.mark.parametrize(("script", "message"), RACING.values(), ids=RACING)
def test_race(card, script, message):
    _, line = card.fault(START + script + PRINT, *RACES)
    assert message in line
    assert "with nothing to order the two (a race)" in line


def test_the_settings_choose_what_is_a_race(card):
    script = "alloc a device 1\ndispatch claim 256 a\nwait\nprint a 1"
    assert card.values(script) in ([[0]], [[1]])
    assert card.values(script, *RACES, "--set", "any_writer=lai") in ([[0]], [[1]])
    _, line = card.fault(script, *RACES, "--set", "any_writer=fill")
    assert "which another workgroup wrote (a race)" in line
