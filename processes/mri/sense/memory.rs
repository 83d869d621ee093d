//! What a solve takes of the device, and its encoding in the form that fits.

use clarmor::prelude::*;
use clarmor::{Bytes, Footprint, Recipe};

use super::streamed::{Streamed, one_coil};
use super::{Sense, image_shape, is_cartesian};
use crate::processes::Routine;
use crate::processes::mri::{NonCartesianEncoding, TABLE_BYTES};

const COMPLEX: usize = size_of::<Complex32>();

impl Sense {
    pub(super) fn need(&self, kspace: &Desc) -> Footprint {
        let image = image_shape(kspace).unwrap_or_default();
        if let Ok(Some(axis)) = self.moving_axis(&image) {
            return self.need_of_rounds(kspace, image, axis);
        }
        // The encoding's arrays between passes, and the two vectors of a power iteration where it takes one.
        let (encoding, probes) = match is_cartesian(kspace) {
            // With one coil and one set of maps, the passes work in their output.
            true if kspace.shape().size(Axis::Coil) * image.size(Axis::MapSet) == 1 => {
                (Footprint::default(), 0)
            }
            true => (Footprint::new(kspace.bytes() as u64, kspace.bytes() as u64), 0),
            false => (NonCartesianEncoding::workspace(kspace), 2),
        };
        let vectors = (self.solver.vectors(self.sparse().count()) + probes) * image.count();
        let workspaces = || self.sparse().map(|term| term.workspace(&image));
        let (held, largest) =
            (vectors + workspaces().sum::<usize>(), workspaces().fold(image.count(), usize::max));
        // The rest is for tables and scalars.
        let held = held * COMPLEX + held * COMPLEX / 256 + TABLE_BYTES;
        Footprint::of(kspace).and(encoding).and(Footprint::new(held as u64, (largest * COMPLEX) as u64))
    }

    /// That of one coil, and the term that it adds to the sum over coils.
    fn streamed_need(&self, coil: &Desc) -> Footprint {
        let term = (image_shape(coil).unwrap_or_default().count() * COMPLEX) as u64;
        self.need(coil).and(Footprint::new(term, term))
    }

    /// The encoding one coil at a time with its set-up, if only that fits the device.
    pub(super) fn streamed(
        &self,
        cx: &mut Context,
        kspace: DataHandle,
    ) -> Result<Option<(Streamed, Routine)>> {
        let desc = cx.desc(kspace)?.clone();
        let Some(coil) = one_coil(&desc) else { return Ok(None) };
        let (whole, least) = (self.need(&desc), self.streamed_need(&coil));
        if cx.has_room(whole, &[kspace])? || !cx.has_room(least, &[])? {
            return Ok(None);
        }
        let free = cx.free_memory();
        let (streamed, setup) = Streamed::new(cx, kspace, &coil, free - least.total)?;
        let lack = match whole.total > free {
            true => format!("{} and has {}", Bytes(whole.total), Bytes(free)),
            false => format!(
                "a buffer of {} and may have {}",
                Bytes(whole.largest),
                Bytes(cx.limits().largest_buffer)
            ),
        };
        let streams = match streamed.moving_coils() {
            0 => "k-space coil by coil".to_owned(),
            moving => format!("{moving} of the {} coils in each iteration", desc.shape().size(Axis::Coil)),
        };
        log::info!("the solve would need {lack}, so it streams {streams}");
        Ok(Some((streamed, setup)))
    }
}

impl Recipe for Sense {
    fn independent_axes(&self, inputs: &[Desc]) -> Vec<Axis> {
        inputs.first().map_or_else(Vec::new, |kspace| self.independent(kspace.shape()))
    }

    fn peak_bytes(&self, inputs: &[Desc]) -> u64 {
        self.footprint(inputs).total
    }

    fn footprint(&self, inputs: &[Desc]) -> Footprint {
        inputs.first().map(|kspace| self.need(kspace)).unwrap_or_default()
    }

    fn streamed_footprint(&self, inputs: &[Desc]) -> Option<Footprint> {
        Some(self.streamed_need(&one_coil(inputs.first()?)?))
    }
}
