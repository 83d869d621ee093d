"""CUDA tensors give what CPU tensors give, by each way that they can take. These tests need an NVIDIA card."""

import gc
import os

import clarmor
import pytest
import torch
from clarmor.torch import DataConsistency, Fft, Sense, Wrapped

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def random(*shape):
    return torch.randn(shape, dtype=torch.complex64)


def centred_fft(images):
    return torch.fft.fftshift(torch.fft.fft2(torch.fft.ifftshift(images, (-2, -1)), norm="ortho"), (-2, -1))


def is_close(found, expected):
    return (found.cpu() - expected.cpu()).norm() < 1e-4 * expected.cpu().norm()


@pytest.mark.parametrize("device", ["gpu", "cpu"])
def test_a_solve_and_its_gradients_are_those_of_cpu_tensors(device):
    mask, inputs = (
        torch.rand(45, 1) < 0.5,
        [random(3, 4, 45, 70) / 2, random(3, 4, 45, 70), random(3, 45, 70)],
    )

    def results(place):
        maps, y, z = (tensor.to(place, copy=True).requires_grad_() for tensor in inputs)
        x = DataConsistency(0.5, 20).to(place)(Sense(maps, mask, device=device), y, z)
        assert x.device == z.device
        return x.detach(), *torch.autograd.grad(x.abs().square().sum(), (maps, y, z))

    assert all(map(is_close, results("cuda"), results("cpu")))


def test_nothing_passes_through_the_host():
    app, x = clarmor.ClApp("gpu"), random(2, 64, 48).cuda()
    fft = Fft((64, 48), device=app)
    fft(x)
    before = app.usage()
    for tensor in x, x.conj(), x.mT.contiguous().mT, x[:1].expand(2, -1, -1):
        assert is_close(fft(tensor), centred_fft(tensor))
    assert (app.usage().uploaded_bytes, app.usage().downloaded_bytes) == (before.uploaded_bytes, 0)
    assert is_close(Wrapped(clarmor.operators.fft((64, 48), device=app))(x), centred_fft(x))


def test_streams_that_are_busy_keep_their_order():
    fft, streams = Fft((512, 512), device="gpu"), [torch.cuda.Stream(), torch.cuda.Stream()]
    load, pairs = torch.randn(4096, 4096, device="cuda"), []
    with torch.inference_mode():
        fft(random(16, 512, 512).cuda())
    for index in range(20):
        with torch.cuda.stream(streams[index % 2]):
            x = torch.randn(4, 512, 512, dtype=torch.complex64, device="cuda") * (load @ load)[0, 0]
            pairs.append((x, fft(x)))
    torch.cuda.synchronize()
    assert all(is_close(found, centred_fft(x)) for x, found in pairs)


def test_shared_memory_ends_with_its_app():
    def use():
        with clarmor.ClApp("gpu") as app:
            for count in 1, 64:
                Fft((512, 512), device=app)(torch.ones(count, 512, 512, dtype=torch.complex64, device="cuda"))
        del app
        gc.collect()
        return torch.cuda.mem_get_info()[0], len(os.listdir("/proc/self/fd"))

    use()
    (free, files), (free_after, files_after) = use(), use()
    assert files_after == files and free - free_after < 2**24
