"""Use frameworks in every order, each order in a process of its own, beside Kermes.

Run it with the Python of an environment that has Kermes and the frameworks. Each is used as soon
as it is imported, and again when all are.
"""

import argparse
import itertools
import subprocess
import sys

USES = {
    "jax": "import jax; x = jax.numpy.arange(4.0, device=jax.devices('kermes')[0]); "
    "assert x @ x == 14",
    "tensorflow": "import tensorflow as tf; assert tf.reduce_sum(tf.range(4.0) ** 2) == 14",
    "torch": "import torch; x = torch.arange(4.0); assert x @ x == 14",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frameworks", nargs="+", choices=USES)
    failures = 0
    for order in itertools.permutations(parser.parse_args().frameworks):
        script = "\n".join(USES[framework] for framework in order * 2)
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        print(*order, "failed:\n" + done.stderr if done.returncode else "passed", flush=True)
        failures += done.returncode != 0
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
