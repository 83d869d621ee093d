#!/usr/bin/env python3
"""Times `clarmor.torch` beside the same in plain PyTorch and in torchkbnufft: layers.py cpu|cuda"""

import importlib.util
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from clarmor.torch import DataConsistency, Nufft, Sense
from torch import Tensor

BATCH, COILS, SIZE, ITERATIONS, WEIGHT = 8, 16, 320, 10, 0.05


def median_seconds(work: Callable[[], object]) -> float:
    """Over at least three runs and one second, after a run that builds the kernels."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < 1:
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def solve(b: Tensor, maps: Tensor, mask: Tensor) -> Tensor:
    """Conjugate gradients. The mask is shifted beforehand, so the FFTs need no shifts."""

    def dot(one: Tensor, other: Tensor) -> Tensor:
        return (one.conj() * other).real.sum((1, 2), keepdim=True)

    x, residual, direction, energy = torch.zeros_like(b), b, b, dot(b, b)
    for _ in range(ITERATIONS):
        image = (maps.conj() * torch.fft.ifft2(mask * torch.fft.fft2(maps * direction[:, None]))).sum(
            1
        ) + WEIGHT * direction
        step = energy / dot(direction, image)
        x, residual = x + step * direction, residual - step * image
        energy, last = dot(residual, residual), energy
        direction = residual + energy / last * direction
    return x


class PlainSolve(torch.autograd.Function):
    """With the same implicit gradient as ours."""

    @staticmethod
    def forward(ctx: Any, b: Tensor, maps: Tensor, mask: Tensor) -> Tensor:  # noqa: ANN401
        ctx.save_for_backward(maps, mask)
        return solve(b, maps, mask)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:  # noqa: ANN401
        return solve(gradient, *ctx.saved_tensors), None, None


def data_consistency(device: str) -> None:
    maps = torch.randn(BATCH, COILS, SIZE, SIZE, dtype=torch.complex64, device=device) / COILS**0.5
    lines = torch.arange(SIZE, device=device)[:, None] - SIZE // 2
    mask = (lines % 4 == 0) | (lines.abs() < 12)
    adjoint, z = torch.randn(2, BATCH, SIZE, SIZE, dtype=torch.complex64, device=device)
    z = z.clone().requires_grad_()
    layer, kept = DataConsistency(WEIGHT, ITERATIONS).to(device), Sense(maps, mask)

    def gradient(x: Tensor) -> Tensor:
        return torch.autograd.grad(x.abs().square().sum(), z)[0]

    def plain() -> Tensor:
        return gradient(PlainSolve.apply(adjoint + WEIGHT * z, maps, torch.fft.ifftshift(mask, 0)))

    theirs, expected = median_seconds(plain), plain()
    for name, sense in (
        ("new coil maps", lambda: Sense(maps, mask)),
        ("the maps of the last layer", lambda: kept),
    ):

        def ours(sense: Callable[[], Sense] = sense) -> Tensor:
            return gradient(layer.from_adjoint(sense(), adjoint, z))

        seconds, error = median_seconds(ours), float((ours() - expected).norm() / expected.norm())
        print(
            f"data consistency, {name}: {seconds:.4f} s, PyTorch {theirs:.4f} s, {theirs / seconds:.2f}x, error {error:.1e}"
        )


def nufft() -> None:
    from torchkbnufft import KbNufft, KbNufftAdjoint

    angles, radii = torch.arange(128)[:, None] * 1.9416, torch.arange(2 * SIZE) / 2 - SIZE / 2
    path = torch.stack([radii * angles.cos(), radii * angles.sin()], -1)
    omega = path.reshape(-1, 2).flip(1).T.contiguous() * 2 * torch.pi / SIZE
    images = torch.randn(1, COILS, SIZE, SIZE, dtype=torch.complex64)
    ours, there, back = Nufft(images.shape[1:], path), KbNufft((SIZE, SIZE)), KbNufftAdjoint((SIZE, SIZE))
    seconds = median_seconds(lambda: ours.adjoint(ours(images)))
    theirs = median_seconds(lambda: back(there(images, omega), omega))
    expected = there(images, omega).ravel() / SIZE
    error = float((ours(images).ravel() - expected).norm() / expected.norm())
    print(
        f"NUFFT and adjoint: {seconds:.4f} s, torchkbnufft {theirs:.4f} s, {theirs / seconds:.2f}x, error {error:.1e}"
    )


if __name__ == "__main__":
    data_consistency(sys.argv[1])
    if sys.argv[1] == "cpu" and importlib.util.find_spec("torchkbnufft"):
        nufft()
