"""Reconstruction on a `dask.distributed` cluster: `pip install "clarmor[dask]"`.

Each worker keeps one app for each device, so only its first task opens that and loads programs. Dask does the
scheduling and the retries.
"""

try:
    import distributed  # noqa: F401
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        'clarmor.dask needs Dask; install it with: pip install "clarmor[dask]"', name=missing.name
    ) from missing

from ._files import Outcome, batch
from ._slices import recon

__all__ = ["Outcome", "batch", "recon"]
