"""`clarmor.torch`, against plain PyTorch and finite differences. `scripts/test` runs these in an environment of their own."""

import copy
import subprocess
import sys
from pathlib import Path

import clarmor
import numpy as np
import pytest
import torch
from clarmor.torch import DataConsistency, Difference, Fft, Nufft, Sense, TwoChannels, Wavelet, Wrapped

pytestmark = pytest.mark.filterwarnings("ignore:Input #. requires gradient and is not a double")

SHAPE = (6, 8)
MASK = torch.tensor([1, 0, 1, 1, 0, 1])[:, None]
PATH = np.random.default_rng(0).uniform(-3, 3, (4, 10, 2)).astype("f4")
SAMPLINGS = {
    "lines": {"mask": MASK},
    "points": {"mask": torch.arange(96).reshape(2, 1, 6, 8) % 5 > 1},
    "trajectory": {"traj": PATH},
}


def random(*shape, seed=0):
    return torch.randn(shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed))


def gradcheck(function, *inputs, step=1e-2):
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    assert torch.autograd.gradcheck(function, inputs, eps=step, atol=3e-3, rtol=1e-2, nondet_tol=1e-5)


def centred_fft(images):
    return torch.fft.fftshift(torch.fft.fft2(torch.fft.ifftshift(images, (-2, -1)), norm="ortho"), (-2, -1))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Fft(SHAPE),
        lambda: Wavelet(SHAPE, levels=1),
        lambda: Difference(SHAPE, 0),
        lambda: Nufft(SHAPE, PATH),
        lambda: Sense(random(1, 2, *SHAPE), MASK),
        lambda: Wrapped(2j * clarmor.operators.fft(SHAPE) + clarmor.operators.difference(SHAPE, "x")),
    ],
    ids=["fft", "wavelet", "difference", "nufft", "sense", "wrapped"],
)
def test_each_operator_has_the_gradient_of_finite_differences(make):
    layer, x = make(), random(2, *SHAPE)
    assert torch.allclose(layer(x)[1:], layer(x[1:]), atol=1e-5)
    gradcheck(layer, x)
    gradcheck(layer.normal, x)
    gradcheck(layer.adjoint, layer(x))


@pytest.mark.parametrize("sampling", SAMPLINGS.values(), ids=SAMPLINGS)
@pytest.mark.parametrize("way", ["forward", "adjoint", "normal"])
def test_the_coil_maps_get_their_gradient(sampling, way):
    maps, x = random(2, 2, *SHAPE) / 2, random(2, *SHAPE, seed=1)
    x = Sense(maps, **sampling)(x) if way == "adjoint" else x
    fused, in_steps = (getattr(Sense(one, **sampling), way)(x) for one in (maps, torch.nn.Parameter(maps)))
    assert torch.allclose(fused, in_steps, atol=5e-3)
    gradcheck(lambda maps: getattr(Sense(maps, **sampling), way)(x), maps)


