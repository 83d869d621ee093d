"""Progress of long work, as bars or for a function."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _native

#: Work that takes fewer seconds gets no bar.
DELAY = 0.3


@dataclass(frozen=True)
class Progress:
    """How far one task has come. Tasks nest: a solver reports within each chunk."""

    task: str
    #: A task's last report has `done == total`, also if it ends early.
    done: int
    total: int
    #: A solver's relative residual.
    residual: float | None


#: Whether to show bars, or a function to tell instead. `None` shows them in a terminal or a notebook.
Watcher: TypeAlias = bool | Callable[[Progress], object] | None


def _in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")


class _Bars:
    """A bar for each task under way, outermost first."""

    def __init__(self) -> None:
        self._open: dict[str, Any] = {}

    def show(self, progress: Progress) -> None:
        tasks = list(self._open)
        depth = tasks.index(progress.task) if progress.task in tasks else len(tasks)
        if progress.done >= progress.total:
            self.keep(depth)
            return
        self.keep(depth + 1)
        if progress.task not in self._open:
            self._open[progress.task] = _bar(progress)
        bar = self._open[progress.task]
        if progress.residual is not None:
            bar.set_postfix_str(f"residual {progress.residual:.1e}", refresh=False)
        bar.update(progress.done - bar.n)

    def keep(self, count: int) -> None:
        while len(self._open) > count:
            self._open.popitem()[1].close()


def _bar(progress: Progress) -> object:
    # Without the widgets, tqdm's own choice warns in a notebook.
    has_widgets = _in_notebook() and importlib.util.find_spec("ipywidgets") is not None
    tqdm = importlib.import_module("tqdm.notebook" if has_widgets else "tqdm").tqdm
    return tqdm(desc=progress.task, total=progress.total, leave=False, delay=DELAY)


@contextmanager
def listening(watcher: Watcher) -> Iterator[_native._Listener | None]:
    """What the library is to tell of progress, if anything."""
    if watcher is None:
        watcher = _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
    if not watcher:
        yield None
        return
    bars = _Bars()
    tell = watcher if callable(watcher) else bars.show
    try:
        yield lambda task, done, total, residual: tell(Progress(task, done, total, residual))
    finally:
        bars.keep(0)
