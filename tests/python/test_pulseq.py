"""Pulseq scans: real ones against direct sums and gravity, and simulated ones against pypulseq's trajectories."""

import json
import re
import shutil

import nibabel
import numpy as np
import pulseq_scanner as scanner
import pypulseq as pp
import pytest
from kspace import affine, brightest_point, correlation_in_space, inverse_fft, kspace, of_point
from numpy.testing import assert_allclose, assert_array_equal
from pulseq_scanner import COILS, FIELD_OF_VIEW, POINT, THICKNESS, place, scan
from scipy.ndimage import binary_dilation, binary_fill_holes

VERSIONS = ["1.4", "1.5"]
# The phase by which the point is off if ky is off by 0.01 cycles.
TOLERANCE = 2 * np.pi * 0.01 * abs(POINT[1]) / FIELD_OF_VIEW
DISC = np.argwhere(np.hypot(*np.ogrid[-16:17, -16:17]) < 9) - 16
BODY = np.pad(DISC * FIELD_OF_VIEW / 32, [(0, 0), (0, 1)])


def real_image(clarmor, path, *flags):
    """The magnitudes (echo, phase, read), after checking that the phase direction runs towards posterior. The
    references have the water's surface in their first rows."""
    clarmor("recon", path, "-o", "image.nii", *flags)
    image = nibabel.load(clarmor.folder / "image.nii")
    assert image.header["sform_code"] == 1 and nibabel.aff2axcodes(image.affine)[1] == "P"
    return np.abs(np.asanyarray(image.dataobj)).T.reshape(-1, *image.shape[1::-1])


@pytest.mark.parametrize(
    ("name", "echoes"), [("vb_gre_labels", 1), ("vb_radial", 1), ("ve_gre", 1), ("ve_3echo_bipolar", 3)]
)
def test_a_real_scan_gives_its_reference(clarmor, data, name, echoes):
    reference = np.load(data / f"reference/pulseq_{name}.npy")
    clarmor("convert", data / f"pulseq/{name}.dat", "scan.h5")
    for path in data / f"pulseq/{name}.dat", "scan.h5":
        found = real_image(clarmor, path)
        assert len(found) == echoes
        assert np.corrcoef(found[0].ravel(), reference.ravel())[0, 1] > 0.98
        assert all(np.corrcoef(echo.ravel(), reference.ravel())[0, 1] > 0.9 for echo in found)


@pytest.mark.parametrize("reference", [None, "vb_epi_ramp_no_phase_encoding.dat"])
def test_the_real_epi_has_no_ghost(clarmor, data, reference):
    flags = ["--calibration", data / "pulseq" / reference] if reference else []
    [image] = real_image(clarmor, data / "pulseq/vb_epi_ramp.dat", *flags)
    body = image > 0.25 * np.percentile(image, 99)
    # The air bubble makes a dent in the anterior edge.
    assert body[:, 62:68].any(1).argmax() > body.any(1).argmax() + 2
    ghost = np.roll(body, len(image) // 2, axis=0) & ~binary_dilation(binary_fill_holes(body), iterations=4)
    assert ghost.sum() > 1000 and image[ghost].mean() < 0.1 * image[body].mean()


def test_trusted_counters_give_the_scanners_dicom(clarmor, tmp_path, data):
    shutil.copy(data / "pulseq/vb_gre_labels.dat", tmp_path)
    assert "--trust-counters" in clarmor.refuses("recon", "vb_gre_labels.dat", "-o", "image.nii")
    clarmor("recon", "vb_gre_labels.dat", "-o", "image.nii", "--trust-counters")
    clarmor("convert", data / "pulseq/vb_gre_labels_scanner.dcm", "scanner.nii")
    assert correlation_in_space(tmp_path / "image.nii", tmp_path / "scanner.nii") > 0.99


def ideal(clarmor, shape, point=POINT, offsets=(0.5, 0, 0)):
    """(coil, z, y, x) of `a.dat`. By default the samples straddle the centre."""
    return np.multiply.outer(COILS, of_point(shape, affine(clarmor, "a.dat"), place(point), offsets))


def test_a_sequence_that_the_clock_contradicts_must_be_named(clarmor, tmp_path):
    scan(tmp_path / "a.dat", scanner.gradient_echo(), ticks=400)
    assert "the scan took 15.00 s" in clarmor.refuses("recon", "a.dat", "-o", "a.npy")
    assert "may not be the scan's own" in clarmor("recon", "a.dat", "-o", "a.npy", "--seq", "a.seq").stderr


@pytest.mark.parametrize("version", VERSIONS)
def test_a_turbo_spin_echo(clarmor, tmp_path, version):
    scan(tmp_path / "a.dat", scanner.spin_echo(), version=version)
    assert_allclose(kspace(clarmor, "a.dat"), ideal(clarmor, (1, 16, 16))[:, 0], atol=TOLERANCE)
    assert_allclose(np.linalg.norm(affine(clarmor, "a.dat")[:3, :3], axis=0), [10, 10, 4], rtol=1e-4)


@pytest.mark.parametrize("version", VERSIONS)
def test_slices_echoes_and_repetitions(clarmor, tmp_path, version):
    sequence = scanner.gradient_echo(8, slices=[0.005, -0.005, 0], echoes=3, repetitions=2)
    scan(tmp_path / "a.dat", sequence, version=version, pieces=2, runs=2)
    found = kspace(clarmor, "a.dat")
    assert found.shape == (3, 4, 3, 2, 8, 8)
    assert_allclose(found, np.broadcast_to(ideal(clarmor, (1, 8, 8))[:, 0], found.shape), atol=TOLERANCE)
    middles = [(affine(clarmor, "a.dat") @ [4, 4, number, 1])[:3] for number in range(3)]
    assert_allclose(middles, [place([0, 0, depth]) for depth in (0.005, 0, -0.005)], atol=1e-3)

    clarmor("convert", "a.dat", "a.mrds")
    stated = [float(time) for time in re.findall(rb"<TE>(.*?)</TE>", (tmp_path / "a.mrds").read_bytes())]
    _, _, excitations, _, times = sequence.calculate_kspace()
    assert_allclose(stated, 1e3 * (times[:24].reshape(3, 8).mean(1) - excitations[0]), rtol=1e-5)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_slab(clarmor, tmp_path, version):
    point = [0.03, -0.02, THICKNESS]
    scan(tmp_path / "a.dat", scanner.gradient_echo(8, partitions=4), point, version)
    assert_allclose(kspace(clarmor, "a.dat"), ideal(clarmor, (4, 8, 8), point), atol=TOLERANCE)


def test_a_readout_along_y_with_oversampling(clarmor, tmp_path):
    scan(tmp_path / "a.dat", scanner.gradient_echo(axes="yx", oversampling=2))
    clarmor("recon", "a.dat", "-o", "image.nii", "--method", "rss")
    assert nibabel.load(tmp_path / "image.nii").shape[:2] == (16, 16)
    assert_allclose(brightest_point(tmp_path / "image.nii"), place(), atol=0.01)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["radial", "spiral", "kooshball"])
