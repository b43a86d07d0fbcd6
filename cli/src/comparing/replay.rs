//! The command that shows a mismatch again, and the files that it needs.

use std::path::PathBuf;

use mliri_conformance::{Argument, Mismatch};
use mliri_interp::Value;
use mliri_interp::invocation::MaskedArray;
use mliri_interp::invocation::npy::{Array, Dtype};
use mliri_ir::Type;
use mliri_semantics::float;

use super::CompareFlags;
use crate::files;
use crate::report::Report;
use crate::words::shell_line;

/// A longer list of elements goes into a file.
const LONGEST_LITERAL: usize = 256;

pub(crate) struct Replay<'a> {
    flags: &'a CompareFlags,
    folder: Option<PathBuf>,
    /// Why the first file that could not be saved was not.
    failure: Option<Report>,
    /// No `--arg` spells the last mismatch, so its command must search again.
    must_search: bool,
}

/// What `--arg` reads as this value.
fn literal(value: &Value, ty: &Type) -> String {
    fn rows(shape: &[usize], first: usize, lane: &dyn Fn(usize) -> String) -> String {
        let Some((&extent, inner)) = shape.split_first() else {
            return lane(first);
        };
        format!(
            "[{}]",
            (0..extent)
                .map(|row| rows(inner, first * extent + row, lane))
                .collect::<Vec<_>>()
                .join(", ")
        )
    }
    match value {
        Value::Number(number) if number.as_poison().is_some() => "poison".into(),
        Value::Number(number) => match (ty.float_format(), number.to_bigint()) {
            (_, None) => "undef".into(),
            (Some(format), _) => {
                let value = float::to_f64(format, number).filter(|value| !value.is_nan());
                let spellings = value
                    .into_iter()
                    .flat_map(|value| [format!("{:?}", value as f32), format!("{value:?}")]);
                let is_exact = |text: &String| {
                    text.parse()
                        .is_ok_and(|value| float::from_f64(format, value) == *number)
                };
                spellings
                    .into_iter()
                    .find(is_exact)
                    .unwrap_or_else(|| format!("0x{:X}", number.to_masked().0))
            }
            (None, Some(value)) if number.width() == 1 => (-value).to_string(),
            (None, Some(value)) => value.to_string(),
        },
        Value::Fields(fields) => {
            let field = |(index, field)| {
                literal(field, crate::results::field_type(ty, index).unwrap_or(ty))
            };
            format!(
                "[{}]",
                fields
                    .iter()
                    .enumerate()
                    .map(field)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Value::Tensor(lanes) => rows(lanes.shape(), 0, &|lane| {
            literal(&lanes.get(lane), ty.element().unwrap_or(ty))
        }),
        Value::Pointer(pointer) if pointer.as_poison().is_some() => "poison".into(),
        Value::Pointer(pointer) if !pointer.is_defined() => "undef".into(),
        _ => "null".into(),
    }
}

/// An argument as `--arg` takes it with no file.
pub(crate) fn inline_argument(Argument { value, ty, .. }: &Argument) -> String {
    if value.tensor().is_ok() {
        format!("dense<{}>", literal(value, ty))
    } else {
        literal(value, ty)
    }
}

/// `None` unless the elements are defined numbers that some dtype holds.
fn array(Argument { value, ty, .. }: &Argument) -> Option<Array> {
    let lanes = value.tensor().ok().filter(|_| value.is_defined())?;
    let element = ty.element()?;
    let masked = MaskedArray::of_tensor(lanes, element, Dtype::of(element)?).ok()?;
    // An element of an odd width is padded, and `--arg` would not take it back.
    masked.array.check_holds(element).ok()?;
    Some(masked.array)
}

impl<'a> Replay<'a> {
    pub(crate) fn new(flags: &'a CompareFlags) -> Self {
        Self {
            flags,
            folder: flags.out_dir.clone(),
            failure: None,
            must_search: false,
        }
    }

    /// Gives the path of the new file. A verdict must be told even if its files cannot be written,
    /// so a failure is kept for [`Self::finish`].
    pub(crate) fn save(&mut self, name: &str, bytes: &[u8]) -> String {
        self.try_to_save(name, bytes).unwrap_or_else(|failure| {
            self.failure.get_or_insert(failure);
            let folder = self.folder.clone().unwrap_or_default();
            folder.join(name).display().to_string()
        })
    }

    /// As [`Self::save`], with the extension of the program's language after `stem`.
    pub(crate) fn save_program(&mut self, stem: &str, text: &str) -> String {
        let extension = if mliri_ir::is_llvm_ir(text) {
            "ll"
        } else {
            "mlir"
        };
        self.save(&format!("{stem}.{extension}"), text.as_bytes())
    }

    /// Whether every file was saved.
    pub(crate) fn finish(self) -> Result<(), Report> {
        self.failure.map_or(Ok(()), Err)
    }

    fn try_to_save(&mut self, name: &str, bytes: &[u8]) -> Result<String, Report> {
        let folder = match &self.folder {
            Some(folder) => folder,
            None => {
                let made = tempfile::Builder::new().prefix("mliri-").tempdir();
                let made = made.map_err(|error| {
                    Report::invalid(format!("cannot make a temporary folder: {error}"))
                })?;
                self.folder.insert(made.keep())
            }
        };
        let mut path = folder.join(name);
        while files::check_is_free("--out-dir", &path).is_err() {
            path.add_extension("new");
        }
        files::write(&path, bytes).map(|()| path.display().to_string())
    }

    /// Each as `--arg` takes it. `declared` are the types of the function's parameters.
    pub(crate) fn arguments(&mut self, mismatch: &Mismatch, declared: &[Type]) -> Vec<String> {
        if !self.flags.run.arguments.is_empty() {
            return self.flags.run.arguments.clone();
        }
        self.generated_arguments(mismatch, declared)
    }

    /// As [`Self::arguments`], for a function that the user's own are not for.
    pub(crate) fn generated_arguments(
        &mut self,
        mismatch: &Mismatch,
        declared: &[Type],
    ) -> Vec<String> {
        self.must_search = !mismatch.is_shown_by_arguments;
        let spell =
            |(position, argument)| self.argument(position, argument, declared.get(position));
        mismatch.arguments.iter().enumerate().map(spell).collect()
    }

    fn argument(
        &mut self,
        position: usize,
        argument: &Argument,
        declared: Option<&Type>,
    ) -> String {
        let buffer = match &argument.view {
            Some((host, _)) if *host != position => format!("%arg{host}"),
            _ => self.contents(position, argument, declared),
        };
        let Some((_, view)) = &argument.view else {
            return buffer;
        };
        let mut options =
            Vec::from_iter((view.offset != 0).then(|| format!("offset={}", view.offset)));
        options.extend(view.sizes.iter().map(|sizes| format!("sizes={sizes:?}")));
        options.extend(
            view.strides
                .iter()
                .map(|strides| format!("strides={strides:?}")),
        );
        match options.is_empty() {
            true => buffer,
            false => format!("view({buffer}, {})", options.join(", ")),
        }
    }

    fn contents(
        &mut self,
        position: usize,
        argument: &Argument,
        declared: Option<&Type>,
    ) -> String {
        let Ok(lanes) = argument.value.tensor() else {
            return literal(&argument.value, &argument.ty);
        };
        // A literal cannot say what a pointer points at, or what a view is one of.
        let is_untyped =
            declared.is_none_or(|ty| ty.element().is_none()) || argument.view.is_some();
        let needs_file = is_untyped || lanes.is_empty() || lanes.len() > LONGEST_LITERAL;
        match array(argument).filter(|_| needs_file) {
            Some(array) => format!(
                "@{}",
                self.save(&format!("arg{position}.npy"), &array.encode())
            ),
            None => {
                self.must_search |= is_untyped;
                inline_argument(argument)
            }
        }
    }

    /// `mliri diff` with these words, the function and its arguments, and the flags that change a
    /// run.
    pub(crate) fn command(&self, words: &[&str], function: &str, arguments: &[String]) -> String {
        let mut all: Vec<String> = ["mliri", "diff"]
            .iter()
            .chain(words)
            .chain(&["-e", function])
            .map(|&word| word.into())
            .collect();
        if self.must_search {
            all.extend(self.flags.search_words());
        } else {
            all.extend(
                arguments
                    .iter()
                    .flat_map(|argument| ["--arg".into(), argument.clone()]),
            );
        }
        all.extend(self.flags.run.words());
        all.extend(
            self.flags
                .opt
                .iter()
                .filter(|_| words.contains(&"--native"))
                .map(|opt| format!("--opt={}", opt.display())),
        );
        shell_line(all)
    }
}
