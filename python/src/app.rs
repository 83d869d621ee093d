//! An app, and the data that it holds.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError, TryLockError};

use clarmor::prelude::*;
use clarmor::report::Reported;
use clarmor::{Bytes, ErrorKind, Scope};
use pyo3::prelude::*;

use crate::call::{OrRaise, detached, is_forked, observer};
use crate::data::{Dims, describe, pack, unpack};
use crate::files::{ReconOptions, Scan, StandIn};
use crate::meta::Meta;
use crate::process::Process;

/// All devices, as the JSON of `clarmor devices --json`.
#[pyfunction]
pub fn devices(py: Python<'_>) -> PyResult<String> {
    detached(py, || {
        Ok(serde_json::to_string(clarmor::devices()?).expect("a device is plain data"))
    })
}

/// It is `None` once it is closed.
#[pyclass(frozen, module = "clarmor._native")]
pub struct App(Mutex<Option<ClApp>>);

/// Data in an app. Dropping this frees it at the app's next call.
#[pyclass(frozen, module = "clarmor._native")]
pub struct Resident {
    pub handle: DataHandle,
    pub desc: Desc,
    _owner: Scope,
}

#[pymethods]
impl Resident {
    fn describe(&self) -> (String, Dims, Meta) {
        describe(&self.desc)
    }

    fn part_names(&self) -> Vec<String> {
        self.desc.parts().map(|(name, _)| name.to_owned()).collect()
    }
}

impl Resident {
    pub fn of(cx: &mut Context, data: DataHandle) -> Result<Self> {
        let (handle, owner) = cx.scoped(|cx| cx.duplicate(data))?;
        Ok(Self {
            handle,
            desc: cx.desc(handle)?.clone(),
            _owner: owner,
        })
    }
}

/// Copies `data` into `target` on the device, after which nothing refers to the memory of `data`.
pub fn upload(cx: &mut Context, data: Data, target: DataHandle) -> Result<()> {
    fn copy(cx: &mut Context, from: DataHandle, to: DataHandle) -> Result<()> {
        cx.copy(&cx.view(from)?, &cx.view(to)?)?;
        let desc = cx.desc(to)?.clone();
        desc.parts()
            .try_for_each(|(name, _)| copy(cx, cx.part(from, name)?, cx.part(to, name)?))
    }
    let source = cx.add(data);
    let copied = copy(cx, source, target);
    cx.delete(source).and(copied)
}

impl App {
    /// Does `work` detached, and deletes the data that it made. `listener` hears of its progress.
    pub fn with<T: Send>(
        &self,
        py: Python<'_>,
        listener: Option<Py<PyAny>>,
        work: impl FnOnce(&mut Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        detached(py, || {
            let refuse = |problem| Error::new(ErrorKind::Handle, problem);
            // Threads take turns by the package's lock, so only this thread can be holding it.
            let mut app = match self.0.try_lock() {
                Ok(app) => app,
                Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => {
                    return Err(refuse(
                        "the app is running the function that calls it; use a second app there",
                    ));
                }
            };
            let app = app.as_mut().ok_or_else(|| refuse("the app is closed"))?;
            app.on_progress(observer(listener));
            let result = app.scoped(work).map(|(result, _)| result);
            app.on_progress(observer(None));
            // This collects what the scope held, and so lets go of Python's arrays.
            app.memory_use();
            result
        })
    }
}

#[pymethods]
impl App {
    #[new]
    fn new(py: Python<'_>, device: Option<String>, memory: Option<String>) -> PyResult<Self> {
        detached(py, || {
            let mut builder = ClApp::builder();
            if let Some(device) = device {
                builder = builder.device(device.parse()?);
            }
            if let Some(memory) = memory {
                builder = builder.memory(memory.parse::<Bytes>()?.0);
            }
            Ok(Self(Mutex::new(Some(builder.build()?))))
        })
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || {
            let busy = |_| Error::new(ErrorKind::Handle, "the app cannot be closed while it runs");
            self.0.clear_poison();
            drop(self.0.try_lock().map_err(busy)?.take());
            Ok(())
        })
    }

