"""Correct programs, under the real ROCr: they compute the right values and raise no alarm."""

import signal

import pytest

POISON = 0x7FFD7FFD
OUT_OF_RESOURCES = 0x1008


def words(values):
    return " ".join(map(str, values))


@pytest.mark.parametrize("bar", ["large", "small"])
def test_kernel_computes(card, bar):
    a, b = range(1000), range(7, 7007, 7)
    script = f"""
        alloc host host 1000
        alloc a device 1000
        alloc b device 1000
        alloc sum device 1000
        store host {words(a)}
        copy a host 1000
        store host {words(b)}
        copy b host 1000
        dispatch add 1000 sum a b
        wait
        copy host sum 1000
        print host 1000
    """
    assert card.values(script, "--set", f"bar={bar}") == [[8 * i + 7 for i in range(1000)]]


@pytest.mark.parametrize("engine", ["copy", "blit"])
@pytest.mark.parametrize("size", [5, 1_100_000])
def test_copies(card, engine, size):
    script = f"""
        alloc source host {size}
        alloc device device {size + 3}
        alloc target host {size}
        store source 1 2
        store source+{size - 2} 3 4
        {engine} device+3 source {size}
        {engine} target device+3 {size}
        print target 3
        print target+{size - 3} 3
    """
    assert card.values(script, "--set", "bar=small") == [[1, 2, 0], [0, 3, 4]]


def test_memory_that_rocr_pins(card):
    script = """
        alloc plain unpinned 4
        alloc device device 2
        store plain 1 2
        blit device plain 2
        blit plain+2 device 2
        print plain 4
    """
    assert card.values(script, "--set", "bar=small") == [[1, 2, 1, 2]]


def test_rings_wrap_around(card):
    launches = "".join(f"dispatch fill 1 out+{i} {i}\nwait\n" for i in range(150))
    assert card.values(f"alloc out host 150\n{launches}print out 150") == [list(range(150))]


@pytest.mark.parametrize("bar", ["large", "small"])
def test_fresh_memory_is_poisoned(card, bar):
    size = 2**31  # 8 GiB, which must cost nothing until it is written
    script = f"""
        alloc host host 3
        alloc device device {size}
        dispatch fill 1 device+{size - 2} 5
        wait
        copy host device+{size - 3} 3
        print host 3
    """
    assert card.values(script, "--set", f"bar={bar}") == [[POISON, 5, POISON]]


def test_the_cpu_reaches_device_memory_only_through_a_large_bar(card):
    script = """
        alloc device device 2
        store device 21
        dispatch add 1 device+1 device device
        wait
        print device 2
    """
    assert card.values(script, "--set", "bar=large") == [[21, 42]]
    assert card.run(script, "--set", "bar=small").returncode == -signal.SIGSEGV


def test_memory_runs_out_and_comes_back(card):
    allocate = f"alloc a device {10 * 2**20}\n"
    assert card.values(f"{allocate}free a\n{allocate}", "--set", "memory=64M") == []
    assert card.run(allocate * 2, "--set", "memory=64M").stdout == f"status {OUT_OF_RESOURCES}\n"


@pytest.mark.parametrize("first", ["small", "large"])
@pytest.mark.parametrize("second", ["small", "large"])
def test_scratch(card, first, second):
    script = f"""
        alloc out host 512
        header 0 system system
        dispatch fill 128 out+384 9
        dispatch {first}_scratch 256 out
        dispatch {second}_scratch 128 out+256
        wait
        print out 512
    """
    assert card.values(script) == [[*range(1, 257), *range(1, 129), *[9] * 128]]


def test_shared_memory(card):
    script = "alloc out host 128\ndispatch reverse 128 out\nwait\nprint out 128"
    assert card.values(script) == [list(range(127, -1, -1))]


@pytest.mark.parametrize(("kind", "after_one_signal"), [("and", 0), ("or", 5)])
def test_barrier_packets_hold_back_later_ones(card, kind, after_one_signal):
    script = f"""
        alloc out host 1
        header 0 system system
        {kind} first second
        dispatch fill 1 out 5
        ring
        settle
        print out 1
        clear first
        {"wait" if kind == "or" else "settle"}
        print out 1
        clear second
        wait
        print out 1
    """
    assert card.values(script) == [[0], [after_one_signal], [5]]


@pytest.mark.parametrize(
    ("condition", "too_early", "in_time"),
    [("15 eq 2", 3, 18), ("15 ne 1", 17, 2), ("255 lt 1", 1, 0), ("255 gte 4", 3, 4)],
)
def test_a_barrier_value_packet_waits_for_its_condition(card, condition, too_early, in_time):
    script = f"""
        alloc out host 1
        set gate {too_early}
        until gate {condition}
        dispatch fill 1 out 5
        ring
        settle
        print out 1
        set gate {in_time}
        wait
        print out 1
    """
    assert card.values(script) == [[0], [5]]


def test_a_barrier_value_packet_needs_a_known_condition(card):
    assert "unknown condition" in card.fault("until gate 1 reserved 1\nwait")[1]


def test_code_can_be_unloaded_and_rocr_restarted(card):
    launch = "alloc out host 1\ndispatch fill 1 out 3\nwait\nprint out 1\n"
    script = f"{launch}unload\n{card.load}{launch}restart\n{card.load}{launch}"
    assert card.values(script) == [[3]] * 3


def test_a_running_kernel_is_abandoned_with_its_queue(card):
    assert card.values("alloc flag host 2\ndispatch spin 1 flag\nring\nawait flag+1") == []
