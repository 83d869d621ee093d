//! A cubic B-spline over a plane, fitted by least squares with a penalty on its bending.

/// The points from one knot to the next.
const SPACING: usize = 4;
/// The most coefficients along one axis that a sample depends on: four, and one more for a step across a knot.
const TAPS: usize = 5;

/// What one sample along an axis takes of the coefficients from number `.0` on.
#[derive(Clone, Copy)]
struct Taps(usize, [f64; TAPS]);

/// What is known of the spline.
#[derive(Clone, Copy)]
pub(super) enum Sample {
    Value,
    /// The difference from a point to the next in its row.
    StepAlongRow,
    /// The same in its column.
    StepAlongColumn,
}

/// The spline along one axis.
struct Basis {
    coefficients: usize,
    values: Vec<Taps>,
    steps: Vec<Taps>,
}

impl Basis {
    fn new(points: usize) -> Self {
        let spans = points.div_ceil(SPACING);
        let place = |point: usize| (point as f64 + 0.5) * spans as f64 / points as f64;
        let taps = |point: usize, first: usize| {
            std::array::from_fn::<_, TAPS, _>(|tap| {
                match (place(point) + 1.0 - (first + tap) as f64).abs() {
                    near if near < 1.0 => 2.0 / 3.0 - near * near + near.powi(3) / 2.0,
                    far => (2.0 - far).max(0.0).powi(3) / 6.0,
                }
            })
        };
        let value = |point: usize| Taps(place(point) as usize, taps(point, place(point) as usize));
        let step = |point: usize| {
            let Taps(first, own) = value(point);
            let next = taps(point + 1, first);
            Taps(first, std::array::from_fn(|tap| next[tap] - own[tap]))
        };
        Self {
            coefficients: spans + 3,
            values: (0..points).map(value).collect(),
            steps: (0..points - 1).map(step).collect(),
        }
    }

    /// The differences of the coefficients of this `order`, up to 2.
    fn differences(&self, order: usize) -> Vec<Taps> {
        let taps = [
            [1.0, 0.0, 0.0, 0.0, 0.0],
            [-1.0, 1.0, 0.0, 0.0, 0.0],
            [1.0, -2.0, 1.0, 0.0, 0.0],
        ][order];
        (0..self.coefficients - order)
            .map(|first| Taps(first, taps))
            .collect()
    }
}

impl Taps {
    /// The number and the factor of each coefficient that counts.
    fn terms(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        (self.0..).zip(self.1).filter(|&(_, factor)| factor != 0.0)
    }
}

pub(super) struct Spline {
    columns: Basis,
    rows: Basis,
}

impl Spline {
    /// Over so many columns and rows of points.
    pub(super) fn new([columns, rows]: [usize; 2]) -> Self {
        Self {
            columns: Basis::new(columns),
            rows: Basis::new(rows),
        }
    }

    /// `pair` of the two `values` that each such sample lies between, row by row.
    pub(super) fn sampled(
        &self,
        sample: Sample,
        values: &[f64],
        pair: impl Fn(f64, f64) -> f64,
    ) -> Vec<f64> {
        let (width, [columns, rows]) =
            (self.columns.values.len(), self.taps(sample).map(<[_]>::len));
        let next = width - columns + (self.rows.values.len() - rows) * width;
        let points = (0..rows).flat_map(|row| row * width..row * width + columns);
        points
            .map(|point| pair(values[point], values[point + next]))
            .collect()
    }

    fn taps(&self, sample: Sample) -> [&[Taps]; 2] {
        match sample {
            Sample::Value => [&self.columns.values, &self.rows.values],
            Sample::StepAlongRow => [&self.columns.steps, &self.rows.values],
            Sample::StepAlongColumn => [&self.columns.values, &self.rows.steps],
        }
    }
}

/// The normal equations of a fit. Their matrix is banded, and its lower half is kept.
pub(super) struct Equations<'a> {
    spline: &'a Spline,
    /// Entry (i, j) lies at (i + 1)·band + j.
    matrix: Vec<f64>,
    band: usize,
    rhs: Vec<f64>,
}

