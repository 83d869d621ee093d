//! What plugin manifests and pipeline files share: versioned TOML, and errors that give the line.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use super::suggest::way_out;
use crate::io::file::limits;
use crate::{Error, ErrorKind, Result};

/// The newest version of both formats.
const VERSION: i64 = 1;

/// The text of a TOML file.
pub(crate) struct Document {
    path: PathBuf,
    text: String,
}

impl Document {
    /// `path` only names it in errors.
    pub(crate) fn new(path: &Path, text: impl Into<String>) -> Self {
        Self {
            path: path.to_owned(),
            text: text.into(),
        }
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io("read", path, cause);
        limits::HEADER_BYTES.check(path, std::fs::metadata(path).map_err(failed)?.len())?;
        let bytes = std::fs::read(path).map_err(failed)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(Error::format(path, "is not UTF-8 text; save it as that"));
        }
        Ok(Self::new(path, text))
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The content. The version is looked at first, since a newer file may have any keys.
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<i64>,
        }
        match self.deserialize::<Versioned>()?.version {
            Some(VERSION) => self.deserialize(),
            Some(newer) if newer > VERSION => Err(Error::unsupported(format!(
                "{} is of format version {newer}, but this clarmor reads up to {VERSION}; update clarmor",
                self.path.display()
            ))),
            _ => Err(Error::format(
                &self.path,
                format_args!("must start with `version = {VERSION}`"),
            )),
        }
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let table = self
                .text
                .get(start..)
                .and_then(|rest| rest.strip_prefix('[')?.split_once(']'));
            let problem =
                match table.filter(|_| error.message().ends_with("map, expected a sequence")) {
                    Some((name, _)) => format!(
                        "there can be several of these, so write `[[{name}]]` with two brackets"
                    ),
                    None => reworded(error.message()),
                };
            self.error_at_byte(start, problem)
        })
    }

    /// An error about what is written at `place`.
    pub(crate) fn error<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        self.error_at_byte(place.span().start, problem)
    }

    fn error_at_byte(&self, offset: usize, problem: impl Display) -> Error {
        let line = 1 + self
            .text
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count();
        Error::new(
            ErrorKind::Format,
            format!("{} line {line}: {problem}", self.path.display()),
        )
    }
}

/// Serde's complaint on one line, in TOML's terms, with a suggestion for an unknown word.
fn reworded(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), quoted.next()) {
        (Some("unknown field"), Some(key)) => {
            format!("there is no key `{key}` here; {}", way_out(key, quoted))
        }
        (Some("unknown variant"), Some(word)) => {
            format!("`{word}` is not known; {}", way_out(word, quoted))
        }
        (Some("missing field"), Some(key)) => format!("the key `{key}` is missing"),
        _ => message
            .trim()
            .replace('\n', ", ")
            .replace("expected i64", "expected a whole number"),
    }
}

/// A parameter's value as it would be typed on the command line.
pub(crate) fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(as_text)).join(","),
        other => other.to_string(),
    }
}
