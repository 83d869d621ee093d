//! Readouts in any order become one k-space group.

use num_complex::Complex32;

use super::frames::Frames;
use super::stack::Stack;
use super::{CalibrationMode, Encoding, Header, Payload, Readout, Role, Trajectory, cartesian, shots};
use crate::io::{Expect, FourierSign, LoadOptions};
use crate::{Axis, Data, ElementType, Error, Result, Shape, part};

/// Collects readouts as they come. Sizes and order follow from the readouts themselves, not from the limits that a
/// header declares, so the array is laid out only in [`finish`](Self::finish).
pub(crate) struct Assembler<P> {
    header: Header,
    conjugate: bool,
    trajectory_is_given: bool,
    kspace: Vec<Readout<P>>,
    noise: Vec<Readout<P>>,
}

/// The readouts of one encoding, sorted, with what all of them share.
pub(super) struct Scan<'a, P> {
    pub encoding: &'a Encoding,
    pub image: Vec<&'a Readout<P>>,
    /// Empty unless some readouts only calibrate.
    pub calibration: Vec<&'a Readout<P>>,
    pub coils: usize,
    pub frames: Frames,
    pub stack: Stack,
    pub conjugate: bool,
}

impl<P: Payload> Assembler<P> {
    pub(crate) fn new(header: Header, options: &LoadOptions) -> Self {
        let conjugate = match options.fourier_sign {
            FourierSign::Auto => header.vendor.to_lowercase().contains("siemens"),
            sign => sign == FourierSign::Positive,
        };
        let trajectory_is_given = options.expect == Expect::NonCartesianKSpace;
        Self { header, conjugate, trajectory_is_given, kspace: Vec::new(), noise: Vec::new() }
    }

    pub(crate) fn push(&mut self, readout: Readout<P>) -> Result<()> {
        let head = &readout.head;
        let is_empty = head.coils == 0 || head.kept().is_empty();
        match head.role {
            Role::Other => {}
            Role::Noise if is_empty => {}
            Role::Noise => self.noise.push(readout),
            _ if is_empty => {
                let (coils, kept) = (head.coils, head.kept().len());
                return Err(Error::data(format!(
                    "a readout is empty: it has {coils} coils of {kept} samples"
                )));
            }
            _ => self.kspace.push(readout),
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Data> {
        self.kspace.sort_by_key(|readout| readout.head.counters);
        let scan = self.scan()?;
        if scan.conjugate {
            log::debug!("conjugating k-space, which has the positive Fourier sign");
        }
        let mut data = match &scan.encoding.trajectory {
            Trajectory::EchoPlanar => {
                return Err(Error::unsupported(
                    "the scan is EPI, whose ghosts and ramps clarmor cannot correct",
                ));
            }
            Trajectory::Cartesian if !self.trajectory_is_given => cartesian::assemble(&scan)?,
            _ if self.trajectory_is_given => shots::assemble(&scan)?,
            Trajectory::Other(name) if scan.image[0].head.trajectory_dimensions < 2 => {
                let message =
                    format!("the scan's trajectory is `{name}`, but it is not stored; pass --traj FILE");
                return Err(Error::unsupported(message));
            }
            _ => shots::assemble(&scan)?.with_part(part::TRAJECTORY, shots::trajectory(&scan)?),
        };
        let known = |seconds: f64| (seconds.is_finite() && seconds > 0.0).then_some(seconds);
        let acquisition = data.meta_mut().acquisition.get_or_insert_default();
        acquisition.dwell_time = known(scan.image[0].head.dwell_time);
        let Some((noise, dwell_time)) = self.noise(scan.coils)? else { return Ok(data) };
        acquisition.noise_dwell_time = known(dwell_time);
        Ok(data.with_part(part::NOISE, noise))
    }

    fn scan(&self) -> Result<Scan<'_, P>> {
        let Some(first) = self.kspace.first().map(|readout| &readout.head) else {
            let found =
                if self.noise.is_empty() { "no readouts of k-space" } else { "noise, but no k-space" };
            return Err(Error::data(format!("the scan holds {found}")));
        };
        let heads = || self.kspace.iter().map(|readout| &readout.head);
        if heads().any(|head| head.encoding != first.encoding) {
            return Err(Error::unsupported(
                "the scan has several encodings, and clarmor has no rule to combine them",
            ));
        }
        if let Some(odd) = heads().find(|head| head.coils != first.coils) {
            return Err(Error::data(format!(
                "some readouts have {} coils and others {}",
                first.coils, odd.coils
            )));
        }
        let encoding = self.header.encodings.get(first.encoding).ok_or_else(|| {
            Error::data(format!("the readouts belong to encoding {}, which the header lacks", first.encoding))
        })?;
        if encoding.simultaneous_slices {
            return Err(Error::unsupported(
                "the scan is simultaneous multi-slice, which clarmor cannot separate",
            ));
        }

        let has = |role| heads().any(|head| head.role == role);
        let is_separate = match encoding.calibration {
            CalibrationMode::Embedded => false,
            CalibrationMode::Separate => has(Role::Calibration),
            // Lines that serve both ends show that the calibration belongs to the scan itself.
            CalibrationMode::Unstated => has(Role::Calibration) && !has(Role::CalibrationAndImage),
        };
        let all = || self.kspace.iter();
        let image = Vec::from_iter(all().filter(|one| !is_separate || one.head.role != Role::Calibration));
        let calibration = Vec::from_iter(all().filter(|one| is_separate && one.head.role != Role::Image));
        if image.is_empty() {
            return Err(Error::data("the scan holds calibration lines, but no image data"));
        }
        let heads = || image.iter().map(|readout| &readout.head);
        let stack = Stack::new(heads());
        let frames = Frames::new(heads(), &stack.order());
        Ok(Scan {
            encoding,
            image,
            calibration,
            coils: first.coils,
            frames,
            stack,
            conjugate: self.conjugate,
        })
    }

    /// The noise of the scan's own coils, end to end, and its dwell time.
    fn noise(&self, coils: usize) -> Result<Option<(Data, f64)>> {
        let of_these_coils = || self.noise.iter().filter(|readout| readout.head.coils == coils);
        let Some(dwell_time) = of_these_coils().map(|readout| readout.head.dwell_time).max_by(f64::total_cmp)
        else {
            if let Some(other) = self.noise.first() {
                log::warn!(
                    "ignoring the noise scan: it has {} coils, and the data has {coils}",
                    other.head.coils
                );
            }
            return Ok(None);
        };
        // Noise of another bandwidth has another variance, so it cannot be pooled.
        let alike =
            || of_these_coils().filter(|readout| readout.head.dwell_time.total_cmp(&dwell_time).is_eq());
        let samples = alike().map(|readout| readout.head.kept().len()).sum();
        let shape = Shape::new([(Axis::Coil, coils), (Axis::Sample, samples)])?;
        let mut noise = Data::zeros(shape, ElementType::Complex64)?;
        let (mut start, mut scratch) = (0, Vec::new());
        for readout in alike() {
            let rows = noise.values_mut::<Complex32>()?.chunks_mut(samples);
            for (row, coil) in rows.zip(readout.coils(self.conjugate, &mut scratch)?) {
                row[start..][..coil.len()].copy_from_slice(coil);
            }
            start += readout.head.kept().len();
        }
        Ok(Some((noise, dwell_time)))
    }
}
