//! Slices that were excited together get their counters and places from the scan that measured each alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nalgebra::Vector3;
use num_complex::Complex32;

use super::stack::{SAME_POSITION, Stack};
use super::{CalibrationMode, Head, Payload, Placement, Readout, Recording, Role, Trajectory};
use crate::{Error, Result};

/// The error for whatever would take the sums of several slices for single ones.
pub(crate) fn unseparated() -> Error {
    Error::unsupported(
        "the scan is simultaneous multi-slice, which can only be reconstructed straight from its raw file",
    )
}

/// The samples of a group's readout, for each of its bands.
struct Shared(Arc<dyn Payload>);

impl Payload for Shared {
    fn read_samples(&self, target: &mut [Complex32]) -> Result<()> {
        self.0.read_samples(target)
    }
}

impl Recording {
    /// Whether its slices were excited together. It forgets that, so pass the answer on to [`spread_bands`](Self::spread_bands).
    pub(crate) fn take_simultaneous(&mut self) -> bool {
        let encodings = self.header.encodings.iter_mut();
        encodings.fold(false, |any, encoding| {
            std::mem::take(&mut encoding.simultaneous_slices) | any
        })
    }

    /// The scan with a copy of each group's readouts for each of its slices.
    pub(crate) fn spread_bands(mut self) -> Result<Self> {
        if self
            .header
            .encodings
            .iter()
            .any(|encoding| matches!(encoding.trajectory, Trajectory::Other(_)))
        {
            return Err(Error::unsupported(
                "the scan is simultaneous multi-slice along a trajectory, whose phases the file does not state; export its \
                 partitions as an array, and pass --multi-band",
            ));
        }
        let heads = || {
            self.readouts
                .iter()
                .map(|readout| &readout.head)
                .filter(|head| head.role.is_kspace())
        };
        let singles = Stack::new(heads().filter(|head| head.role == Role::Calibration)).slices;
        let groups = Stack::new(heads().filter(|head| head.role != Role::Calibration)).slices;
        let is_volume = heads().any(|head| head.counters.partition > 0);
        if singles.len() <= groups.len() || !singles.len().is_multiple_of(groups.len()) || is_volume
        {
            return Err(Error::unsupported(format!(
                "the scan is simultaneous multi-slice, and separating its {} groups needs each 2-D slice measured alone, but its \
                 calibration has {} slices; pass a single-band scan as --calibration",
                groups.len(),
                singles.len()
            )));
        }
        let firsts = first_bands(&groups, &singles)?;

        let (mut spread, mut next_roles) = (Vec::new(), BTreeMap::new());
        for Readout { head, payload } in self.readouts.into_iter().rev() {
            // A phase-correction line serves the lines of its slice that follow it.
            let role = match head.role {
                Role::PhaseCorrection => next_roles
                    .get(&head.slice())
                    .copied()
                    .unwrap_or(Role::Image),
                role => role,
            };
            if role.is_kspace() {
                next_roles.insert(head.slice(), role);
            }
            let Some(&first) = firsts
                .get(&head.slice())
                .filter(|_| role.is_kspace() && role != Role::Calibration)
            else {
                spread.push(Readout { head, payload });
                continue;
            };
            let shared: Arc<dyn Payload> = Arc::from(payload);
            for &(counter, placement) in singles[first..].iter().step_by(groups.len()) {
                let mut head = Head {
                    placement,
                    ..head.clone()
                };
                head.counters.frame[0] = counter;
                if head.role.is_kspace() {
                    head.role = Role::Image;
                }
                spread.push(Readout::new(head, Shared(shared.clone())));
            }
        }
        spread.reverse();
        self.readouts = spread;
        self.header.spread_bands = singles.len() / groups.len();
        for encoding in &mut self.header.encodings {
            (encoding.calibration, encoding.slices) = (CalibrationMode::Separate, singles.len());
        }
        Ok(self)
    }
}

/// For each group's counter, the index of its first band among the `singles`. Both are sorted by place.
///
/// A group is stated to lie at one of its bands, or else at the same distance from its first band as every other group.
fn first_bands(
    groups: &[(u16, Placement)],
    singles: &[(u16, Placement)],
) -> Result<BTreeMap<u16, usize>> {
    let position = |(_, placement): &(u16, Placement)| Vector3::from(placement.position);
    let at_band = |group: &(u16, Placement)| {
        let index = singles
            .iter()
            .position(|single| (position(single) - position(group)).norm() <= SAME_POSITION)?;
        Some((group.0, index % groups.len()))
    };
    let in_step = |order: Vec<&(u16, Placement)>| {
        let offset = position(order[0]) - position(&singles[0]);
        let fits = order.iter().zip(singles).all(|(group, single)| {
            (position(group) - position(single) - offset).norm() <= SAME_POSITION
        });
        fits.then(|| order.iter().map(|group| group.0).zip(0..).collect())
    };
    let by_band: Option<BTreeMap<_, _>> = groups.iter().map(at_band).collect();
    by_band
        .filter(|firsts| BTreeSet::from_iter(firsts.values()).len() == groups.len())
        .or_else(|| in_step(groups.iter().collect()))
        .or_else(|| in_step(groups.iter().rev().collect()))
        .ok_or_else(|| Error::data("the groups of the simultaneous multi-slice scan do not lie where the slices of its calibration do"))
}
