"""Readouts in Python, against those that the `ismrmrd` package reads and writes."""

import gzip
import os
from pathlib import Path

import clarmor
import ismrmrd
import numpy as np
import pytest
from support import command


@pytest.fixture
def raw():
    command("phantom", "--matrix", "40x48", "--coils", 4, "--slices", 3, "-o", "scan.h5")
    return clarmor.open_raw("scan.h5")


def test_the_readouts_are_those_of_the_file(raw):
    with ismrmrd.Dataset("scan.h5", mode="r") as file:
        theirs = [file.read_acquisition(index) for index in range(file.number_of_acquisitions())]
    assert np.array_equal(raw.samples(), [one.data for one in theirs])
    assert raw["line"].tolist() == [one.idx.kspace_encode_step_1 for one in theirs]
    assert raw["slice"].tolist() == [one.idx.slice for one in theirs]
    assert raw["time_stamp"].tolist() == [one.acquisition_time_stamp for one in theirs]
    assert raw["flags"].tolist() == [one.flags for one in theirs] and raw["flags"].any()
    assert np.allclose(raw["position"], [one.position[:] for one in theirs])
    assert raw.header.encodings[0].image_matrix == (40, 48, 1) and set(raw["role"]) == {"image"}


def test_readouts_are_filtered_reordered_and_changed(raw):
    whole = clarmor.recon("scan.h5")
    shuffled = clarmor.recon(raw[np.random.default_rng(0).permutation(len(raw))])
    assert np.allclose(shuffled, whole, atol=1e-5) and np.array_equal(shuffled.affine, whole.affine)
    assert np.allclose(
        abs(clarmor.recon(raw[raw["slice"] == 1])).squeeze(), abs(whole[1]).squeeze(), atol=1e-3
    )
    assert np.allclose(clarmor.recon(raw.with_values(2 * raw.samples())), 2 * whole, atol=1e-3)
    fewer = raw[(raw["line"] % 2 == 0) | (abs(raw["line"] - 23.5) < 12)]
    assert clarmor.load(fewer).parts["mask"].mean() == 0.75


def test_a_file_that_is_refused_can_be_relabelled(raw):
    whole = clarmor.recon("scan.h5")
    with ismrmrd.Dataset("scan.h5") as file:
        file.write_xml_header(file.read_xml_header().replace(b"cartesian", b"other"))
        for index in range(file.number_of_acquisitions()):
            readout = file.read_acquisition(index)
            readout.idx.user[0], readout.idx.kspace_encode_step_1 = readout.idx.kspace_encode_step_1, 0
            file.write_acquisition(readout, index)
    with pytest.raises(clarmor.Error):
        clarmor.recon("scan.h5")
    raw = clarmor.open_raw("scan.h5")
    assert np.allclose(
        clarmor.recon(raw.replace(line=raw["user"][:, 0]).with_encoding(trajectory="cartesian")),
        whole,
        atol=1e-5,
    )


