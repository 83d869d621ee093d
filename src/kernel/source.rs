//! OpenCL C source, with its includes and defines.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::path::{Path, PathBuf};

use super::Value;
use crate::{ElementType, Error, ErrorKind, Limits, Result, Schedule};

type Text = Cow<'static, str>;

#[derive(Clone, Debug, PartialEq, Eq)]
struct File {
    name: String,
    text: Text,
    /// Where its own `#include`s are looked for first.
    folder: Option<PathBuf>,
}

/// The text of one program: files, the headers that they include, defines and compiler options.
///
/// **This is the trust boundary.** Launches are checked, but what a kernel does with its pointers is not,
/// and on a CPU device it runs inside your process. Load only source that you would also link.
///
/// ```
/// use clarmor::{ElementType, Source};
///
/// let text = "kernel void fill(global T* data) { data[get_global_id(0)] = LEVEL; }";
/// let source = Source::new("fill.cl", text).element("T", ElementType::F32).constant("LEVEL", 0.5f32);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    files: Vec<File>,
    headers: Vec<File>,
    include_paths: Vec<PathBuf>,
    defines: Vec<(String, String)>,
    options: Vec<String>,
    needs_f64: bool,
}

impl Source {
    /// Source from a string. `name` stands in the compiler's messages.
    pub fn new(name: impl Into<String>, text: impl Into<Text>) -> Self {
        Self::of(File::new(name, text))
    }

    /// Source from a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::of(File::read(path.as_ref())?))
    }

    fn of(file: File) -> Self {
        let headers = vec![File::new(
            "clarmor.h",
            include_str!("../../kernels/clarmor.h"),
        )];
        Self {
            files: vec![file],
            headers,
            include_paths: vec![],
            defines: vec![],
            options: vec![],
            needs_f64: false,
        }
    }

    /// Appends more text to the same program.
    #[must_use]
    pub fn and(mut self, name: impl Into<String>, text: impl Into<Text>) -> Self {
        self.files.push(File::new(name, text));
        self
    }

    /// Appends another file to the same program.
    pub fn and_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        self.files.push(File::read(path.as_ref())?);
        Ok(self)
    }

    /// Offers `text` to `#include "name"`. `clarmor.h` is always on offer.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, text: impl Into<Text>) -> Self {
        self.headers.push(File::new(name, text));
        self
    }

    /// Adds a folder in which `#include` looks, after the including file's own.
    #[must_use]
    pub fn include_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_paths.push(folder.into());
        self
    }

    /// Defines a macro as a piece of OpenCL C, on one line.
    #[must_use]
    pub fn define(mut self, name: impl Into<String>, code: impl Display) -> Self {
        let name = name.into();
        self.defines.retain(|(known, _)| *known != name);
        self.defines.push((name, code.to_string()));
        self
    }

    /// Compiles in a typed value. Each set of values is built once and cached.
    #[must_use]
    pub fn constant(self, name: impl Into<String>, value: impl Value) -> Self {
        self.define(name, value.literal())
    }

    /// Defines, for `name` = `T`: the type `T`, the type of its parts `T_REAL`, and `T_IS_COMPLEX` and
    /// `T_IS_INTEGER` as 0 or 1. Double precision is switched on if the type needs it.
    #[must_use]
    pub fn element(mut self, name: &str, element: ElementType) -> Self {
        self.needs_f64 |= element.real() == ElementType::F64;
        self.define(name, element.opencl_name())
            .define(format!("{name}_REAL"), element.real().opencl_name())
            .define(format!("{name}_IS_COMPLEX"), u8::from(element.is_complex()))
            .define(format!("{name}_IS_INTEGER"), u8::from(element.is_integer()))
    }

    /// Adds one compiler option, such as `-cl-mad-enable`. `-I FOLDER` is an [include path](Self::include_path).
    #[must_use]
    pub fn option(mut self, option: impl Into<String>) -> Self {
        let option = option.into();
        // A header that only the driver finds would be missing from the cache's key.
        match option.trim().strip_prefix("-I") {
            Some(folder) => self
                .include_paths
                .push(folder.trim().trim_matches('"').into()),
            None => self.options.push(option),
        }
        self
    }

    pub(super) fn name(&self) -> &str {
        &self.files[0].name
    }

    /// Whether it reads nothing from disk when it is built, so that an equal source gives the same program.
    pub(super) fn is_self_contained(&self) -> bool {
        self.include_paths.is_empty() && self.files.iter().all(|file| file.folder.is_none())
    }

    pub(super) fn needs_f64(&self) -> bool {
        self.needs_f64
    }

    /// The one text that the compiler gets, and its options.
    ///
    /// Includes are resolved here and defines are written as lines, so the cache's key covers everything,
    /// and no path or value passes through the driver's parser of options.
    pub(super) fn expand(&self, limits: &Limits) -> Result<(String, String)> {
        let refuse =
            |problem: String| Error::new(ErrorKind::Build, format!("{}: {problem}", self.name()));
        let is_cpu = u8::from(limits.schedule == Schedule::Cpu);
        let mut text = format!(
            "#define CLARMOR_CPU {is_cpu}\n#define VECTOR_WIDTH {}\n",
            limits.vector_width
        );
        if self.needs_f64 {
            text.push_str("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
        }
        for (name, code) in &self.defines {
            let bare = name.split_once('(').map_or(name.as_str(), |(bare, _)| bare);
            if !is_identifier(bare) || name.contains(['\n', '\r']) {
                return Err(refuse(format!("{name:?} cannot be the name of a macro")));
            }
            if code.contains(['\n', '\r']) || code.trim_end().ends_with('\\') {
                return Err(refuse(format!(
                    "the value {code:?} of macro {name} is more than one line"
                )));
            }
            let _ = writeln!(text, "#define {name} {code}");
        }
        let text = self.appended_to(text)?;
        let mut options = self.options.join(" ");
        if !options.contains("-cl-std") {
            // NVIDIA would take 3.0, in which the same source can mean something else.
            options.insert_str(0, "-cl-std=CL1.2 ");
        }
        if text.contains('\0') || options.contains('\0') {
            return Err(refuse(
                "the source or its options hold a NUL character; save them as UTF-8".to_owned(),
            ));
        }
        Ok((text, options))
    }

    /// The lines of its files and of all that they include, with no word of where those lie.
    pub(crate) fn code(&self) -> Result<String> {
        let text = self.appended_to(String::new())?;
        Ok(text
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("#line "))
            .collect())
    }

    /// `text`, and then its files with their includes resolved.
    fn appended_to(&self, text: String) -> Result<String> {
        let mut expansion = Expansion {
            source: self,
            text,
            open: Vec::new(),
            guarded: Vec::new(),
        };
        self.files
            .iter()
            .try_for_each(|file| expansion.append(file))?;
        Ok(expansion.text)
    }

    fn find(&self, name: &str, beside: Option<&PathBuf>) -> Result<Option<File>> {
        let mut paths = beside
            .into_iter()
            .chain(&self.include_paths)
            .map(|folder| folder.join(name));
        match self.headers.iter().rfind(|header| header.name == name) {
            Some(header) => Ok(Some(header.clone())),
            None => paths
                .find(|path| path.is_file())
                .map(|path| File::read(&path))
                .transpose(),
        }
    }
}

