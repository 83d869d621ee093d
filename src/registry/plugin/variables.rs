//! What the names in a manifest's formulas stand for.

use super::formula::{Formula, Number};
use super::header::Field;
use crate::registry::suggest::way_out;
use crate::{Axis, Desc, Error, Result, Shape};

/// Parameters with their values, and the arrays whose shapes are known so far.
#[derive(Clone, Default)]
pub(super) struct Variables {
    pub numbers: Vec<(String, Number)>,
    pub axes: Vec<(String, Axis)>,
    pub shapes: Vec<(String, Shape)>,
    /// Those of the inputs. While a manifest is checked, they have none, and every field counts as stated.
    pub headers: Vec<(String, Option<Desc>)>,
}

pub(super) fn find<'a, T>(list: &'a [(String, T)], name: &str) -> Option<&'a T> {
    list.iter()
        .find(|(known, _)| known == name)
        .map(|(_, value)| value)
}

pub(super) fn names<T>(list: &[(String, T)]) -> impl Iterator<Item = &str> {
    list.iter().map(|(name, _)| name.as_str())
}

impl Variables {
    /// The axis that the parameter `name` holds, or else the one of that name.
    pub(super) fn axis(&self, name: &str) -> Result<Axis> {
        find(&self.axes, name).map_or_else(|| name.parse(), |&axis| Ok(axis))
    }

    pub(super) fn shape(&self, name: &str) -> Result<&Shape> {
        find(&self.shapes, name).ok_or_else(|| {
            Error::parameter(format!(
                "no array `{name}` is known here; {}",
                way_out(name, names(&self.shapes))
            ))
        })
    }

    /// `PARAMETER`, `ARRAY.count`, `ARRAY.AXIS`, `ARRAY.stride.AXIS` or `INPUT.FIELD`.
    pub(super) fn value(&self, name: &str) -> Result<Number> {
        let Some((array, field)) = name.split_once('.') else {
            return find(&self.numbers, name).copied().ok_or_else(|| {
                let way_out = match find(&self.shapes, name) {
                    Some(_) => format!("for a size write `{name}.x` or `{name}.count`"),
                    None => way_out(name, names(&self.numbers)),
                };
                Error::parameter(format!("there is no numeric parameter `{name}`; {way_out}"))
            });
        };
        if let Some((wanted, header)) = Field::named(field).zip(find(&self.headers, array)) {
            let value = header
                .as_ref()
                .map_or(Some(Number::Integer(1)), |desc| wanted.of(desc));
            return value.ok_or_else(|| {
                Error::data(format!(
                    "it needs `{name}`, which the header of `{array}` does not state"
                ))
            });
        }
        let shape = self.shape(array)?;
        let value = match field.strip_prefix("stride.") {
            Some(axis) => shape.stride(self.axis(axis)?),
            None if field == "count" => shape.count(),
            None => shape.size(self.axis(field)?),
        };
        Ok(Number::Integer(value.try_into().unwrap_or(i64::MAX)))
    }

    pub(super) fn evaluate(&self, formula: &Formula) -> Result<Number> {
        formula.evaluate(|name| self.value(name))
    }

    /// The value of `formula`, rounded down, which must be at least 1.
    pub(super) fn size(&self, formula: &Formula) -> Result<usize> {
        match self.evaluate(formula)? {
            Number::Integer(size @ 1..) => Ok(size as usize),
            Number::Real(size @ 1.0..) => Ok(size as usize),
            other => Err(Error::shape(format!(
                "the size `{formula}` is {other}, but must be at least 1"
            ))),
        }
    }
}
