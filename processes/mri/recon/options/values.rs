//! A whole reconstruction, from file to file, as the values of its options.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clarmor::io::{self, LoadOptions};
use clarmor::prelude::*;
use clarmor::registry::Registry;

use super::option::{Effect, ReconOption};
use super::table::OPTIONS;
use crate::processes::mri::{OpenScan, Recon, Regulariser, ScanFiles};

pub(super) const CHECKED: &str = "a value is checked when it is set";

/// How to read, reconstruct and write a scan, under the names of the flags of `clarmor recon`.
///
/// ```no_run
/// use clarmor::prelude::*;
/// use clarmor::processes::mri::ReconOptions;
///
/// let mut options = ReconOptions::new();
/// options.set("reg", "wavelet=0.01")?.set("map_sets", "2")?;
/// assert_eq!(options.words(), ["--reg", "wavelet=0.01", "--map-sets", "2"]);
///
/// let mut app = ClApp::builder().build()?;
/// let image = options.reconstruct(&mut app, options.open("scan.h5")?)?;
/// options.save(image, &["image.nii.gz"])?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReconOptions {
    /// The values that differ from the defaults, in one spelling, by their option's name.
    given: BTreeMap<&'static str, Vec<OsString>>,
    /// Those that `reg` can name besides the built-in ones.
    regularisers: Vec<Regulariser>,
    /// The stack that is taken, if each is taken in turn.
    pub(super) turn: Option<usize>,
}

impl ReconOptions {
    /// The defaults, with which all is chosen from the data.
    pub fn new() -> Self {
        Self::default()
    }

    /// The defaults, under which `reg` can also name the regularisers that `registry` provides.
    pub fn for_registry(registry: &Registry) -> Self {
        Self {
            regularisers: registry.provided(),
            ..Self::default()
        }
    }

