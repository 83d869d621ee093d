//! `clarmor fit`

mod series;

use std::path::PathBuf;

use clap::Args;

use super::failure::Outcome;
use super::flags::{Flags, Writing};
use super::globals::Globals;
use crate::processes::fit::{self, AMPLITUDE, RESIDUAL, SignalModel};
use crate::{Axis, Error, Process, Result, io};
use series::Series;

/// Fits a parameter map to a series of images: T2, T2*, T1, ADC or the field
#[derive(Args)]
pub(super) struct Fit {
    /// t2, t2star, t1-ir, t1-vfa, adc, field, or a FILE.cl that defines float model(float x, float p)
    #[arg(value_name = "MODEL")]
    model: PathBuf,
    /// One file with all measurements, or one for each; a raw file is reconstructed first
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// Where to write the map, in ms, Hz or mm²/s; repeatable
    #[arg(short, long = "output", required = true, value_name = "MAP")]
    outputs: Vec<PathBuf>,
    /// The echo or inversion times in ms, in place of those that the files state
    #[arg(
        long,
        value_name = "MS,...",
        value_delimiter = ',',
        group = "values",
        allow_hyphen_values = true
    )]
    times: Vec<f64>,
    /// The flip angles of t1-vfa
    #[arg(
        long,
        value_name = "DEGREES,...",
        value_delimiter = ',',
        group = "values"
    )]
    flip_angles: Vec<f64>,
    /// The b-values of adc, in s/mm²
    #[arg(long, value_name = "B,...", value_delimiter = ',', group = "values")]
    b_values: Vec<f64>,
    /// The repetition time of t1-vfa
    #[arg(long, value_name = "MS")]
    tr: Option<f64>,
    /// The axis of the measurements, where several have their number
    #[arg(long, value_name = "AXIS")]
    along: Option<Axis>,
    /// The least and the largest p of your own model
    #[arg(
        long,
        value_name = "LOW,HIGH",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    bounds: Vec<f64>,
    /// Fits a constant beside your own model
    #[arg(long, requires = "bounds")]
    offset: bool,
    /// Also writes the fitted amplitude
    #[arg(long, value_name = "FILE")]
    save_amplitude: Option<PathBuf>,
    /// Also writes the root mean square of what the fit leaves
    #[arg(long, value_name = "FILE")]
    save_residual: Option<PathBuf>,
    /// Leaves the patient and the study out of a DICOM or MRD output
    #[arg(long)]
    anonymize: bool,
    #[command(flatten)]
    writing: Flags<Writing>,
}

impl Fit {
    pub(super) fn run(self, globals: &Globals) -> Outcome {
        let model = self.model()?;
        let given = [
            ("times", &self.times),
            ("flip-angles", &self.flip_angles),
            ("b-values", &self.b_values),
        ];
        let given = given.into_iter().find(|(_, values)| !values.is_empty());
        if let Some((flag, _)) = given.filter(|(flag, _)| *flag != model.varied()) {
            return Err(Error::parameter(format!(
                "the model {model} takes --{}, and not --{flag}",
                model.varied()
            ))
            .into());
        }
        let options = self
            .writing
            .options()?
            .anonymize(self.anonymize)
            .images(true);
        let further = [
            (AMPLITUDE, &self.save_amplitude),
            (RESIDUAL, &self.save_residual),
        ];
        let paths = Vec::from_iter(
            self.outputs
                .iter()
                .chain(further.iter().flat_map(|(_, path)| *path)),
        );
        options.check(&paths, &self.inputs)?;

        let mut map = globals.with_app(|app| {
            let series = Series::read(app, &globals.load_options()?, &self.inputs, &model)?;
            let values = given.map_or(series.values, |(_, values)| values.clone());
            let fit = fit::Fit::new(model.clone())
                .at(values)
                .repetition_time(self.tr);
            let mut fit = fit.along(self.along.or(series.axis));
            fit.describe(std::slice::from_ref(series.data.desc()))?;
            let data = app.add(series.data);
            let map = app.run(&mut fit, data)?;
            app.take(map)
        })?;
        let parts = Vec::from_iter(
            further
                .into_iter()
                .filter_map(|(name, path)| Some((map.take_part(name)?, path.as_slice()))),
        );
        let results = parts
            .iter()
            .map(|(part, paths)| (part, *paths))
            .chain([(&map, &self.outputs[..])]);
        let results = results
            .filter(|(_, paths)| !paths.is_empty())
            .map(|(data, paths)| (data, paths, options.clone()));
        Ok(io::save_together(&Vec::from_iter(results))?)
    }

    fn model(&self) -> Result<SignalModel> {
        match (
            self.model
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("cl")),
            &self.bounds[..],
        ) {
            (true, &[low, high]) => Ok(SignalModel::Own {
                source: io::text_of(&self.model)?,
                bounds: [low, high],
                has_offset: self.offset,
            }),
            (false, []) => self.model.display().to_string().parse(),
            _ => Err(Error::parameter(
                "a model in a .cl file, and no other, takes --bounds LOW,HIGH",
            )),
        }
    }
}
