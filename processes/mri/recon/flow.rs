//! A large raw file, piece by piece: how it is cut, and how the images of its pieces make up the whole.

use clarmor::io::raw::Assembly;
use clarmor::prelude::*;
use clarmor::{Progress, Selection};

use super::reader::{Reader, Ready};
use super::{Legacy, Recon, ScanFiles};
use crate::processes::mri::Espirit;
use crate::processes::mri::prepare::readout_length;

pub(super) struct Flow {
    /// That of the file's k-space.
    shape: Shape,
    pieces: Vec<Selection>,
    reader: Reader,
}

impl Flow {
    /// Whether a scan is large enough to be cut, and nothing ties its slices together.
    pub(super) fn suits(recon: &Recon, scan: &Assembly) -> bool {
        let is_large = bytes(scan.shape()) > 2 * recon.piece_bytes();
        let has_slices = scan.shape().size(Axis::Slice) > 1 && !recon.corrects_delays;
        is_large
            && scan.is_sum_of_pieces()
            && (scan.is_cartesian() || has_slices)
            && !recon.keeps_maps
            && !recon.revisits_kspace()
            && recon.terms == Default::default()
            && scan
                .meta()
                .acquisition
                .as_ref()
                .is_none_or(|acquisition| acquisition.bands.is_none())
            && recon.coils != Some(0)
    }

    /// Starts to read.
    pub(super) fn start(recon: &Recon, scan: Assembly, files: ScanFiles) -> Result<Self> {
        let pieces = cut(recon, &scan, &files)?;
        let shape = scan.shape().clone();
        let reader = Reader::start(scan, files, recon.clone(), pieces.clone())?;
        Ok(Self {
            shape,
            pieces,
            reader,
        })
    }

    /// The image of the whole scan.
    pub(super) fn reconstruct(mut self, cx: &mut Context, recon: &Recon) -> Result<Data> {
        let count = self.pieces.len();
        if count > 1 {
            let shape = self.shape.squeezed();
            log::info!(
                "the scan, {shape}, is taken in {count} pieces; the notes are those of the first"
            );
        }
        let (mut image, mut legacy) = (None, Legacy::default());
        for (index, selection) in self.pieces.iter().enumerate() {
            match cx.section("Read", |_| self.reader.next_piece())? {
                Some(piece) => self.put(
                    &mut image,
                    self.image_of(cx, recon, piece, selection, &mut legacy)?,
                    selection,
                )?,
                None => log::warn!("k-space is all zeros in {selection} (counting from 0)"),
            }
            if count > 1 {
                cx.report(&Progress::new("pieces", index + 1, count))?;
            }
        }
        let image = image.ok_or_else(|| {
            Error::data("k-space is all zeros, so there is nothing to reconstruct")
        })?;
        let (image, _intermediates) = cx.scoped(|cx| {
            let image = cx.add(image);
            let image = super::run_stages(cx, &recon.finishing(), image)?;
            cx.take(image)
        })?;
        Ok(image)
    }

    /// The first piece of a slice is calibrated, and the others with its repetitions take that calibration.
    fn image_of(
        &self,
        cx: &mut Context,
        recon: &Recon,
        piece: Ready,
        selection: &Selection,
        legacy: &mut Legacy,
    ) -> Result<Data> {
        let Ready {
            mut kspace,
            notes,
            survey,
            fitted,
        } = piece;
        notes
            .iter()
            .for_each(|(level, note)| log::log!(*level, "{note}"));
        let mut recon = recon.clone();
        recon.espirit.fitted = fitted;
        if kspace.part(part::TRAJECTORY).is_none() {
            // Its coils were compressed as it was read.
            recon.coils = None;
        }
        let slice = selection.index_in_whole(Axis::Slice, 0);
        if std::mem::replace(&mut legacy.slice, slice) != slice {
            legacy.shared.clear();
        }
        let has_some_repetitions =
            kspace.shape().size(Axis::Repetition) < self.shape.size(Axis::Repetition);
        recon.shares_calibration = has_some_repetitions && legacy.shared.is_empty();
        if let Some((name, maps)) = legacy.shared.iter().find(|(name, _)| *name == part::MAPS) {
            kspace = kspace.with_part(name, maps.try_clone()?);
            recon.espirit = Espirit::default();
        }
        let mut image = recon.image_of(cx, kspace, survey, legacy)?;
        image.meta_mut().piece = None;
        Ok(image)
    }

