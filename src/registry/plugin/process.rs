//! The process that a manifest describes.

use std::sync::Arc;

use num_complex::Complex32;

use super::arguments::Arguments;
use super::formula::{Formula, Number};
use super::header::{ECHO_TIMES, echo_times};
use super::manifest::{
    Array, Assertion, Element, Fit, Input, Manifest, Parameter, Type, macro_name,
};
use super::variables::{Variables, find};
use crate::registry::Settings;
use crate::{
    Axis, BoundKernel, Context, Data, Desc, ElementType, Error, Meta, Outputs, Ports, Process,
    Result, Shape, Source,
};

pub(super) struct Plugin {
    manifest: Arc<Manifest>,
    source: Source,
    parameters: Variables,
    /// The parameters that are lists, which kernels get as arrays.
    lists: Vec<(String, Vec<f32>)>,
}

impl Plugin {
    pub(super) fn new(
        manifest: Arc<Manifest>,
        source: Source,
        settings: &Settings,
    ) -> Result<Self> {
        let mut plugin = Self {
            manifest: manifest.clone(),
            source,
            parameters: Variables::default(),
            lists: Vec::new(),
        };
        manifest
            .parameters
            .iter()
            .try_for_each(|parameter| plugin.set(parameter, settings))?;
        Ok(plugin)
    }

    fn set(&mut self, parameter: &Parameter, settings: &Settings) -> Result<()> {
        let name = parameter.name.as_ref();
        let number = match parameter.kind {
            Type::Number => Number::Real(settings.get(name)?),
            Type::Integer => Number::Integer(settings.get(name)?),
            Type::Bool => Number::Integer(settings.get::<bool>(name)?.into()),
            Type::Complex => Number::Complex(settings.get(name)?),
            Type::Choice => {
                let chosen = settings.text(name)?;
                Number::Integer(
                    parameter
                        .choices
                        .iter()
                        .take_while(|word| word.as_ref() != chosen)
                        .count() as i64,
                )
            }
            Type::Axis => {
                self.parameters
                    .axes
                    .push((name.clone(), settings.get(name)?));
                return Ok(());
            }
            Type::NumberList => {
                let list: Vec<f32> = settings.get(name)?;
                if list.is_empty() {
                    return Err(Error::parameter(format!(
                        "`{name}` needs at least one number"
                    )));
                }
                settings
                    .get::<Vec<f64>>(name)?
                    .into_iter()
                    .try_for_each(|value| parameter.check_bounds(value))?;
                self.parameters
                    .shapes
                    .push((name.clone(), Shape::line(Axis::X, list.len())));
                self.lists.push((name.clone(), list));
                return Ok(());
            }
        };
        self.parameters.numbers.push((name.clone(), number));
        parameter.check_bounds(number.complex().re)
    }

    /// The inputs, outputs and scratch arrays by name, and the variables with their shapes.
    fn arrays(&self, inputs: &[Desc]) -> Result<(Vec<(String, Desc)>, Variables)> {
        let declared = &self.manifest.inputs;
        if inputs.len() != declared.len() {
            let names =
                Vec::from_iter(declared.iter().map(|input| input.name.to_string())).join(", ");
            return Err(Error::shape(format!(
                "expected the inputs ({names}), but got {}",
                inputs.len()
            )));
        }
        let (mut arrays, mut variables) = (Vec::new(), self.parameters.clone());
        for (input, desc) in declared.iter().zip(inputs) {
            input.check(desc, inputs[0].shape(), &variables)?;
            variables
                .headers
                .push((input.name.to_string(), Some((*desc).clone())));
            variables
                .shapes
                .push((input.name.to_string(), desc.shape().clone()));
            arrays.push((input.name.to_string(), desc.clone()));
        }
        self.manifest
            .assertions
            .iter()
            .try_for_each(|assertion| assertion.check(&variables))?;
        for array in self.manifest.arrays() {
            let like = array
                .like
                .as_ref()
                .and_then(|like| find(&arrays, like.as_ref()));
            let desc = array.derive(like, &inputs[0], &variables)?;
            variables
                .shapes
                .push((array.name.to_string(), desc.shape().clone()));
            arrays.push((array.name.to_string(), desc));
        }
        // A header that lacks a field is found now, before anything runs.
        let of_kernels = self
            .manifest
            .kernels
            .iter()
            .flat_map(|kernel| kernel.arguments.values());
        let mut names = of_kernels
            .chain(self.manifest.constants.values())
            .flat_map(|formula| Formula::names(formula.as_ref()));
        names.try_for_each(|name| variables.value(name).map(drop))?;
        Ok((arrays, variables))
    }

