"""Faults while running: each is an exception, after which the next computation works or fails."""

import pytest
from fresh_process import run_jax

CARD = {"cards": "gfx1100"}
HOST = {"KERMES_BACKEND": "host"}

# Seconds after which a card counts as hung. The healthy work beside it takes milliseconds.
TIMEOUT = "10"


def test_running_out_of_memory_names_the_largest_buffers():
    script = """
    def upload(mebibytes):
        return jax.device_put(np.ones(mebibytes << 18, np.float32))

    held = [upload(12), upload(20), upload(12)]
    with pytest.raises(jax.errors.JaxRuntimeError) as raised:
        upload(30)
    message = str(raised.value)
    assert message.startswith("RESOURCE_EXHAUSTED") and "gfx1100" in message
    assert "30 MiB were asked for, with 44 MiB in use" in message
    assert "The largest buffers: 20 MiB, 2 of 12 MiB." in message
    held.pop(1)
    assert upload(30)[-1] == held[0][-1] == 1

    # The cache of a card that was filled to the brim gives way to new code.
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        while True:
            held.append(upload(1))
    held.clear()
    assert (jnp.arange(3) * 7).tolist() == [0, 7, 14]
    """
    run_jax(script, cards="gfx1100 memory=64M")


@pytest.mark.parametrize(
    ("fault", "message", "spares_other_cards"),
    [
        ("memory", "INTERNAL: .*memory fault at address 0xdead000.*KERMES_ALLOCATOR", False),
        ("instruction", "INTERNAL: .*gfx1100 stopped.*ILLEGAL_INSTRUCTION", True),
        ("lost", "INTERNAL: .*a card was lost.*dmesg", False),
        (
            "hang",
            f"DEADLINE_EXCEEDED: .*gfx1100 finished nothing for {TIMEOUT} s.*KERMES_TIMEOUT",
            True,
        ),
    ],
)
def test_a_fault_fails_its_result_and_all_later_work(fault, message, spares_other_cards):
    script = f"""
    def fails(action):
        with pytest.raises(jax.errors.JaxRuntimeError, match={message!r}):
            action().tolist()

    first, second = jax.devices()
    double = jax.jit(lambda x: x * 2)
    x = double(np.arange(3))
    assert x.tolist() == [0, 2, 4]
    struck = double(x)
    fails(lambda: struck - 1)  # Its code goes to a card that may never take it.
    fails(lambda: struck)
    fails(lambda: double(np.arange(3)))

    elsewhere = lambda: double(jax.device_put(np.arange(3), second))
    if {spares_other_cards}:
        assert elsewhere().tolist() == [0, 2, 4]
    else:
        fails(elsewhere)
    assert double(jax.device_put(np.arange(3), jax.devices("cpu")[0])).tolist() == [0, 2, 4]
    """
    timeout = TIMEOUT if fault == "hang" else "0"
    run_jax(script, cards=f"gfx1100:2 fault={fault}:2", KERMES_TIMEOUT=timeout)


PRESS = """
    import gc, signal, threading, time
    from waiting import press_ctrl_c_while_waiting_for
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    gc.disable()  # Python drops a KeyboardInterrupt that lands in JAX's callback for collections.
"""


WHILE = "lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x)"
COUNTED = "lambda x: jax.lax.fori_loop(0, 2**31 - 1, lambda _, x: jnp.sin(x), x)"
ONE_KERNEL = "lambda x: jnp.sin(x[:, None, None] * x[:, None] + x).sum((1, 2))"


