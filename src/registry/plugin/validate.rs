//! All that can be checked of a manifest before there is data or a device.

use num_complex::Complex64;
use toml::Spanned;

use super::formula::{Formula, Number};
use super::manifest::{self, Array, Assertion, Manifest, Name, Type, macro_name};
use super::variables::Variables;
use crate::registry::document::{Document, as_text};
use crate::registry::{Parameter, Signature};
use crate::{Axis, Result, Shape};

impl Manifest {
    /// The plugin's signature, if the manifest makes sense.
    pub(super) fn validate(&self, file: &Document) -> Result<Signature> {
        if self.inputs.is_empty() || self.outputs.is_empty() || self.kernels.is_empty() {
            return Err(file.error(
                &self.name,
                "a plugin needs an [[input]], an [[output]] and a [[kernel]]",
            ));
        }
        self.check_names(file)?;
        self.check_formulas(file)?;
        let mut signature = Signature::new(self.name.as_ref(), &self.summary);
        for input in &self.inputs {
            signature = signature.input(input.name.as_ref(), &input.help);
        }
        for output in &self.outputs {
            signature = signature.output(output.name.as_ref(), &output.help);
        }
        self.parameters
            .iter()
            .try_fold(signature, |so_far, parameter| {
                Ok(so_far.with(parameter.declare(file)?))
            })
    }

    /// Names become macros, so they are held to the spelling of C.
    fn check_names(&self, file: &Document) -> Result<()> {
        let check = |name: &Name, signs: &str| {
            let text = name.as_ref();
            let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
            let problem = format_args!(
                "{text:?} is no name; start with a letter, then use letters, digits and {signs}"
            );
            if is_plain {
                Ok(())
            } else {
                Err(file.error(name, problem))
            }
        };
        let choices = self
            .parameters
            .iter()
            .flat_map(|parameter| &parameter.choices);
        choices
            .chain([&self.name])
            .try_for_each(|name| check(name, "-_"))?;
        self.constants
            .keys()
            .try_for_each(|name| check(name, "_"))?;

        let inputs = self.inputs.iter().map(|input| &input.name);
        let arrays = self.arrays().map(|array| &array.name);
        let mut seen = Vec::new();
        for name in inputs
            .chain(arrays)
            .chain(self.parameters.iter().map(|parameter| &parameter.name))
        {
            check(name, "_")?;
            if seen.contains(&macro_name(name.as_ref())) {
                return Err(file.error(name, format_args!("the name `{name}` is used twice")));
            }
            seen.push(macro_name(name.as_ref()));
        }
        Ok(())
    }

    /// The outputs, then the scratch arrays. Each may refer to those before it.
    pub(super) fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.outputs.iter().chain(&self.scratch)
    }

    /// Looks up every name as a run would, among stand-ins.
    fn check_formulas(&self, file: &Document) -> Result<()> {
        let mut known = Variables::default();
        for parameter in &self.parameters {
            let name = parameter.name.to_string();
            match parameter.kind {
                Type::Axis => known.axes.push((name, Axis::X)),
                Type::NumberList => known.shapes.push((name, Shape::default())),
                _ => known.numbers.push((name, Number::Integer(1))),
            }
        }
        let check = |known: &Variables, formula: &Spanned<Formula>| {
            let mut names = formula.as_ref().names();
            names
                .try_for_each(|name| known.value(name).map(drop))
                .map_err(|error| file.error(formula, error))
        };
        known.shapes.extend(
            self.inputs
                .iter()
                .map(|input| (input.name.to_string(), Shape::default())),
        );
        known.headers.extend(
            self.inputs
                .iter()
                .map(|input| (input.name.to_string(), None)),
        );
        for axis in self.inputs.iter().flat_map(|input| &input.axes) {
            known
                .axis(axis.as_ref())
                .map_err(|error| file.error(axis, error))?;
        }
        for Assertion { that, .. } in &self.assertions {
            let mut names = that.as_ref().sides.iter().flat_map(Formula::names);
            names
                .try_for_each(|name| known.value(name).map(drop))
                .map_err(|error| file.error(that, error))?;
        }
        for array in self.arrays() {
            if let Some(like) = &array.like {
                known
                    .shape(like.as_ref())
                    .map_err(|error| file.error(like, error))?;
            }
            for axis in array.without.iter().chain(array.sizes.keys()) {
                known
                    .axis(axis.as_ref())
                    .map_err(|error| file.error(axis, error))?;
            }
            array
                .sizes
                .values()
                .try_for_each(|formula| check(&known, formula))?;
            known
                .shapes
                .push((array.name.to_string(), Shape::default()));
        }
        let of_kernels = self.kernels.iter().flat_map(|kernel| {
            kernel
                .range
                .iter()
                .chain(&kernel.local)
                .flatten()
                .chain(kernel.arguments.values())
        });
        of_kernels
            .chain(self.constants.values())
            .try_for_each(|formula| check(&known, formula))
    }
}

impl manifest::Parameter {
    fn declare(&self, file: &Document) -> Result<Parameter> {
        let (name, help) = (self.name.as_ref(), &self.help);
        if (self.kind == Type::Choice) == self.choices.is_empty() {
            return Err(file.error(&self.name, "`choices` and `type = \"choice\"` go together"));
        }
        let has_bounds = self.min.or(self.max).is_some();
        if has_bounds && !matches!(self.kind, Type::Number | Type::Integer | Type::NumberList) {
            return Err(file.error(
                &self.name,
                "only numbers and integers have a `min` or `max`",
            ));
        }
        let mut parameter = match self.kind {
            Type::Number => Parameter::of::<f64>(name, help),
            Type::Integer => Parameter::of::<i64>(name, help),
            Type::Bool => Parameter::of::<bool>(name, help),
            Type::Complex => Parameter::of::<Complex64>(name, help),
            Type::Choice => Parameter::choice(
                name,
                self.choices.iter().map(Name::to_string).collect(),
                help,
            ),
            Type::Axis => Parameter::of::<Axis>(name, help),
            Type::NumberList => Parameter::of::<Vec<f32>>(name, help),
        };
        if let Some(default) = &self.default {
            let refuse = |wanted| {
                file.error(
                    default,
                    format_args!("the default of `{name}` must be {wanted}"),
                )
            };
            parameter.default = Some(
                parameter
                    .accept(&as_text(default.as_ref()))
                    .map_err(refuse)?,
            );
        }
        parameter.is_required = parameter.default.is_none();
        Ok(parameter)
    }
}
