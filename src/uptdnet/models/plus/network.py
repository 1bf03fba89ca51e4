"""The network. It uses only what NumPy and PyTorch have in common, so that serving needs no PyTorch."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from uptdnet.models.plus import inputs as col

Tensor: TypeAlias = Any  # a NumPy array or a PyTorch tensor
Relu: TypeAlias = Callable[[Tensor], Tensor]


class Stance(NamedTuple):
    """How the query as a whole has its places judged: whether to go back or explore, how far to look, and so on."""

    glance: Tensor  # (..., 1, GLANCE) the weights of the glance
    gate: Tensor  # (..., 1, hidden)
    bias: Tensor  # (..., 1, hidden)
    output: Tensor  # (..., 1, hidden / 2)


def take_stance(weights: Mapping[str, Tensor], context: Tensor, relu: Relu) -> Stance:
    """`context` has shape (..., 1, CONTEXT_WIDTH)."""
    hidden = relu(context @ weights["context"] + weights["context_bias"])
    stance = hidden @ weights["stance"] + weights["stance_bias"]
    gate, width = col.GLANCE, len(weights["second"])
    bias, output = gate + width, gate + 2 * width
    return Stance(stance[..., :gate], stance[..., gate:bias], stance[..., bias:output], stance[..., output:])


def look_closer(weights: Mapping[str, Tensor], stance: Stance, places: Tensor, relu: Relu) -> Tensor:
    """What all inputs add to the glance's score. `places` has shape (..., place, WIDTH)."""
    hidden = relu(places @ weights["first"] * stance.gate + (stance.bias + weights["first_bias"] * stance.gate))
    hidden = relu(hidden @ weights["second"] + weights["second_bias"])
    return (hidden @ stance.output.mT)[..., 0]
