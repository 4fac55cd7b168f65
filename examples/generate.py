"""Continue a text with GPT-2's published weights: greedy decoding with a key-value cache."""

import argparse
import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import CompiledTokenizer, Tokenizer

Tree = dict[str, Any]


@dataclass(frozen=True)
class Config:
    """Named as in config.json. The layers below are named as in model.safetensors."""

    vocab_size: int
    n_positions: int
    n_embd: int
    n_head: int
    n_layer: int
    layer_norm_epsilon: float


class Attention(nn.Module):
    config: Config
    capacity: int

    def remember(self, name: str, new: jax.Array, start: jax.Array) -> jax.Array:
        """Writes `new` into a cache at position `start`, and returns the whole cache."""
        shape = (self.capacity, *new.shape[1:])
        cache: nn.Variable[jax.Array] = self.variable("cache", name, jnp.zeros, shape)
        cache.value = jax.lax.dynamic_update_slice_in_dim(cache.value, new, start, axis=0)
        return cache.value

    @nn.compact
    def __call__(self, x: jax.Array, positions: jax.Array) -> jax.Array:
        count, width = x.shape
        projected = nn.Dense(3 * width, name="c_attn")(x)
        query, key, value = jnp.unstack(projected.reshape(count, 3, self.config.n_head, -1), axis=1)
        keys = self.remember("keys", key, positions[0])
        values = self.remember("values", value, positions[0])
        visible = jnp.arange(self.capacity) <= positions[:, None]
        mixed = nn.dot_product_attention(query, keys, values, mask=visible)
        return nn.Dense(width, name="c_proj")(mixed.reshape(count, width))


class MLP(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        return nn.Dense(width, name="c_proj")(nn.gelu(nn.Dense(4 * width, name="c_fc")(x)))


class Block(nn.Module):
    config: Config
    capacity: int

    @nn.compact
    def __call__(self, x: jax.Array, positions: jax.Array) -> jax.Array:
        norm = functools.partial(nn.LayerNorm, self.config.layer_norm_epsilon)
        x += Attention(self.config, self.capacity, name="attn")(norm(name="ln_1")(x), positions)
        return x + MLP(name="mlp")(norm(name="ln_2")(x))


class GPT2(nn.Module):
    config: Config
    capacity: int  # How many positions the cache holds.

    @nn.compact
    def __call__(self, tokens: jax.Array, start: int) -> jax.Array:
        """The logits of what follows `tokens`, given that the cache holds all before `start`."""
        config = self.config
        positions = start + jnp.arange(len(tokens))
        words = nn.Embed(config.vocab_size, config.n_embd, name="wte")
        x = words(tokens) + nn.Embed(config.n_positions, config.n_embd, name="wpe")(positions)
        for layer in range(config.n_layer):
            x = Block(config, self.capacity, name=f"h_{layer}")(x, positions)
        return words.attend(nn.LayerNorm(config.layer_norm_epsilon, name="ln_f")(x[-1]))


def fetch(model: str, file: str) -> Path:
    return Path(model, file) if Path(model).is_dir() else Path(hf_hub_download(model, file))


def load_config(model: str) -> Config:
    published = json.loads(fetch(model, "config.json").read_text())
    return Config(**{field.name: published[field.name] for field in fields(Config)})


def load_tokenizer(model: str) -> CompiledTokenizer:
    return Tokenizer.from_file(str(fetch(model, "tokenizer.json"))).compile()


def read_arrays(model: str) -> Iterator[tuple[str, Any]]:
    """One at a time, so that the host never holds a second copy of them all."""
    with safe_open(fetch(model, "model.safetensors"), "numpy") as file:
        for key in file.offset_keys():
            yield key, file.get_tensor(key)


def load_parameters(model: str) -> Tree:
    weight_names = {"wte": "embedding", "wpe": "embedding"}
    weight_names |= dict.fromkeys(["ln_1", "ln_2", "ln_f"], "scale")
    parameters: Tree = {}
    for key, array in read_arrays(model):
        *layers, name = key.removeprefix("transformer.").replace("h.", "h_").split(".")
        if layers[-1] == "attn":  # A stored causal mask, not a parameter.
            continue
        if name == "weight":
            name = weight_names.get(layers[-1], "kernel")
        owner = parameters
        for layer in layers:
            owner = owner.setdefault(layer, {})
        owner[name] = jnp.asarray(array)
    return parameters


@functools.partial(jax.jit, static_argnames="model", donate_argnames="cache")
def step(
    model: GPT2, parameters: Tree, cache: Tree, tokens: jax.Array, start: int
) -> tuple[jax.Array, Tree]:
    """The likeliest next token, and the cache with `tokens` added."""
    variables = {"params": parameters, "cache": cache}
    logits, changed = model.apply(variables, tokens, start, mutable="cache")
    return logits.argmax(keepdims=True), changed["cache"]


def generate(config: Config, parameters: Tree, prompt: list[int], count: int) -> Iterator[int]:
    model = GPT2(config, capacity=len(prompt) + count)
    cache: Tree = {}
    unread, start = np.array(prompt, np.int32), 0
    for _ in range(count):
        token, cache = step(model, parameters, cache, unread, start)
        unread, start = token, start + len(unread)
        yield token.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The history of the computer began")
    parser.add_argument("--tokens", type=int, default=20, help="how many tokens to add")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    arguments = parser.parse_args()

    config = load_config(arguments.model)
    tokenizer = load_tokenizer(arguments.model)
    prompt = tokenizer.encode(arguments.prompt).ids
    if not prompt:
        parser.error("the prompt is empty")
    if len(prompt) + arguments.tokens > config.n_positions:
        parser.error(f"the prompt and what follows must fit in {config.n_positions} tokens")

    device = jax.devices()[0]
    print(f"Device: {device.platform}, {device.device_kind}")
    print(arguments.prompt, end="", flush=True)
    text = tokenizer.decode_stream()  # One character may span several tokens.
    for token in generate(config, load_parameters(arguments.model), prompt, arguments.tokens):
        print(text.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
