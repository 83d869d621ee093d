"""Operators and solves, against NumPy and SciPy."""

import gc

import clarmor
import numpy as np
import pytest
from clarmor import operators, penalties
from scipy import ndimage
from scipy.sparse import linalg
from support import COILS, SHAPE, Scan, centred_fft, error, fourier_matrix, noise, simulate, spokes


def check(operator: clarmor.Operator, x: np.ndarray, expected: np.ndarray, tolerance: float = 1e-5) -> None:
    """Forward against an oracle, the adjoint against forward, and the normal operator against both."""
    y = noise(*operator.range.values(), seed=1)
    forward, back = operator.forward(x), operator.adjoint(y)
    assert error(forward, expected) < tolerance
    assert abs(np.vdot(y, forward) - np.vdot(back, x)) < 1e-5 * np.linalg.norm(y) * np.linalg.norm(forward)
    assert error(operator.normal(x), operator.adjoint(forward)) < 2 * tolerance


def test_cartesian_sense(scan: Scan) -> None:
    operator, x = operators.sense(scan.maps, scan.mask), noise(*SHAPE)
    assert (operator.domain, operator.shape) == ({"y": 48, "x": 40}, (COILS * 48 * 40, 48 * 40))
    check(operator, x, scan.mask * centred_fft(scan.maps * x))
    assert np.array_equal((operator.H @ operator) @ x, operator.normal(x))
    resident = operator.forward(clarmor.shared_app().add(x))
    assert isinstance(resident, clarmor.DeviceData) and np.array_equal(resident, operator @ x)
    with pytest.raises(ValueError, match=r"shape \(40, 48\), but must have \(48, 40\)"):
        operator.forward(x.T)


def test_non_cartesian_sense_and_the_nufft(scan: Scan) -> None:
    traj, x, weights = spokes(), noise(*SHAPE), np.linspace(0, 2, 64)
    expected = ((scan.maps * x).reshape(COILS, -1) @ fourier_matrix(traj).T).reshape(COILS, 32, 64)
    check(operators.sense(scan.maps, traj=traj, weights=weights), x, np.sqrt(weights) * expected, 2e-4)
    assert error(operators.nufft(scan.maps.shape, traj) @ (scan.maps * x), expected) < 2e-4


def test_operators_compose_and_outlive_their_pieces(scan: Scan) -> None:
    x, change = noise(*SHAPE), operators.difference(SHAPE, "y", cyclic=True)
    roll = operators.from_functions(lambda x: np.roll(x, 1, 1), lambda y: np.roll(y, -1, 1), SHAPE)
    composed = operators.sense(scan.maps, scan.mask) @ (np.complex64(2j) * change - roll)
    gc.collect()
    check(composed, x, scan.mask * centred_fft(scan.maps * (2j * (np.roll(x, -1, 0) - x) - np.roll(x, 1, 1))))
    with pytest.raises(ValueError, match="range"):
        change @ composed


def test_the_transforms_are_unitary() -> None:
    x, fourier, wavelet = noise(*SHAPE), operators.fft(SHAPE), operators.wavelet(SHAPE, haar=True, levels=1)
    assert error(fourier @ x, centred_fft(x)) < 1e-6 and error(fourier.H @ (fourier @ x), x) < 1e-6
    assert error(wavelet.H @ (wavelet @ x), x) < 1e-6
    assert np.count_nonzero(abs(wavelet @ np.ones(SHAPE)) > 1e-5) == 48 * 40 / 4


def test_scipy_solves_with_an_operator_as_we_do(scan: Scan) -> None:
    operator = operators.sense(scan.maps, scan.mask)
    ours = clarmor.solve(operator, scan.kspace, l2=0.01, tolerance=1e-6)
    assert isinstance(operator.to_scipy(), linalg.LinearOperator)
    for taken in [operator, operator.to_scipy()]:
        theirs = linalg.lsqr(taken, scan.kspace.ravel(), damp=0.1, atol=1e-7, btol=1e-7)[0]
        assert error(ours, theirs.reshape(SHAPE)) < 1e-4
    theirs, _ = linalg.cg(operator.H @ operator, operator.rmatvec(scan.kspace), rtol=1e-5)
    assert error(theirs.reshape(SHAPE), scan.image) < 0.02


def shrink(v: np.ndarray, t: np.ndarray | float) -> np.ndarray:
    return np.maximum(abs(v) - t, 0) * np.exp(1j * np.angle(v))


@pytest.mark.parametrize("solver", ["fista", "admm"])
def test_a_python_prox_finds_the_minimum_in_the_callers_units(solver: str) -> None:
    # With a unitary A, the minimum is the shrunk Aᴴy.
    x = 1000 * noise(*SHAPE)
    for penalty in [penalties.l1(800), penalties.prox(shrink, 800)]:
        found = clarmor.solve(operators.fft(SHAPE), centred_fft(x), penalty, solver=solver, iters=100)
        assert error(found, shrink(x, 800)) < 1e-3


def test_a_denoiser_plugs_in() -> None:
    scan, calls = simulate(sigma=0.15), []
    operator = operators.sense(scan.maps, scan.mask)

    def median(image: np.ndarray) -> np.ndarray:
        calls.append(image.shape)
        return ndimage.median_filter(image.real, 3) + 1j * ndimage.median_filter(image.imag, 3)

    plain = error(clarmor.solve(operator, scan.kspace), scan.image)
    assert error(clarmor.solve(operator, scan.kspace, denoiser=median, iters=16), scan.image) < 0.6 * plain
    assert calls == 16 * [SHAPE]
    assert error(clarmor.solve(operator, scan.kspace, penalties.tv(0.1)), scan.image) < 0.6 * plain
    with pytest.raises(ValueError, match=r"the result of the function has shape \(40, 48\)"):
        clarmor.solve(operator, scan.kspace, denoiser=np.transpose)
