"""Apps, the data that stays on their devices, and the apps that the package's functions share."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._arrays import Array, Axes
from ._data import Data, as_data, pack, summary, unpack
from ._devices import Device, devices
from ._errors import InputError
from ._progress import Watcher, listening

if TYPE_CHECKING:
    from typing_extensions import Self

#: `"cpu"`, `"gpu"`, `"all"`, an index, a part of a name or a `Device`. `None` is `CLARMOR_DEVICE`, or the fastest.
DeviceLike: TypeAlias = Device | str | int | None
#: Where to work: a device, whose shared app is used, or an app.
Place: TypeAlias = "ClApp | DeviceLike"
#: Bytes, or a size such as `"2G"`.
Size: TypeAlias = int | str | None


class _Running(threading.local):
    """The apps that this thread is inside of. There is more than one if a step's function calls clarmor."""

    apps: tuple[ClApp, ...] = ()


_running = _Running()


class Runnable(Protocol):
    """What an app needs of a `Process`."""

    _native: _native.Process


@dataclass(frozen=True)
class Usage:
    """What an app has done since it was opened, and the memory of its device."""

    launches: int
    #: Programs compiled from source; those from the cache do not count.
    builds: int
    allocations: int
    uploaded_bytes: int
    downloaded_bytes: int
    bytes_in_use: int
    peak_bytes: int


class ClApp:
    """An open device, with its compiled programs, its pool of memory and the data that stays on it.

    Threads may share an app; they take turns.
    """

    __module__ = "clarmor"

    def __init__(self, device: DeviceLike = None, *, memory: Size = None) -> None:
        """Opens a device, on which it will hold at most `memory`."""
        self._native = _native.App(_device_name(device), None if memory is None else str(memory))
        self._devices = tuple(devices()[index] for index in self._native.devices())
        self._lock = threading.RLock()
        self._process_id = os.getpid()
        self._is_closed = False
        #: The memory that it shares with each device of `clarmor.torch`.
        self._bridges: dict[object, object] = {}

    @property
    def devices(self) -> tuple[Device, ...]:
        """Its devices, fastest first. There is one, unless it was opened for `"all"`."""
        return self._devices

    def add(self, data: ArrayLike, axes: Axes | None = None) -> DeviceData:
        """Copies data to the device, with its parts. `axes` names those of a bare array."""
        if isinstance(data, DeviceData) and data.app is self and axes is None:
            return data
        data = data.get() if isinstance(data, DeviceData) else data
        packed = pack(as_data(data) if axes is None else Data(data, axes))
        with self._turn() as app:
            return DeviceData(self, app.add(packed))

    def run(self, process: Runnable, *inputs: ArrayLike, progress: Watcher = None) -> DeviceData:
        """Runs a process, and leaves its result on the device. The inputs stay as they are."""
        return only(self.run_many(process, *inputs, progress=progress))

    def run_many(self, process: Runnable, *inputs: ArrayLike, progress: Watcher = None) -> list[DeviceData]:
        """Like `run`, for a process with any number of outputs."""
        resident = [self.add(data)._resident for data in inputs]
        with self._turn() as app, listening(progress) as listener:
            return [DeviceData(self, output) for output in app.run(process._native, resident, listener)]

    def finish(self) -> None:
        """Waits for all work. `run` may return while the device is still busy, so call this before reading a clock."""
        with self._turn() as app:
            app.finish()

    def usage(self) -> Usage:
        """Its counts of costly things."""
        with self._turn() as app:
            return Usage(**app.usage())

    def release_idle_memory(self) -> None:
        """Returns the pool's idle buffers to the driver, for another library to use."""
        with self._turn() as app:
            app.release_idle_memory()

    def close(self) -> None:
        """Frees the device and all data on it."""
        with self._turn() as app:
            self._bridges.clear()
            app.close()
            self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        """Copies of what works in an app work in the same."""
        return self

    def __repr__(self) -> str:
        return f"<clarmor.ClApp on {' and '.join(device.name for device in self._devices)}>"

    @contextmanager
    def _turn(self) -> Iterator[_native.App]:
        # In a forked child the lock's holder may be gone, and the library refuses anyway.
        with self._lock if self._process_id == os.getpid() else nullcontext():
            outer, _running.apps = _running.apps, (*_running.apps, self)
            try:
                yield self._native
            finally:
                _running.apps = outer


class DeviceData:
    """Data that stays on an app's device for as long as this object lives. It never changes."""

    __module__ = "clarmor"

    def __init__(self, app: ClApp, resident: _native.Resident) -> None:
        """Use `ClApp.add`."""
        self._app, self._resident = app, resident
        self._element, self._dims, _ = resident.describe()

    @property
    def app(self) -> ClApp:
        """The app that holds it."""
        return self._app

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of its axes, slowest first."""
        return tuple(self.sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size along each axis."""
        return tuple(self.sizes.values())

    @property
    def sizes(self) -> dict[str, int]:
        """The sizes by axis name."""
        return dict(self._dims)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return np.dtype(self._element)

    @property
    def parts(self) -> Mapping[str, DeviceData]:
        """The arrays that travel with it, still on the device."""
        with self._app._turn() as app:
            names = self._resident.part_names()
            return {name: DeviceData(self._app, app.part(self._resident, name)) for name in names}

    def get(self) -> Data:
        """Waits for the data, and copies it to the host with its parts."""
        with self._app._turn() as app:
            packed = app.get(self._resident)
            # This is when new programs are written to the cache.
            app.finish()
        return unpack(packed)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("data on a device cannot become an array without a copy")
        return np.asarray(self.get(), dtype)

    def __repr__(self) -> str:
        return f"<clarmor.DeviceData {summary(self.dtype, self.sizes, self._resident.part_names())}>"


def only(outputs: Sequence[Any]) -> Any:  # noqa: ANN401
    if len(outputs) != 1:
        raise InputError(f"the process has {len(outputs)} outputs; use ClApp.run_many")
    return outputs[0]


def _device_name(device: DeviceLike) -> str | None:
    if device is None:
        return os.environ.get("CLARMOR_DEVICE") or None
    return str(device.index if isinstance(device, Device) else device)


# Several names can stand for one list. Its later apps serve the functions that the first calls.
_shared: dict[tuple[object, Size], list[ClApp]] = {}
_sharing = threading.Lock()


def shared_app(device: DeviceLike = None, *, memory: Size = None) -> ClApp:
    """The app that `recon` and the other functions use for this device. It stays open, so they start warm."""
    with _sharing:
        apps = _shared.get((_device_name(device), memory))
        if apps is None:
            first = ClApp(device, memory=memory)
            apps = _shared[_device_name(device), memory] = _shared.setdefault(
                (first.devices, memory), [first]
            )
        apps[:] = [app for app in apps if not app._is_closed]
        if all(app in _running.apps for app in apps):
            apps.append(ClApp(device, memory=memory))
        return next(app for app in apps if app not in _running.apps)


def app_at(place: Place, *data: object, memory: Size = None) -> ClApp:
    """The app that `place` means. With none, that of the first data on a device, or else the default."""
    if isinstance(place, ClApp):
        if memory is not None:
            raise InputError("an app's memory is set when it is opened; pass `memory` to ClApp")
        return place
    holders = [item.app for item in data if isinstance(item, DeviceData)]
    return holders[0] if holders and place is None else shared_app(place, memory=memory)


def _forget_apps() -> None:
    global _sharing
    _sharing = threading.Lock()
    _shared.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_apps)
