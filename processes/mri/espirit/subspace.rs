//! The signal subspace: the leading eigenvectors of the patches' Gram matrix G.
//!
//! Its dimension is a small multiple of the kernel's points, however many coils there are, so G is never
//! decomposed. A pivoted Cholesky factor spans the subspace roughly, and one product with G sharpens it.

use clarmor::ndarray::{Array2, Axis};
use clarmor::num_complex::Complex32;
use rayon::prelude::*;

use crate::processes::mri::dense::{
    add_scaled, eigen, elements, gram, inner, narrow, normalise, product, transposed, widen,
};

/// How far above the largest eigenvalue expected of noise a signal's must lie.
const NOISE_MARGIN: f64 = 1.2;

/// An orthonormal basis, in rows, of the eigenvectors of `gram` that stand out of the noise and whose singular
/// value exceeds `threshold` times the largest. `gram` sums over `patches`; at most `most` vectors are found.
pub(super) fn signal_basis(
    matrix: &Array2<Complex32>,
    patches: usize,
    threshold: f32,
    most: usize,
) -> Array2<Complex32> {
    let size = matrix.nrows();
    let factor = pivoted_cholesky(matrix, threshold * threshold, most.min(patches));

    // With G ≈ Σ f·fᴴ over the factor's rows, the eigenvectors mix the rows as those of their overlaps say.
    let (_, mixing) = eigen(&gram(factor.nrows(), [factor.clone()]).mapv(widen));
    let mut rough = product(&mixing.mapv(|value| narrow(value.conj())), factor.view());
    rows_mut(&mut rough).for_each(normalise);
    let sharp = transposed(&product(matrix, rough.t()));

    let pairs = elements(&rough).chunks(size).zip(elements(&sharp).chunks(size));
    let mut found: Vec<(f64, usize)> =
        pairs.map(|(v, product)| inner(v, product).re.into()).zip(0..).collect();
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (values, order): (Vec<f64>, Vec<usize>) = found.into_iter().unzip();
    let trace = matrix.diag().iter().map(|value| f64::from(value.re)).sum();
    let strong = values.iter().take_while(|&&value| value > f64::from(threshold).powi(2) * values[0]).count();
    let rank = above_noise(&values[..strong], trace, size, patches);

    let mut basis = Array2::zeros((rank, size));
    basis.assign(&sharp.select(Axis(0), &order[..rank]));
    orthonormalise(&mut basis);
    basis
}

/// Rows f with G ≈ Σ f·fᴴ, until what is left has no eigenvalue above `tolerance` times G's largest.
fn pivoted_cholesky(matrix: &Array2<Complex32>, tolerance: f32, most: usize) -> Array2<Complex32> {
    let size = matrix.nrows();
    let mut left: Vec<f32> = matrix.diag().iter().map(|value| value.re).collect();
    let (mut factor, mut largest) = (Vec::<Complex32>::new(), 0.0_f32);
    // The trace of the rest bounds its eigenvalues from above, and any ‖f‖² bounds G's largest from below.
    while factor.len() < most.min(size) * size && left.iter().sum::<f32>() > tolerance * largest {
        let pivot = (0..size).max_by(|&a, &b| left[a].total_cmp(&left[b])).unwrap_or(0);
        let mut row: Vec<Complex32> = matrix.row(pivot).iter().map(Complex32::conj).collect();
        for earlier in factor.chunks(size) {
            add_scaled(&mut row, -earlier[pivot].conj(), earlier);
        }
        let scale = left[pivot].sqrt().recip();
        for (value, left) in row.iter_mut().zip(&mut left) {
            *value *= scale;
            *left -= value.norm_sqr();
        }
        left[pivot] = 0.0;
        largest = largest.max(inner(&row, &row).re);
        factor.extend(row);
    }
    Array2::from_shape_vec((factor.len() / size, size), factor).expect("whole rows were added")
}

/// How many of the leading `eigenvalues` are too large for noise.
///
/// If all from the r-th on were noise, their sum would give its variance σ², and by the Marchenko-Pastur law
/// none would exceed σ²·(√rows + √columns)² (Veraart et al., NeuroImage 142, 2016).
fn above_noise(eigenvalues: &[f64], trace: f64, size: usize, patches: usize) -> usize {
    let mut rest = trace;
    for (rank, value) in eigenvalues.iter().enumerate() {
        let (rows, columns) = ((size - rank) as f64, (patches - rank) as f64);
        let edge = rest / (rows * columns) * (rows.sqrt() + columns.sqrt()).powi(2);
        // A few last values always look like noise, so they are left to the threshold.
        if *value < NOISE_MARGIN * edge && 4 * rank < 3 * size.min(patches) {
            return rank;
        }
        rest -= value;
    }
    eigenvalues.len()
}

/// Modified Gram-Schmidt, which is enough for rows that are nearly orthogonal already.
fn orthonormalise(vectors: &mut Array2<Complex32>) {
    let mut rows: Vec<&mut [Complex32]> = rows_mut(vectors).collect();
    let mut rest = rows.as_mut_slice();
    while let Some((first, later)) = rest.split_first_mut() {
        normalise(first);
        later.par_iter_mut().with_min_len(64).for_each(|row| add_scaled(row, -inner(first, row), first));
        rest = later;
    }
}

fn rows_mut(matrix: &mut Array2<Complex32>) -> impl Iterator<Item = &mut [Complex32]> {
    let length = matrix.ncols();
    matrix.as_slice_mut().expect("the matrix is stored by rows").chunks_mut(length)
}