    /// The source with its types, choices and constants. Values enter it only as typed literals.
    fn specialised(&self, arrays: &[(String, Desc)], variables: &Variables) -> Result<Source> {
        let mut source = self.source.clone().element("T", arrays[0].1.element());
        for (name, desc) in arrays {
            source = source.element(&format!("{}_TYPE", macro_name(name)), desc.element());
        }
        for parameter in &self.manifest.parameters {
            for (choice, index) in parameter.choices.iter().zip(0i32..) {
                source =
                    source.constant(macro_name(&format!("{}_{choice}", parameter.name)), index);
            }
        }
        for (name, formula) in &self.manifest.constants {
            let name = name.as_ref();
            source = match variables.evaluate(formula.as_ref())? {
                Number::Integer(value) => match i32::try_from(value) {
                    Ok(small) => source.constant(name, small),
                    Err(_) => source.constant(name, value),
                },
                Number::Real(value) => source.constant(name, value as f32),
                Number::Complex(value) => {
                    source.constant(name, Complex32::new(value.re as f32, value.im as f32))
                }
            };
        }
        Ok(source)
    }
}

impl Process for Plugin {
    type Plan = Vec<BoundKernel>;

    fn describe(&self, inputs: &[Desc]) -> Result<Outputs> {
        let outputs = self
            .arrays(inputs)?
            .0
            .into_iter()
            .skip(inputs.len())
            .take(self.manifest.outputs.len());
        Ok(Outputs::Known(outputs.map(|(_, desc)| desc).collect()))
    }

    fn init(&self, cx: &mut Context, ports: &Ports) -> Result<Self::Plan> {
        let inputs = ports
            .inputs()
            .iter()
            .map(|&input| cx.desc(input).cloned())
            .collect::<Result<Vec<_>>>()?;
        let (descs, variables) = self.arrays(&inputs)?;
        let program = cx.build(&self.specialised(&descs, &variables)?)?;

        let mut given = ports.inputs().iter().chain(ports.outputs());
        let mut arrays = Vec::new();
        for (name, desc) in descs {
            arrays.push((
                name,
                given
                    .next()
                    .map_or_else(|| cx.alloc(&desc.without_parts()), |&port| Ok(port))?,
            ));
        }
        for (name, list) in &self.lists {
            arrays.push((name.clone(), cx.add(Data::from_array([Axis::X], list)?)));
        }
        for (input, desc) in self.manifest.inputs.iter().zip(&inputs) {
            let times = Vec::from_iter(echo_times(desc).into_iter().map(|time| time as f32));
            if !times.is_empty() {
                arrays.push((
                    format!("{}{ECHO_TIMES}", input.name),
                    cx.add(Data::from_array([Axis::X], &times)?),
                ));
            }
        }
        let writable = Vec::from_iter(
            self.manifest
                .arrays()
                .map(|array| array.name.as_ref().as_str()),
        );
        let mut arguments = Arguments {
            variables,
            arrays,
            unwritten: writable.clone(),
            writable,
            domain: cx.shape(ports.output(0))?,
        };
        let kernels = self
            .manifest
            .kernels
            .iter()
            .map(|kernel| arguments.bind(cx, &program, kernel));
        let kernels = kernels.collect::<Result<_>>()?;
        arguments.check_all_written().map(|()| kernels)
    }

