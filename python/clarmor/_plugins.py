"""The registry of processes, with the plugins that have been loaded."""

import functools
import os

from . import _native, _options

_plugins: list[str] = []


def load_plugins(folder: _options.Path) -> None:
    """Registers the plugin in `folder`, and those in its subfolders. `CLARMOR_PLUGINS` is read without asking."""
    folder = os.path.realpath(folder)
    # Reading it again picks up edits, as a notebook wants.
    _read.cache_clear()
    _read(_folders([*_plugins, folder]))
    _plugins.append(folder)


def _folders(loaded: list[str]) -> tuple[str, ...]:
    named = [
        os.path.realpath(path) for path in os.environ.get("CLARMOR_PLUGINS", "").split(os.pathsep) if path
    ]
    return tuple(dict.fromkeys([*named, *loaded]))


@functools.lru_cache(maxsize=1)
def _read(folders: tuple[str, ...]) -> _native.Registry:
    return _native.Registry(folders)


def folders() -> tuple[str, ...]:
    """Those of all plugins."""
    return _folders(_plugins)


def registry() -> _native.Registry:
    return _read(folders())
