"""What the plugin makes of older, corrupt and unsupported programs."""

import ctypes
import inspect
import random

import jax
import jax.numpy as jnp
import kermes
import numpy as np
import pytest
from jax import lax
from jaxlib import _jax

INVALID_ARGUMENT, UNIMPLEMENTED = 3, 12


class PluginError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class Client:
    """Calls the C API directly, since JAX would parse and rewrite the bytes on their way in."""

    # Positions in PJRT_Api, after its five words of header.
    ERROR_DESTROY, ERROR_MESSAGE, ERROR_CODE, EVENT_DESTROY, EVENT_AWAIT = 0, 1, 2, 5, 8
    CREATE, DESTROY, COMPILE = 10, 11, 20
    EXECUTABLE_DESTROY, EXECUTE, BUFFER_DESTROY, TO_HOST = 50, 55, 58, 70

    def __init__(self):
        library = ctypes.CDLL(str(kermes._NATIVE / "lib" / "libkermes.so"))
        library.GetPjrtApi.restype = ctypes.POINTER(ctypes.c_void_p)
        self.api = library.GetPjrtApi()
        self.handle = self.call(self.CREATE, *[0] * 9)[6]

    @staticmethod
    def struct(*fields):
        """Every field that is used here is one word wide."""
        return np.array([8 * (2 + len(fields)), 0, *fields], np.uint64)

    def invoke(self, entry, *fields):
        args = self.struct(*fields)
        function = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(self.api[5 + entry])
        return function(args.ctypes.data), args[2:].tolist()

    def call(self, entry, *fields):
        error, fields = self.invoke(entry, *fields)
        if not error:
            return fields
        _, (_, code) = self.invoke(self.ERROR_CODE, error, 0)
        _, (_, text, size) = self.invoke(self.ERROR_MESSAGE, error, 0, 0)
        message = ctypes.string_at(text, size).decode()
        self.invoke(self.ERROR_DESTROY, error)
        raise PluginError(code, message)

    def compile(self, code, kind=b"mlir"):
        code, kind = np.frombuffer(code, np.uint8), np.frombuffer(kind, np.uint8)
        program = self.struct(code.ctypes.data, code.size, kind.ctypes.data, kind.size)
        return self.call(self.COMPILE, self.handle, program.ctypes.data, 0, 0, 0)[4]

    def run(self, code, like):
        """For a program with no arguments and one result."""
        executable = self.compile(code)
        outputs, result = np.zeros(1, np.uint64), np.empty_like(like)
        lists = np.array([outputs.ctypes.data], np.uint64)
        self.call(self.EXECUTE, executable, 0, 0, 1, 0, lists.ctypes.data, 0, 0)
        event = self.call(self.TO_HOST, outputs[0], 0, result.ctypes.data, result.nbytes, 0)[4]
        self.call(self.EVENT_AWAIT, event)
        self.call(self.EVENT_DESTROY, event)
        self.call(self.BUFFER_DESTROY, outputs[0])
        self.call(self.EXECUTABLE_DESTROY, executable)
        return result


@pytest.fixture(scope="module")
def client():
    client = Client()
    yield client
    client.call(client.DESTROY, client.handle)


def serialise(function, version="1.17.0"):
    return _jax.mlir.serialize_portable_artifact(
        jax.jit(function).lower().compiler_ir(), version, True
    )


def versioned_ops():
    """Uses the ops whose encoding has changed since StableHLO 1.0."""
    x = jnp.arange(12.0).reshape(3, 4) / 16
    rows = jnp.array([[2, 0], [1, 3], [3, 2]])
    picked = jax.vmap(lambda row, at: row[at])(x, rows)
    x = jax.vmap(lambda row, at, new: row.at[at].add(new))(x, rows, jnp.tan(picked))
    for function in (jnp.exp, jnp.log, jnp.expm1, jnp.log1p, jnp.sin, jnp.cos, jnp.tanh):
        x = function(x)
    return lax.erf(jnp.cbrt(x)) @ (jnp.sqrt(x) + lax.rsqrt(x)).T


def small_loop():
    return lax.fori_loop(0, 3, lambda i, x: x[::-1] * x[i] + x.sum(), jnp.arange(4.0))


@pytest.mark.parametrize("minor", [0, 1, 4, 6, 9, 10, 13, 14, 17])
def test_reads_each_version(client, minor):
    with jax.default_device(jax.devices("cpu")[0]):
        expected = np.asarray(jax.jit(versioned_ops)())
    actual = client.run(serialise(versioned_ops, f"1.{minor}.0"), expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_reads_text(client):
    actual = client.run(jax.jit(small_loop).lower().as_text().encode(), np.empty(4, np.float32))
    with jax.default_device(jax.devices("cpu")[0]):
        np.testing.assert_array_equal(actual, small_loop())


def test_refuses_what_is_neither_text_nor_a_portable_artifact(client):
    module = jax.jit(small_loop).lower().compiler_ir()
    for code, message in [
        (b"", "no main function"),
        (b"not a program", ":1:1: expected an op"),
        (jax.interpreters.mlir.module_to_bytecode(module), "portable artifact"),
    ]:
        with pytest.raises(PluginError, match=message) as raised:
            client.compile(code)
        assert raised.value.code == INVALID_ARGUMENT


def test_a_message_is_utf8_whatever_it_quotes(client):
    whole = "é€😀".encode()
    broken = b"\xff\xc0\x80\xe0\x80\x80\xed\xa0\x80\xf4\x90\x80\x80\xf0\x9f\x98"
    with pytest.raises(PluginError) as raised:
        client.compile(b"", whole + broken)
    assert (whole + broken).decode(errors="backslashreplace") in str(raised.value)


def test_refuses_every_truncation(client):
    code = serialise(small_loop)
    for size in range(4, len(code)):
        with pytest.raises(PluginError, match="malformed MLIR bytecode") as raised:
            client.compile(code[:size])
        assert raised.value.code == INVALID_ARGUMENT


def test_blames_the_program_for_a_corrupt_byte(client):
    code = serialise(small_loop)
    generator = random.Random(0)
    refusals = []
    for _ in range(100):
        corrupt = bytearray(code)
        corrupt[generator.randrange(code.index(b"builtin"))] ^= 1 << generator.randrange(8)
        try:
            client.call(client.EXECUTABLE_DESTROY, client.compile(corrupt))
        except PluginError as error:
            refusals.append(error)
    assert refusals
    assert not [e for e in refusals if e.code not in (INVALID_ARGUMENT, UNIMPLEMENTED)]


UNSUPPORTED = {
    "the target my_kernel": lambda x: jax.ffi.ffi_call("my_kernel", x)(x),
}


@pytest.mark.parametrize(("what", "function"), UNSUPPORTED.items(), ids=list(UNSUPPORTED))
def test_names_what_is_unsupported_and_its_line(what, function):
    _, line = inspect.getsourcelines(function)
    x = jax.device_put(np.eye(2, dtype=np.float32), jax.devices("kermes")[0])
    message = rf"UNIMPLEMENTED.*{what} is not supported at .*test_import_errors.py:{line}\b"
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        jax.jit(function)(x)