    fn launch(&self, cx: &mut Context, kernels: &mut Self::Plan) -> Result<()> {
        kernels
            .iter_mut()
            .try_for_each(|kernel| cx.launch(kernel).map(drop))
    }
}

impl Parameter {
    fn check_bounds(&self, value: f64) -> Result<()> {
        let wanted = match (self.min, self.max) {
            (Some(min), _) if value < min => format!("at least {min}"),
            (_, Some(max)) if value > max => format!("at most {max}"),
            _ => return Ok(()),
        };
        Err(Error::parameter(format!(
            "`{}` is {value}; it must be {wanted}",
            self.name
        )))
    }
}

impl Assertion {
    fn check(&self, variables: &Variables) -> Result<()> {
        let condition = self.that.as_ref();
        let ([left, right], sign) = (&condition.sides, &condition.sign);
        let values = [variables.evaluate(left)?, variables.evaluate(right)?];
        if condition.holds(values) {
            return Ok(());
        }
        let message = self
            .message
            .as_ref()
            .map_or(String::new(), |message| format!("{message}: "));
        Err(Error::shape(format!(
            "{message}it needs `{left} {sign} {right}`, but those are {} and {}",
            values[0], values[1]
        )))
    }
}

impl Input {
    fn check(&self, desc: &Desc, first: &Shape, variables: &Variables) -> Result<()> {
        let (name, shape) = (&self.name, desc.shape());
        for axis in &self.axes {
            let axis = variables.axis(axis.as_ref())?;
            if shape.size(axis) == 1 {
                return Err(Error::shape(format!(
                    "`{name}` must have the axis {axis}, but is {desc}; if its axes have the wrong names, give them with --axes"
                )));
            }
        }
        if !self.types.is_empty()
            && !self
                .types
                .iter()
                .any(|accepted| accepted.0 == desc.element())
        {
            let types = Vec::from_iter(self.types.iter().map(|accepted| accepted.0.to_string()));
            return Err(Error::shape(format!(
                "`{name}` must be {}, but is {desc}; put the step `convert` before this one",
                types.join(" or ")
            )));
        }
        match self.shape {
            Fit::Same if shape.squeezed() != first.squeezed() => Err(Error::shape(format!(
                "`{name}` must have the first input's shape {first}, but has {shape}"
            ))),
            Fit::Broadcast if !shape.broadcasts_to(first) => Err(Error::shape(format!(
                "`{name}` has the shape {shape}, which does not broadcast to {first}"
            ))),
            _ => Ok(()),
        }
    }
}

impl Array {
    fn derive(&self, like: Option<&Desc>, first: &Desc, variables: &Variables) -> Result<Desc> {
        let pattern = like.unwrap_or(first);
        let mut shape = match &self.like {
            Some(like) => variables.shape(like.as_ref())?.clone(),
            None => first.shape().clone(),
        };
        for axis in &self.without {
            shape = shape.without(variables.axis(axis.as_ref())?);
        }
        for (axis, size) in &self.sizes {
            shape = shape.with(
                variables.axis(axis.as_ref())?,
                variables.size(size.as_ref())?,
            );
        }
        shape.check()?;
        let element = match self.element {
            None => pattern.element(),
            Some(Element::Real) => pattern.element().real(),
            Some(Element::Complex) if pattern.element().real() == ElementType::F64 => {
                ElementType::Complex128
            }
            Some(Element::Complex) => ElementType::Complex64,
            Some(Element::Fixed(element)) => element,
        };
        if shape == *first.shape() && pattern == first {
            return Ok(first.clone().with_element(element));
        }
        // Nothing says where the voxels of another grid lie, and no geometry is better than a wrong one.
        let grid = |shape: &Shape| (shape.space(), shape.size(Axis::Slice));
        let of_any_grid = || Meta {
            study: pattern.meta().study.clone(),
            access: pattern.access(),
            ..Meta::default()
        };
        let meta = if grid(&shape) == grid(pattern.shape()) {
            pattern.meta().clone()
        } else {
            of_any_grid()
        };
        Ok(Desc::new(shape, element).with_meta(meta))
    }
}