def test_the_solve_is_that_of_the_dense_system():
    maps, z, y = random(2, 3, *SHAPE), random(2, *SHAPE, seed=1), MASK * random(2, 3, *SHAPE, seed=2)
    found = DataConsistency(0.3, 60)(Sense(maps, MASK), y, z)
    for item in range(2):
        matrix = (MASK * centred_fft(maps[item] * torch.eye(48).reshape(48, 1, *SHAPE))).reshape(48, -1).T
        expected = torch.linalg.solve(
            matrix.mH @ matrix + 0.3 * torch.eye(48), matrix.mH @ y[item].ravel() + 0.3 * z[item].ravel()
        )
        assert torch.allclose(found[item].ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("sampling", ["lines", "trajectory"])
def test_the_solve_has_the_gradient_of_finite_differences(sampling):
    layer, maps, z = DataConsistency(0.5, 25), random(1, 2, *SHAPE) / 2, random(1, *SHAPE, seed=1)

    def solve(y, z, maps, log_weight):
        return torch.func.functional_call(
            layer, {"log_weight": log_weight}, (Sense(maps, **SAMPLINGS[sampling]), y, z)
        )

    gradcheck(
        solve, Sense(maps, **SAMPLINGS[sampling])(random(1, *SHAPE, seed=2)), z, maps, torch.tensor(-0.5)
    )


def test_maps_that_change_in_place_are_seen_and_a_module_can_be_copied():
    sense, x = Sense(random(1, 2, *SHAPE), MASK), random(1, *SHAPE)
    before, twin = sense(x), copy.deepcopy(sense)
    sense.maps.mul_(2)
    assert torch.allclose(sense(x), 2 * before, atol=1e-5) and torch.allclose(twin(x), before)


@pytest.mark.parametrize(
    "change",
    [
        lambda sense: sense.maps.data.conj_physical_(),
        lambda sense: sense.maps.data.copy_(sense.maps.flip(-1)),
        lambda sense: sense.maps.numpy().__setitem__((1, 0, 2, 3), 0),
        lambda sense: setattr(sense, "maps", sense.maps.conj()),
        lambda sense: setattr(sense, "maps", sense.maps[:1]),
    ],
)
def test_no_change_of_the_maps_is_missed(change):
    sense, x = Sense(random(2, 2, *SHAPE), MASK), random(2, *SHAPE, seed=1)
    sense(x)
    change(sense)
    assert torch.allclose(sense(x), MASK * centred_fft(sense.maps * x[:, None]), atol=1e-5)


def test_a_module_keeps_its_own_trajectory_and_can_be_copied():
    path, x = PATH.copy(), random(2, *SHAPE)
    nufft = Nufft(SHAPE, path)
    path *= 0.5
    assert torch.allclose(nufft(x), Nufft(SHAPE, PATH)(x), atol=1e-5)
    wrapped = Wrapped(clarmor.operators.fft(SHAPE))
    assert torch.allclose(copy.deepcopy(wrapped)(x), centred_fft(x), atol=1e-5)


def test_maps_get_their_gradient_along_a_trajectory_of_several_frames():
    paths = np.stack([PATH, PATH[::-1] / 2, -PATH])
    maps, x = random(2, 2, *SHAPE).requires_grad_(), random(2, 3, *SHAPE, seed=1)
    found = Sense(maps, traj=paths).normal(x)
    expected = torch.stack([Sense(maps, traj=path).normal(x[:, n]) for n, path in enumerate(paths)], 1)
    gradients = [torch.autograd.grad(one.abs().sum(), maps)[0] for one in (found, expected)]
    assert torch.allclose(found, expected, atol=1e-3) and torch.allclose(*gradients, atol=1e-2)


def test_a_wrong_tensor_is_refused_with_a_sentence():
    sense, x = Sense(random(2, 2, *SHAPE), MASK), random(2, *SHAPE)
    wrong = {
        "must have .batch, 6, 8.": x.mT,
        "must be complex64": x.real,
        "device meta": x.to("meta"),
        "a batch of 3": random(3, *SHAPE),
        "has shape .6, 8., but must have .batch": x[0],
        "at least one item": x[:0],
    }
    for sentence, tensor in wrong.items():
        with pytest.raises(ValueError, match=sentence):
            sense(tensor)
    with pytest.raises(TypeError, match="must be a tensor"):
        sense(x.numpy())
    with pytest.raises(TypeError, match="first argument"):
        DataConsistency()(sense(x), sense)
    with pytest.raises(ValueError, match="only 0 and 1"):
        Sense(random(2, 2, *SHAPE), MASK / 2)
    with pytest.raises(ValueError, match="does not broadcast"):
        Sense(random(2, 2, *SHAPE), MASK[1:])


def test_a_module_is_the_denoiser_of_recon():
    kspace = clarmor.phantom(matrix=64, acceleration=3, noise=0.01)
    # The proximal operator of l2=0.08, since FISTA's step is 1.25 for maps of unit norm.
    shrink = torch.nn.Conv2d(2, 2, 1, groups=2, bias=False)
    torch.nn.init.constant_(shrink.weight, 1 / 1.1)
    found, expected = (
        clarmor.recon(kspace, denoiser=TwoChannels(shrink), iters=60),
        clarmor.recon(kspace, reg="l2=0.08"),
    )
    assert np.array_equal(found.affine, expected.affine)
    assert clarmor.compare(found, expected).nrmse < 0.01


def test_data_and_tensors_share_their_memory():
    data = clarmor.Data(np.zeros(SHAPE, "c8"))
    assert torch.from_dlpack(data).data_ptr() == data.array.ctypes.data


def test_the_unrolled_network_beats_l2():
    ran = subprocess.run(
        [sys.executable, Path(__file__).parents[3] / "examples/unrolled.py"],
        check=True,
        capture_output=True,
        text=True,
    )
    assert "error on unseen scans" in ran.stdout
