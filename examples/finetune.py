"""Fine-tune a Llama's published weights on a text in bf16, and then generate with int8 weights."""

import argparse
import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from huggingface_hub import hf_hub_download
from jax import Array
from safetensors import safe_open
from tokenizers import Tokenizer
from tqdm import trange

Tree = dict[str, Any]
BF16, F32 = jnp.bfloat16, jnp.float32


@dataclass(frozen=True)
class Config:
    """Named as in config.json. The weights below are named as in model.safetensors."""

    hidden_size: int
    num_attention_heads: int
    num_key_value_heads: int
    num_hidden_layers: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    tie_word_embeddings: bool

    @property
    def head(self) -> int:
        return self.hidden_size // self.num_attention_heads


def linear(x: Array, weight: Any) -> Array:
    if isinstance(weight, tuple):
        values, scales = weight
        return x @ (values.astype(BF16) * scales).T  # type: ignore[no-any-return]
    return x @ weight.astype(BF16).T  # type: ignore[no-any-return]


def rms_norm(config: Config, x: Array, scale: Array) -> Array:
    wide = x.astype(F32)
    mean_square = jnp.mean(wide * wide, -1, keepdims=True)
    return (wide * jax.lax.rsqrt(mean_square + config.rms_norm_eps) * scale).astype(BF16)


def rotate(config: Config, x: Array, positions: Array) -> Array:
    rates = config.rope_theta ** (-jnp.arange(0, config.head, 2) / config.head)
    angles = positions[:, None, None] * rates
    a, b = jnp.split(x.astype(F32), 2, -1)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1).astype(BF16)


def block(config: Config, positions: Array, x: Array, layer: Tree, cache: Any) -> tuple[Array, Any]:
    normal = rms_norm(config, x, layer["input_layernorm"])
    q, k, v = (linear(normal, layer[f"{n}_proj"]).reshape(len(x), -1, config.head) for n in "qkv")
    q, k = rotate(config, q, positions), rotate(config, k, positions)
    if cache is not None:
        k, v = cache = tuple(
            jax.lax.dynamic_update_slice_in_dim(old, new, positions[0], 0)
            for old, new in zip(cache, (k, v), strict=True)
        )
    is_visible = jnp.arange(len(k)) <= positions[:, None]
    attended = jax.nn.dot_product_attention(q, k, v, mask=is_visible[None])
    x += linear(attended.reshape(x.shape), layer["o_proj"])
    normal = rms_norm(config, x, layer["post_attention_layernorm"])
    gated = jax.nn.silu(linear(normal, layer["gate_proj"])) * linear(normal, layer["up_proj"])
    return x + linear(gated, layer["down_proj"]), cache


def transform(
    config: Config, weights: Tree, tokens: Array, start: Array | int = 0, cache: Any = None
) -> tuple[Array, Any]:
    """What the logits are made from, and the cache with `tokens` added from `start` on."""
    apply = jax.checkpoint(functools.partial(block, config, start + jnp.arange(len(tokens))))
    x = weights["embed_tokens"][tokens].astype(BF16)
    x, cache = jax.lax.scan(lambda x, own: apply(x, *own), x, (weights["layers"], cache))
    return rms_norm(config, x, weights["norm"]), cache


def head_of(weights: Tree) -> Any:
    return weights.get("lm_head", weights["embed_tokens"])


def loss(config: Config, weights: Tree, tokens: Array) -> Array:
    logits = linear(transform(config, weights, tokens[:-1])[0], head_of(weights))
    logs = jax.nn.log_softmax(logits.astype(F32))
    return -jnp.take_along_axis(logs, tokens[1:, None], -1).mean()


OPTIMISER = optax.adam(1e-4)


@functools.partial(jax.jit, static_argnames="config", donate_argnames=("weights", "moments"))
def train_step(
    config: Config, weights: Tree, moments: Any, tokens: Array
) -> tuple[Tree, Any, Array]:
    value, gradients = jax.value_and_grad(loss, 1)(config, weights, tokens)
    updates, moments = OPTIMISER.update(gradients, moments)
    return optax.apply_updates(weights, updates), moments, value