    /// The places of its devices in the list of all.
    fn devices(&self, py: Python<'_>) -> PyResult<Vec<usize>> {
        self.with(py, None, |cx| {
            Ok(cx.devices().map(|device| device.index).collect())
        })
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, None, Context::finish)
    }

    fn release_idle_memory(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, None, |cx| {
            cx.release_idle_memory();
            Ok(())
        })
    }

    fn usage(&self, py: Python<'_>) -> PyResult<BTreeMap<&'static str, u64>> {
        let (counts, memory) = self.with(py, None, |cx| Ok((cx.counts(), cx.memory_use())))?;
        Ok(BTreeMap::from([
            ("launches", counts.launches),
            ("builds", counts.builds),
            ("allocations", counts.allocations),
            ("uploaded_bytes", counts.uploaded_bytes),
            ("downloaded_bytes", counts.downloaded_bytes),
            ("bytes_in_use", memory.in_use),
            ("peak_bytes", memory.peak),
        ]))
    }

    fn add(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<Resident> {
        let data = unpack(data)?;
        self.with(py, None, |cx| {
            let target = cx.alloc(data.desc())?;
            upload(cx, data, target)?;
            Resident::of(cx, target)
        })
    }

    /// Like `add`, but the data goes on reading Python's memory, which must not change while the result is in use.
    fn lend(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<Resident> {
        let data = unpack(data)?;
        self.with(py, None, |cx| {
            let lent = cx.add(data);
            Resident::of(cx, lent)
        })
    }

    fn get<'py>(&self, py: Python<'py>, data: &Resident) -> PyResult<Bound<'py, PyAny>> {
        pack(py, self.with(py, None, |cx| cx.get(data.handle))?)
    }

    /// The UUID of its device, if that can import the memory of other libraries.
    fn sharing_uuid(&self, py: Python<'_>) -> PyResult<Option<[u8; 16]>> {
        self.with(py, None, |cx| Ok(cx.device().sharing_uuid()))
    }

    fn part(&self, py: Python<'_>, data: &Resident, name: &str) -> PyResult<Resident> {
        self.with(py, None, |cx| Resident::of(cx, cx.part(data.handle, name)?))
    }

    /// Runs a process on data in the app. Duplicates keep one that works in place off its inputs.
    fn run(
        &self,
        py: Python<'_>,
        process: &Process,
        inputs: Vec<Bound<'_, Resident>>,
        listener: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Resident>> {
        let inputs = Vec::from_iter(inputs.iter().map(|input| input.get().handle));
        self.with(py, listener, |cx| {
            let inputs = inputs
                .iter()
                .map(|&input| cx.duplicate(input))
                .collect::<Result<Vec<_>>>()?;
            process
                .run(cx, &inputs)?
                .into_iter()
                .map(|output| Resident::of(cx, output))
                .collect()
        })
    }

    /// Runs a process from host to host. Only what it needs of its inputs goes to the device.
    fn run_from_host<'py>(
        &self,
        py: Python<'py>,
        process: &Process,
        inputs: Vec<Bound<'py, PyAny>>,
        listener: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let inputs = inputs.iter().map(unpack).collect::<PyResult<Vec<_>>>()?;
        let outputs: Vec<Data> = self.with(py, listener, |cx| {
            let inputs = Vec::from_iter(inputs.into_iter().map(|input| cx.add(input)));
            let outputs = process
                .run(cx, &inputs)?
                .into_iter()
                .map(|output| cx.take(output));
            let outputs = outputs.collect::<Result<_>>()?;
            cx.finish().map(|()| outputs)
        })?;
        outputs.into_iter().map(|output| pack(py, output)).collect()
    }

    fn reconstruct<'py>(
        &self,
        py: Python<'py>,
        options: &ReconOptions,
        scan: &Scan,
        listener: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let scan = scan.take().or_raise()?;
        let image = self.with(py, listener, |cx| {
            let image = options.0.reconstruct(cx, scan)?;
            cx.finish().map(|()| image)
        })?;
        pack(py, image)
    }

    /// Reads, reconstructs, and writes the reports and the files that the options name.
    fn reconstruct_reporting<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
        options: &ReconOptions,
        arrays: Vec<StandIn<'py>>,
        reports: Vec<PathBuf>,
        listener: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let reported = Reported::new(&path, &options.0, &reports);
        let reading = options.reading(arrays)?;
        pack(
            py,
            self.with(py, None, |cx| {
                reported.reconstruct(reading, || Ok(cx), observer(listener))
            })?
            .0,
        )
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let app = self
            .0
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        // In a forked child it would wait for the parent's threads.
        if is_forked() {
            std::mem::forget(app);
        }
    }
}
