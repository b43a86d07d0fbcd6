//! The folder of a campaign: a folder for each finding, and how far each shard has come.
//! `docs/fuzzing.md` gives the format, which later releases must still read.

use std::fs;

use std::path::{Path, PathBuf};

use mliri_conformance::Compiler;
use mliri_hunt::{Fault, Signature, Symptom};
use mliri_interp::{BuiltIn, Program};
use serde_json::{Value as Json, json};

use crate::comparing::inline_argument;
use crate::files;
use crate::report::Report;
use crate::words::shell_line;

const VERSION: u64 = 1;
const CRASHES: &str = "crashes";
const DESCRIPTION: &str = "finding.json";
const PROGRAM: &str = "program.mlir";

pub(crate) struct Findings {
    folder: PathBuf,
    /// As a command names it from any folder.
    compiler: String,
    compiler_version: String,
}

/// FNV-1a, since a name must be the same on every machine and in every release.
pub(crate) fn digest(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let hash = words.into_iter().fold(0x811C_9DC5, |hash, word| {
        word.as_ref().bytes().chain([0]).fold(hash, mix)
    });
    format!("{hash:08x}")
}

/// `None` if there is no such file.
fn read_json(path: &Path) -> Result<Option<Json>, Report> {
    if !path.is_file() {
        return Ok(None);
    }
    let unreadable =
        |reason: String| Report::invalid(format!("cannot read {}: {reason}", path.display()));
    let json: Json = serde_json::from_slice(&files::read(path, 1 << 28)?)
        .map_err(|error| unreadable(error.to_string()))?;
    match json["version"].as_u64() {
        Some(VERSION) => Ok(Some(json)),
        _ => Err(unreadable(format!(
            "its version is {}, and this mliri knows version {VERSION}",
            json["version"]
        ))),
    }
}

