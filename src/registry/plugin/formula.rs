//! The arithmetic of a manifest: numbers, dotted names, `+ - * /` and brackets.

use std::fmt;
use std::iter::Peekable;

use num_complex::Complex64;
use serde::Deserialize;

use crate::registry::document::as_text;
use crate::{Error, Result};

/// Parsing and evaluating recurse, so length is bounded.
const MOST_TOKENS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Integer(i64),
    Real(f64),
    Complex(Complex64),
}

impl Number {
    pub(super) fn complex(self) -> Complex64 {
        match self {
            Self::Integer(value) => (value as f64).into(),
            Self::Real(value) => value.into(),
            Self::Complex(value) => value,
        }
    }

    /// `None` for an overflow or a division by zero. Integers divide as in C.
    fn apply(self, operator: char, other: Self) -> Option<Self> {
        if let (Self::Integer(a), Self::Integer(b)) = (self, other) {
            let result = match operator {
                '+' => a.checked_add(b),
                '-' => a.checked_sub(b),
                '*' => a.checked_mul(b),
                _ => a.checked_div(b),
            };
            return result.map(Self::Integer);
        }
        let (a, b) = (self.complex(), other.complex());
        let result = match operator {
            '+' => a + b,
            '-' => a - b,
            '*' => a * b,
            _ if b.im == 0.0 => a / b.re,
            _ => a / b,
        };
        let is_complex = matches!((self, other), (Self::Complex(_), _) | (_, Self::Complex(_)));
        result.is_finite().then_some(if is_complex {
            Self::Complex(result)
        } else {
            Self::Real(result.re)
        })
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Complex(value) => write!(f, "{value}"),
        }
    }
}

/// A formula such as `(image.x + factor - 1) / factor`, kept in postfix order.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Formula {
    text: String,
    terms: Vec<Term>,
}

enum Term {
    Number(Number),
    Name(String),
    Operator(char),
}

impl Formula {
    /// The names that it uses.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().filter_map(|term| {
            if let Term::Name(name) = term {
                Some(&**name)
            } else {
                None
            }
        })
    }

    pub(super) fn evaluate(&self, value_of: impl Fn(&str) -> Result<Number>) -> Result<Number> {
        let undefined = || Error::parameter(format!("`{self}` divides by zero or overflows"));
        let mut stack = Vec::new();
        for term in &self.terms {
            let value = match term {
                Term::Number(number) => *number,
                Term::Name(name) => value_of(name)?,
                Term::Operator(operator) => {
                    let operands: Option<(Number, Number)> = stack.pop().zip(stack.pop());
                    operands
                        .and_then(|(right, left)| left.apply(*operator, right))
                        .ok_or_else(undefined)?
                }
            };
            stack.push(value);
        }
        stack.pop().ok_or_else(undefined)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<toml::Value> for Formula {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = as_text(&value);
        let spaced = "+-*/()".chars().fold(text.clone(), |text, sign| {
            text.replace(sign, &format!(" {sign} "))
        });
        let mut parser = Parser {
            tokens: spaced.split_whitespace().peekable(),
            terms: Vec::new(),
        };
        let is_short = spaced.split_whitespace().count() <= MOST_TOKENS;
        if !(is_short && parser.sum().is_some() && parser.tokens.next().is_none()) {
            return Err(format!(
                "`{text}` is no formula of numbers, names, + - * / and brackets"
            ));
        }
        Ok(Self {
            text,
            terms: parser.terms,
        })
    }
}

/// Two formulas with a comparison between them, such as `weights.count == image.echo`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Condition {
    pub sides: [Formula; 2],
    pub sign: String,
}

impl Condition {
    /// Whether it holds for these values of its sides.
    pub(super) fn holds(&self, [left, right]: [Number; 2]) -> bool {
        let are_whole = matches!([left, right], [Number::Integer(_), Number::Integer(_)]);
        let (left, right) = (left.complex(), right.complex());
        // Headers hold single precision, and their units are converted.
        let rounding = if are_whole {
            0.0
        } else {
            1e-6 * left.norm().min(right.norm())
        };
        let is_equal = left == right || (left - right).norm() <= rounding;
        match self.sign.as_str() {
            "==" => is_equal,
            "!=" => !is_equal,
            "<=" => is_equal || left.re <= right.re,
            ">=" => is_equal || left.re >= right.re,
            "<" => !is_equal && left.re < right.re,
            _ => !is_equal && left.re > right.re,
        }
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let split = ["==", "!=", "<=", ">=", "<", ">"]
            .into_iter()
            .find_map(|sign| Some((sign, text.split_once(sign)?)));
        let (sign, (left, right)) = split.ok_or(format!(
            "`{text}` compares nothing; join two formulas by ==, !=, <, <=, > or >="
        ))?;
        let side = |text: &str| Formula::try_from(toml::Value::from(text.trim()));
        Ok(Self {
            sides: [side(left)?, side(right)?],
            sign: sign.to_owned(),
        })
    }
}

struct Parser<'a> {
    tokens: Peekable<std::str::SplitWhitespace<'a>>,
    terms: Vec<Term>,
}

impl Parser<'_> {
    fn sum(&mut self) -> Option<()> {
        self.series(['+', '-'], |parser| parser.series(['*', '/'], Self::factor))
    }

    fn series(&mut self, operators: [char; 2], operand: fn(&mut Self) -> Option<()>) -> Option<()> {
        operand(self)?;
        while let Some(token) = self.tokens.next_if(|token| token.starts_with(operators)) {
            operand(self)?;
            self.terms.extend(token.chars().map(Term::Operator));
        }
        Some(())
    }

    fn factor(&mut self) -> Option<()> {
        let term = match self.tokens.next()? {
            "(" => {
                return self
                    .sum()
                    .and_then(|()| self.tokens.next_if_eq(&")"))
                    .map(drop);
            }
            "-" => {
                self.terms.push(Term::Number(Number::Integer(0)));
                self.factor().map(|()| Term::Operator('-'))?
            }
            name if name.starts_with(char::is_alphabetic) => Term::Name(name.to_owned()),
            number => Term::Number(
                number
                    .parse()
                    .map(Number::Integer)
                    .or(number.parse().map(Number::Real))
                    .ok()?,
            ),
        };
        self.terms.push(term);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Option<Number> {
        Formula::try_from(toml::Value::from(text))
            .ok()?
            .evaluate(|_| Ok(Number::Integer(7)))
            .ok()
    }

    #[test]
    fn formulas_follow_c() {
        assert_eq!(value("20 - 3 - 2*(a.x+1)/3"), Some(Number::Integer(12)));
        assert_eq!(value("-a / 2.0"), Some(Number::Real(-3.5)));
        for wrong in [
            "",
            "1 +",
            "(1",
            "1)",
            "1 2",
            "a / 0",
            "1.0 / 0",
            "1 % 2",
            "9223372036854775807 + 1",
        ] {
            assert_eq!(value(wrong), None, "{wrong}");
        }
        assert_eq!(value(&"(".repeat(100_000)), None);
    }
}
