"""A basis, off-resonance, bands and NLINV, on scans that NumPy makes by exact sums, and on real ones."""

import json

import nibabel
import numpy as np
import pulseq_scanner
import pytest
from kspace import inverse_fft
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

SIZE, COILS = 48, 8
Y, X = (np.indices((SIZE, SIZE)) - SIZE // 2) / SIZE
INSIDE = np.hypot(X / 0.4, Y / 0.33) < 1
SPOT = np.hypot(X - 0.12, Y + 0.1) < 0.1
BODY = gaussian_filter(INSIDE * (1 + X) + SPOT, 0.8)
RING = np.exp(2j * np.pi * np.arange(COILS) / COILS)[:, None, None]
MAPS = np.exp(-(np.abs(X + 1j * Y - 0.5 * RING) ** 2) / 0.25 + 3j * (RING.real * Y + RING.imag * X)) * RING
MAPS /= np.linalg.norm(MAPS, axis=0)
FIELD = 150 * np.exp(-((X - 0.1) ** 2 + Y**2) / 0.08) - 60 * Y
TIMES = 10.0 * np.arange(1, 17)
T2 = np.where(SPOT, 120, 50)
BASIS = np.linalg.svd(np.exp(-TIMES[:, None] / np.geomspace(30, 200, 50)))[0][:, :3]
ECHOES = BODY * np.exp(-TIMES[:, None, None] / T2)
KY = np.arange(SIZE)[:, None] - SIZE // 2


def fft(images):
    return inverse_fft(images.conj()).conj()


def spokes(count, start=0):
    """kx + i·ky of (spoke, sample) in cycles per field of view."""
    angles = np.exp(1j * np.pi * 0.618034 * (start + np.arange(count)))
    return np.outer(angles, np.arange(2 * SIZE) / 2 - SIZE / 2)


def summed(images, k, seconds=0):
    """The samples of (coil, y, x) at k and at these times, in the field."""
    cycles = (
        np.multiply.outer(k.real, X)
        + np.multiply.outer(k.imag, Y)
        + np.multiply.outer(seconds + 0 * k.real, FIELD)
    )
    return np.tensordot(images, np.exp(-2j * np.pi * cycles).astype("c8"), [(1, 2), (-2, -1)]) / SIZE


def error(found, truth):
    return np.linalg.norm((np.abs(found) - truth)[..., INSIDE]) / np.linalg.norm(truth[..., INSIDE])


def arguments(clarmor, **arrays):
    """Saves each array, and gives the flag of its name."""
    for name, values in arrays.items():
        np.save(clarmor.folder / f"{name}.npy", values.astype("c8" if np.iscomplexobj(values) else "f4"))
    flags = [
        word for name in arrays if name != "kspace" for word in (f"--{name.replace('_', '-')}", f"{name}.npy")
    ]
    return [
        "recon",
        "kspace.npy",
        "-o",
        "image.npy",
        *flags,
        *["--traj-unit", "fov", "--matrix", SIZE] * ("traj" in arrays),
    ]


def recon(clarmor, axes, *flags, **arrays):
    clarmor(*arguments(clarmor, **arrays), "--axes", axes, *flags)
    return np.load(clarmor.folder / "image.npy")


def undersampled_echoes():
    chance = np.exp(-np.abs(KY[:, 0]) / 10)
    mask = np.random.default_rng(0).random((len(TIMES), 1, SIZE, 1)) < 0.7 * chance[:, None]
    return fft(ECHOES[:, None] * MAPS) * mask


@pytest.mark.parametrize("given", [{"maps": MAPS}, {}], ids=["maps", "estimated"])
def test_a_basis_fills_the_gaps_of_each_echo(clarmor, given):
    found = recon(
        clarmor,
        "echo,coil,y,x",
        "--save-coefficients",
        "c.npy",
        kspace=undersampled_echoes(),
        basis=BASIS,
        **given,
    )
    assert error(found, ECHOES) < 0.03
    assert_allclose(np.tensordot(BASIS, np.load(clarmor.folder / "c.npy"), 1), found, atol=1e-4)
    clarmor("fit", "t2", "image.npy", "--times", ",".join(map(str, TIMES)), "-o", "t2.npy")
    assert np.median(np.abs(np.load(clarmor.folder / "t2.npy") / T2 - 1)[INSIDE]) < 0.02


def test_a_basis_from_a_model_and_the_scans_own_times(clarmor):
    clarmor(
        "phantom",
        "--matrix",
        64,
        "--echoes",
        12,
        "--acceleration",
        4,
        "--calibration",
        4,
        "-o",
        "scan.h5",
        "--save-image",
        "true.npy",
    )
    clarmor("recon", "scan.h5", "--basis-model", "t2", "-o", "image.npy")
    found, true = (np.abs(np.load(clarmor.folder / name)) for name in ("image.npy", "true.npy"))
    assert np.linalg.norm(found - true) < 0.06 * np.linalg.norm(true)


@pytest.mark.parametrize("hertz", [0, 1], ids=["shimmed", "in a field"])
@pytest.mark.parametrize("given", [{"maps": MAPS}, {}], ids=["maps", "estimated"])
def test_a_basis_along_spokes(clarmor, given, hertz):
    k = np.stack([spokes(10, 10 * echo) for echo in range(len(TIMES))])
    seconds = hertz * (np.arange(2 * SIZE) - SIZE) * 100e-6
    samples = np.stack([summed(image * MAPS, own, seconds) for image, own in zip(ECHOES, k, strict=True)])
    field, flags = ({"field_map": FIELD}, ["--dwell", 100]) if hertz else ({}, [])
    found = recon(
        clarmor, "echo,coil,shot,sample", *flags, kspace=samples, traj=k, basis=BASIS.T, **given, **field
    )
    assert error(found, ECHOES) < 0.04


@pytest.mark.parametrize("flags", [["--maps", "given.npy"], [], ["--calibrate", "nlinv"]], ids=str)
def test_off_resonance_along_a_spiral(clarmor, flags):
    np.save(clarmor.folder / "given.npy", MAPS.astype("c8"))
    progress = np.sqrt(np.arange(700) / 700)
    k = SIZE / 2 * progress * np.exp(2j * np.pi * (4 * progress + np.arange(6)[:, None] / 6))
    # The echo time leaves a phase of its own.
    samples = summed(BODY * MAPS, k, 8e-3 + np.arange(700) * 20e-6)
    assert error(recon(clarmor, "coil,shot,sample", *flags, kspace=samples, traj=k), BODY) > 0.08
    found = recon(clarmor, "coil,shot,sample", "--dwell", 20, *flags, kspace=samples, traj=k, field_map=FIELD)
    assert error(found, BODY) < 0.025


@pytest.mark.parametrize("step", [400, -400])
def test_off_resonance_in_epi(clarmor, step):
    lines = summed(BODY * MAPS, KY.T + 1j * KY, KY * step * 1e-6)
    assert error(recon(clarmor, "coil,y,x", kspace=lines), BODY) > 0.15
    assert error(recon(clarmor, "coil,y,x", f"--dwell={step}", kspace=lines, field_map=FIELD), BODY) < 0.03


def test_a_raw_file_gives_the_times_and_takes_a_field_map_of_another_grid(clarmor, tmp_path):
    """A point in a field that is 0 in the middle of the image, and so strong at the point that it moves by two voxels."""
    sequence = pulseq_scanner.echo_planar(16)
    k, times = pulseq_scanner.trajectory(sequence), sequence.calculate_kspace()[4].reshape(19, 16).mean(1)
    hertz = 2 / (16 * (times[-1] - times[-2]))
    k[3:, :, 1] += (hertz * (times[3:] - times[11]) / pulseq_scanner.POINT[1])[:, None]
    pulseq_scanner.scan(tmp_path / "a.dat", sequence, k=k)
    place, across = pulseq_scanner.place(), pulseq_scanner.DIRECTIONS[0]
    affine = np.diag([-6.0, -7, 8, 1])
    affine[:3, 3] = [120, 170, -150]
    world = nibabel.affines.apply_affine(
        np.diag([-1, -1, 1, 1]) @ affine, np.moveaxis(np.indices((40, 40, 40)), 0, -1)
    )
    field = hertz * ((world - pulseq_scanner.CENTRE) @ across) / ((place - pulseq_scanner.CENTRE) @ across)
    nibabel.save(nibabel.Nifti1Image(field.astype("f4"), affine), tmp_path / "field.nii")
    np.save(tmp_path / "maps.npy", np.multiply.outer(pulseq_scanner.COILS, np.ones((16, 16))).astype("c8"))
    rows = []
    for flags in [], ["--field-map", "field.nii"]:
        clarmor("recon", "a.dat", "--maps", "maps.npy", "-o", "image.npy", *flags)
        rows.append(np.abs(np.load(tmp_path / "image.npy")).max(1).argmax())
    assert rows == [8, 6]


BANDS = np.stack([BODY, 0.7 * BODY[::-1], BODY[:, ::-1], 0.5 * BODY])
BAND_MAPS = np.stack([np.roll(MAPS, 3 * band, 0) for band in range(4)])


@pytest.mark.parametrize("source", ["calibration", "maps"])
@pytest.mark.parametrize(("groups", "shift"), [(1, 0.25), (2, 0.5)])
def test_cartesian_bands_are_separated(clarmor, groups, shift, source):
    alone = fft(BANDS[:, None] * BAND_MAPS)
    turns = np.exp(-2j * np.pi * np.multiply.outer(np.arange(4) // groups * shift, KY))[:, None]
    together = (alone * turns).reshape(-1, groups, *MAPS.shape).sum(0).squeeze()
    given = {source: alone * (np.abs(KY + 0.5) < 12) if source == "calibration" else BAND_MAPS}
    found = recon(
        clarmor, "slice," * (groups > 1) + "coil,y,x", "--band-shift", shift, kspace=together, **given
    )
    assert error(found, BANDS) < 0.03


@pytest.mark.parametrize("given", [{"maps": BAND_MAPS[:3]}, {}], ids=["maps", "estimated"])
def test_radial_partitions_are_separated(clarmor, given):
    k = np.stack([spokes(40, 40 * partition) for partition in range(3)])
    mixing = np.exp(-2j * np.pi * np.outer(range(3), np.arange(3) - 1) / 3)
    images = np.tensordot(mixing, BANDS[:3, None] * BAND_MAPS[:3], 1)
    samples = np.stack([summed(*pair) for pair in zip(images, k, strict=True)])
    assert (
        error(
            recon(clarmor, "slice,coil,shot,sample", "--multi-band", kspace=samples, traj=k, **given),
            BANDS[:3],
        )
        < 0.04
    )


def test_nlinv_takes_over_where_the_centre_is_small(clarmor):
    lines = fft(BODY * MAPS) * ((KY % 2 == 0) | (np.abs(KY + 0.5) < 2))
    words = [*arguments(clarmor, kspace=lines), "--axes", "coil,y,x"]
    assert "auto chose NLINV" in clarmor(*words).stderr
    assert error(np.load(clarmor.folder / "image.npy"), BODY) < 0.03
    assert "at least 6 adjacent lines" in clarmor.refuses(*words, "--calibrate", "espirit")
    assert "at least 6 adjacent lines" in clarmor.refuses(
        *arguments(clarmor, kspace=lines * (KY % 2 == 0)), "--axes", "coil,y,x", "--centre", "middle"
    )


def test_four_central_lines_leave_no_ghost_of_sharp_edges(clarmor):
    clarmor(
        "phantom",
        "-o",
        "few.h5",
        "--acceleration",
        2,
        "--calibration",
        4,
        "--noise",
        0.002,
        "--save-image",
        "truth.npy",
    )
    clarmor("recon", "few.h5", "-o", "image.npy")
    assert json.loads(clarmor("compare", "image.npy", "truth.npy", "--json").stdout)["score"] < 0.025


@pytest.mark.parametrize(("acceleration", "lines", "limit"), [(3, 4, 0.06), (4, 8, 0.08)])
def test_a_small_centre_at_high_acceleration_is_unfolded(clarmor, acceleration, lines, limit):
    sampling = "--acceleration", acceleration, "--calibration", lines
    clarmor(
        "phantom", "-o", "few.h5", "--matrix", 128, *sampling, "--noise", 0.01, "--save-image", "truth.npy"
    )
    clarmor("recon", "few.h5", "-o", "image.npy")
    assert json.loads(clarmor("compare", "image.npy", "truth.npy", "--json").stdout)["score"] < limit


def test_nlinv_along_spokes(clarmor):
    found = recon(
        clarmor,
        "coil,shot,sample",
        "--calibrate",
        "nlinv",
        kspace=summed(BODY * MAPS, spokes(40)),
        traj=spokes(40),
    )
    assert error(found, BODY) < 0.03


@pytest.mark.parametrize(
    ("flags", "arrays", "cause"),
    [
        (
            [],
            {"basis": BASIS[:15]},
            "(y 15, x 3), which is no few curves along the echoes or frames of the k-space (echo 16",
        ),
        (["--dwell", 9], {"field_map": FIELD[1:]}, "(y 47, x 48), and the image is solved on (y 48, x 48)"),
        (["--dwell", 9], {"field_map": FIELD * np.nan}, "real and finite"),
        ([], {"field_map": FIELD}, "pass --dwell"),
        (["--dwell", 9e6], {"field_map": FIELD}, "too many to correct"),
        (["--basis-model", "t2", "--times", "1,2,3"], {}, "echo 3"),
        (["--band-shift", 0.5], {}, "pass --calibration FILE or --maps FILE"),
        (
            ["--band-shift", 0.5],
            {"maps": MAPS},
            "which is not several slices for each of the k-space (echo 16",
        ),
        (["--band-shift", 0.5], {"basis": BASIS}, "cannot be combined with a basis"),
        (["--band-shift", 0.5], {"field_map": FIELD}, "cannot be combined with --field-map"),
        (["--method", "rss"], {"basis": BASIS}, "take no basis"),
        (["--multi-band"], {}, "pass --band-shift"),
    ],
)
def test_what_does_not_fit_is_refused(clarmor, flags, arrays, cause):
    words = [
        *arguments(clarmor, kspace=fft(ECHOES[:, None] * MAPS), **arrays),
        "--axes",
        "echo,coil,y,x",
        *flags,
    ]
    assert cause in clarmor.refuses(*words, status=(1, 2))


@pytest.mark.parametrize(("scale", "unit"), [(20, "rad/s"), (0.01, "ppm"), (1, None)])
def test_a_field_map_in_another_unit_gets_a_warning(clarmor, scale, unit):
    words = arguments(clarmor, kspace=fft(BODY * MAPS), maps=MAPS, field_map=scale * FIELD)
    log = clarmor(*words, "--axes", "coil,y,x", "--dwell", 10).stderr
    assert f"if it is in {unit}" in log if unit else "warning" not in log


def score(found, reference):
    inside = reference > 0.1 * np.percentile(reference, 99)
    own, true = np.abs(found)[inside].astype(float), reference[inside].astype(float)
    return np.linalg.norm(own * (own @ true) / (own @ own) - true) / np.linalg.norm(true)


def test_the_real_spiral_off_resonance(clarmor, data):
    flags = [
        "--axes",
        "sample,shot,coil",
        "--traj-unit",
        "per-metre",
        "--fov",
        384,
        "--matrix",
        192,
        "--dwell",
        10,
    ]
    files = [
        "--traj",
        data / "kspace/spiral_acr_20ch_traj.npy",
        "--field-map",
        data / "kspace/spiral_offresonant_fieldmap_hz.npy",
    ]
    clarmor("recon", data / "kspace/spiral_offresonant_20ch.mat", *flags, *files, "-o", "image.npy")
    assert (
        score(np.load(clarmor.folder / "image.npy"), np.load(data / "reference/spiral_offresonant.npy"))
        < 0.025
    )


def test_the_real_radial_bands(clarmor, data):
    scan, path = data / "kspace/sms_radial_16ch.cfl", data / "kspace/sms_radial_16ch_traj.cfl"
    clarmor("recon", scan, "--traj", path, "--multi-band", "--matrix", 192, "-o", "image.npy")
    bottom, top = map(
        score, np.load(clarmor.folder / "image.npy"), np.load(data / "reference/sms_radial.npy")
    )
    assert bottom < 0.145 and top < 0.125


@pytest.mark.parametrize(
    ("name", "reference", "most"), [("und2x2", "", 0.038), ("smallfov", "_smallfov", 0.036)]
)
def test_the_dct_on_real_brains(clarmor, data, name, reference, most):
    clarmor("recon", data / f"kspace/brain_8ch_{name}.cfl", "--reg", "dct", "-o", "image.npy")
    assert (
        score(np.load(clarmor.folder / "image.npy"), np.load(data / f"reference/brain_8ch{reference}.npy"))
        < most
    )