@pytest.mark.parametrize(
    ("machine", "endless"),
    [(HOST, WHILE), (CARD, WHILE), (CARD, COUNTED), (CARD, ONE_KERNEL)],
    ids=["host", "card", "card_with_a_full_queue", "card_in_one_kernel"],
)
def test_ctrl_c_cancels_a_long_computation_and_nothing_else(machine, endless):
    script = f"""{PRESS}
    before = jnp.arange(3) + 1
    x = jnp.full(2**14, 0.5).block_until_ready()
    result = jax.jit({endless})(x)
    uploaded = jax.device_put(np.arange(3))
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_while_waiting_for(result)

    assert (before * uploaded).tolist() == [0, 2, 6]
    for cancelled in (result, result + 1):
        with pytest.raises(jax.errors.JaxRuntimeError, match="CANCELLED: .*Ctrl-C"):
            cancelled.tolist()
    """
    assert run_jax(script, **machine).stderr == ""


@pytest.mark.parametrize("machine", [HOST, CARD], ids=["host", "card"])
def test_ctrl_c_spares_short_steps(machine):
    """So that `except KeyboardInterrupt` can save a checkpoint."""
    script = f"""{PRESS}
    step = jax.jit(lambda x, n: jax.lax.fori_loop(0, n, lambda _, x: x + 1, x), donate_argnums=0)

    # The steps grow until those that are left at the signal outlast the 3 s that one may take.
    # So each takes about a hundredth of that, however fast or busy the machine is.
    trips, seconds = 1, 0
    while seconds < 3.5:
        states = [step(jnp.zeros(2**13, int), trips)]
        for _ in range(99):
            states.append(step(states[-1].copy(), trips))
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        pressed = time.monotonic()
        states[-1].block_until_ready()
        seconds = time.monotonic() - pressed
        assert np.asarray(states[-1])[0] == len(states) * trips
        trips = 1 + int(trips * 4.5 / max(seconds, 0.5))
    """
    run_jax(script, **machine)


def test_ctrl_c_is_left_to_a_handler_of_the_programs():
    script = f"""{PRESS}
    import ctypes
    pressed = threading.Event()
    for number in signal.SIGINT, signal.SIGUSR1:
        signal.signal(number, lambda *_: pressed.set())
    result = jax.jit(lambda x: jax.lax.while_loop(lambda x: x < 2, jnp.sin, x))(0.5)
    signal.raise_signal(signal.SIGINT)
    assert pressed.is_set()

    # Nothing stands before Python's own handler, so the signal cannot have reached Kermes.
    handler = ctypes.pythonapi.PyOS_getsig
    handler.restype = ctypes.c_void_p
    assert handler(signal.SIGINT) == handler(signal.SIGUSR1)
    time.sleep(4)  # Kermes would have cancelled it after 3 s.
    assert not result.is_ready()
    """
    run_jax(script, cards="gfx1100 fault=hang")


@pytest.mark.parametrize("is_dead", [False, True], ids=["busy", "dead"])
def test_exit_leaves_the_kernels_that_are_on_the_card(is_dead):
    script = f"""
    from waiting import threads, wait_until, wait_until_computing
    x = jax.device_put(np.ones(2**14, np.float32))
    add, long = (jax.jit(f).lower(x).compile() for f in (lambda x: x + 1, {ONE_KERNEL}))
    x = add(add(x)).block_until_ready()
    queues = threads("kermes-sim").keys()
    result = add(long(x))
    if {is_dead}:
        wait_until(lambda: queues - threads("kermes-sim").keys())  # A hung queue's thread ends.
    else:
        wait_until_computing()
    assert not result.is_ready()
    """
    assert run_jax(script, cards="gfx1100 fault=hang:3" if is_dead else "gfx1100").stderr == ""


def test_exit_waits_for_a_kernel_that_the_driver_cannot_preempt():
    """Removing its queue would make the driver reset the card."""
    script = f"""
    import ctypes
    x = jax.device_put(np.ones(2**7, np.float32))
    sum_of_sines = jax.jit({ONE_KERNEL})
    results = [sum_of_sines(x) for _ in range(8)]
    results[0].block_until_ready()
    assert not results[-1].is_ready()
    ctypes.CDLL(None).exit(0)  # Python's own way out takes as long as the kernels.
    """
    assert run_jax(script, cards="gfx1100 preemption=off").stderr == ""