def test_trajectories_are_pypulseqs(clarmor, tmp_path, name, version):
    sequence = scanner.radial(8, dimensions=3) if name == "kooshball" else getattr(scanner, name)()
    point = [0.04, -0.02, 0.02 * (name == "kooshball")]
    scan(tmp_path / "a.dat", sequence, point, version)
    clarmor("convert", "a.dat", "a.npz")
    found = np.moveaxis(np.load(tmp_path / "a.npz")["trajectory"], 0, -1)
    assert_allclose(
        found, scanner.trajectory(sequence)[..., : 2 + (name == "kooshball")] * FIELD_OF_VIEW, atol=0.01
    )
    clarmor("recon", "a.dat", "-o", "image.nii", "--method", "rss")
    assert_allclose(brightest_point(tmp_path / "image.nii"), place(point), atol=0.01)


def test_a_spoke_that_is_measured_again_is_another_echo(clarmor, tmp_path):
    scan(tmp_path / "a.dat", scanner.radial(echoes=3))
    assert "echo 3, coil 2, shot 32, sample 16" in clarmor("info", "a.dat").stdout


def test_the_rotations_of_version_1_5(clarmor, tmp_path):
    """pypulseq does not write them, so each shot of a spiral gets one by hand: a quarter turn about z."""
    sequence = scanner.spiral()
    path = scan(tmp_path / "a.dat", sequence).with_suffix(".seq")
    head, blocks, rest = re.split(r"(?s)(?<=\[BLOCKS\]\n)(.*?)\n\n", path.read_text(), maxsplit=1)
    lists = f"[EXTENSIONS]\n1 7 1 0\nextension ROTATIONS 7\n1 {0.5**0.5} 0 0 {0.5**0.5}"
    path.write_text("\n\n".join([head + re.sub(r"(?m)0$", "1", blocks), lists, rest]))
    clarmor("convert", "a.dat", "a.npz")
    kx, ky, _ = np.moveaxis(scanner.trajectory(sequence), -1, 0) * FIELD_OF_VIEW
    assert_allclose(np.load(tmp_path / "a.npz")["trajectory"], [-ky, kx], atol=0.01)


