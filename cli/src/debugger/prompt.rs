//! Reading commands: on a terminal with editing, history and completion, and otherwise with an
//! echo, so that the output is a transcript.

use std::io::{BufRead, IsTerminal, Read};

use mliri_interp::Program;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Context, Editor};

use super::Screen;
use super::commands::{COMMANDS, TOPICS, repetition};
use crate::report::Report;

const PROMPT: &str = "(mliri) ";
const LONGEST_LINE: u64 = 1 << 16;

pub(super) struct Prompt {
    editor: Option<Editor<Words, DefaultHistory>>,
    previous: String,
}

/// What can be completed.
struct Words {
    /// Functions and the names of ops.
    places: Vec<String>,
    values: Vec<String>,
}

impl Words {
    fn starting(&self, line: &str) -> (usize, Vec<String>) {
        let start = line
            .rfind([' ', '[', ','])
            .map_or(0, |separator| separator + 1);
        let before = line[..start].trim();
        let typed = &line[start..];
        let mut known: Vec<&str> = match before {
            "" | "help" | "h" => COMMANDS.iter().map(|command| command.name).collect(),
            "info" | "i" => TOPICS.into(),
            "break" | "b" | "tbreak" | "list" | "l" => {
                self.places.iter().map(String::as_str).collect()
            }
            _ => self.values.iter().map(String::as_str).collect(),
        };
        known.retain(|word| word.starts_with(typed));
        known.sort_unstable();
        known.dedup();
        (start, known.into_iter().map(str::to_owned).collect())
    }
}

impl Completer for Words {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.starting(&line[..cursor]))
    }
}

impl rustyline::hint::Hinter for Words {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Words {}
impl rustyline::validate::Validator for Words {}
impl rustyline::Helper for Words {}

impl Prompt {
    pub fn new(program: &Program) -> Self {
        let config = Config::builder()
            .auto_add_history(true)
            .completion_type(CompletionType::List)
            .build();
        let mut editor = std::io::stdin()
            .is_terminal()
            .then(|| Editor::with_config(config).ok())
            .flatten();
        if let Some(editor) = &mut editor {
            let functions = program
                .functions()
                .filter_map(|function| function.symbol_name());
            let ops = program
                .module()
                .op_names()
                .iter()
                .map(|name| name.to_string());
            let places = functions
                .flat_map(|name| [format!("@{name}"), name.to_owned()])
                .chain(ops);
            let places = places
                .filter(|word| !word.contains(char::is_control))
                .collect();
            editor.set_helper(Some(Words {
                places,
                values: Vec::new(),
            }));
        }
        Self {
            editor,
            previous: String::new(),
        }
    }

    /// `None` at the end of the input. `values` are the names in scope.
    pub fn read(
        &mut self,
        values: impl Iterator<Item = String>,
        screen: &mut Screen,
    ) -> Result<Option<String>, Report> {
        let unreadable = |error: &dyn std::fmt::Display| {
            Report::invalid(format!("cannot read a command: {error}"))
        };
        let Some(editor) = &mut self.editor else {
            let mut line = Vec::new();
            std::io::stdin()
                .lock()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
                .map_err(|error| unreadable(&error))?;
            if line.len() as u64 == LONGEST_LINE {
                return Err(unreadable(&format_args!(
                    "a line has {LONGEST_LINE} bytes or more"
                )));
            }
            let text = String::from_utf8_lossy(&line).trim().to_owned();
            if !text.is_empty() {
                screen.say(&format!("{PROMPT}{text}"));
            }
            return Ok((!line.is_empty()).then_some(text));
        };
        if let Some(words) = editor.helper_mut() {
            words.values = values.collect();
        }
        match editor.readline(PROMPT) {
            Ok(line) if line.trim().is_empty() => {
                Ok(Some(repetition(&self.previous).unwrap_or_default().into()))
            }
            Ok(line) => {
                self.previous = line.trim().into();
                Ok(Some(self.previous.clone()))
            }
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(unreadable(&error)),
        }
    }
}

#[test]
fn completion_depends_on_the_command() {
    let words = Words {
        places: vec!["@main".into(), "scf.for".into()],
        values: vec!["%sum".into(), "%i".into()],
    };
    assert_eq!(
        words.starting("reverse-c"),
        (0, vec!["reverse-continue".into()])
    );
    assert_eq!(words.starting("b s"), (2, vec!["scf.for".into()]));
    assert_eq!(words.starting("print %t[%s"), (9, vec!["%sum".into()]));
    assert_eq!(
        words.starting("info b"),
        (5, vec!["barriers".into(), "breakpoints".into()])
    );
}
