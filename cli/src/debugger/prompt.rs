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
    /// Absent unless standard input is a terminal.
    editor: Option<Editor<Words, DefaultHistory>>,
    /// The last command, which an empty line may repeat.
    previous: String,
}

/// What can be completed.
struct Words {
    /// Functions and the names of ops.
    places: Vec<String>,
    values: Vec<String>,
}

impl Words {
    /// Where the last word of the line starts, and the words that it can be completed to.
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
        let is_interactive = std::io::stdin().is_terminal();
        Self {
            editor: if is_interactive {
                new_editor(program)
            } else {
                None
            },
            previous: String::new(),
        }
    }

    /// Whether it has any use for [`Self::set_values`].
    pub fn completes(&self) -> bool {
        self.editor.is_some()
    }

    /// Sets the names of values that can be completed.
    pub fn set_values(&mut self, names: Vec<String>) {
        if let Some(words) = self.editor.as_mut().and_then(Editor::helper_mut) {
            words.values = names;
        }
    }

    /// The next command, or `None` at the end of the input.
    pub fn read(&mut self, screen: &mut Screen) -> Result<Option<String>, Report> {
        let Some(editor) = &mut self.editor else {
            return read_with_echo(screen);
        };
        let line = match editor.readline(PROMPT) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(unreadable(error)),
        };
        if line.trim().is_empty() {
            return Ok(Some(repetition(&self.previous).unwrap_or_default().into()));
        }
        self.previous = line.trim().into();
        Ok(Some(self.previous.clone()))
    }
}

fn new_editor(program: &Program) -> Option<Editor<Words, DefaultHistory>> {
    let mut places = Vec::new();
    for name in program
        .functions()
        .filter_map(|function| function.symbol_name())
    {
        places.extend([format!("@{name}"), name.to_owned()]);
    }
    places.extend(
        program
            .module()
            .op_names()
            .iter()
            .map(|name| name.to_string()),
    );
    // A name from the file must not command the terminal.
    places.retain(|word| !word.contains(char::is_control));

    let config = Config::builder()
        .auto_add_history(true)
        .completion_type(CompletionType::List)
        .build();
    let mut editor = Editor::with_config(config).ok()?;
    editor.set_helper(Some(Words {
        places,
        values: Vec::new(),
    }));
    Some(editor)
}

fn read_with_echo(screen: &mut Screen) -> Result<Option<String>, Report> {
    let mut line = Vec::new();
    let mut input = std::io::stdin().lock().take(LONGEST_LINE);
    if input.read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
        return Ok(None);
    }
    if input.limit() == 0 {
        return Err(unreadable(format!(
            "a line has {LONGEST_LINE} bytes or more"
        )));
    }
    let command = String::from_utf8_lossy(&line).trim().to_owned();
    if !command.is_empty() {
        screen.say(&format!("{PROMPT}{command}"));
    }
    Ok(Some(command))
}

fn unreadable(reason: impl std::fmt::Display) -> Report {
    Report::invalid(format!("cannot read a command: {reason}"))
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
