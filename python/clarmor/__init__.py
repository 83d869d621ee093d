"""MRI reconstruction and medical-image processing on any OpenCL device.

    image = clarmor.recon("scan.h5", reg="wavelet")
    image.save("image.nii.gz")

`clarmor.dask` runs the same over a cluster, and `clarmor.torch` has the operators as layers of a network.
"""

from . import _native, operators, penalties
from ._app import ClApp, DeviceData, Usage, shared_app
from ._commands import Comparison, compare, info, phantom, view
from ._data import Data
from ._devices import Device, devices
from ._errors import (
    DeviceError,
    Error,
    FileError,
    InputError,
    KernelError,
    MissingFileError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._fourier import fft, ifft, nufft, nufft_adjoint
from ._kernel import kernel
from ._operator import Operator
from ._options import ReconOptions
from ._page import Page
from ._plugins import load_plugins
from ._process import Process, chain, function
from ._progress import Progress
from ._raw import Encoding, Raw, RawHeader, open_raw
from ._recon import espirit, fit, load, recon, recon_stacks
from ._registry import Parameter, Signature, pipeline, process, processes
from ._solve import solve

__version__: str = _native.VERSION

__all__ = [
    "ClApp",
    "Comparison",
    "Data",
    "Device",
    "DeviceData",
    "DeviceError",
    "Encoding",
    "Error",
    "FileError",
    "InputError",
    "KernelError",
    "MissingFileError",
    "Operator",
    "OutOfMemoryError",
    "Page",
    "Parameter",
    "Process",
    "Progress",
    "Raw",
    "RawHeader",
    "ReconOptions",
    "Signature",
    "UnsupportedError",
    "Usage",
    "chain",
    "compare",
    "devices",
    "espirit",
    "fft",
    "fit",
    "function",
    "ifft",
    "info",
    "kernel",
    "load",
    "load_plugins",
    "nufft",
    "nufft_adjoint",
    "open_raw",
    "operators",
    "penalties",
    "phantom",
    "pipeline",
    "process",
    "processes",
    "recon",
    "recon_stacks",
    "shared_app",
    "solve",
    "view",
]
