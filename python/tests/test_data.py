"""`Data`, which needs no device."""

import copy
import pickle

import clarmor
import nibabel
import numpy as np
import pytest
from support import ROOT, noise

AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])


def test_numpy_takes_it_with_no_copy() -> None:
    array = noise(2, 3, 4)
    data = clarmor.Data(array, "Map_Set, y, x")
    assert data.sizes == {"map-set": 2, "y": 3, "x": 4} and data.affine is None
    assert np.asarray(data) is array and np.array(data) is not array
    assert type(abs(data)) is type(2 * data) is type(data[0]) is np.ndarray
    assert np.array_equal(array - data, np.zeros_like(array))
    data *= 2
    assert data.array is array


def test_the_geometry_goes_by_name_whatever_the_order() -> None:
    volume = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    data = clarmor.Data(volume, "x,y,z", affine=AFFINE)
    for name, ordered in [("a.nii", data), ("b.nii", data.transpose("y,z,x"))]:
        ordered.save(name)
        nifti = nibabel.load(name)
        assert np.array_equal(nifti.dataobj, volume) and np.allclose(nifti.affine, AFFINE)
    loaded = clarmor.load("a.nii")
    assert (loaded.axes, loaded.dtype, loaded.voxel_size) == (("z", "y", "x"), np.int16, (1.5, 2, 3))
    assert np.array_equal(loaded.array.T, volume) and np.allclose(loaded.affine, AFFINE)


def test_part_picks_what_a_nifti_file_holds() -> None:
    data = clarmor.Data(noise(3, 4))
    data.save("complex.nii")
    data.save("phase.nii", part="phase")
    assert np.array_equal(clarmor.load("complex.nii").array.squeeze(), data)
    assert np.allclose(clarmor.load("phase.nii").array.squeeze(), np.angle(data), atol=1e-6)


def test_copies_and_pickles_keep_the_geometry_and_the_parts() -> None:
    data = clarmor.Data(noise(3, 4), affine=AFFINE, frame_time=0.05).with_parts(mask=np.ones((3, 1), bool))
    for twin in [copy.deepcopy(data), pickle.loads(pickle.dumps(data))]:
        assert np.array_equal(twin, data) and not np.shares_memory(twin, data)
        assert np.array_equal(twin.affine, AFFINE) and twin.frame_time == 0.05
        assert repr(twin.parts["mask"]) == "<clarmor.Data float32 (y 3, x 1)>"
    with pytest.raises(pickle.PicklingError, match="pass the file's path"):
        pickle.dumps(clarmor.load(ROOT / "data/phantom.h5"))
    assert type(pickle.loads(pickle.dumps(clarmor.MissingFileError("gone")))) is clarmor.MissingFileError


@pytest.mark.parametrize(
    ("keywords", "sentence"),
    [
        ({"axes": "x"}, "names 1"),
        ({"axes": "x,x"}, "twice"),
        ({"axes": "x,row"}, "no axis named `row`"),
        ({"affine": np.zeros((4, 4))}, "invertible"),
    ],
)
def test_wrong_names_and_affines_are_refused(keywords: dict, sentence: str) -> None:
    with pytest.raises(clarmor.InputError, match=sentence):
        clarmor.Data(noise(3, 4), **keywords)
