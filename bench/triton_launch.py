"""Launches a kernel of triton_kernels.py through HIP, for peers.py.

    triton_launch.py KERNEL.json INPUT.npy ...

The result is like the first input, and goes to result_0.npy.
"""

import json
import sys
from ctypes import c_void_p
from pathlib import Path

import hip_runtime as hip
import numpy as np


def main() -> None:
    kernel = json.loads(Path(sys.argv[1]).read_text())
    inputs = [np.load(file) for file in sys.argv[2:]]
    hip.call("hipInit", 0)
    result = hip.upload(np.full_like(inputs[0], np.nan))
    # Triton adds two parameters for scratch memory, which these kernels do not use.
    addresses = [*map(hip.upload, inputs), result, c_void_p(), c_void_p()]
    function = hip.load(bytes.fromhex(kernel["code"]), kernel["name"])
    heads = int(np.prod(inputs[0].shape[:-2]))
    workgroups = (kernel["tiles"], heads)
    hip.launch(function, workgroups, kernel["threads"], addresses, kernel["shared_bytes"])
    np.save("result_0.npy", hip.download(result, inputs[0]))


if __name__ == "__main__":
    main()
