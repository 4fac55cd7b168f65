"""Trains a small PyTorch transformer on JAX's default device, through torchax."""

import jax
import optax
import torch
import torchax
import torchax.train


def train(steps: int, batch: int) -> tuple[list[float], float]:
    """The loss at each step, and the first as PyTorch computes it by itself."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Embedding(32, 16),
        torch.nn.TransformerEncoderLayer(
            16, nhead=2, dim_feedforward=32, dropout=0, batch_first=True
        ),
        torch.nn.Flatten(),
        torch.nn.Linear(8 * 16, 4),
    )
    tokens = torch.randint(32, (batch, 8))
    labels = tokens[:, 0] % 4
    loss_of = torch.nn.functional.cross_entropy
    on_cpu = loss_of(model(tokens), labels).item()

    with torchax.default_env():
        model, tokens, labels = model.to("jax"), tokens.to("jax"), labels.to("jax")
        weights, optimizer = model.state_dict(), optax.sgd(0.1)
        state = torchax.interop.call_jax(optimizer.init, weights)
        step = torchax.interop.jax_jit(
            torchax.train.make_train_step(
                lambda weights, _, x: torch.func.functional_call(model, weights, x),
                loss_of,
                optimizer,
            )
        )
        losses = []
        for _ in range(steps):
            loss, weights, state = step(weights, {}, state, tokens, labels)
            losses.append(loss.item())
    return losses, on_cpu


if __name__ == "__main__":
    print(f"Device: {jax.devices()[0].platform}, {jax.devices()[0].device_kind}")
    losses, on_cpu = train(steps=50, batch=64)
    print(f"Loss: {losses[0]:.4f} (PyTorch's own is {on_cpu:.4f}), and at last {losses[-1]:.4f}")
