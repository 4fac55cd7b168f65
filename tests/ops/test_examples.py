import dataclasses
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from inputs import between

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.large


def test_the_cnn_learns_the_digits(device):
    environment = os.environ | {"JAX_PLATFORMS": "kermes"}
    command = [sys.executable, EXAMPLES / "digits.py"]
    output = subprocess.check_output(command, env=environment, text=True, timeout=600)
    assert f"Device: {device.platform}, {device.device_kind}\n" in output
    assert float(re.search(r"Test accuracy: (.*)%", output)[1]) >= 95


def test_distilgpt2_gives_the_tokens_that_jax_does_on_its_cpu_back_end(device):
    example = runpy.run_path(EXAMPLES / "generate.py")
    model = "distilbert/distilgpt2"
    config = example["load_config"](model)
    tokenizer = example["load_tokenizer"](model)
    prompt = tokenizer.encode("The history of the computer began").ids

    def tokens_on(device):
        with jax.default_device(device):
            parameters = example["load_parameters"](model)
            assert parameters["wte"]["embedding"].devices() == {device}
            return list(example["generate"](config, parameters, prompt, 20))

    expected = tokens_on(jax.devices("cpu")[0])
    assert len(expected) == 20
    assert tokens_on(device) == expected


def test_smollm2_trains_as_it_does_on_the_cpu_back_end(device):
    example = runpy.run_path(EXAMPLES / "finetune.py")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    config = dataclasses.replace(example["load_config"](model), num_hidden_layers=3)
    tokens = between(0, 3000, 129)

    def losses_on(device):
        with jax.default_device(device):
            weights = example["load_weights"](config, model)
            moments = example["OPTIMISER"].init(weights)
            for _ in range(3):
                weights, moments, loss = example["train_step"](config, weights, moments, tokens)
                yield float(loss)

    assert list(losses_on(device)) == pytest.approx(list(losses_on(jax.devices("cpu")[0])), 5e-3)
