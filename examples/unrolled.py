#!/usr/bin/env python3
"""Trains a small unrolled network (MoDL; Aggarwal et al., IEEE Trans Med Imaging 38, 2019) on generated scans.

It then compares the network with `l2` on scans that it has not seen, and fails unless the network is better.
"""

import clarmor
import numpy as np
import torch
from clarmor.torch import DataConsistency, Sense, TwoChannels
from torch import Tensor, nn

SIZE, COILS, NOISE, STEPS = 64, 6, 0.03, 150


class Unrolled(nn.Module):
    """A denoiser and the solve that makes its image agree with the data, three times over."""

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv2d(2, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 16, 3, padding=1), nn.ReLU()]
        self.correction = TwoChannels(nn.Sequential(*layers, nn.Conv2d(16, 2, 3, padding=1)))
        self.consistency = DataConsistency(0.1, iterations=8, learn=True)

    def forward(self, sense: Sense, kspace: Tensor) -> Tensor:
        adjoint = sense.adjoint(kspace)
        image = self.consistency.from_adjoint(sense, adjoint)
        for _ in range(3):
            image = self.consistency.from_adjoint(sense, adjoint, image + self.correction(image))
        return image


def objects(count: int) -> Tensor:
    """Random ellipses within a larger one, with a smooth phase."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, SIZE)] * 2, indexing="ij")

    def random(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1).uniform_(low, high)

    def ellipse(shift: float, least: float, most: float) -> Tensor:
        return ((y - random(-shift, shift)) / random(least, most)) ** 2 + (
            (x - random(-shift, shift)) / random(least, most)
        ) ** 2 < 1

    inside = sum(random(-0.2, 0.4) * ellipse(0.5, 0.08, 0.35) for _ in range(10))
    return ellipse(0.05, 0.7, 0.9) * (0.5 + inside) * torch.exp(1j * (random(-1, 1) * x + random(-1, 1) * y))


def main() -> None:
    torch.manual_seed(0)
    maps = torch.from_dlpack(clarmor.phantom("maps", matrix=SIZE, coils=COILS)).reshape(1, COILS, SIZE, SIZE)
    lines = torch.arange(SIZE)[:, None] - SIZE // 2
    mask = (lines % 4 == 0) | (lines.abs() < 4)
    sense = Sense(maps, mask)

    def scan(images: Tensor) -> Tensor:
        kspace = sense(images)
        return kspace + NOISE * mask * torch.randn_like(kspace)

    network = Unrolled()
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for step in range(STEPS):
        truth = objects(4)
        loss = (network(sense, scan(truth)) - truth).abs().square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 25 == 0:
            print(f"step {step}: loss {loss.item():.5f}")

    truth = objects(8)
    kspace = scan(truth)
    with torch.no_grad():
        learnt = clarmor.compare(network(sense, kspace).numpy(), truth.numpy()).nrmse

    def error_of_l2(reg: str) -> float:
        images = clarmor.recon(kspace.numpy(), axes="slice,coil,y,x", maps=maps[0].numpy(), reg=reg)
        return clarmor.compare(images, truth.numpy()).nrmse

    plain = min(error_of_l2(reg) for reg in ["l2", *(f"l2={weight}" for weight in np.logspace(-3, -1, 5))])
    print(f"error on unseen scans: {learnt:.3f} for the network, {plain:.3f} for l2 at its best weight")
    if learnt >= plain:
        raise SystemExit("the network is no better")


if __name__ == "__main__":
    main()
