//! The encoding one coil at a time, for scans whose coils do not fit the device together: AᴴA = Σ_c A_cᴴA_c.
//!
//! The solver's vectors stay on the device and it takes the very same steps. K-space passes through once, and
//! the maps of those coils for which there is no room in each iteration.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clarmor::prelude::*;

use super::Encoding;
use crate::processes::Routine;
use crate::processes::solve::Operator;

/// One coil of `kspace`, with the parts that `encoding` reads. There is none unless k-space has several coils, which
/// differ only in their maps.
pub(crate) fn one_coil(encoding: &dyn Encoding, kspace: &Desc) -> Option<Desc> {
    if kspace.shape().size(Axis::Coil) == 1 || encoding.coupled_axes(kspace).contains(&Axis::Coil) {
        return None;
    }
    let single = |array: &Desc| Desc::new(array.shape().with(Axis::Coil, 1), array.element());
    let mut coil = single(kspace)
        .with_meta(kspace.meta().clone())
        .with_part(part::MAPS, single(kspace.part(part::MAPS)?));
    for (name, part) in kspace
        .parts()
        .filter(|(name, _)| encoding.parts().contains(name))
    {
        if part.shape().size(Axis::Coil) > 1 {
            return None;
        }
        coil = coil.with_part(name, part.clone());
    }
    Some(coil)
}

/// The operator of any encoding, applied to one coil after the other.
pub(crate) struct Streamed {
    /// The encoding of whichever coil's maps are loaded.
    coil: Box<dyn Operator>,
    maps: Maps,
    kspace: Shape,
    /// One coil's k-space, and its term of a sum over coils.
    samples: DataHandle,
    term: DataHandle,
}

/// The maps of all coils, and their places on the device.
#[derive(Clone)]
struct Maps {
    all: View,
    /// The first `resident` hold one coil each for the whole solve. The other coils take turns in the rest.
    slots: Vec<DataHandle>,
    resident: usize,
    /// What the encoding reads.
    loaded: DataHandle,
}

impl Maps {
    fn upload(&self, cx: &mut Context, coil: usize, slot: DataHandle) -> Result<()> {
        cx.copy_ahead(
            &self.all.slice(Axis::Coil, coil..coil + 1)?,
            &cx.view(slot)?,
        )
    }

    fn load(&self, cx: &mut Context, coil: usize) -> Result<()> {
        // A slot that is still shared would get new memory when it is written.
        cx.discard(self.loaded)?;
        let Some(turn) = coil.checked_sub(self.resident) else {
            return cx.assign_values(self.loaded, self.slots[coil]);
        };
        let slot = self.slots[self.resident + turn % (self.slots.len() - self.resident)];
        self.upload(cx, coil, slot)?;
        cx.assign_values(self.loaded, slot)
    }
}

impl Streamed {
    /// The operator and its set-up. `coil` is from [`one_coil`]; `spare` bytes may go to the maps of more coils.
    pub(crate) fn new(
        cx: &mut Context,
        encoding: &dyn Encoding,
        kspace: DataHandle,
        coil: &Desc,
        spare: u64,
    ) -> Result<(Self, Routine)> {
        let group = cx.alloc(coil)?;
        let loaded = cx.part(group, part::MAPS)?;
        let shape = cx.shape(kspace)?;
        let coils = shape.size(Axis::Coil);
        let slot = cx.desc(loaded)?.clone();
        let count = coils.min(1 + (spare / slot.bytes() as u64) as usize);
        // With two slots to take turns in, one is filled while the other is read.
        let resident = if count == coils {
            coils
        } else {
            count.saturating_sub(2)
        };
        let slots = (0..count).map(|_| cx.alloc(&slot)).collect::<Result<_>>()?;
        let maps = Maps {
            all: cx.view(cx.part(kspace, part::MAPS)?)?,
            slots,
            resident,
            loaded,
        };

        let pair = |name| Some([cx.part(group, name).ok()?, cx.part(kspace, name).ok()?]);
        let shared = Vec::from_iter(encoding.parts().into_iter().filter_map(pair));
        let staying = maps.clone();
        let setup = Routine::from_fn(move |cx| {
            shared
                .iter()
                .try_for_each(|&[to, from]| cx.assign_values(to, from))?;
            cx.discard(loaded)?;
            (0..resident).try_for_each(|coil| staying.upload(cx, coil, staying.slots[coil]))
        });
        let samples = cx.alloc(&coil.clone().without_parts())?;
        let coil = encoding.bind(cx, group)?;
        let term = cx.alloc(&Desc::new(coil.domain(), ElementType::Complex64))?;
        Ok((
            Self {
                coil,
                maps,
                kspace: shape,
                samples,
                term,
            },
            setup.into_setup(),
        ))
    }