@jax.jit
def quantised(weights: Tree) -> Tree:
    """Each matrix as int8, with a scale for each of its outputs."""

    def to_int8(matrix: Array) -> tuple[Array, Array]:
        scales = jnp.maximum(abs(matrix).max(-1, keepdims=True) / 127, 1e-30).astype(BF16)
        return jnp.round(matrix / scales).clip(-127, 127).astype(jnp.int8), scales

    layers = {name: to_int8(x) if x.ndim == 3 else x for name, x in weights["layers"].items()}
    embedding = weights["embed_tokens"].astype(BF16)
    return weights | {
        "layers": layers,
        "lm_head": to_int8(head_of(weights)),
        "embed_tokens": embedding,
    }


@functools.partial(jax.jit, static_argnames="config", donate_argnames="cache")
def next_token(
    config: Config, weights: Tree, cache: Any, tokens: Array, start: int
) -> tuple[Array, Any]:
    x, cache = transform(config, weights, tokens, start, cache)
    return linear(x[-1], head_of(weights)).argmax(keepdims=True), cache


def generate(config: Config, weights: Tree, prompt: list[int], count: int) -> Iterator[int]:
    shape = (config.num_hidden_layers, len(prompt) + count, config.num_key_value_heads, config.head)
    cache = jnp.zeros(shape, BF16), jnp.zeros(shape, BF16)
    unread, start = np.array(prompt, np.int32), 0
    for _ in range(count):
        token, cache = next_token(config, weights, cache, unread, start)
        unread, start = token, start + len(unread)
        yield token.item()


def fetch(model: str, file: str) -> Path:
    return Path(model, file) if Path(model).is_dir() else Path(hf_hub_download(model, file))


def load_config(model: str) -> Config:
    published = json.loads(fetch(model, "config.json").read_bytes())
    if published.get("model_type") != "llama" or published.get("rope_scaling"):
        raise SystemExit(f"{model} is not a Llama with plain rotary embeddings")
    return Config(**{field.name: published[field.name] for field in fields(Config)})


def load_weights(config: Config, model: str) -> Tree:
    """In f32, with each of the layers' arrays stacked."""
    with safe_open(fetch(model, "model.safetensors"), "numpy") as file:
        arrays = {key: file.get_tensor(key) for key in file.offset_keys()}
    weights: Tree = {"layers": {}}
    for key, array in arrays.items():
        name = key.split(".")[-2]
        if ".layers.0." in key:
            stack = [arrays[key.replace(".0.", f".{i}.")] for i in range(config.num_hidden_layers)]
            weights["layers"][name] = jnp.asarray(np.stack(stack), F32)
        elif ".layers." not in key and not (name == "lm_head" and config.tie_word_embeddings):
            weights[name] = jnp.asarray(array, F32)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("text", nargs="?", type=Path, help="a UTF-8 file; without one, Python's own reference")
    add("--context", type=int, default=512, help="how many tokens each step sees")
    add("--steps", type=int, default=20)
    add("--prompt", default="The with statement is used to")
    add("--tokens", type=int, default=30, help="how many tokens to generate")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name or a folder")
    arguments = parser.parse_args()

    try:
        text = (
            arguments.text.read_text("utf-8-sig") if arguments.text else "\n".join(topics.values())
        )
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {arguments.text} as UTF-8 text: {error}")
    config = load_config(arguments.model)
    tokenizer = Tokenizer.from_file(str(fetch(arguments.model, "tokenizer.json"))).compile()
    corpus = np.array(tokenizer.encode(text).ids, np.int32)
    prompt, context = tokenizer.encode(arguments.prompt).ids, arguments.context
    limit = config.max_position_embeddings
    if not 0 < context <= limit:
        parser.error(f"the context must be from 1 to {limit} tokens")
    if len(corpus) <= context:
        parser.error(f"the text has {len(corpus)} tokens, and must be longer than the context")
    if not prompt or not 0 <= arguments.tokens <= limit - len(prompt):
        parser.error(f"the prompt and what follows must be from 1 to {limit} tokens")

    device = jax.devices()[0]
    print(f"Device: {device.platform}, {device.device_kind}")
    weights = load_weights(config, arguments.model)
    moments, random = OPTIMISER.init(weights), np.random.default_rng(0)
    for _ in (progress := trange(arguments.steps, desc="Training")):
        start = random.integers(len(corpus) - context)
        weights, moments, value = train_step(
            config, weights, moments, corpus[start : start + context + 1]
        )
        progress.set_postfix(loss=f"{value:.3f}")

    print(arguments.prompt, end="", flush=True)
    stream = tokenizer.decode_stream()  # One character may span several tokens.
    for token in generate(config, quantised(weights), prompt, arguments.tokens):
        print(stream.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
