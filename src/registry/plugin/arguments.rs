//! Binds a plugin's kernels: each parameter of a kernel gets what has its name, in the type that it declares.

use num_complex::Complex32;
use toml::Spanned;

use super::formula::{Formula, Number};
use super::header::ECHO_TIMES;
use super::manifest::Kernel;
use super::variables::{Variables, find, names};
use crate::device::{Parameter, Space};
use crate::registry::suggest::{closest, did_you_mean, way_out};
use crate::{
    Arg, BoundKernel, Context, DataHandle, Error, ErrorKind, Program, Range, Result, Shape, Value,
};

pub(super) struct Arguments<'a> {
    pub variables: Variables,
    pub arrays: Vec<(String, DataHandle)>,
    /// The outputs and scratch arrays.
    pub writable: Vec<&'a str>,
    /// Those of them that no kernel so far writes.
    pub unwritten: Vec<&'a str>,
    /// The first output's shape, over which ranges and layouts run.
    pub domain: Shape,
}

fn mismatch(problem: String) -> Error {
    Error::new(ErrorKind::Launch, problem)
}

fn parameters<'a>(program: &'a Program, kernel: &str) -> Result<&'a [Parameter]> {
    let found = program
        .binary()
        .signatures
        .iter()
        .find(|signature| signature.name == kernel);
    found
        .map(|signature| &signature.parameters[..])
        .ok_or_else(|| {
            mismatch(format!(
                "{} has no kernel `{kernel}`; {}",
                program.name(),
                way_out(kernel, program.kernel_names())
            ))
        })
}

impl Arguments<'_> {
    pub(super) fn bind(
        &mut self,
        cx: &mut Context,
        program: &Program,
        kernel: &Kernel,
    ) -> Result<BoundKernel> {
        let parameters = parameters(program, &kernel.name)?;
        let within = |error: Error| error.within(format_args!("kernel `{}`", kernel.name));
        let declared = || parameters.iter().map(|parameter| parameter.name.as_str());
        if let Some(name) = kernel
            .arguments
            .keys()
            .find(|&name| !declared().any(|known| known == name))
        {
            return Err(within(mismatch(format!(
                "it has no parameter `{name}`; {}",
                way_out(name, declared())
            ))));
        }
        let (mut args, mut last_array) = (Vec::new(), None);
        for parameter in parameters {
            let array = find(&self.arrays, &parameter.name).copied();
            let arg = match (kernel.arguments.get(&parameter.name), array, last_array) {
                (Some(formula), ..) => self
                    .variables
                    .evaluate(formula.as_ref())
                    .and_then(|n| value(parameter, n)),
                (_, Some(array), _) => self.array(parameter, array),
                (.., Some(array)) if parameter.type_name == "Layout" => {
                    cx.view(array)?.layout_over(&self.domain).map(Arg::layout)
                }
                _ => self.parameter(parameter),
            };
            args.push(arg.map_err(within)?);
            last_array = array;
        }
        cx.bind(
            program,
            &kernel.name,
            self.range(kernel).map_err(within)?,
            args,
        )
    }

    fn array(&mut self, parameter: &Parameter, array: DataHandle) -> Result<Arg> {
        let name = parameter.name.as_str();
        let is_read_only = parameter.is_const || parameter.space == Space::Constant;
        let is_unwritten = self.unwritten.contains(&name);
        match (is_read_only, self.writable.contains(&name)) {
            (true, _) if is_unwritten => Err(mismatch(format!(
                "it reads `{name}`, which no kernel before it writes"
            ))),
            (true, _) => Ok(Arg::read(array)),
            (false, false) => Err(mismatch(format!(
                "`{name}` is an input; declare it as `global const`"
            ))),
            (false, true) => {
                self.unwritten.retain(|&other| other != name);
                Ok(if is_unwritten {
                    Arg::write(array)
                } else {
                    Arg::read_write(array)
                })
            }
        }
    }

    fn parameter(&self, parameter: &Parameter) -> Result<Arg> {
        let name = &parameter.name;
        if let Some(input) = name
            .strip_suffix(ECHO_TIMES)
            .filter(|input| find(&self.arrays, input).is_some())
        {
            return Err(Error::data(format!(
                "it needs `{name}`, but the header of `{input}` does not state a time for each echo"
            )));
        }
        if matches!(parameter.space, Space::Global | Space::Constant) {
            return Err(mismatch(format!(
                "its pointer `{name}` is not named after an array of the manifest; {}",
                way_out(name, names(&self.arrays))
            )));
        }
        let number = find(&self.variables.numbers, name).ok_or_else(|| {
            let known = names(&self.arrays).chain(names(&self.variables.numbers));
            let way_out = closest(name, known).map_or(
                format!("give it a formula, as in `arguments = {{ {name} = \"...\" }}`"),
                did_you_mean,
            );
            mismatch(format!(
                "the manifest has nothing for its parameter `{name}`; {way_out}"
            ))
        })?;
        value(parameter, *number)
    }

    fn range(&self, kernel: &Kernel) -> Result<Range> {
        let sizes = |formulas: &[Spanned<Formula>]| {
            formulas
                .iter()
                .map(|formula| self.variables.size(formula.as_ref()))
                .collect::<Result<Vec<_>>>()
        };
        let mut range = Range::new(
            kernel
                .range
                .as_deref()
                .map_or(Ok(vec![self.domain.count()]), sizes)?,
        );
        if let Some(local) = &kernel.local {
            range = range.local(sizes(local)?);
        }
        Ok(if kernel.padded { range.padded() } else { range })
    }

    pub(super) fn check_all_written(&self) -> Result<()> {
        self.unwritten.first().map_or(Ok(()), |name| {
            Err(mismatch(format!("no kernel writes `{name}`")))
        })
    }
}

/// `number` in the type of `parameter`, if that holds it.
fn value(parameter: &Parameter, number: Number) -> Result<Arg> {
    fn whole<T: TryFrom<i64> + Value>(value: i64) -> Option<Arg> {
        T::try_from(value).ok().map(Arg::value)
    }
    let Parameter {
        name, type_name, ..
    } = parameter;
    let wide = number.complex();
    let arg = match (type_name.as_str(), number) {
        ("char", Number::Integer(value)) => whole::<i8>(value),
        ("uchar", Number::Integer(value)) => whole::<u8>(value),
        ("short", Number::Integer(value)) => whole::<i16>(value),
        ("ushort", Number::Integer(value)) => whole::<u16>(value),
        ("int", Number::Integer(value)) => whole::<i32>(value),
        ("uint", Number::Integer(value)) => whole::<u32>(value),
        ("long", Number::Integer(value)) => whole::<i64>(value),
        ("ulong", Number::Integer(value)) => whole::<u64>(value),
        ("float", _) if wide.im == 0.0 => Some(Arg::value(wide.re as f32)),
        ("double", _) if wide.im == 0.0 => Some(Arg::value(wide.re)),
        ("float2", _) => Some(Arg::value(Complex32::new(wide.re as f32, wide.im as f32))),
        ("double2", _) => Some(Arg::value(wide)),
        _ => None,
    };
    arg.ok_or_else(|| {
        mismatch(format!(
            "its parameter `{type_name} {name}` cannot hold the value {number}"
        ))
    })
}