impl<'a> Equations<'a> {
    /// With the bending energy of a thin plate of this `stiffness`.
    pub(super) fn new(spline: &'a Spline, stiffness: f64) -> Self {
        let (width, count) = (
            spline.columns.coefficients,
            spline.columns.coefficients * spline.rows.coefficients,
        );
        let band = (TAPS - 1) * (width + 1);
        let mut equations = Self {
            spline,
            matrix: vec![0.0; count * (band + 1)],
            band,
            rhs: vec![0.0; count],
        };
        // The last term settles the level, and the slope where nothing is known.
        for (across, down, weight) in [(2, 0, 1.0), (0, 2, 1.0), (1, 1, 2.0), (0, 0, 1e-7)] {
            let (columns, rows) = (
                spline.columns.differences(across),
                spline.rows.differences(down),
            );
            let samples = columns.len() * rows.len();
            equations.add_samples(
                [&columns, &rows],
                &vec![0.0; samples],
                &vec![weight * stiffness; samples],
            );
        }
        equations
    }

    /// Asks that these samples, row by row, have the `targets`.
    pub(super) fn add(&mut self, sample: Sample, targets: &[f64], weights: &[f64]) {
        self.add_samples(self.spline.taps(sample), targets, weights);
    }

    fn add_samples(&mut self, [columns, rows]: [&[Taps]; 2], targets: &[f64], weights: &[f64]) {
        let width = self.spline.columns.coefficients;
        for (number, row) in rows.iter().enumerate() {
            // The equations of this row alone are one-dimensional, and all its coefficients' rows get multiples of them.
            let (mut matrix, mut rhs) = (vec![[0.0; 2 * TAPS - 1]; width], vec![0.0; width]);
            let samples = targets.iter().zip(weights).skip(number * columns.len());
            for (column, (target, weight)) in columns
                .iter()
                .zip(samples)
                .filter(|(_, (_, weight))| **weight > 1e-9)
            {
                for (one, factor) in column.terms() {
                    rhs[one] += weight * factor * target;
                    column.terms().for_each(|(other, second)| {
                        matrix[one][other + TAPS - 1 - one] += weight * factor * second
                    });
                }
            }
            for (one, factor) in row.terms() {
                for (x, own) in matrix.iter().enumerate() {
                    let i = one * width + x;
                    self.rhs[i] += factor * rhs[x];
                    for (other, second) in row.terms().filter(|&(other, _)| other <= one) {
                        for near in x.saturating_sub(TAPS - 1)
                            ..(x + TAPS).min(width).min(i + 1 - other * width)
                        {
                            self.matrix[(i + 1) * self.band + other * width + near] +=
                                factor * second * own[near + TAPS - 1 - x];
                        }
                    }
                }
            }
        }
    }

    /// The value of the best spline at each point, by Cholesky's method.
    pub(super) fn solved(self) -> Vec<f64> {
        let Self {
            spline,
            mut matrix,
            band,
            rhs: mut x,
        } = self;
        let row = |i: usize| (i + 1) * band;
        let dot = |one: &[f64], other: &[f64]| {
            clarmor::ndarray::aview1(one).dot(&clarmor::ndarray::aview1(other))
        };
        for i in 0..x.len() {
            let first = i.saturating_sub(band);
            for j in first..=i {
                let rest = matrix[row(i) + j]
                    - dot(
                        &matrix[row(i) + first..row(i) + j],
                        &matrix[row(j) + first..row(j) + j],
                    );
                matrix[row(i) + j] = if j < i {
                    rest / matrix[row(j) + j]
                } else {
                    rest.max(1e-12).sqrt()
                };
            }
            x[i] = (x[i] - dot(&matrix[row(i) + first..row(i) + i], &x[first..i]))
                / matrix[row(i) + i];
        }
        for i in (0..x.len()).rev() {
            x[i] /= matrix[row(i) + i];
            (i.saturating_sub(band)..i).for_each(|j| x[j] -= matrix[row(i) + j] * x[i]);
        }

        let width = spline.columns.coefficients;
        let mut values = Vec::new();
        for row in &spline.rows.values {
            let line = Vec::from_iter((0..width).map(|column| {
                row.terms()
                    .map(|(y, factor)| factor * x[y * width + column])
                    .sum::<f64>()
            }));
            values.extend(spline.columns.values.iter().map(|column| {
                column
                    .terms()
                    .map(|(x, factor)| factor * line[x])
                    .sum::<f64>()
            }));
        }
        values
    }
}
