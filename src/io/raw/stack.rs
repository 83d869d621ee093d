//! The order and the geometry of a scan's slices.

use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{Matrix3, Vector3};

use super::{Head, Placement};
use crate::{Error, Geometry, Result};

/// How far two unit vectors may differ and be the same direction: about 0.1°.
const SAME_DIRECTION: f64 = 2e-3;
/// How far in millimetres a slice may lie from where the geometry puts it. Scanners round positions.
pub(super) const SAME_POSITION: f64 = 0.1;

#[derive(Clone)]
pub(super) struct Stack {
    /// Counter and placement, in the order of the assembled array.
    pub slices: Vec<(u16, Placement)>,
    /// Whether some slice changes its place during the scan.
    pub moves: bool,
}

impl Stack {
    /// Sorts parallel slices along their normal, from the side of the lowest counter.
    pub(super) fn new<'a>(heads: impl Iterator<Item = &'a Head>) -> Self {
        let (mut placements, mut moves) = (BTreeMap::new(), false);
        for head in heads {
            let first: &Placement = placements.entry(head.slice()).or_insert(head.placement);
            let shift = position(first) - position(&head.placement);
            moves |= !are_parallel(first, &head.placement) || shift.norm() > SAME_POSITION;
        }
        let mut slices = Vec::from_iter(placements);
        if let [(_, first), .., (_, last)] = slices[..]
            && slices.iter().all(|(_, slice)| are_parallel(&first, slice))
        {
            let normal = Vector3::from(first.directions[2]);
            let sense = if (position(&last) - position(&first)).dot(&normal) < 0.0 {
                -normal
            } else {
                normal
            };
            // Adding 0 makes -0 and +0 one depth.
            let depth = |slice: &Placement| position(slice).dot(&sense) + 0.0;
            slices.sort_by(|(_, one), (_, other)| depth(one).total_cmp(&depth(other)));
        }
        Self { slices, moves }
    }

    pub(super) fn order(&self) -> Vec<u16> {
        self.slices.iter().map(|&(counter, _)| counter).collect()
    }

    /// The geometry of images of `sizes`. Where one affine cannot describe all slices, it is unoriented.
    pub(super) fn geometry(
        &self,
        sizes: [usize; 3],
        voxel_size: [Option<f64>; 3],
    ) -> Option<Geometry> {
        if (0..3).any(|axis| voxel_size[axis].is_none() && sizes[axis] > 1) {
            log::warn!(
                "the scan states no field of view, so the image has no voxel size and no orientation"
            );
            return None;
        }
        let voxel_size = voxel_size.map(|mm| mm.unwrap_or(1.0));
        Some(self.oriented(sizes, voxel_size).unwrap_or_else(|fault| {
            log::warn!(
                "{fault}, so the image has no orientation: do not tell left from right by it"
            );
            Geometry::unoriented(voxel_size)
        }))
    }

    fn oriented(&self, sizes: [usize; 3], voxel_size: [f64; 3]) -> Result<Geometry, &'static str> {
        let placements = || self.slices.iter().map(|(_, placement)| placement);
        let first = &self.slices[0].1;
        if !placements().all(is_valid) {
            return Err("the readouts state no valid directions");
        }
        if self.moves {
            return Err("a slice changes its place during the scan");
        }
        let mut steps = from_fn(|axis| first.directions[axis].map(|part| part * voxel_size[axis]));
        if let [_, .., (_, last)] = &self.slices[..] {
            let step = (position(last) - position(first)) / (self.slices.len() - 1) as f64;
            let is_in_step = |(slice, index): (&Placement, u32)| {
                (position(first) + step * f64::from(index) - position(slice)).norm()
                    <= SAME_POSITION
            };
            if sizes[2] > 1 {
                return Err("the scan has several 3-D slabs (--stack picks one)");
            } else if !placements().all(|slice| are_parallel(first, slice)) {
                return Err("the slices are not parallel (--stack picks those that are)");
            } else if step.dot(&Vector3::from(first.directions[2])).abs() < SAME_POSITION / 10.0 {
                return Err("the slices lie in one plane");
            } else if !placements().zip(0..).all(is_in_step) {
                return Err("the slices are not evenly spaced");
            }
            steps[2] = step.into();
        }
        Ok(Geometry::centred(first.position, steps, sizes))
    }
}

