"""Train the digits example on the best Kermes device, then repeat its first steps on a
simulated RX 7900 XTX, and check that both went as they should. `make run` runs this.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

KERMES = str(Path(sys.executable).with_name("kermes"))
EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "digits.py"
CARD = "gfx1100"
SIMULATED_STEPS = 8
LEAST_ACCURACY = 95
LOSS_TOLERANCE = 1e-5  # Relative. Back ends add up their products in different orders.


@dataclass(frozen=True)
class Training:
    device_kind: str
    accuracy: float  # In per cent.
    losses: list[float]


def require(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(f"Failed: {complaint}")


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def train(launcher: list[str], options: list[str], variables: dict[str, str]) -> Training:
    environment = os.environ | {"JAX_PLATFORMS": "kermes"} | variables
    with tempfile.NamedTemporaryFile("r") as file:
        command = [*launcher, sys.executable, str(EXAMPLE), "--losses", file.name, *options]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as run:
            output = ""
            for line in run.stdout or []:
                print(line, end="", flush=True)
                output += line
        require(run.returncode == 0, f"the example ended with status {run.returncode}")
        losses = [float(line) for line in file]

    [(platform, device_kind)] = re.findall(r"^Device: (\w+), (.*)$", output, re.MULTILINE)
    [accuracy] = re.findall(r"^Test accuracy: (.*)%$", output, re.MULTILINE)
    require(device_kind.startswith(("gfx", "host", "sm_")), f"JAX picked its own {platform}")
    return Training(device_kind, float(accuracy), losses)


def compare_losses(best: Training, simulated: Training) -> None:
    print(f"step  {best.device_kind.split()[0]:>10}  {'simulated':>10}  relative difference")
    for step in range(SIMULATED_STEPS):
        expected, actual = best.losses[step], simulated.losses[step]
        difference = abs(actual - expected) / expected
        print(f"{step + 1:4}  {expected:10.7f}  {actual:10.7f}  {difference:.1e}")
        require(difference <= LOSS_TOLERANCE, f"the losses differ by more than {LOSS_TOLERANCE}")
    print("The losses are the same, to rounding.")


def main() -> None:
    heading("Devices")
    require(subprocess.call([KERMES, "doctor"]) == 0, "kermes doctor found a problem")

    heading("Training a CNN on handwritten digits")
    best = train([], [], {})
    require(best.accuracy >= LEAST_ACCURACY, f"the accuracy is below {LEAST_ACCURACY}%")

    heading(f"Its first {SIMULATED_STEPS} steps again, on a simulated RX 7900 XTX")
    simulated = train(
        [KERMES, "sim", CARD, "--"], [f"--steps={SIMULATED_STEPS}"], {"KERMES_BACKEND": "amd"}
    )
    kind = simulated.device_kind
    require(kind.startswith(CARD) and "simulated" in kind, f"the steps ran on {kind}")

    heading("Losses")
    compare_losses(best, simulated)


if __name__ == "__main__":
    main()