    /// Every option.
    pub fn all() -> &'static [ReconOption] {
        OPTIONS
    }

    /// The option of this name, in which `_` may stand for `-`.
    pub fn find(name: &str) -> Result<&'static ReconOption> {
        let wanted = name.trim().trim_start_matches('-').replace('_', "-");
        OPTIONS
            .iter()
            .find(|option| {
                [option.name()]
                    .into_iter()
                    .chain(option.alias())
                    .any(|known| known.eq_ignore_ascii_case(&wanted))
            })
            .ok_or_else(|| Error::unknown("option", name, OPTIONS.iter().map(ReconOption::name)))
    }

    /// Gives an option a value as the command line would: one more if it is repeatable, else in place of the last.
    /// A switch takes `true` or `false`.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> Result<&mut Self> {
        let kept = if Self::find(name)?.is_repeatable() {
            self.get(name)?.to_vec()
        } else {
            Vec::new()
        };
        self.set_all(
            name,
            kept.iter().map(OsString::as_os_str).chain([value.as_ref()]),
        )
    }

    /// Replaces all values of a repeatable option, or all items of a list. With none, the default holds again.
    pub fn set_all(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<&mut Self> {
        let option = Self::find(name)?;
        let mut values = Vec::from_iter(values.into_iter().map(|value| value.as_ref().to_owned()));
        if let Some(separator) = option.separator().filter(|_| !values.is_empty()) {
            values = vec![values.join(OsStr::new(&separator.to_string()))];
        }
        if values.len() > 1 && !option.is_repeatable() {
            return Err(Error::parameter(format!(
                "{name} takes one value, but is given {}",
                values.len()
            )));
        }
        for value in &mut values {
            let blame =
                |error: Error| error.within(format_args!("{name} cannot be `{}`", value.display()));
            option.check(value, &self.regularisers).map_err(blame)?;
            if !option.is_input() && !option.is_output() && !option.is_text() {
                *value = value.to_string_lossy().trim().to_lowercase().into();
            }
        }
        let default = option
            .default_value()
            .or(option.value_name().is_none().then_some("false"));
        match values
            .iter()
            .all(|value| value.to_str().is_some_and(|text| Some(text) == default))
        {
            true => self.given.remove(option.name()),
            false => self.given.insert(option.name(), values),
        };
        Ok(self)
    }

    /// The values of an option; none where the default holds.
    pub fn get(&self, name: &str) -> Result<&[OsString]> {
        Ok(self
            .given
            .get(Self::find(name)?.name())
            .map_or(&[], Vec::as_slice))
    }

    /// Whether there is an option of this name that differs from its default, as a switch does that is on.
    pub fn is_set(&self, name: &str) -> bool {
        self.get(name).is_ok_and(|values| !values.is_empty())
    }

    /// Each value that is not the default with its option, in the order of [`all`](Self::all).
    pub fn given(&self) -> impl Iterator<Item = (&'static ReconOption, &OsStr)> {
        OPTIONS.iter().flat_map(|option| {
            self.given
                .get(option.name())
                .into_iter()
                .flatten()
                .map(move |value| (option, value.as_os_str()))
        })
    }

    /// The arguments of `clarmor recon` that mean the same. They do not depend on the order of setting.
    pub fn words(&self) -> Vec<OsString> {
        let words = self.given().flat_map(|(option, value)| {
            let flag = OsString::from(format!("--{}", option.name()));
            match option.value_name() {
                None => vec![flag],
                // Alone it would pass for a flag.
                Some(_) if value.as_encoded_bytes().starts_with(b"-") => {
                    vec![[&flag, value].join(OsStr::new("="))]
                }
                Some(_) => vec![flag, value.to_owned()],
            }
        });
        words.collect()
    }

    /// The process that reconstructs.
    pub fn recipe(&self) -> Recon {
        self.effects()
            .fold(Recon::default(), |recon, (effect, value)| match effect {
                Effect::Switch(apply) | Effect::Output(_, apply) => apply(recon),
                Effect::Recipe(apply) => apply(recon, &value.to_string_lossy()).expect(CHECKED),
                Effect::Regulariser => {
                    let term =
                        Regulariser::parse_among(&value.to_string_lossy(), &self.regularisers);
                    recon.regularise(term.expect(CHECKED))
                }
                _ => recon,
            })
    }

    /// How the k-space is read.
    pub fn load_options(&self) -> LoadOptions {
        self.effects().fold(
            LoadOptions::new().stack(self.turn),
            |options, (effect, value)| match effect {
                Effect::ReadingFile(apply) => apply(options, value.into()),
                Effect::Reading(apply) => apply(options, &value.to_string_lossy()).expect(CHECKED),
                _ => options,
            },
        )
    }

    /// The k-space in `input`, with the files that the options name.
    pub fn files(&self, input: impl Into<PathBuf>) -> ScanFiles {
        let files = ScanFiles::new(input).options(self.load_options());
        self.effects()
            .fold(files, |files, (effect, value)| match effect {
                Effect::Input(apply) => apply(files, value.into()),
                _ => files,
            })
    }

    /// Reads a scan, and checks that the options suit it. It needs no device.
    pub fn load(&self, input: impl Into<PathBuf>) -> Result<Data> {
        self.load_with(input, self.load_options())
    }

    /// Like [`load`](Self::load), with `reading` in place of [`load_options`](Self::load_options), so that
    /// [arrays](LoadOptions::array) can stand in for any of the files.
    pub fn load_with(&self, input: impl Into<PathBuf>, reading: LoadOptions) -> Result<Data> {
        self.checked(self.files(input).options(reading).load()?)
    }

    /// Like [`load`](Self::load), but a large raw file is read piece by piece as it is reconstructed.
    pub fn open(&self, input: impl Into<PathBuf>) -> Result<OpenScan> {
        self.open_with(input, self.load_options())
    }

    /// Like [`open`](Self::open), with `reading` as in [`load_with`](Self::load_with).
    pub fn open_with(&self, input: impl Into<PathBuf>, reading: LoadOptions) -> Result<OpenScan> {
        let recon = self.recipe();
        self.require_phase(&recon)?;
        OpenScan::new(self.files(input).options(reading), &recon, |scan| {
            self.suited(&recon, scan)
        })
    }

    /// Like [`load`](Self::load), for k-space that is in memory: it gets the files that the options name.
    pub fn accompany(&self, kspace: Data) -> Result<Data> {
        self.checked(self.files(PathBuf::new()).accompany(kspace)?)
    }

    /// Reconstructs a scan. Nothing of it stays in the app, whether or not it succeeds.
    pub fn reconstruct(&self, cx: &mut Context, scan: impl Into<OpenScan>) -> Result<Data> {
        scan.into().reconstruct(cx, &self.recipe())
    }

    /// Whether `reg` names one that a program has added to the built-in ones.
    pub(crate) fn has_own_regulariser(&self) -> bool {
        self.given().any(|(option, value)| {
            matches!(option.effect, Effect::Regulariser)
                && Regulariser::parse_among(&value.to_string_lossy(), &[]).is_err()
        })
    }

    /// Like [`open`](Self::open), for the step `recon`, which has a recipe of its own.
    pub(crate) fn open_for_step(&self, input: &Path, recon: &Recon) -> Result<OpenScan> {
        OpenScan::new(self.files(input), recon, |scan| self.suited(recon, scan))
    }

    /// Like [`load`](Self::load), for a user's steps, which may mend a scan that the reconstruction would refuse.
    pub(crate) fn load_for_steps(&self, input: &Path) -> Result<Data> {
        let scan = self.files(input).load()?;
        self.require_unit(&scan).map(|()| scan)
    }

    /// The defaults, and then the values that replace them.
    pub(super) fn effects(&self) -> impl Iterator<Item = (Effect, &OsStr)> {
        let defaults = OPTIONS
            .iter()
            .filter_map(|option| Some((option.effect, OsStr::new(option.default_value()?))));
        defaults.chain(self.given().map(|(option, value)| (option.effect, value)))
    }

    fn checked(&self, scan: Data) -> Result<Data> {
        let recon = self.recipe();
        self.require_phase(&recon)?;
        self.suited(&recon, scan)
    }

    /// The scan, if `recon` can take it.
    fn suited(&self, recon: &Recon, scan: Data) -> Result<Data> {
        self.require_unit(&scan)?;
        recon
            .describe(std::slice::from_ref(scan.desc()))
            .map(|_| scan)
    }

    /// Checks that `recon` gives a phase, if that is what is to be saved.
    pub(crate) fn require_phase(&self, recon: &Recon) -> Result<()> {
        if self.get("part")? == ["phase"] && !recon.uses_maps() {
            return Err(Error::parameter(
                "the method rss gives no phase; for --part phase, leave out --method",
            ));
        }
        Ok(())
    }

    /// Only CFL fixes a trajectory's unit. Cycles per metre look just like cycles per field of view.
    fn require_unit(&self, scan: &Data) -> Result<()> {
        let ([path], [], Some(trajectory)) = (
            self.get("traj")?,
            self.get("traj-unit")?,
            scan.part(part::TRAJECTORY),
        ) else {
            return Ok(());
        };
        let is_cfl = |file: &PathBuf| {
            file.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("cfl"))
        };
        if io::files_of(path).iter().any(is_cfl) {
            return Ok(());
        }
        let range = |(least, most): (f32, f32), &k: &f32| (least.min(k), most.max(k));
        let (least, most) = trajectory
            .values()?
            .iter()
            .fold((f32::MAX, f32::MIN), range);
        Err(Error::data(format!(
            "the trajectory in {} spans {least:.3} to {most:.3}, and its format does not say in which unit; \
             pass --traj-unit fov, pixel, radian or per-metre",
            path.display()
        )))
    }
}