def test_flags_and_triggers_pick_and_relabel(raw):
    with ismrmrd.Dataset("scan.h5") as file:
        for index in range(file.number_of_acquisitions()):
            readout = file.read_acquisition(index)
            readout.physiology_time_stamp[0] = 100 * readout.idx.slice
            if readout.idx.slice == 1:
                readout.set_flag(ismrmrd.ACQ_USER8)
            file.write_acquisition(readout, index)
    raw = clarmor.open_raw("scan.h5")
    marked = raw[raw["flags"] >> np.uint64(63) == 1]
    assert len(marked) == 48 and set(marked["slice"]) == {1} and set(marked["since_trigger"]) == {100}
    frames = raw.replace(phase=raw["since_trigger"] // 100, slice=0, position=0)
    assert np.array_equal(np.ravel(clarmor.load(frames)), np.ravel(clarmor.load("scan.h5")))
    command("convert", "scan.h5", "copy.h5")
    assert np.array_equal(clarmor.open_raw("copy.h5")["since_trigger"], raw["since_trigger"])


@pytest.mark.parametrize(
    "name",
    [
        "bruker/lines",
        "bruker/epi",
        "bruker/radial",
        "small_ge.7",
        "small_vb.dat",
        "small_lines.dat",
        "small_spiral.dat",
    ],
)
def test_readouts_of_each_format_give_the_kspace_of_their_file(name):
    path = Path(__file__).parents[2] / "tests/fixtures" / name
    if name.endswith(".7"):
        Path(name).write_bytes(gzip.decompress(path.with_suffix(".7.gz").read_bytes()))
        path = name
    raw, whole = clarmor.open_raw(path), clarmor.load(path)
    again = clarmor.load(raw[:])
    assert np.array_equal(again, whole) and np.array_equal(again.affine, whole.affine)
    assert all(np.array_equal(again.parts[name], part) for name, part in whole.parts.items())
    doubled = clarmor.load(raw.with_values(2 * raw.samples()))
    assert np.allclose(doubled, 2 * whole, atol=1e-4 * np.abs(whole).max())


def test_echo_times_follow_their_readouts():
    command("phantom", "--matrix", 32, "--echoes", 3, "-o", "echoes.h5")
    raw = clarmor.open_raw("echoes.h5")
    first, second, third = raw.header.echo_times
    later = raw[raw["echo"] > 0]
    assert later.header.echo_times == (second, third) and later[later["echo"] == 2].header.echo_times == (
        third,
    )
    assert raw.replace(echo=2 - raw["echo"]).header.echo_times == (third, second, first)
    assert raw.replace(echo=0, set=raw["echo"]).header.echo_times == ()
    found, expected = clarmor.recon(later), clarmor.recon("echoes.h5", select="echo=1:")
    assert np.allclose(clarmor.fit("t2", found), clarmor.fit("t2", expected), rtol=1e-3)


def test_a_sequence_places_readouts_once():
    path = Path(__file__).parents[2] / "tests/fixtures/small_lines.dat"
    with pytest.raises(clarmor.Error, match="as they were read"):
        clarmor.recon(clarmor.open_raw(path), trust_counters=True)
    assert clarmor.open_raw(path).with_encoding(acceleration=(2, 1)).header.encodings[0].acceleration == (
        2,
        1,
    )


@pytest.mark.skipif("CLARMOR_TEST_DATA" not in os.environ, reason="CLARMOR_TEST_DATA is not set")
def test_a_calibration_scan_plays_the_sequence_of_the_readouts():
    folder = Path(os.environ["CLARMOR_TEST_DATA"], "pulseq")
    path, reference = folder / "vb_epi_ramp.dat", folder / "vb_epi_ramp_no_phase_encoding.dat"
    found = clarmor.recon(clarmor.open_raw(path), calibration=reference)
    assert np.array_equal(found, clarmor.recon(path, calibration=reference))


def test_wrong_changes_are_refused(raw):
    for sentence, fields in {
        "no field `lines`": {"lines": 0},
        "not all": {"line": -1},
        "has shape": {"line": [1, 2]},
        "no role": {"role": "x"},
        "stay as the file has them": {"flags": 0},
    }.items():
        with pytest.raises(clarmor.InputError, match=sentence):
            raw.replace(**fields)
    with pytest.raises(clarmor.InputError, match="need samples"):
        raw.with_values(np.zeros((2, 2, 2)))
    with pytest.raises(clarmor.Error):
        clarmor.recon(raw[:0])


@pytest.mark.skipif("CLARMOR_TEST_DATA" not in os.environ, reason="CLARMOR_TEST_DATA is not set")
@pytest.mark.parametrize(
    ("name", "vendor"),
    [
        ("kspace/siemens_gre.dat", "siemens"),
        ("kspace/siemens_epi.dat", "siemens"),
        ("kspace/siemens_skyra_R3_14ch.h5", "siemens"),
        ("pulseq/vb_radial.dat", "siemens"),
        ("bruker/pv6_rare", "bruker"),
        ("bruker/pv360_epi", "bruker"),
        ("ge/rev26_gre.7", "ge"),
    ],
)
def test_real_readouts_give_the_image_of_their_file(name, vendor):
    path = Path(os.environ["CLARMOR_TEST_DATA"], name)
    raw = clarmor.open_raw(path)
    assert raw.header.vendor.lower().startswith(vendor)
    again, whole = clarmor.recon(raw[:]), clarmor.recon(path)
    assert np.array_equal(again, whole) and np.array_equal(again.affine, whole.affine)
