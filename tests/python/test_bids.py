"""Sidecars and gradient tables, against dcm2niix's."""

import json
import subprocess

import nibabel
import numpy as np
import pytest

SERIES = [
    "dicom/ge_epi_brain",
    "dicom/siemens_mosaic_phantom",
    "dicom_vendors/siemens_mosaic_reversed",
    "dicom_vendors/uih_grid",
    "dicom_vendors/philips_dwi_2301",
]
NUMBERS = [
    "EchoTime",
    "RepetitionTime",
    "FlipAngle",
    "MagneticFieldStrength",
    "SliceThickness",
    "PixelBandwidth",
    "ImagingFrequency",
    "EffectiveEchoSpacing",
    "TotalReadoutTime",
]


class Converted:
    """An image with its sidecar, whose directions and times are compared in the patient."""

    def __init__(self, stem):
        self.stem, self.fields = stem, json.loads(stem.with_suffix(".json").read_text())
        self.affine = nibabel.load(stem.with_suffix(".nii")).affine
        self.axes = self.affine[:3, :3] / np.linalg.norm(self.affine[:3, :3], axis=0)

    def phase(self):
        code = self.fields.get("PhaseEncodingDirection")
        direction = self.axes[:, "ijk".index((code or self.fields["PhaseEncodingAxis"])[0])]
        return abs(direction) if code is None else direction * (-1 if code.endswith("-") else 1)

    def slice_times(self, normal):
        return self.fields.get("SliceTiming", [])[:: 1 if self.axes[:, 2] @ normal > 0 else -1]

    def gradients(self):
        """With no weighting a direction means nothing: dcm2niix keeps the file's, and ours is zero."""
        table = np.loadtxt(self.stem.with_suffix(".bvec")) * (np.loadtxt(self.stem.with_suffix(".bval")) > 0)
        return self.axes @ (table * [[-np.sign(np.linalg.det(self.axes))], [1], [1]])


def assert_alike(ours, theirs):
    for key in theirs.fields.keys() & NUMBERS:
        assert ours.fields[key] == pytest.approx(theirs.fields[key], rel=1e-4), key
    assert ("PhaseEncodingDirection" in ours.fields) == ("PhaseEncodingDirection" in theirs.fields)
    assert np.allclose(ours.phase(), theirs.phase(), atol=1e-4)
    # dcm2niix keeps United Imaging's time of day in single precision.
    slack = 0.02 if theirs.fields["Manufacturer"] == "UIH" else 1e-4
    assert ours.slice_times(theirs.axes[:, 2]) == pytest.approx(
        theirs.slice_times(theirs.axes[:, 2]), abs=slack
    )


@pytest.mark.parametrize("series", SERIES)
def test_sidecars_are_those_of_dcm2niix(clarmor, data, tmp_path, series):
    subprocess.run(
        ["dcm2niix", "-f", "theirs", "-o", tmp_path, data / series], check=True, capture_output=True
    )
    for source, name in (data / series, "ours"), ("theirs.nii", "again"):
        clarmor("convert", source, f"{name}.nii")
        clarmor("convert", source, f"{name}.json")
        ours, theirs = Converted(tmp_path / name), Converted(tmp_path / "theirs")
        assert_alike(ours, theirs)
        assert (tmp_path / f"{name}.bval").exists() == (tmp_path / "theirs.bval").exists()
        if (tmp_path / "theirs.bval").exists():
            assert np.allclose(np.loadtxt(tmp_path / f"{name}.bval"), np.loadtxt(tmp_path / "theirs.bval"))
            assert np.allclose(ours.gradients(), theirs.gradients(), atol=1e-3)


def test_a_raw_epi_scan_has_what_bids_needs(clarmor, data, tmp_path):
    clarmor("batch", data / "kspace/siemens_epi.dat", "-o", "out", "--format", "nii.gz,json")
    fields = json.loads((tmp_path / "out/siemens_epi.json").read_text())
    assert {
        "RepetitionTime",
        "EchoTime",
        "PhaseEncodingDirection",
        "EffectiveEchoSpacing",
        "TotalReadoutTime",
    } <= fields.keys()


def echoes(clarmor):
    clarmor("phantom", "-o", "scan.h5", "--echoes", 4, "--matrix", 48)
    clarmor("recon", "scan.h5", "-o", "echoes.nii.gz", "-o", "echoes.json")
    return clarmor.folder / "echoes.json"


def test_echoes_come_back_as_echoes_and_nothing_is_invented(clarmor):
    fields = json.loads(echoes(clarmor).read_text())
    assert np.allclose(np.diff(fields["EchoTime"]), 0.01)
    assert not fields.keys() & {"SliceTiming", "TotalReadoutTime", "InversionTime", "PhaseEncodingDirection"}
    assert "echo 4" in clarmor("info", "echoes.nii.gz").stdout
    clarmor("fit", "t2", "echoes.nii.gz", "-o", "t2.nii", "-o", "t2.json")
    fields = json.loads((clarmor.folder / "t2.json").read_text())
    assert fields["Units"] == "ms" and "EchoTime" not in fields


def test_what_a_user_wrote_is_kept(clarmor):
    path = echoes(clarmor)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"TaskName": "rest"}))
    assert json.loads(echoes(clarmor).read_text())["TaskName"] == "rest"
    path.write_text('{"EchoTime": 0.03}')
    assert "no sidecar that clarmor wrote" in clarmor.refuses("recon", "scan.h5", "-o", path, status=2)
    assert "both" in clarmor.refuses("recon", "scan.h5", "-o", "a.json", "--report", "a.json", status=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sidecar_may_be_saved_by_any_editor(clarmor, encoding):
    path = echoes(clarmor)
    times = json.loads(path.read_text())["EchoTime"]
    path.write_text(json.dumps({"EchoTime": times}, indent=1), encoding, newline="\r\n")
    assert "echo 4" in clarmor("info", "echoes.nii.gz").stdout


def test_a_broken_sidecar_leaves_the_image_readable(clarmor):
    echoes(clarmor).write_text("{")
    assert "echoes.json is no JSON" in clarmor("convert", "echoes.nii.gz", "a.npy").stderr
    (clarmor.folder / "echoes.json").write_text('{"EchoTime": [0.01, "n/a", 0.03]}')
    assert "EchoTime in echoes.json" in clarmor("convert", "echoes.nii.gz", "a.npy").stderr