impl File {
    fn new(name: impl Into<String>, text: impl Into<Text>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            folder: None,
        }
    }

    fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| Error::io("read", path, cause))?;
        // Only comments can hold anything but ASCII, so another 8-bit encoding does no harm.
        let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        Ok(Self {
            folder: path.parent().map(Path::to_owned),
            ..Self::new(path.display().to_string(), text)
        })
    }
}

struct Expansion<'a> {
    source: &'a Source,
    text: String,
    /// The files being read, by their text: one file has many paths. One that includes itself is skipped.
    open: Vec<Text>,
    /// The files that say `#pragma once`. Each gets an include guard with its number here, since only the
    /// compiler knows which of its inclusions an `#if` hides.
    guarded: Vec<Text>,
}

impl Expansion<'_> {
    fn append(&mut self, file: &File) -> Result<()> {
        if self.open.contains(&file.text) {
            return Ok(());
        }
        self.open.push(file.text.clone());
        let name = file
            .name
            .replace('\\', "/")
            .replace(|c: char| c == '"' || c.is_control(), "_");
        let start = self.text.len();
        let _ = writeln!(self.text, "#line 1 \"{name}\"");
        let (mut in_comment, mut is_once, mut is_adrift) = (false, false, false);
        for (index, line) in file.text.trim_start_matches('\u{feff}').lines().enumerate() {
            let directive = line
                .trim_start()
                .strip_prefix('#')
                .filter(|_| !in_comment)
                .map(str::trim);
            let directive = directive.unwrap_or_default();
            in_comment = ends_in_comment(line, in_comment);
            let included = directive
                .strip_prefix("include")
                .and_then(|rest| rest.split(['"', '<', '>']).nth(1));
            // An include that is not found stays, for the compiler to report unless an `#if` hides it.
            let found = included
                .map(|name| self.source.find(name, file.folder.as_ref()))
                .transpose()?
                .flatten();
            let says_once = directive
                .split([' ', '\t', '/'])
                .filter(|word| !word.is_empty())
                .take(2)
                .eq(["pragma", "once"]);
            if let Some(found) = &found {
                self.append(found)?;
            }
            let is_replaced = says_once || found.is_some();
            let rest = if in_comment { "/*" } else { "" };
            let _ = writeln!(self.text, "{}", if is_replaced { rest } else { line });
            is_once |= says_once;
            // The compiler skips a `#line` in a branch that it does not take, so one follows each branch.
            is_adrift |= found.is_some()
                || ["el", "endif"]
                    .iter()
                    .any(|word| directive.starts_with(word));
            if is_adrift && !in_comment && !line.trim_end().ends_with('\\') {
                let _ = writeln!(self.text, "#line {} \"{name}\"", index + 2);
                is_adrift = false;
            }
        }
        if is_once {
            self.guard(file, start);
        }
        self.open.pop();
        Ok(())
    }

    /// Puts an include guard around the text from `start` on, which is `file`'s.
    fn guard(&mut self, file: &File, start: usize) {
        let number = self
            .guarded
            .iter()
            .position(|text| *text == file.text)
            .unwrap_or_else(|| {
                self.guarded.push(file.text.clone());
                self.guarded.len() - 1
            });
        self.text.insert_str(
            start,
            &format!("#ifndef CLARMOR_ONCE_{number}\n#define CLARMOR_ONCE_{number}\n"),
        );
        self.text.push_str("#endif\n");
    }
}

/// Whether a `/* */` comment is open after `line`.
fn ends_in_comment(line: &str, in_comment: bool) -> bool {
    match (in_comment, line.find(if in_comment { "*/" } else { "/*" })) {
        (false, Some(start)) if line[..start + 1].contains("//") => false,
        (_, Some(at)) => ends_in_comment(&line[at + 2..], !in_comment),
        (_, None) => in_comment,
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
