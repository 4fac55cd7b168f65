"""The stand-in's interpreter stops each kind of mistake that it is there to find."""

import sys

import pytest
from fresh_process import run_fresh
from stand_in import NVIDIA

KERNEL = """
.version 8.1
.target sm_90
.address_size 64
.extern .shared .align 16 .b8 tile[];
.visible .entry k(.param .u64 k_param_0)
{
  ld.param.b64 %rd1, [k_param_0];
  mov.u32 %r1, %tid.x;
  setp.eq.b32 %p1, %r1, 0;
  BODY
  ret;
}
"""

# Launches 32 threads, with 64 bytes of shared memory and as many of global.
CLIENT = """
import sys
from ctypes import CDLL, byref, c_size_t, c_void_p, pointer

cuda = CDLL("libcuda.so.1")
context, module, kernel, memory, stream, event = (c_void_p() for _ in range(6))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxPushCurrent_v2(context)
assert cuda.cuModuleLoadDataEx(byref(module), sys.argv[1].encode(), 0, None, None) == 0
cuda.cuModuleGetFunction(byref(kernel), module, b"k")
cuda.cuMemAlloc_v2(byref(memory), c_size_t(64))
cuda.cuStreamCreate(byref(stream), 1)
cuda.cuEventCreate(byref(event), 2)
cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 64, stream, pointer(pointer(memory)), None)
cuda.cuEventRecord(event, stream)
sys.exit(cuda.cuEventSynchronize(event) != 0)
"""

WRITE = "@%p1 st.shared.b32 [tile], %r1;"
READ = "ld.shared.b32 %r2, [tile];"
COPY = "@%p1 cp.async.cg.shared.global [tile], [%rd1], 16;"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (f"{WRITE} bar.sync 0; {READ}", None),
        (f"{COPY} cp.async.wait_all; bar.sync 0; {READ}", None),
        ("ld.global.v4.b32 {%r2, %r3, %r4, %r5}, [%rd1+8];", "misaligned"),
        ("st.global.b32 [%rd1+64], %r1;", "outside every allocation"),
        ("st.shared.b32 [tile+64], %r1;", "outside the block's shared memory"),
        (READ, "never written"),
        (f"{WRITE} bar.sync 0; {READ} {WRITE}", "a race: a write"),
        (f"@!%p1 st.shared.b32 [tile], 7; {READ}", "a race"),
        (f"{COPY} bar.sync 0; {READ}", "before its copy was waited for"),
        ("@%p1 bar.sync 0;", "deadlock"),
        ("@!%p1 shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1; bar.sync 0;", "deadlock"),
        ("@!%p1 shfl.sync.bfly.b32 %r2, %r1, 1, 31, -2;", "from a lane outside the mask"),
    ],
)
def test_a_kernel_is_stopped_if_it_is_wrong(body, complaint):
    done = run_fresh(sys.executable, "-S", "-c", CLIENT, KERNEL.replace("BODY", body), **NVIDIA)
    assert done.returncode == bool(complaint), done.stderr
    assert complaint in done.stderr if complaint else not done.stderr


def test_a_call_without_a_context_ends_the_process():
    client = CLIENT.replace("cuda.cuCtxPushCurrent_v2(context)", "")
    done = run_fresh(sys.executable, "-S", "-c", client, KERNEL, **NVIDIA)
    assert done.returncode < 0
    assert "cuModuleLoadDataEx: a context must be current" in done.stderr
