//! `--out-dir` of `run` and `debug`: the arrays that a run leaves, as `.npy` files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mliri_interp::invocation::{MaskedArray, PlacedBuffer};
use mliri_interp::{Machine, Reason, Stop, Value};
use mliri_ir::Type;

use crate::arguments::{Request, Source};
use crate::diagnostic::Diagnostic;
use crate::files::{self, Input};
use crate::report::{Conclusion, Report};
use crate::words::counted;

const FLAG: &str = "--out-dir";

pub(crate) struct OutDir<'a> {
    folder: &'a Path,
    input: &'a Input,
    request: &'a Request,
    result_types: &'a [Type],
}

/// What a run that ended well has left.
pub(crate) struct Remains<'a, 'p> {
    pub machine: &'a mut Machine<'p>,
    pub buffers: &'a [PlacedBuffer],
    pub results: &'a [Value],
}

impl<'a> OutDir<'a> {
    /// Refuses, before the run, any file that would replace an input or another output.
    pub(crate) fn new(
        folder: &'a Path,
        input: &'a Input,
        request: &'a Request,
        result_types: &'a [Type],
    ) -> Result<Self, Report> {
        let out_dir = Self {
            folder,
            input,
            request,
            result_types,
        };
        let arguments = request.kept.iter().map(|kept| kept.name.clone());
        let results = out_dir.shaped_results().map(|(_, name)| name);
        let mut paths = Vec::new();
        for name in arguments.chain(results) {
            for path in [out_dir.array_path(&name), out_dir.mask_path(&name)] {
                files::check_is_free(FLAG, &path)?;
                if paths.contains(&path) {
                    let path = path.display();
                    return Err(Report::invalid(format!(
                        "{FLAG} would write {path} twice; give the argument another name"
                    )));
                }
                paths.push(path);
            }
        }
        Ok(out_dir)
    }

    /// The position and the name of each result that has elements.
    fn shaped_results(&self) -> impl Iterator<Item = (usize, String)> {
        let types = self.result_types.iter().enumerate();
        let shaped = types.filter(|(_, ty)| ty.element().is_some());
        shaped.map(|(position, _)| (position, format!("result{position}")))
    }

    fn array_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.npy"))
    }

    fn mask_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.mask.npy"))
    }

    /// Writes every array, and gives `report` with any failure to do so. A warning about undefined
    /// elements is printed and added to `warnings`, unless `--strict` makes it the verdict.
    pub(crate) fn save(
        &self,
        remains: Remains<'_, '_>,
        mut report: Report,
        warnings: &mut Vec<Stop>,
    ) -> Conclusion {
        let Remains {
            machine,
            buffers,
            results,
        } = remains;
        let mut arrays = Vec::new();
        for kept in &self.request.kept {
            let array = match &kept.source {
                Source::Buffer(id) => self
                    .request
                    .invocation
                    .buffer(*id)
                    .read_back(&buffers[id.index()], machine),
                Source::Value(array) => Ok(MaskedArray {
                    array: (**array).clone(),
                    mask: Vec::new(),
                    poison: None,
                }),
            };
            arrays.push((kept.name.clone(), array));
        }
        for (position, name) in self.shaped_results() {
            // A program that calls `exit` returns nothing.
            if let Some(result) = results.get(position) {
                arrays.push((
                    name,
                    MaskedArray::of_value(result, &self.result_types[position], machine),
                ));
            }
        }
        for (name, array) in &arrays {
            if let Some(warning) = array
                .as_ref()
                .ok()
                .and_then(|array| undefined_elements(name, array))
            {
                self.input
                    .warn(warning, machine.options().strict, warnings)?;
            }
        }
        for (name, array) in arrays {
            let written = match array {
                Ok(array) => write_masked(&self.array_path(&name), &self.mask_path(&name), &array),
                Err(stop) => self.skip(&name, &stop),
            };
            report = report.after_writing(written);
        }
        Ok(report)
    }

    /// Tells why an array is not written, and leaves no earlier one in its place.
    fn skip(&self, name: &str, why: &Stop) -> Result<(), Report> {
        let path = self.array_path(name);
        remove_if_present(&path)?;
        remove_if_present(&self.mask_path(name))?;
        let message = format!("cannot write {}: {why}", path.display());
        // Nobody can have expected a file for elements that NumPy cannot hold.
        if why.reason() == Reason::Unsupported {
            Diagnostic::new(message).print_warning();
            return Ok(());
        }
        Err(Report::invalid(message))
    }
}

/// Writes the mask too, if some element is undefined.
pub(crate) fn write_masked(
    path: &Path,
    mask_path: &Path,
    masked: &MaskedArray,
) -> Result<(), Report> {
    if let Some(mask) = masked.mask_array() {
        files::write(mask_path, &mask.encode())?;
        return files::write(path, &masked.array.encode());
    }
    files::write(path, &masked.array.encode())?;
    // The mask of an earlier run would be taken for this one's.
    remove_if_present(mask_path)
}

fn remove_if_present(path: &Path) -> Result<(), Report> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(files::write_failure(path, &error))
        }
        _ => Ok(()),
    }
}

/// The warning about an array that has undefined elements.
fn undefined_elements(name: &str, masked: &MaskedArray) -> Option<Stop> {
    let first = masked.mask.iter().position(|&is_undefined| is_undefined)?;
    let count = masked
        .mask
        .iter()
        .filter(|&&is_undefined| is_undefined)
        .count();
    let elements = counted(masked.mask.len(), "element");
    let warning = Stop::not_defined(&format!("a part of the output `{name}`"), masked.poison);
    Some(warning.with_note(
        None,
        format!("{count} of its {elements} are not defined; the first is number {first}"),
    ))
}
