"""MATLAB files in the forms that SciPy does not write: v7.3, and big-endian v5."""

import struct
from pathlib import Path

import h5py
import numpy as np

CLASSES = {"float64": "double", "float32": "single", "bool": "logical"}


def save_v73(path: Path, variables: dict[str, object], **storage: object) -> None:
    """A dict is a struct, a list a cell, and a tuple of dicts an array of structs."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            _add(file, name, value, storage)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\x00\x02IM")


def _add(group: h5py.Group, name: str, value: object, storage: dict[str, object]) -> h5py.HLObject:
    def references(items: list[object]) -> np.ndarray:
        store = group.file.require_group("#refs#")
        return np.array(
            [[_add(store, f"r{len(store)}", item, storage).ref] for item in items], h5py.ref_dtype
        )

    if isinstance(value, dict):
        made, kind = group.create_group(name), "struct"
        for field, content in value.items():
            _add(made, field, content, storage)
    elif isinstance(value, tuple):
        made, kind = group.create_group(name), "struct"
        for field in value[0]:
            made[field] = references([item[field] for item in value])
    elif isinstance(value, list):
        made, kind = group.create_dataset(name, data=references(value)), "cell"
    elif isinstance(value, str):
        made, kind = group.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2")), "char"
    else:
        array = np.ascontiguousarray(np.atleast_2d(value).T)
        part = array.dtype["real"] if array.dtype.names else array.real.dtype
        if array.dtype.kind == "c":
            array = array.view([("real", part), ("imag", part)])
        stored = array.astype("u1") if part.kind == "b" else array
        made, kind = group.create_dataset(name, data=stored, **storage), CLASSES.get(part.name, part.name)
    made.attrs["MATLAB_class"] = np.bytes_(kind)
    return made


def element(code: int, content: bytes) -> bytes:
    """A big-endian element of level 5."""
    return struct.pack(">II", code, len(content)) + content + bytes(-len(content) % 8)


def matrix(name: str, kind: int, sizes: tuple[int, ...], *content: bytes) -> bytes:
    """`kind` is the class, plus 0x800 if it is complex."""
    fields = element(6, struct.pack(">II", kind, 0)) + element(5, struct.pack(f">{len(sizes)}I", *sizes))
    return element(14, fields + element(1, name.encode()) + b"".join(content))


def big_endian_v5(*variables: bytes) -> bytes:
    return b"MATLAB 5.0 MAT-file".ljust(116) + bytes(8) + b"\x01\x00MI" + b"".join(variables)
