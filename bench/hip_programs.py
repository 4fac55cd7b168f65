"""Three HIP programs that check their own results. peers.py runs this as `hip_programs.py CARD`."""

import sys

import hip_runtime as hip
import numpy as np

WORKGROUPS, THREADS = (16, 1), 256
NON_BLOCKING = 1
SOURCE = """
extern "C" __global__ void saxpy(const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += 2 * x[i];
}

// Whichever workgroup finishes last adds up the parts of all.
extern "C" __global__ void sum_rows(const float* x, float* parts, unsigned* finished, float* sums) {
  __shared__ bool is_last;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  parts[i] = x[i] + 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicAdd(finished, 1) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  __threadfence();
  float sum = 0;
  for (int row = 0; row < gridDim.x; ++row) sum += parts[row * blockDim.x + threadIdx.x];
  sums[threadIdx.x] = sum;
}
"""
X = np.arange(WORKGROUPS[0] * THREADS, dtype=np.float32)


def saxpy(code: bytes) -> None:
    y = hip.zeros(X)
    hip.launch(hip.load(code, "saxpy"), WORKGROUPS, THREADS, [hip.upload(X), y])
    np.testing.assert_array_equal(hip.download(y, X), 2 * X)


def last_workgroup(code: bytes) -> None:
    expected = (X + 1).reshape(-1, THREADS).sum(0)
    sums = hip.zeros(expected)
    addresses = [hip.upload(X), hip.zeros(X), hip.zeros(X[:1]), sums]
    hip.launch(hip.load(code, "sum_rows"), WORKGROUPS, THREADS, addresses)
    np.testing.assert_array_equal(hip.download(sums, expected), expected)


def two_streams(code: bytes) -> None:
    """They take turns at one array, and events keep them in order."""
    kernel, x, y = hip.load(code, "saxpy"), hip.upload(X), hip.zeros(X)
    streams = [hip.create("hipStreamCreateWithFlags", NON_BLOCKING) for _ in range(2)]
    hip.call("hipDeviceSynchronize")
    for turn in range(8):
        hip.launch(kernel, WORKGROUPS, THREADS, [x, y], stream=streams[turn % 2])
        event = hip.create("hipEventCreate")
        hip.call("hipEventRecord", event, streams[turn % 2])
        hip.call("hipStreamWaitEvent", streams[1 - turn % 2], event, 0)
    hip.call("hipDeviceSynchronize")
    np.testing.assert_array_equal(hip.download(y, X), 16 * X)


def main() -> None:
    hip.call("hipInit", 0)
    code = hip.compile_source(SOURCE, sys.argv[1])
    for program in (saxpy, last_workgroup, two_streams):
        program(code)


if __name__ == "__main__":
    main()