def ghost(clarmor, *flags):
    """The brightest voxel well outside the disc, over the disc's mean."""
    image = np.abs(inverse_fft(kspace(clarmor, "a.dat", *flags)[0]))
    # The flat top oversamples.
    image = image[:, image.shape[1] // 2 - 16 :][:, :32]
    radius = np.hypot(*np.ogrid[-16:16, -16:16])
    return image[radius > 11].max() / image[radius < 7].mean()


@pytest.mark.parametrize("samples", [0, 128])
@pytest.mark.parametrize(("labels", "navigators"), [(True, 3), (False, 3), (False, 0)])
def test_epi_loses_its_ghost(clarmor, tmp_path, samples, labels, navigators):
    sequence = scanner.echo_planar(32, labels, navigators, samples)
    k = scanner.trajectory(sequence)
    k[::2, :, 0] += 0.3 / FIELD_OF_VIEW
    k[1::2, :, 0] -= 0.3 / FIELD_OF_VIEW
    scan(tmp_path / "a.dat", sequence, BODY, k=k)
    assert ghost(clarmor) < 0.1


def test_a_reference_scan_measures_the_ghost(clarmor, tmp_path):
    sequence = scanner.echo_planar(32, navigators=0)
    scan(tmp_path / "a.dat", sequence, BODY, delay=0.4)
    scan(tmp_path / "b.dat", sequence, BODY, delay=0.4, k=scanner.trajectory(sequence) * [1, 0, 0])
    scan(tmp_path / "c.dat", sequence, BODY, delay=-0.4, k=scanner.trajectory(sequence) * [1, 0, 0])
    (tmp_path / "b.seq").unlink()
    assert ghost(clarmor, "--calibration", "b.dat") < 0.1
    assert ghost(clarmor, "--calibration", "c.dat") > 0.3


def test_an_mrd_file_takes_its_sequence_too(clarmor, tmp_path):
    scan(tmp_path / "a.dat", scanner.gradient_echo(8, echoes=2), pieces=2)
    expected = kspace(clarmor, "a.dat")
    (tmp_path / "a.seq").rename(tmp_path / "other.seq")
    clarmor("convert", "a.dat", "b.h5")
    assert "--seq FILE" in clarmor.refuses("convert", "b.h5", "a.npy")
    assert_array_equal(kspace(clarmor, "b.h5", "--seq", "other.seq"), expected)
    clarmor("convert", "b.h5", "other.h5", "--seq", "other.seq")
    assert_array_equal(kspace(clarmor, "other.h5"), expected)


def test_a_sequence_that_does_not_fit_is_refused_with_both_counts(clarmor, tmp_path):
    scan(tmp_path / "a.dat", scanner.gradient_echo(8, echoes=2))
    scan(tmp_path / "b.dat", scanner.gradient_echo(8))
    message = clarmor.refuses("convert", "a.dat", "a.npy", "--seq", "b.seq")
    assert "it has 8 readouts with 64 samples in all, and the raw file has 16 with 128" in message
    assert "it has 16 readouts" in clarmor.refuses("convert", "b.dat", "a.npy", "--seq", "a.seq")


def test_what_gives_no_image_is_refused(clarmor, tmp_path):
    gradient, adc = scanner.readout(8)
    for cause, events in {"as in spectroscopy": [adc], "encodes only one direction": [gradient, adc]}.items():
        sequence = scanner.start()
        for _ in range(2):
            scanner.excite(sequence)
            sequence.add_block(*events, pp.make_delay(1e-3))
        scan(tmp_path / "a.dat", sequence)
        assert cause in clarmor.refuses("convert", "a.dat", "a.npy")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("minor 5", "minor 3", "is of Pulseq 1.3"),
        ("[VERSION]", "", "states no [VERSION]"),
        ("[TRAP]", "[OTHER]", "which is missing"),
        ("num_samples ", "num_samples 99999999", "values in runs, and the limit is"),
        ("GradientRasterTime", "Other", "lacks the definition GradientRasterTime"),
    ],
)
def test_a_damaged_sequence_is_refused(clarmor, tmp_path, old, new, cause):
    path = scan(tmp_path / "a.dat", scanner.gradient_echo(4)).with_suffix(".seq")
    path.write_text(path.read_text().replace(old, new))
    assert cause in clarmor.refuses("convert", "a.dat", "a.npy")


@pytest.mark.parametrize(("end", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "latin-1"), ("\n", "utf-16")])
def test_a_sequence_reads_the_same_however_it_was_saved(clarmor, tmp_path, end, encoding):
    path = scan(tmp_path / "a.dat", scanner.spin_echo()).with_suffix(".seq")
    before = kspace(clarmor, "a.dat")
    path.write_bytes(path.read_text().replace("\n", end).encode(encoding))
    assert_array_equal(kspace(clarmor, "a.dat"), before)


def test_anonymize_covers_the_name_of_the_sequence(clarmor, tmp_path):
    scan(tmp_path / "a.dat", scanner.gradient_echo(4))
    for flags in [], ["--anonymize"]:
        clarmor("convert", "a.dat", "a.mrds", "--force", *flags)
        assert (b"quence</seriesDescription>" in (tmp_path / "a.mrds").read_bytes()) == (not flags)
        assert json.loads(clarmor("info", "a.mrds", "--json").stdout)["orientation"]