/// The stack with this `number` among the `slices` or slabs and their counters in it, unless they are all one stack.
pub(crate) fn pick_stack(
    number: usize,
    slices: &[(u16, Placement)],
    is_volume: bool,
) -> Result<Option<(crate::Stack, BTreeSet<u16>)>> {
    let mut stacks = stacks(slices, is_volume);
    let count = stacks.len().max(1);
    if !(1..=count).contains(&number) {
        return Err(Error::parameter(format!(
            "--stack {number} is out of range: the stacks of slices count from 1 to {count}"
        )));
    }
    Ok((count > 1).then(|| {
        (
            crate::Stack { number, count },
            stacks.swap_remove(number - 1),
        )
    }))
}

/// The counters of each stack: a slab, or slices that are parallel and evenly spaced. Parallel slices that fall into no
/// such groups stay together.
fn stacks(slices: &[(u16, Placement)], is_volume: bool) -> Vec<BTreeSet<u16>> {
    /// A scan with more orientations is no set of stacks.
    const MOST_ORIENTATIONS: usize = 256;
    if !slices.iter().all(|(_, placement)| is_valid(placement)) {
        return Vec::new();
    }
    let mut orientations: Vec<Vec<(u16, Placement)>> = Vec::new();
    for &(counter, placement) in slices {
        match orientations
            .iter_mut()
            .find(|own| !is_volume && are_parallel(&own[0].1, &placement))
        {
            Some(own) => own.push((counter, placement)),
            None => orientations.push(vec![(counter, placement)]),
        }
        if orientations.len() > MOST_ORIENTATIONS {
            return Vec::new();
        }
    }
    let mut stacks = Vec::new();
    for mut own in orientations {
        let normal = Vector3::from(own[0].1.directions[2]);
        own.sort_by(|(_, one), (_, other)| {
            position(one)
                .dot(&normal)
                .total_cmp(&position(other).dot(&normal))
        });
        let groups = even_runs(&own).unwrap_or(vec![&own]);
        stacks.extend(
            groups
                .iter()
                .map(|group| BTreeSet::from_iter(group.iter().map(|&(counter, _)| counter))),
        );
    }
    stacks.sort();
    stacks
}

/// Sorted slices as runs of even steps, if each has at least two and the gaps between the runs are the wider.
fn even_runs(slices: &[(u16, Placement)]) -> Option<Vec<&[(u16, Placement)]>> {
    let step = |[(_, one), (_, next)]: &[(u16, Placement); 2]| position(next) - position(one);
    let (mut runs, mut rest) = (Vec::new(), slices);
    while !rest.is_empty() {
        let mut steps = rest.array_windows().map(step).peekable();
        let first = *steps.peek()?;
        let mut count = 1;
        while steps
            .next_if(|step| (step - first).norm() <= SAME_POSITION)
            .is_some()
        {
            count += 1;
        }
        if steps.next().is_some_and(|gap| gap.norm() < first.norm())
            || first.norm() <= SAME_POSITION
        {
            return None;
        }
        runs.push(rest.split_off(..count)?);
    }
    Some(runs)
}

fn position(placement: &Placement) -> Vector3<f64> {
    placement.position.into()
}

fn are_parallel(one: &Placement, other: &Placement) -> bool {
    (Matrix3::from(one.directions) - Matrix3::from(other.directions)).norm() <= SAME_DIRECTION
}

/// Three perpendicular unit vectors, to two decimals, and a finite position.
fn is_valid(placement: &Placement) -> bool {
    let directions = Matrix3::from(placement.directions);
    (directions.tr_mul(&directions) - Matrix3::identity()).norm() < 0.03
        && position(placement).norm().is_finite()
}