    /// The coils whose maps cross the bus in each iteration.
    pub(crate) fn moving_coils(&self) -> usize {
        self.kspace.size(Axis::Coil) - self.maps.resident
    }

    /// For each coil: loads its maps, and calls `turn`, which launches `work`. The set-up of that runs only once.
    fn for_each_coil(
        &self,
        mut work: Routine,
        mut turn: impl FnMut(&mut Context, usize, &mut Routine) -> Result<()> + Send + 'static,
    ) -> Routine {
        let maps = self.maps.clone();
        let coils = self.kspace.size(Axis::Coil);
        let is_stale = Arc::new(AtomicBool::new(true));
        let flag = is_stale.clone();
        let outdate = Routine::from_fn(move |_| {
            flag.store(true, Ordering::Relaxed);
            Ok(())
        });
        outdate.into_setup().then(Routine::from_fn(move |cx| {
            if is_stale.swap(false, Ordering::Relaxed) {
                work.refresh();
            }
            (0..coils)
                .try_for_each(|coil| maps.load(cx, coil).and_then(|()| turn(cx, coil, &mut work)))
        }))
    }

    /// What adds the term of a coil to `sum`.
    fn adder(
        &self,
        cx: &mut Context,
        sum: DataHandle,
    ) -> Result<impl FnMut(&mut Context, usize) -> Result<()> + Send + use<>> {
        let program = cx.build(&Source::new(
            "stream.cl",
            include_str!("../../../kernels/mri/stream.cl"),
        ))?;
        let count = self.coil.domain().count();
        let mut add = program
            .call("add_coil")
            .over(Range::new([count]).padded())
            .updates("sum", sum)
            .reads("term", self.term)
            .value("is_first", 0)
            .value("count", count)
            .bind(cx)?;
        Ok(move |cx: &mut Context, coil: usize| {
            add.set(cx, "is_first", Arg::number(coil == 0))?;
            cx.launch(&mut add).map(drop)
        })
    }
}

impl Operator for Streamed {
    fn domain(&self) -> Shape {
        self.coil.domain()
    }

    fn range(&self) -> Shape {
        self.kspace.clone()
    }

    fn forward(&self, cx: &mut Context, x: DataHandle, y: DataHandle) -> Result<Routine> {
        let samples = cx.view(self.samples)?;
        let all = cx.view(y)?;
        Ok(self.for_each_coil(
            self.coil.forward(cx, x, self.samples)?,
            move |cx, coil, forward| {
                forward.launch(cx)?;
                cx.copy_to_host(&samples, &all.slice(Axis::Coil, coil..coil + 1)?)
            },
        ))
    }

    fn adjoint(&self, cx: &mut Context, y: DataHandle, x: DataHandle) -> Result<Routine> {
        let samples = cx.view(self.samples)?;
        let all = cx.view(y)?;
        let mut add = self.adder(cx, x)?;
        Ok(self.for_each_coil(
            self.coil.adjoint(cx, self.samples, self.term)?,
            move |cx, coil, adjoint| {
                cx.copy_ahead(&all.slice(Axis::Coil, coil..coil + 1)?, &samples)?;
                adjoint.launch(cx)?;
                add(cx, coil)
            },
        ))
    }

    fn normal(&self, cx: &mut Context, x: DataHandle, out: DataHandle) -> Result<Routine> {
        let mut add = self.adder(cx, out)?;
        Ok(self.for_each_coil(
            self.coil.normal(cx, x, self.term)?,
            move |cx, coil, normal| {
                normal.launch(cx)?;
                add(cx, coil)
            },
        ))
    }
}