    /// Puts the image of a piece in its place. Slices are the slowest axis, and repetitions the next.
    fn put(&self, whole: &mut Option<Data>, image: Data, selection: &Selection) -> Result<()> {
        if selection.is_all() {
            *whole = Some(image);
            return Ok(());
        }
        let [slices, repetitions] =
            [Axis::Slice, Axis::Repetition].map(|axis| self.shape.size(axis));
        let whole = match whole {
            Some(whole) => whole,
            None => {
                let axes = [(Axis::Slice, slices), (Axis::Repetition, repetitions)]
                    .into_iter()
                    .filter(|&(_, size)| size > 1);
                let shape = axes.fold(image.shape().clone(), |shape, (axis, size)| {
                    shape.with(axis, size)
                });
                whole.insert(Data::zeros(shape, image.element())?.with_meta(image.meta().clone()))
            }
        };
        let length = whole.bytes().len() / (slices * repetitions);
        let mut sources = image.bytes().chunks(length);
        for slice in selection.indices(Axis::Slice, slices)? {
            for repetition in selection.indices(Axis::Repetition, repetitions)? {
                let source = sources.next().filter(|source| source.len() == length);
                let source = source.ok_or_else(|| {
                    Error::shape(format!(
                        "the images of {selection} are {}, unlike the others",
                        image.shape()
                    ))
                })?;
                whole.bytes_mut()[(slice * repetitions + repetition) * length..][..length]
                    .copy_from_slice(source);
            }
        }
        Ok(())
    }
}

fn bytes(kspace: &Shape) -> u64 {
    (kspace.count() * size_of::<Complex32>()) as u64
}

/// The pieces: as many slices as make up the size of one. A larger slice is cut into its repetitions if each can be
/// solved alone. Each piece then takes them from all over the scan, so that the first can calibrate for all.
fn cut(recon: &Recon, scan: &Assembly, files: &ScanFiles) -> Result<Vec<Selection>> {
    let shape = scan.shape();
    let [slices, repetitions] = [Axis::Slice, Axis::Repetition].map(|axis| shape.size(axis));
    let first = Selection::all()
        .with(Axis::Slice, 0..1, 1)
        .with(Axis::Repetition, 0..1, 1);
    let mut of_slice = bytes(shape) / slices as u64;
    if scan.is_cartesian() {
        // A single line tells whether the settings suit the scan, and how long prepared readouts are.
        let line = files.accompany(scan.read_centre(&first, 1)?)?;
        recon.check(line.desc())?;
        of_slice = of_slice / shape.size(Axis::X) as u64 * readout_length(line.desc()) as u64;
    }
    let of_slices = |start: usize, count: usize| match slices {
        1 => Selection::all(),
        _ => Selection::all().with(Axis::Slice, start..slices.min(start + count), 1),
    };

    let parts = (of_slice.div_ceil(recon.piece_bytes()) as usize).min(repetitions);
    if parts > 1 && scan.is_cartesian() && recon.suits_alone(&scan.read(&first)?)? {
        let pieces = (0..slices).flat_map(|slice| (0..parts).map(move |part| (slice, part)));
        return Ok(pieces
            .map(|(slice, part)| {
                of_slices(slice, 1).with(Axis::Repetition, part..repetitions, parts)
            })
            .collect());
    }
    // Pieces of one size share their kernels.
    let most = ((recon.piece_bytes() / of_slice) as usize).max(1);
    let together = slices.div_ceil(slices.div_ceil(most));
    Ok((0..slices)
        .step_by(together)
        .map(|start| of_slices(start, together))
        .collect())
}
