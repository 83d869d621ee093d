"""The machine's OpenCL devices."""

import json
from dataclasses import dataclass
from typing import Literal

from . import _native


@dataclass(frozen=True)
class Device:
    """An OpenCL device. Pass it, its index or a part of its name as `device`."""

    index: int
    name: str
    type: Literal["cpu", "gpu", "accelerator"]
    vendor: str
    #: The name of the OpenCL implementation.
    platform: str
    driver_version: str
    compute_units: int
    #: In bytes.
    memory: int
    #: Whether kernels can use `double`.
    has_f64: bool


def devices() -> list[Device]:
    """All OpenCL devices. With none, it raises a `DeviceError` that says what to install."""
    return [
        Device(
            **{name: found[name] for name in Device.__annotations__} | {"platform": found["platform"]["name"]}
        )
        for found in json.loads(_native.devices())
    ]
