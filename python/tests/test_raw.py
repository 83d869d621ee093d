"""Readouts in Python, against those that the `ismrmrd` package reads and writes."""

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


def test_wrong_changes_are_refused(raw):
    for sentence, fields in {
        "no field `lines`": {"lines": 0},
        "not all": {"line": -1},
        "has shape": {"line": [1, 2]},
        "no role": {"role": "x"},
    }.items():
        with pytest.raises(clarmor.InputError, match=sentence):
            raw.replace(**fields)
    with pytest.raises(clarmor.InputError, match="need samples"):
        raw.with_values(np.zeros((2, 2, 2)))
    with pytest.raises(clarmor.Error):
        clarmor.recon(raw[:0])


@pytest.mark.skipif("CLARMOR_TEST_DATA" not in os.environ, reason="CLARMOR_TEST_DATA is not set")
@pytest.mark.parametrize("name", ["siemens_gre.dat", "siemens_epi.dat", "siemens_skyra_R3_14ch.h5"])
def test_real_readouts_give_the_image_of_their_file(name):
    path = Path(os.environ["CLARMOR_TEST_DATA"], "kspace", name)
    raw = clarmor.open_raw(path)
    assert "siemens" in raw.header.vendor.lower()
    assert np.array_equal(clarmor.recon(raw[:]), clarmor.recon(path))
