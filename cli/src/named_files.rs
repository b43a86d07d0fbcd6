//! The files that a command line names, and the check that no output replaces an input.
//!
//! It errs towards refusing. A user who forgets the value of a flag, as in
//! `mliri verify --report a.mlir`, has named the program as an output and not as an input.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::ArgMatches;

use crate::arguments;
use crate::files::{self, Output};
use crate::report::Report;

const REPORT_FLAG: &str = "--report";

/// What a flag writes.
#[derive(Clone, Copy)]
enum Product {
    /// A file that is no program. An earlier one is known by its extension or by its first
    /// character.
    Record {
        extensions: &'static [&'static str],
        openings: &'static [u8],
    },
    Program,
    /// The files in it are checked once their names are known.
    Folder,
}

const REPORT: Product = Product::Record {
    extensions: &["json"],
    openings: b"{",
};
const PAGE: Product = Product::Record {
    extensions: &["html", "htm"],
    openings: b"<",
};
const TRACE: Product = Product::Record {
    extensions: &["json", "jsonl"],
    openings: b"{0123456789",
};

/// Clap's id, the flag and the product of each output. Every other path is an input.
const OUTPUT_FLAGS: [(&str, &str, Product); 6] = [
    ("report", REPORT_FLAG, REPORT),
    ("html", "--html", PAGE),
    ("trace_file", "--trace-file", TRACE),
    ("output", "-o", Product::Program),
    ("out_dir", "--out-dir", Product::Folder),
    ("out", "--out", Product::Folder),
];

pub(crate) struct NamedFiles {
    outputs: Vec<(Output, Product)>,
    /// The command line does not parse or names no program, so an output may be meant as an input.
    is_doubtful: bool,
}

impl NamedFiles {
    /// Reserves the files of a command line that parses.
    pub(crate) fn reserve(matches: &ArgMatches) -> Self {
        let (command, matches) = matches.subcommand().unwrap_or(("", matches));
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        for id in matches.ids().map(clap::Id::as_str) {
            let Ok(Some(paths)) = matches.try_get_many::<PathBuf>(id) else {
                continue;
            };
            match OUTPUT_FLAGS.iter().find(|(output_id, ..)| *output_id == id) {
                Some(&(_, flag, product)) => {
                    outputs.extend(paths.cloned().map(|path| (Output { flag, path }, product)));
                }
                None => inputs.extend(paths.cloned()),
            }
        }
        // `fuzz` is the one command that commonly runs programs and is given none.
        let is_doubtful = inputs.is_empty() && command != "fuzz";
        if let Ok(Some(texts)) = matches.try_get_many::<String>("arguments") {
            inputs.extend(texts.flat_map(|text| arguments::files_named_by(text)));
        }
        Self::new(inputs, outputs, is_doubtful)
    }

    /// Finds `--report` in a command line that does not parse. Any other word may name an input.
    pub(crate) fn reserve_unparsed(words: &[OsString]) -> Self {
        let mut inputs = Vec::new();
        let mut report = None;
        let mut words = words.iter().take_while(|word| *word != "--").peekable();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            if text == REPORT_FLAG {
                let value = words.next_if(|next| !next.as_encoded_bytes().starts_with(b"-"));
                report = value.map(PathBuf::from).or(report);
            } else if let Some(path) = text.strip_prefix("--report=") {
                report = Some(path.into());
            } else {
                inputs.push(word.into());
                inputs.extend(text.rsplit_once(['=', '@']).map(|(_, path)| path.into()));
            }
        }
        let flag = REPORT_FLAG;
        let outputs = report.map(|path| (Output { flag, path }, REPORT));
        Self::new(inputs, Vec::from_iter(outputs), true)
    }

    fn new(inputs: Vec<PathBuf>, outputs: Vec<(Output, Product)>, is_doubtful: bool) -> Self {
        let named = outputs.iter().map(|(output, _)| output.clone());
        files::reserve(inputs, named.collect());
        Self {
            outputs,
            is_doubtful,
        }
    }

    /// Where the report goes, unless it was not asked for or would replace an input.
    pub(crate) fn report_path(&self) -> Option<&Path> {
        let mut outputs = self.outputs.iter();
        let (output, product) = outputs.find(|(output, _)| output.flag == REPORT_FLAG)?;
        self.check_spares_inputs(output, *product).ok()?;
        Some(&output.path)
    }

    /// Refuses an output that would replace an input or another output.
    pub(crate) fn check(&self) -> Result<(), Report> {
        for (output, product) in &self.outputs {
            if !matches!(product, Product::Folder) {
                self.check_spares_inputs(output, *product)?;
                files::check_is_free(output.flag, &output.path)?;
            }
        }
        Ok(())
    }

    fn check_spares_inputs(&self, output: &Output, product: Product) -> Result<(), Report> {
        let Output { flag, path } = output;
        files::check_is_no_input(flag, path)?;
        let Product::Record {
            extensions,
            openings,
        } = product
        else {
            return Ok(());
        };
        let Some(opening) = first_character(path) else {
            return Ok(());
        };
        let extension = path.extension().unwrap_or_default();
        let is_earlier_output =
            openings.contains(&opening) || extensions.iter().any(|known| extension == *known);
        if extension == "mlir" || self.is_doubtful && !is_earlier_output {
            let path = path.display();
            return Err(Report::invalid(format!(
                "{flag} would replace {path}, which perhaps is the input; name another file"
            )));
        }
        Ok(())
    }
}

/// The first character that is no white space, if the path is a regular file that has one.
fn first_character(path: &Path) -> Option<u8> {
    if !path.is_file() || files::is_output_stream(path) {
        return None;
    }
    let bytes = std::io::BufReader::new(File::open(path).ok()?).bytes();
    bytes
        .map_while(Result::ok)
        .find(|byte| !byte.is_ascii_whitespace())
}
