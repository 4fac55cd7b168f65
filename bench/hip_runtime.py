"""As much of HIP as it takes to compile and launch a kernel. Its libraries must be on the path."""

from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p, create_string_buffer, pointer
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

HIP, COMPILER = CDLL("libamdhip64.so"), CDLL("libhiprtc.so")


def call(name: str, *arguments: object) -> None:
    library = COMPILER if name.startswith("hiprtc") else HIP
    if status := getattr(library, name)(*arguments):
        raise RuntimeError(f"{name} failed with status {status}")


def create(name: str, *arguments: object) -> c_void_p:
    """For the functions that return a handle through their first parameter."""
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def compile_source(source: str, card: str) -> bytes:
    program = create("hiprtcCreateProgram", source.encode(), b"kernels.hip", 0, None, None)
    call("hiprtcCompileProgram", program, 1, (c_char_p * 1)(f"--offload-arch={card}".encode()))
    size = c_size_t()
    call("hiprtcGetCodeSize", program, byref(size))
    code = create_string_buffer(size.value)
    call("hiprtcGetCode", program, code)
    return code.raw


def load(code: bytes, name: str) -> c_void_p:
    return create("hipModuleGetFunction", create("hipModuleLoadData", code), name.encode())


def upload(array: Array) -> c_void_p:
    address = create("hipMalloc", c_size_t(array.nbytes))
    call("hipMemcpyHtoD", address, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
    return address


def zeros(like: Array) -> c_void_p:
    address = create("hipMalloc", c_size_t(like.nbytes))
    call("hipMemset", address, 0, c_size_t(like.nbytes))
    return address


def download(address: c_void_p, like: Array) -> Array:
    array = np.empty_like(like)
    call("hipMemcpyDtoH", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes))
    return array


def launch(
    kernel: c_void_p,
    workgroups: tuple[int, int],
    threads: int,
    addresses: list[c_void_p],
    shared_bytes: int = 0,
    stream: c_void_p | None = None,
) -> None:
    pointers = [pointer(address) for address in addresses]
    arguments = (type(pointers[0]) * len(pointers))(*pointers)
    shape = (*workgroups, 1, threads, 1, 1)
    call("hipModuleLaunchKernel", kernel, *shape, shared_bytes, stream, arguments, None)
