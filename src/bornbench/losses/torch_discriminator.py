"""A torch network that goes on learning from step to step, as the discriminator of a GAN."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bornbench.core.errors import InputError
from bornbench.core.extras import load_torch, serial_torch
from bornbench.core.protocols import Carry
from bornbench.core.values import Bits, Floats, floats


def doubts(module: Any, carry: Carry) -> Callable[[Bits], Floats]:
    """Return the function 1 - D of rows of bits, at the network's weights in the carry."""
    torch = load_torch()
    weights = torch.tensor(_state(module, carry)[0])
    return lambda bits: floats(torch.sigmoid(-_logits(module, weights, bits)).numpy())


@serial_torch()
def updated(module: Any, carry: Carry, fake: Bits, real: Bits, rate: float) -> Carry:
    """Return the carry after a step of Adam on the cross-entropy.

    The module only gives the network's shape and its first weights.
    """
    torch, (values, mean, square, count) = load_torch(), _state(module, carry)
    weights = torch.tensor(values, requires_grad=True)
    signs = torch.tensor(np.repeat([1.0, -1.0], [len(fake), len(real)]))
    loss = torch.nn.functional.softplus(signs * _logits(module, weights, np.vstack([fake, real])))
    gradient = torch.autograd.grad(loss.mean(), weights)[0].numpy()
    mean, square = (mean + gradient) / 2, 0.99 * square + 0.01 * gradient**2
    step = mean / (1 - 0.5 ** (count + 1)) / (np.sqrt(square / (1 - 0.99 ** (count + 1))) + 1e-8)
    return values - rate * step, mean, square, count + 1


def _state(module: Any, carry: Carry) -> Carry:
    if carry is not None:
        return carry
    values = floats(np.concatenate([p.detach().numpy() for p in module.parameters()], axis=None))
    return values, 0 * values, 0 * values, 0


@serial_torch()
def _logits(module: Any, weights: Any, bits: Bits) -> Any:
    torch, named = load_torch(), dict(module.named_parameters())
    parts = weights.split([each.numel() for each in named.values()])
    own = {
        k: part.view_as(each).to(each.dtype)
        for (k, each), part in zip(named.items(), parts, strict=True)
    }
    own |= {name: buffer.clone() for name, buffer in module.named_buffers()}
    with torch.random.fork_rng(devices=[]):  # Dropout must not depend on what ran before.
        torch.manual_seed(int(weights.detach().abs().sum() * 1e6))
        rows = torch.tensor(bits, dtype=next(iter(named.values())).dtype)
        try:
            logits = torch.func.functional_call(module, own, rows)
        except RuntimeError as error:
            raise InputError(
                f"The discriminator fails on rows of {bits.shape[1]} bits: {error}"
            ) from error
    if logits.numel() != len(bits):
        raise InputError(f"The discriminator must give one logit a row; got {tuple(logits.shape)}.")
    return logits.reshape(-1).double()
