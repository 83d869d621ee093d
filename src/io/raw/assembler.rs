//! Readouts in any order become one k-space group.

use std::sync::Arc;

use super::epi::{self, Correction};
use super::scan::{Scan, encoding_of};
use super::{Header, Payload, Readout, Role, Trajectory, cartesian, noise, shots, timing};
use crate::io::{Expect, LoadOptions};
use crate::{Data, Error, Result, Study, part};

/// Collects readouts as they come. Sizes and order follow from the readouts themselves, not from the limits that a
/// header declares, so the array is laid out only in [`finish`](Self::finish).
pub(crate) struct Assembler<P> {
    header: Header,
    conjugate: bool,
    expect: Expect,
    /// With the phase-correction lines, in the order of arrival, which tells the shot of EPI that they belong to.
    kspace: Vec<Readout<P>>,
    noise: Vec<Readout<P>>,
}

impl<P: Payload> Assembler<P> {
    pub(crate) fn new(header: Header, options: &LoadOptions) -> Self {
        let (conjugate, expect) = (header.has_positive_sign(options.fourier_sign), options.expect.clone());
        Self { header, conjugate, expect, kspace: Vec::new(), noise: Vec::new() }
    }

    pub(crate) fn push(&mut self, readout: Readout<P>) -> Result<()> {
        let head = &readout.head;
        let is_empty = head.coils == 0 || head.kept().is_empty();
        match head.role {
            Role::Other => {}
            Role::Noise | Role::PhaseCorrection if is_empty => {}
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

    pub(crate) fn finish(self) -> Result<Data> {
        if let Expect::Noise(kspace) = &self.expect {
            return noise::alone(&self.noise, kspace, self.conjugate);
        }
        if self.expect.is_companion() {
            return Err(Error::unsupported(
                "it is raw data, of which only the noise can accompany another scan",
            ));
        }
        let Some(encoding) = encoding_of(&self.header, &self.kspace)? else {
            let found =
                if self.noise.is_empty() { "no readouts of k-space" } else { "noise, but no k-space" };
            return Err(Error::data(format!("the scan holds {found}")));
        };
        if self.conjugate {
            log::debug!("conjugating k-space, which has the positive Fourier sign");
        }
        let scan = Scan::new(encoding, &self.kspace, self.conjugate)?;
        let mut data = self.kspace(&scan)?;
        let meta = data.meta_mut();
        meta.study = Some(Arc::new(self.header.study.clone())).filter(|study| **study != Study::default());
        meta.frame_time = timing::frame_time(&self.header, &scan);
        meta.acquisition.get_or_insert_default().dwell_time = scan.image[0].head.known_dwell_time();
        noise::attach(data, &self.noise, self.conjugate)
    }

    fn kspace(&self, scan: &Scan<P>) -> Result<Data> {
        if self.expect == Expect::NonCartesianKSpace {
            return shots::assemble(scan);
        }
        let is_stored = scan.image[0].head.trajectory_dimensions >= 2;
        let has_ghost_lines = || epi::has_ghost_lines(&self.kspace);
        let along_trajectory =
            || Ok(shots::assemble(scan)?.with_part(part::TRAJECTORY, shots::trajectory(scan)?));
        match &scan.encoding.trajectory {
            Trajectory::Cartesian if has_ghost_lines() && epi::alternates(scan) => Err(Error::unsupported(
                "the readouts alternate in direction as those of EPI do, but the header calls them Cartesian and \
                 gives no gradient ramps; convert the scan as EPI",
            )),
            Trajectory::Cartesian if is_stored && shots::leaves_the_grid(scan) => {
                log::warn!(
                    "the header calls the scan Cartesian, but its stored trajectory is not; following that"
                );
                along_trajectory()
            }
            Trajectory::Cartesian => cartesian::assemble(scan),
            Trajectory::EchoPlanar if !is_stored || has_ghost_lines() => {
                let correction = Correction::new(&self.header, scan, &self.kspace)?;
                cartesian::assemble(&Scan::new(scan.encoding, &correction.lines(), false)?)
            }
            Trajectory::Other(name) if !is_stored => Err(Error::unsupported(format!(
                "the scan's trajectory is `{name}`, but it is not stored; pass --traj FILE"
            ))),
            _ => along_trajectory(),
        }
    }
}