/// A block of Markdown that no text can end early.
fn fenced(language: &str, text: &str) -> String {
    let longest = text
        .split(|next| next != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    format!(
        "{fence}{language}\n{}\n{fence}\n",
        text.trim_end(),
        fence = "`".repeat(longest.max(2) + 1)
    )
}

impl Findings {
    pub(crate) fn open(folder: &Path, compiler: &Compiler) -> Result<Self, Report> {
        fs::create_dir_all(folder).map_err(|error| {
            Report::invalid(format!("cannot make {}: {error}", folder.display()))
        })?;
        let path = compiler.path();
        let banner = compiler.run("", &["--version"]).unwrap_or_default();
        let absolute = std::path::absolute(path)
            .ok()
            .filter(|_| path.components().count() > 1);
        let version = banner
            .lines()
            .find(|line| line.contains("version"))
            .unwrap_or("an unknown version")
            .trim();
        let compiler = absolute.as_deref().unwrap_or(path).display().to_string();
        Ok(Self {
            folder: folder.into(),
            compiler,
            compiler_version: version.into(),
        })
    }

    pub(crate) fn signatures(&self) -> Result<Vec<Signature>, Report> {
        let mut signatures = Vec::new();
        for (folder, is_failure) in [
            (self.folder.clone(), false),
            (self.folder.join(CRASHES), true),
        ] {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            for entry in
                entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
            {
                let path = entry.path().join(DESCRIPTION);
                let Some(json) = read_json(&path)? else {
                    continue;
                };
                let ops = json["ops"]
                    .as_array()
                    .and_then(|ops| ops.iter().map(|op| op.as_str().map(String::from)).collect());
                let lacking =
                    || Report::invalid(format!("{} lacks its `pass` or `ops`", path.display()));
                let (pass, ops) = json["pass"].as_str().zip(ops).ok_or_else(lacking)?;
                signatures.push(Signature {
                    pass: pass.into(),
                    is_failure,
                    ops,
                });
            }
        }
        Ok(signatures)
    }

    fn progress_path(&self, campaign: &str) -> PathBuf {
        self.folder.join(format!("progress-{campaign}.json"))
    }

    /// How many of its rounds a campaign has finished, with none missing.
    pub(crate) fn progress(&self, campaign: &str) -> Result<u64, Report> {
        Ok(read_json(&self.progress_path(campaign))?
            .and_then(|json| json["rounds"].as_u64())
            .unwrap_or(0))
    }

    pub(crate) fn save_progress(&self, campaign: &str, rounds: u64) -> Result<(), Report> {
        files::write(
            &self.progress_path(campaign),
            format!("{}\n", json!({ "version": VERSION, "rounds": rounds })).as_bytes(),
        )
    }

    /// Gives its folder, which appears whole or not at all. One that is there already stays as it
    /// is.
    pub(crate) fn add(&self, fault: &Fault) -> Result<PathBuf, Report> {
        let pass = fault.pass.replace(
            |next: char| !next.is_ascii_alphanumeric() && next != '-',
            "_",
        );
        let path = match fault.mismatch() {
            Some(_) => self
                .folder
                .join(format!("{pass:.100}-{}", digest(fault.op_names()))),
            None => self
                .folder
                .join(CRASHES)
                .join(format!("{pass:.100}-{}", fault.kind())),
        };
        let json = self.description(fault);
        let write = || {
            let parent = path.parent().unwrap_or(&self.folder);
            let draft = parent.join(format!(".draft-{}", std::process::id()));
            _ = fs::remove_dir_all(&draft);
            fs::create_dir_all(&draft)?;
            fs::write(draft.join(PROGRAM), &fault.program)?;
            fault.output.iter().try_for_each(|output| {
                fs::write(
                    draft.join("output.mlir"),
                    output.trim_end().to_owned() + "\n",
                )
            })?;
            fs::write(draft.join("report.md"), self.bug_report(fault, &json))?;
            fs::write(draft.join(DESCRIPTION), format!("{json:#}\n"))?;
            fs::rename(&draft, &path).or_else(|error| {
                if path.is_dir() {
                    fs::remove_dir_all(&draft)
                } else {
                    Err(error)
                }
            })
        };
        files::without_interruption(write).map_err(|error| files::write_failure(&path, &error))?;
        Ok(path)
    }

    /// The bug report of a fault, for when its folder cannot be written.
    pub(crate) fn text_of(&self, fault: &Fault) -> String {
        self.bug_report(fault, &self.description(fault))
    }

    fn description(&self, fault: &Fault) -> Json {
        let is_native = fault.flags.is_empty();
        let mut words = [
            "mliri",
            if is_native { "diff" } else { "bisect" },
            PROGRAM,
            "--opt",
            &self.compiler,
        ]
        .map(String::from)
        .to_vec();
        let mut json = json!({
            "version": VERSION,
            "kind": fault.kind(),
            "pass": fault.pass,
            "pipeline": fault.flags,
            "ops": fault.op_names(),
            "is_minimal": fault.is_minimal,
            "compiler": self.compiler_version,
        });
        match &fault.symptom {
            Symptom::Mismatch(found) => {
                let arguments: Vec<_> = found.arguments.iter().map(inline_argument).collect();
                words.extend(["-e".into(), found.function.clone()]);
                if takes_literals(&fault.program, &found.function) {
                    words.extend(
                        arguments
                            .iter()
                            .flat_map(|argument| ["--arg".into(), argument.clone()]),
                    );
                }
                json["function"] = found.function.as_str().into();
                json["arguments"] = arguments.into();
                for (key, text) in [
                    ("place", &found.place),
                    ("before", &found.before),
                    ("after", &found.after),
                ] {
                    json[key] = text.as_str().into();
                }
            }
            Symptom::Failure(failure) => json["diagnostics"] = failure.diagnostics.as_str().into(),
        }
        words.push(if is_native { "--native" } else { "--" }.into());
        json["replay"] = shell_line(words.iter().chain(&fault.flags)).into();
        json
    }

    fn bug_report(&self, fault: &Fault, json: &Json) -> String {
        let program = fenced("mlir", &fault.program);
        let compile = fenced(
            "sh",
            &shell_line(
                [self.compiler.as_str(), PROGRAM]
                    .into_iter()
                    .chain(fault.flags.iter().map(String::as_str)),
            ),
        );
        let replay = fenced("sh", json["replay"].as_str().unwrap_or_default());
        let (title, details) = match &fault.symptom {
            Symptom::Failure(failure) => (
                format!("ends in a {}", fault.kind()),
                compile + "\n" + &fenced("", &failure.diagnostics),
            ),
            Symptom::Mismatch(found) => {
                let arguments = found
                    .arguments
                    .iter()
                    .map(inline_argument)
                    .collect::<Vec<_>>()
                    .join(", ");
                let call = format!(
                    "@{}({arguments}) differs in {}\nbefore: {}\nafter:  {}",
                    found.function, found.place, found.before, found.after
                );
                let output = fault
                    .output
                    .as_ref()
                    .map(|output| format!("{compile}\ngives\n\n{}\n", fenced("mlir", output)));
                let title = format!(
                    "miscompiles a program, which then {}",
                    found.rung.describe()
                );
                (
                    title,
                    format!(
                        "{}The program is defined on this input:\n\n{}",
                        output.unwrap_or_default(),
                        fenced("", &call)
                    ),
                )
            }
        };
        let pass = &fault.pass;
        let version = &self.compiler_version;
        format!(
            "# [mlir] `{pass}` {title}\n\nWith {version}, and this as `{PROGRAM}`:\n\n{program}\n{details}\nTo see it again:\n\n{replay}"
        )
    }
}

/// A literal cannot say what a pointer points at.
fn takes_literals(program: &str, function: &str) -> bool {
    let options = mliri_ir::ParseOptions::default().with_any_release();
    let Ok(module) = options.parse(program.to_owned()) else {
        return false;
    };
    let signature = module
        .ops()
        .find(|op| op.symbol_name() == Some(function))
        .and_then(Program::signature);
    signature.is_some_and(|signature| !signature.parameters.iter().any(mliri_ir::Type::is_pointer))
}
