"""One task for each file."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from distributed import Client, Future, as_completed, get_client, get_worker

from .. import _native, _options, _plugins
from .._app import DeviceLike, Size, shared_app
from .._arrays import Axes
from .._errors import InputError, MissingFileError
from .._options import ReconOptions, Regularisers
from .._progress import Watcher, listening

if TYPE_CHECKING:
    from typing_extensions import Unpack

log = logging.getLogger("clarmor")


@dataclass(frozen=True)
class Outcome:
    """What became of one scan."""

    input: Path
    status: Literal["done", "skipped", "failed"]
    #: Empty if it failed.
    outputs: tuple[Path, ...]
    #: Why it failed.
    error: str | None = None
    #: The time that it took, and the address of the worker that took it.
    seconds: float | None = None
    worker: str | None = None
    #: What the reconstruction warned of, also if that was in an earlier run.
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Work:
    """All that the tasks of one batch share, in a form that can be pickled."""

    folder: str
    formats: tuple[str, ...]
    options: dict[str, object]
    number: bool
    device: DeviceLike
    memory: Size
    plugins: tuple[str, ...]
    steps: tuple[str, ...]
    pipeline: tuple[str, list[tuple[str, str]]] | None

    def batch(self) -> _native.Batch:
        # Plugins are read anew, so that a worker which has seen an older one does not run that.
        own = _native.Registry(self.plugins), self.steps, self.pipeline
        return _native.Batch(self.folder, _options.parsed(self.options), self.formats, self.number, *own)


def batch(
    inputs: _options.Path | Iterable[_options.Path],
    folder: _options.Path,
    *,
    formats: str | Sequence[str] = "nii.gz",
    number: bool = False,
    steps: str | Sequence[str] = (),
    pipeline: _options.Path | None = None,
    parameters: Mapping[str, object] | None = None,
    client: Client | None = None,
    retries: int = 2,
    axes: Axes | None = None,
    maps: _options.Path | None = None,
    reg: Regularisers | None = None,
    device: DeviceLike = None,
    memory: Size = None,
    progress: Watcher = None,
    **options: Unpack[ReconOptions],
) -> list[Outcome]:
    """Reconstructs many scans into a folder as `clarmor batch` does, and waits for all of them.

    A scan that fails is logged and the rest go on. What is done with the same options is skipped, whether this or
    the command did it. The workers and this process must see the same files under the same paths.

    Args:
        inputs: Raw files, or folders to search for them.
        folder: Where the images go; it is made if need be.
        formats: What to write for each scan, such as `"nii.gz,png"`.
        number: Calls the outputs `scan-0001` and so on, instead of naming them after their scans' files.
        steps: Steps for each scan's k-space in place of the reconstruction, as the command line has them:
            `["recon:reg=wavelet", "gaussian:sigma=1"]`. The workers get the plugins that are loaded here.
        pipeline: A file that names such steps.
        parameters: New values for those of the pipeline.
        client: By default the current one.
        retries: How often to try again after a fault of the device or the file system. A bad scan gets no second
            try, and the scan of a worker that dies gets as many as Dask's `allowed-failures`.
        device: Each worker's device. This and the rest are as for `clarmor.recon`, with files only.
            `force=True` reconstructs also what is done, and replaces files that the batch did not write or that
            have been changed.

    Returns:
        The outcome of each scan, in the order of the inputs.
    """
    given: dict[str, object] = {"axes": axes, "maps": maps, "reg": reg, **options}
    if "denoiser" in given:
        raise InputError(
            "a batch takes no denoiser, as it could not tell when that has changed; call `recon` for each scan"
        )
    for name in _options.INPUTS:
        if given.get(name) is not None and not _options.is_path(given[name]):
            raise TypeError(f"in a batch `{name}` is a file, by which a rerun knows it; save the array first")
    extensions = tuple(formats.split(",") if isinstance(formats, str) else formats)
    typed = (steps,) if isinstance(steps, str) else tuple(steps)
    if not all(isinstance(step, str) for step in typed):
        raise TypeError("in a batch a step is text, by which a rerun knows it; make a function a plugin")
    if (typed and pipeline is not None) or (parameters and pipeline is None):
        raise InputError("give either `steps`, or a `pipeline` with any of its `parameters`")
    file = None if pipeline is None else (_options.absolute(pipeline), _options.settings(parameters or {}))
    own = _plugins.folders() if typed or file else (), typed, file
    work = _Work(
        _options.absolute(folder), extensions, _options.anchored(given), number, device, memory, *own
    )
    client, ledger = client or get_client(), work.batch()
    paths = inputs if isinstance(inputs, Iterable) and not _options.is_path(inputs) else [inputs]
    jobs = ledger.jobs([_options.absolute(path) for path in paths])

    outcomes = [
        Outcome(scan, "skipped", tuple(outputs), warnings=tuple(ledger.warnings(scan, name)))
        for scan, name, outputs in jobs
    ]
    pending = ledger.pending([(scan, name) for scan, name, _ in jobs])
    log.info("%d of %d scans are to do", len(pending), len(jobs))
    futures: dict[Future[Outcome], int] = {}
    try:
        for index in pending:
            key = f"clarmor-{uuid.uuid4().hex}"
            task = client.submit(
                _reconstruct, work, outcomes[index], jobs[index][1], key=key, retries=retries
            )
            futures[task] = index
        with listening(progress) as listener:
            for done, future in enumerate(as_completed(futures), 1):
                index = futures.pop(future)
                outcomes[index] = _collect(future, outcomes[index])
                if listener is not None:
                    listener("scans", done, len(pending), None)
    finally:
        # After Ctrl-C, the cluster should not go on alone.
        for future in futures:
            future.release()
    return outcomes


def _collect(future: Future[Outcome], planned: Outcome) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except Exception as error:  # noqa: BLE001 - whatever ends one scan must not end the batch
        outcome = _failed(planned, error)
    future.release()
    if outcome.status == "failed":
        log.error("%s failed: %s", outcome.input, outcome.error)
    return outcome


def _failed(planned: Outcome, error: Exception) -> Outcome:
    return replace(
        planned, status="failed", outputs=(), warnings=(), error=str(error) or type(error).__name__
    )


def _reconstruct(work: _Work, planned: Outcome, name: str) -> Outcome:
    """The task. What another try could mend is raised, for Dask to retry."""
    start, ledger, outcome = time.perf_counter(), work.batch(), replace(planned, status="done")
    try:
        # Dask runs a task again if its worker dies before the result is fetched.
        if work.options.get("force") or not ledger.is_done(planned.input, name):
            with shared_app(work.device, memory=work.memory)._turn() as app:
                ledger.run(app, planned.input, name)
        outcome = replace(outcome, warnings=tuple(ledger.warnings(planned.input, name)))
    except (InputError, MissingFileError) as error:
        outcome = _failed(planned, error)
    return replace(outcome, seconds=time.perf_counter() - start, worker=get_worker().address)
