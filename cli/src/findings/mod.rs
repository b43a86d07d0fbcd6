//! The folder of a campaign: a folder for each finding, and how far each shard has come.
//! `docs/fuzzing.md` gives the format, which later releases must still read.

mod description;

use std::path::{Path, PathBuf};
use std::{fs, io};

use mliri_conformance::Compiler;
use mliri_hunt::{Fault, Signature};
use serde_json::{Value as Json, json};

use self::description::{NamedCompiler, VERSION, file_name};
use crate::files;
use crate::report::Report;

/// The limit on the size of a finding's description.
const MAX_JSON_BYTES: u64 = 1 << 28;
const CRASHES: &str = "crashes";
const DESCRIPTION: &str = "finding.json";

pub(crate) struct Findings {
    folder: PathBuf,
    compiler: NamedCompiler,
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
    let json: Json = serde_json::from_slice(&files::read(path, MAX_JSON_BYTES)?)
        .map_err(|error| unreadable(error.to_string()))?;
    match json["version"].as_u64() {
        Some(VERSION) => Ok(Some(json)),
        _ => Err(unreadable(format!(
            "its version is {}, and this mliri knows version {VERSION}",
            json["version"]
        ))),
    }
}

impl Findings {
    pub(crate) fn open(folder: &Path, compiler: &Compiler) -> Result<Self, Report> {
        fs::create_dir_all(folder).map_err(|error| {
            Report::invalid(format!("cannot make {}: {error}", folder.display()))
        })?;
        Ok(Self {
            folder: folder.into(),
            compiler: NamedCompiler::new(compiler),
        })
    }

    /// The signatures of all findings in the folder, also those of earlier campaigns.
    pub(crate) fn signatures(&self) -> Result<Vec<Signature>, Report> {
        let mut signatures = Vec::new();
        for (folder, is_failure) in [
            (self.folder.clone(), false),
            (self.folder.join(CRASHES), true),
        ] {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let is_draft = entry.file_name().as_encoded_bytes().starts_with(b".");
                if !is_draft {
                    signatures.extend(read_signature(&entry.path(), is_failure)?);
                }
            }
        }
        Ok(signatures)
    }

    fn progress_path(&self, campaign: &str) -> PathBuf {
        self.folder.join(format!("progress-{campaign}.json"))
    }

    /// How many of its rounds a campaign has finished, with none missing.
    pub(crate) fn progress(&self, campaign: &str) -> Result<u64, Report> {
        let json = read_json(&self.progress_path(campaign))?;
        Ok(json.and_then(|json| json["rounds"].as_u64()).unwrap_or(0))
    }

    pub(crate) fn save_progress(&self, campaign: &str, rounds: u64) -> Result<(), Report> {
        let json = json!({ "version": VERSION, "rounds": rounds });
        files::write(
            &self.progress_path(campaign),
            format!("{json}\n").as_bytes(),
        )
    }

    /// Gives its folder, which appears whole or not at all. One that is there already stays as it
    /// is.
    pub(crate) fn add(&self, fault: &Fault) -> Result<PathBuf, Report> {
        let folder = self.folder_of(fault);
        let description = self.compiler.description(fault);
        files::without_interruption(|| self.write_folder(&folder, fault, &description))
            .map_err(|error| files::write_failure(&folder, &error))?;
        Ok(folder)
    }

    /// The bug report of a fault, for when its folder cannot be written.
    pub(crate) fn text_of(&self, fault: &Fault) -> String {
        self.compiler.bug_report(fault)
    }

    fn folder_of(&self, fault: &Fault) -> PathBuf {
        let is_unsafe = |character: char| !character.is_ascii_alphanumeric() && character != '-';
        let pass = fault.pass.replace(is_unsafe, "_");
        match fault.mismatch() {
            Some(_) => self
                .folder
                .join(format!("{pass:.100}-{}", digest(fault.op_names()))),
            None => self
                .folder
                .join(CRASHES)
                .join(format!("{pass:.100}-{}", fault.kind())),
        }
    }

    /// Fills a hidden folder, and then gives it its name.
    fn write_folder(&self, folder: &Path, fault: &Fault, description: &Json) -> io::Result<()> {
        let draft = folder.with_file_name(format!(".draft-{}", std::process::id()));
        _ = fs::remove_dir_all(&draft);
        fs::create_dir_all(&draft)?;
        let publish = || {
            fs::write(draft.join(file_name("program", fault)), &fault.program)?;
            if let Some(output) = &fault.output {
                fs::write(
                    draft.join(file_name("output", fault)),
                    format!("{}\n", output.trim_end()),
                )?;
            }
            fs::write(draft.join("report.md"), self.compiler.bug_report(fault))?;
            fs::write(draft.join(DESCRIPTION), format!("{description:#}\n"))?;
            fs::rename(&draft, folder)
        };
        publish().or_else(|error| {
            _ = fs::remove_dir_all(&draft);
            // Another shard may have made the same finding.
            if folder.is_dir() { Ok(()) } else { Err(error) }
        })
    }
}

/// `None` if the folder holds no finding.
fn read_signature(folder: &Path, is_failure: bool) -> Result<Option<Signature>, Report> {
    let path = folder.join(DESCRIPTION);
    let Some(json) = read_json(&path)? else {
        return Ok(None);
    };
    let pass = serde_json::from_value(json["pass"].clone());
    let ops = serde_json::from_value(json["ops"].clone());
    match (pass, ops) {
        (Ok(pass), Ok(ops)) => Ok(Some(Signature {
            pass,
            is_failure,
            ops,
        })),
        _ => Err(Report::invalid(format!(
            "{} lacks its `pass` or `ops`",
            path.display()
        ))),
    }
}
