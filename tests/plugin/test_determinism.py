"""Requests for determinism. A simulated card's seed decides the order in which its threads run."""

import re
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from fresh_process import run_fresh, run_jax

XLAS_FLAGS = ["xla_gpu_deterministic_ops", "xla_gpu_exclude_nondeterministic_ops"]

PRELUDE = """
import pickle, zlib
from jax.experimental import serialize_executable
random = np.random.default_rng(0)
arguments = random.standard_normal((600, 8), np.float32), random.integers(0, 3, 600)
def jitted(**options):
    return jax.jit(lambda x, ids: jax.ops.segment_sum(x, ids, 3), compiler_options=options or None)
def show(function):
    print(zlib.crc32(np.asarray(function(*arguments))))
"""


def run(script, seed=0, **variables):
    return run_jax(PRELUDE + script, cards=f"gfx1100 seed={seed}", **variables)


@pytest.fixture(scope="module")
def ordered():
    return run("show(jitted())", KERMES_DETERMINISTIC="true").stdout.strip()


def test_a_compiler_option_reaches_its_program_alone(ordered):
    requests = [{name: True} for name in ["deterministic", *XLAS_FLAGS]] + [{XLAS_FLAGS[0]: "true"}]
    script = f"for options in {[{}, *requests, {'deterministic': False}]}: show(jitted(**options))"
    before, *asked, after = run(script, seed=1).stdout.split()
    assert set(asked) == {ordered}
    assert ordered not in (before, after)


@pytest.mark.parametrize("flag", XLAS_FLAGS)
def test_xlas_flag_arrives_in_the_compile_options(ordered, flag):
    script = "import os; jitted().lower(*arguments).compile(); del os.environ['XLA_FLAGS']\n"
    assert run(script + "show(jitted())", 2, XLA_FLAGS=f"--{flag}=true").stdout.strip() == ordered


@pytest.mark.parametrize("card", ["gfx1100", "gfx942"])
def test_every_kind_of_scatter_is_right_and_repeats(card):
    script = Path(__file__).with_name("random_scatters.py")
    settings = {"KERMES_DETERMINISTIC": "true", "KERMES_ALLOCATOR": "platform"}
    runs = [run_fresh(sys.executable, script, cards=f"{card} seed={s}", **settings) for s in (0, 1)]
    assert [done.returncode for done in runs] == [0, 0], runs[0].stderr + runs[1].stderr
    assert runs[0].stdout == runs[1].stdout != ""


def test_a_stored_executable_is_deterministic_if_it_was_or_is_asked_to_be(ordered, tmp_path):
    store = """
compiled = jitted().lower(*arguments).compile()
open("{}", "wb").write(pickle.dumps(serialize_executable.serialize(compiled)))"""
    load = "show(serialize_executable.deserialize_and_load(*pickle.load(open('{}', 'rb'))))"
    asked, plain = tmp_path / "asked", tmp_path / "plain"
    run(store.format(asked), KERMES_DETERMINISTIC="true")
    done = run(load.format(asked) + store.format(plain), seed=3, KERMES_LOG="info")
    assert done.stdout.strip() == ordered
    assert "(0 new)" in re.search("compiled jit.*", done.stderr)[0]
    assert run(load.format(plain), seed=4, KERMES_DETERMINISTIC="true").stdout.strip() == ordered


def test_no_cache_offers_what_was_compiled_the_other_way(ordered, tmp_path):
    caches = {
        "KERMES_CACHE_DIR": str(tmp_path / "kermes"),
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    assert run("show(jitted())", 5, **caches).stdout.strip() != ordered
    assert run("show(jitted())", 5, KERMES_DETERMINISTIC="1", **caches).stdout.strip() == ordered
    assert len(list((tmp_path / "jax").glob("jit__lambda*-cache"))) == 2


def test_nothing_is_timed_and_no_timed_kernel_is_used(tmp_path):
    script = """
import sys
x = np.ones((128, 128), np.float32)
for options in ({}, {"deterministic": True}):
    jax.jit(lambda x: x @ x, compiler_options=options or None).lower(x).compile()
    print("next", file=sys.stderr)"""
    done = run(script, KERMES_AUTOTUNE="true", KERMES_LOG="info", KERMES_CACHE_DIR=str(tmp_path))
    tuned, untuned, _ = done.stderr.split("next\n")
    assert "timed " in tuned
    assert "timed " not in untuned and "(1 new)" in untuned


def test_rng_repeats_between_processes_but_not_between_calls():
    script = """
    draw = jax.jit(lambda: jax.lax.rng_uniform(0.0, 1.0, (4,)))
    print(draw(), draw(), sep="\\n")
    """
    settings = {"KERMES_BACKEND": "host", "KERMES_DETERMINISTIC": "true"}
    first, second = (run_jax(script, **settings).stdout.splitlines() for _ in range(2))
    assert first == second and first[0] != first[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"no_such": True}, "No such compile option: 'no_such'"),
        ({"determinstic": True}, "Kermes has 'deterministic'"),
        ({"deterministic": "perhaps"}, "'perhaps' is not a valid bool"),
        ({XLAS_FLAGS[1]: 7}, "'7' is not a valid bool"),
    ],
)
def test_a_bad_compiler_option_is_an_error(options, message):
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        jax.jit(lambda x: x + 1, compiler_options=options)(np.float32(1))


def test_xlas_other_compiler_options_are_accepted():
    options = {"xla_gpu_enable_latency_hiding_scheduler": True, "memory_fitting_effort": 0.5}
    assert jax.jit(lambda x: x + 1, compiler_options=options)(np.float32(1)) == 2
