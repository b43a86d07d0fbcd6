//! One finding in words: as JSON for programs, and as a bug report for people.

use mliri_conformance::{Compiler, Mismatch};
use mliri_hunt::{Fault, Language, Symptom};
use mliri_interp::{BuiltIn, Program};
use serde_json::{Value as Json, json};

use crate::comparing::inline_argument;
use crate::words::shell_line;

/// The version of the format of every JSON file in a campaign's folder.
pub(super) const VERSION: u64 = 1;

/// The name of the file with this stem in a finding's folder, which holds a program.
pub(super) fn file_name(stem: &str, fault: &Fault) -> String {
    match Language::of(&fault.program) {
        Language::LlvmIr => format!("{stem}.ll"),
        _ => format!("{stem}.mlir"),
    }
}

/// The compiler at fault, as a finding names it.
pub(super) struct NamedCompiler {
    /// It starts the compiler from any folder.
    command: String,
    version: String,
}

impl NamedCompiler {
    pub fn new(compiler: &Compiler) -> Self {
        let mut path = compiler.path().to_owned();
        // A bare name is found on the search path.
        if path.components().count() > 1 {
            path = std::path::absolute(&path).unwrap_or(path);
        }
        let banner = compiler.run("", &["--version"]).unwrap_or_default();
        let version = banner.lines().find(|line| line.contains("version"));
        Self {
            command: path.display().to_string(),
            version: version.unwrap_or("an unknown version").trim().into(),
        }
    }

    /// The contents of `finding.json`.
    pub fn description(&self, fault: &Fault) -> Json {
        let mut json = json!({
            "version": VERSION,
            "kind": fault.kind(),
            "pass": fault.pass,
            "pipeline": fault.flags,
            "ops": fault.op_names(),
            "is_minimal": fault.is_minimal,
            "compiler": self.version,
        });
        match &fault.symptom {
            Symptom::Mismatch(mismatch) => {
                json["function"] = json!(mismatch.function);
                json["arguments"] = json!(arguments_of(mismatch));
                json["place"] = json!(mismatch.place);
                json["before"] = json!(mismatch.before);
                json["after"] = json!(mismatch.after);
            }
            Symptom::Failure(failure) => json["diagnostics"] = json!(failure.diagnostics),
        }
        if !fault.earlier_suspects.is_empty() {
            json["earlier_suspects"] = json!(fault.earlier_suspects);
        }
        json["replay"] = json!(self.replay_command(fault));
        json
    }

    /// The command that shows the fault again, from within the finding's folder.
    fn replay_command(&self, fault: &Fault) -> String {
        let is_native = fault.flags.is_empty();
        let subcommand = if is_native { "diff" } else { "bisect" };
        let file = file_name("program", fault);
        let mut words =
            Vec::from(["mliri", subcommand, &file, "--opt", &self.command].map(String::from));
        if Language::of(&fault.program) == Language::Triton {
            words.extend(["--grid".into(), "1".into()]);
        }
        if let Some(mismatch) = fault.mismatch() {
            words.extend(["-e".into(), mismatch.function.clone()]);
            if takes_literals(&fault.program, &mismatch.function) {
                for argument in arguments_of(mismatch) {
                    words.extend(["--arg".into(), argument]);
                }
            }
        }
        words.push(if is_native { "--native" } else { "--" }.into());
        shell_line(words.iter().chain(&fault.flags))
    }

    /// The contents of `report.md`.
    pub fn bug_report(&self, fault: &Fault) -> String {
        let file = file_name("program", fault);
        let (project, syntax, reading) = match Language::of(&fault.program) {
            Language::LlvmIr => ("llvm", "llvm", &["-S", &file][..]),
            Language::Triton => ("triton", "mlir", &[&*file][..]),
            _ => ("mlir", "mlir", &[&*file][..]),
        };
        let flags = fault.flags.iter().map(String::as_str);
        let words = [&*self.command].into_iter().chain(reading.iter().copied());
        let compile = fenced("sh", &shell_line(words.chain(flags)));
        let (title, details) = match &fault.symptom {
            Symptom::Failure(failure) => {
                let title = format!("ends in a {}", fault.kind());
                (
                    title,
                    format!("{compile}\n{}", fenced("", &failure.diagnostics)),
                )
            }
            Symptom::Mismatch(mismatch) => {
                let title = format!(
                    "miscompiles a program, which then {}",
                    mismatch.rung.describe()
                );
                let mut details = String::new();
                if let Some(output) = &fault.output {
                    details += &format!("{compile}\ngives\n\n{}\n", fenced(syntax, output));
                }
                details += "The program is defined on this input:\n\n";
                details += &fenced("", &difference_text(mismatch));
                (title, details)
            }
        };
        let accused = fault.accused();
        let version = &self.version;
        let program = fenced(syntax, &fault.program);
        let replay = fenced("sh", &self.replay_command(fault));
        format!(
            "# [{project}] {accused} {title}\n\n\
             With {version}, and this as `{file}`:\n\n{program}\n\
             {details}\n\
             To see it again:\n\n{replay}"
        )
    }
}

fn arguments_of(mismatch: &Mismatch) -> Vec<String> {
    mismatch.arguments.iter().map(inline_argument).collect()
}

fn difference_text(mismatch: &Mismatch) -> String {
    let Mismatch {
        function,
        place,
        before,
        after,
        ..
    } = mismatch;
    let arguments = arguments_of(mismatch).join(", ");
    format!("@{function}({arguments}) differs in {place}\nbefore: {before}\nafter:  {after}")
}

/// A block of Markdown that no text can end early.
fn fenced(language: &str, text: &str) -> String {
    let runs_of_backticks = text.split(|next| next != '`');
    let longest = runs_of_backticks.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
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
    let is_pointer = |ty: &mliri_ir::Type| ty.is_pointer() || ty.is_dialect("tt.ptr");
    signature.is_some_and(|signature| !signature.parameters.iter().any(is_pointer))
}
