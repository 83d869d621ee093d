"""The operators as differentiable layers of PyTorch: `pip install "clarmor[torch]"`.

Tensors are complex64, and their first axis is the batch.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        'clarmor.torch needs PyTorch; install it with: pip install "clarmor[torch]"', name=missing.name
    ) from missing

from ._layers import DataConsistency, TwoChannels
from ._linear import Difference, Fft, Linear, Nufft, Wavelet, Wrapped
from ._sense import Sense

__all__ = [
    "DataConsistency",
    "Difference",
    "Fft",
    "Linear",
    "Nufft",
    "Sense",
    "TwoChannels",
    "Wavelet",
    "Wrapped",
]
