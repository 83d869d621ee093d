"""The layers of an unrolled network."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .._errors import InputError
from ._linear import Linear
from ._sense import Sense
from ._tensors import check


class _Inverse(torch.autograd.Function):
    """x = (AᴴA + λ)⁻¹·b. Its gradient is that of the exact solution: one more solve, with no iterate kept."""

    @staticmethod
    def forward(
        ctx: Any,  # noqa: ANN401
        b: Tensor,
        weight: Tensor,
        maps: Tensor | None,
        operator: Linear,
        iterations: int,
    ) -> Tensor:
        ctx.operator, ctx.batched, ctx.system = (
            operator,
            operator._for(b, "normal"),
            (float(weight), iterations),
        )
        x: Tensor = ctx.batched.invert(b, *ctx.system)
        ctx.save_for_backward(x, weight, maps)
        return x

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        x, weight, maps = ctx.saved_tensors
        v, of_weight, of_maps = ctx.batched.invert(gradient, *ctx.system), None, None
        if ctx.needs_input_grad[1]:
            of_weight = -torch.vdot(v.ravel(), x.ravel()).real.to(weight).reshape(weight.shape)
        if ctx.needs_input_grad[2]:
            with torch.enable_grad():
                varied = maps.detach().requires_grad_()
                (of_maps,) = torch.autograd.grad(
                    ctx.operator._with_maps("normal", x.detach(), varied), varied, -v
                )
        return v, of_weight, of_maps, None, None


class DataConsistency(torch.nn.Module):
    """The x that minimises ‖A·x − y‖² + λ·‖x − z‖², by conjugate gradients for each item of the batch.

    Gradients reach y, z, λ and the coil maps. They are as exact as the solve has converged.

    Args:
        weight: λ, or its first value if it is learnt.
        iterations: The steps of each solve.
        learn: Whether λ is a parameter.
    """

    log_weight: Tensor

    def __init__(self, weight: float = 0.05, iterations: int = 10, *, learn: bool = False) -> None:
        super().__init__()
        if not (0 < weight < math.inf and iterations >= 1):
            raise InputError(
                f"the weight and the iterations must be positive, but are {weight} and {iterations}"
            )
        self.iterations = iterations
        # By its logarithm it stays positive.
        self.log_weight = torch.nn.Parameter(torch.tensor(math.log(weight)), requires_grad=learn)

    def forward(self, operator: Linear, y: Tensor, z: Tensor | None = None) -> Tensor:
        """The image that explains the k-space `y` and stays near `z`, by default near zero."""
        if not isinstance(operator, Linear):
            raise TypeError(
                f"the first argument is an operator such as `Sense`, but is {type(operator).__name__}"
            )
        return self.from_adjoint(operator, operator.adjoint(y), z)

    def from_adjoint(self, operator: Linear, adjoint: Tensor, z: Tensor | None = None) -> Tensor:
        """The same from Aᴴ·y, which all blocks of a network can share."""
        weight = self.log_weight.exp()
        check(adjoint, None, "the adjoint")
        if z is not None:
            check(z, adjoint.shape[1:], "the image z")
            if z.device != adjoint.device or len(z) != len(adjoint):
                raise InputError(
                    f"z is a batch of {len(z)} on {z.device}, but the data of {len(adjoint)} on {adjoint.device}"
                )
            adjoint = adjoint + weight * z
        maps = operator.maps if isinstance(operator, Sense) else None
        x: Tensor = _Inverse.apply(adjoint, weight, maps, operator, self.iterations)
        return x


class TwoChannels(torch.nn.Module):
    """A real network of (batch, 2, ...) as one of complex images (batch, ...)."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        """The network's two channels are the real and the imaginary part."""
        real, imaginary = self.network(torch.stack([images.real, images.imag], 1)).unbind(1)
        return torch.complex(real, imaginary)
