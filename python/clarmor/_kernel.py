"""A process from OpenCL C. It is a plugin whose manifest follows from the kernel's parameters."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from . import _arrays, _native, _options
from ._arrays import Axes
from ._errors import InputError
from ._process import Process

#: A number, or a formula such as `"image.x / 2"`.
Formula: TypeAlias = int | float | str

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_KERNEL = re.compile(r"\b(?:__)?kernel\s+void\s+(\w+)\s*\(([^)]*)\)")
_QUALIFIERS = {"global", "constant", "local", "private", "const", "restrict", "volatile"}
_ELEMENTS = {
    "uchar": "uint8",
    "char": "int8",
    "ushort": "uint16",
    "short": "int16",
    "uint": "uint32",
    "int": "int32",
    "ulong": "uint64",
    "long": "int64",
    "float": "float32",
    "double": "float64",
    "float2": "complex64",
    "double2": "complex128",
    "T_REAL": "real",
}


@dataclass(frozen=True)
class _Declared:
    """One parameter of a kernel."""

    name: str
    type: str
    role: Literal["input", "output", "value"]

    @staticmethod
    def parse(text: str) -> _Declared:
        *words, name = [word.removeprefix("__") for word in re.findall(r"\w+", text)]
        own = "".join("u" if word == "unsigned" else word for word in words if word not in _QUALIFIERS)
        if "*" not in text:
            return _Declared(name, own, "value")
        if "local" in words:
            raise InputError(
                f"`{name}` is local memory; declare it inside the kernel, with a size from `constants`"
            )
        pointee = re.findall(r"\w+", text.partition("*")[0].replace("__", ""))
        return _Declared(name, own, "input" if {"const", "constant"} & set(pointee) else "output")


def kernel(
    source: str,
    name: str | None = None,
    *,
    arguments: Mapping[str, Formula | complex] | None = None,
    constants: Mapping[str, Formula] | None = None,
    without: Axes = (),
    sizes: Mapping[str, Formula] | None = None,
    inputs: Mapping[str, Literal["same", "broadcast", "any"]] | None = None,
    range: Sequence[Formula] | None = None,
    local: Sequence[Formula] | None = None,
    padded: bool = False,
) -> Process:
    """A process that launches one kernel. Nothing checks the kernel's own indexing, so it is code to be trusted.

    The kernel's `global const` pointers are the inputs, in order, and its other pointers are the outputs. Arrays
    are dense, with x fastest, and `T` is the first input's element type. Outputs have the first input's shape and
    geometry, and the type that they are declared with. Formulas can use `image.x`, `image.count` and
    `image.stride.y` of any array, and the numbers in `arguments`.

    Args:
        source: OpenCL C, which may `#include "clarmor.h"`.
        name: The kernel to launch, if there are several.
        arguments: A number or a formula for each of its other parameters.
        constants: Numbers or formulas that are compiled in as macros.
        without: Axes that the outputs lack.
        sizes: Axes along which the outputs have another size.
        inputs: How a further input must fit the first. By default it has the same shape, or it broadcasts if a
            `Layout` parameter follows it.
        range: One to three global sizes, fastest first; by default one item for each element of the first output.
        local: The size of a work-group; by default the driver's choice.
        padded: Rounds the range up to whole work-groups, whose extra items the kernel must ignore.
    """
    name, declared = _declaration(source, name)
    given = dict(arguments or {})
    values = {key: value for key, value in given.items() if not isinstance(value, str)}
    for missing in (
        it.name for it in declared if it.role == "value" and it.type != "Layout" and it.name not in given
    ):
        raise InputError(f"the kernel `{name}` needs `{missing}`; pass arguments={{{missing!r}: ...}}")

    fits = {array.name: "broadcast" for array, after in pairwise(declared) if after.type == "Layout"}
    fits |= inputs or {}
    shape = {"without": _arrays.names(without), "sizes": _formulas(sizes)}
    launch = {
        "name": name,
        "range": None if range is None else [str(size) for size in range],
        "local": None if local is None else [str(size) for size in local],
        "padded": padded,
        "arguments": {key: value for key, value in given.items() if key not in values},
    }
    manifest: dict[str, object] = {
        "version": 1,
        "name": name,
        "summary": "",
        "source": f"{name}.cl",
        "input": [
            {"name": it.name, "shape": fits.get(it.name), "types": _accepted(it.type)}
            for it in declared
            if it.role == "input"
        ],
        "output": [
            {"name": it.name, "type": _ELEMENTS.get(it.type), **shape}
            for it in declared
            if it.role == "output"
        ],
        "parameter": [{"name": key, "type": _type_of(key, value)} for key, value in values.items()],
        "constants": _formulas(constants),
        "kernel": [launch],
    }
    if not manifest["input"] or not manifest["output"]:
        raise InputError(
            f"the kernel `{name}` needs a `global const` pointer to read and a `global` one to write"
        )
    text = "\n".join(f"{key} = {_toml(value)}" for key, value in manifest.items())
    try:
        return Process(_native.Process.kernel(text, f"{name}.cl", source, _options.settings(values)), name)
    except InputError as error:
        # The user has seen no manifest.
        raise InputError(re.sub(r"^plugin\.toml line \d+", f"kernel `{name}`", str(error))) from None


def _declaration(source: str, name: str | None) -> tuple[str, list[_Declared]]:
    kernels = dict(_KERNEL.findall(_ATTRIBUTE.sub(" ", _COMMENT.sub(" ", source))))
    if name is None and len(kernels) == 1:
        [name] = kernels
    if name not in kernels:
        found = f"the kernels {', '.join(kernels)}; name one" if kernels else "no `kernel void` function"
        raise InputError(f"the source has {found}")
    assert name is not None
    return name, [
        _Declared.parse(text) for text in kernels[name].split(",") if text.strip() not in ("", "void")
    ]


def _accepted(declared: str) -> list[str]:
    return [_ELEMENTS[declared]] if declared in _ELEMENTS and declared != "T_REAL" else []


def _type_of(name: str, value: object) -> str:
    kinds = [
        ((bool, np.bool_), "bool"),
        (numbers.Integral, "integer"),
        (numbers.Real, "number"),
        (numbers.Complex, "complex"),
    ]
    for python_type, manifest_type in kinds:
        if isinstance(value, python_type):  # type: ignore[arg-type]
            return manifest_type
    raise TypeError(f"the argument `{name}` is a {type(value).__name__}; it must be a number or a formula")


def _formulas(given: Mapping[str, Formula] | None) -> dict[str, str]:
    return {key: str(value) for key, value in (given or {}).items()}


def _toml(value: object) -> str:
    """An inline value. JSON's strings, numbers and booleans are TOML's too."""
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items() if item is not None)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
