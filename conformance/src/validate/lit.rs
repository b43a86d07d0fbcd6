//! Reading the RUN lines of a lit test. No line is ever given to a shell: only the flags of the
//! compilers in it are taken.

use std::path::Path;

const SPLIT_MARKER: &str = "// -----";
/// Definitions that use each other can make a RUN line grow exponentially.
const MAX_COMMAND_BYTES: usize = 1 << 20;
/// Flags that concern the test's output or its diagnostics, and not its passes.
const DROPPED_FLAGS: [&str; 12] = [
    "split-input-file",
    "output-split-marker",
    "verify-diagnostics",
    "verify-roundtrip",
    "mlir-print-",
    "mlir-elide-",
    "mlir-use-nameloc",
    "emit-bytecode",
    "disable-output",
    "dump-pass-pipeline",
    "log-actions-to",
    "profile-actions-to",
];

/// One call of a compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Call {
    /// As the line names it, such as `mlir-opt`.
    pub tool: String,
    pub flags: Vec<String>,
}

/// A RUN line that compiles the test's own text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Recipe {
    pub line: usize,
    /// Each reads what the one before has printed.
    pub calls: Vec<Call>,
    /// What divides the file into parts, if the compiler is to split it.
    pub marker: Option<String>,
}

/// A piece of a test that is compiled by itself.
pub(super) struct Part<'t> {
    pub text: &'t str,
    pub first_line: usize,
}

impl Part<'_> {
    /// Where the function seems to be defined.
    pub fn line_of(&self, function: &str) -> usize {
        let openings = [format!("@{function}("), format!("\"{function}\"")];
        let defines = |line: &str| {
            let line = line.trim_start();
            let is_comment = line.starts_with("//") || line.starts_with(';');
            let is_definition = line.contains("func") || line.starts_with("define");
            !is_comment
                && is_definition
                && !line.contains("call ")
                && openings.iter().any(|opening| line.contains(opening))
        };
        self.first_line + self.text.lines().position(defines).unwrap_or(0)
    }
}

pub(super) fn parts<'t>(text: &'t str, marker: Option<&str>) -> Vec<Part<'t>> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut first_line = 1;
    let mut offset = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if marker.is_some_and(|marker| line.trim_start().starts_with(marker)) {
            let text = &text[start..offset];
            parts.push(Part { text, first_line });
            start = offset + line.len();
            first_line = number + 1;
        }
        offset += line.len();
    }
    let text = &text[start..];
    parts.push(Part { text, first_line });
    parts
}

/// Each directive with its line, its keyword and its text, with continued lines joined.
fn directives(text: &str) -> Vec<(usize, &'static str, String)> {
    let mut found: Vec<(usize, &str, String)> = Vec::new();
    let mut is_continued = false;
    for (line, number) in text.lines().zip(1..) {
        let mut keywords = ["RUN:", "REDEFINE:", "DEFINE:"].into_iter();
        let Some((keyword, rest)) = keywords.find_map(|it| Some((it, line.split_once(it)?.1)))
        else {
            continue;
        };
        let rest = rest.trim();
        let words = rest.strip_suffix('\\').unwrap_or(rest);
        match found.last_mut().filter(|_| is_continued) {
            Some((.., text)) => *text += &format!(" {words}"),
            None => found.push((number, keyword, words.to_owned())),
        }
        is_continued = rest.ends_with('\\');
    }
    found
}

/// The recipes of a test that lies in `folder`, and the lines of the compilers' other RUN lines.
/// `is_compiler` knows the tools by their names.
pub(super) fn recipes(
    text: &str,
    folder: &Path,
    is_compiler: &dyn Fn(&str) -> bool,
) -> (Vec<Recipe>, Vec<usize>) {
    let mut definitions: Vec<(String, String)> = Vec::new();
    let mut recipes = Vec::new();
    let mut unread = Vec::new();
    for (line, keyword, command) in directives(text) {
        if keyword != "RUN:" {
            if let Some((name, value)) = command.split_once('=') {
                let definition = (name.trim().to_owned(), value.trim().to_owned());
                match definitions
                    .iter_mut()
                    .find(|(known, _)| *known == definition.0)
                {
                    Some(earlier) => *earlier = definition,
                    None => definitions.push(definition),
                }
            }
            continue;
        }
        let Some(command) = expanded(command, &definitions) else {
            unread.push(line);
            continue;
        };
        for pipeline in split_unquoted(&command, &["&&", ";"]) {
            let commands = split_unquoted(pipeline, &["|"]).into_iter();
            let commands: Vec<_> = commands.filter_map(shlex::split).collect();
            let tool = |words: &Vec<String>| words.first().is_some_and(|it| is_compiler(it));
            let calls: Vec<_> = commands.iter().take_while(|words| tool(words)).collect();
            match recipe(line, &calls, folder) {
                Some(recipe) => recipes.push(recipe),
                // A line that starts with `not` is meant to fail.
                None if commands.iter().any(tool) => unread.push(line),
                None => {}
            }
        }
    }
    (recipes, unread)
}

/// `None` if it grows past [`MAX_COMMAND_BYTES`].
fn expanded(mut command: String, definitions: &[(String, String)]) -> Option<String> {
    // A definition may use earlier ones.
    for (name, value) in definitions.iter().rev() {
        if command.matches(name).count() * value.len() + command.len() > MAX_COMMAND_BYTES {
            return None;
        }
        command = command.replace(name, value);
    }
    Some(command)
}

fn split_unquoted<'t>(text: &'t str, separators: &[&str]) -> Vec<&'t str> {
    let mut pieces = Vec::new();
    let mut quote = None;
    let mut start = 0;
    for (at, next) in text.char_indices() {
        match (quote, next) {
            (None, '"' | '\'') => quote = Some(next),
            (Some(open), _) if open == next => quote = None,
            (None, _) if at >= start => {
                if let Some(separator) = separators.iter().find(|it| text[at..].starts_with(**it)) {
                    pieces.push(&text[start..at]);
                    start = at + separator.len();
                }
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// `None` unless the first command reads the test, and all substitutions are known.
fn recipe(line: usize, commands: &[&Vec<String>], folder: &Path) -> Option<Recipe> {
    let first = commands.first()?;
    if !first
        .iter()
        .any(|word| word.trim_start_matches('<') == "%s")
    {
        return None;
    }
    let marker = first.iter().find_map(|word| {
        let value = word
            .trim_start_matches('-')
            .strip_prefix("split-input-file")?;
        Some(value.strip_prefix('=').unwrap_or(SPLIT_MARKER).to_owned())
    });
    let calls = commands.iter().map(|words| call(words, folder));
    Some(Recipe {
        line,
        calls: calls.collect::<Option<_>>()?,
        marker: marker.filter(|marker| !marker.is_empty()),
    })
}

fn call(words: &[String], folder: &Path) -> Option<Call> {
    let (tool, words) = words.split_first()?;
    let folder = folder.to_string_lossy();
    let mut flags = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let name = word.trim_start_matches('-');
        let is_flag = word.starts_with('-');
        match &**word {
            "-o" | ">" | "2>" | ">>" | "&>" => _ = words.next(),
            "%s" | "<%s" | "<" | "-" | "-S" => {}
            _ if word.starts_with('>') || word.starts_with("2>") => {}
            _ if is_flag && name.starts_with("o=") => {}
            _ if is_flag && DROPPED_FLAGS.iter().any(|it| name.starts_with(it)) => {}
            _ => {
                let flag = word.replace("%S", &folder).replace("%p", &folder);
                if word.replace("%S", "").replace("%p", "").contains('%') {
                    return None;
                }
                flags.push(flag);
            }
        }
    }
    Some(Call {
        tool: tool.clone(),
        flags,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Vec<Recipe>, Vec<usize>) {
        recipes(text, Path::new("tests"), &|tool| tool.ends_with("opt"))
    }

    #[test]
    fn a_line_gives_the_flags_of_its_passes() {
        let text = "// DEFINE: %{last} = -cse\n\
                    // RUN: mlir-opt %s --split-input-file -verify-diagnostics \\\n\
                    // RUN:   -pass-pipeline='builtin.module(a{b=x|y})' -o -| mlir-opt %{last} \\\n\
                    // RUN:   -library=%S/x.mlir 2>&1 | FileCheck %s";
        let (recipes, unread) = read(text);
        let flags: Vec<_> = recipes[0]
            .calls
            .iter()
            .map(|call| call.flags.join(" "))
            .collect();
        let first = "-pass-pipeline=builtin.module(a{b=x|y})";
        assert_eq!(flags, [first, "-cse -library=tests/x.mlir"]);
        assert_eq!(recipes[0].marker.as_deref(), Some(SPLIT_MARKER));
        assert_eq!((recipes[0].line, unread), (2, vec![]));
    }

    #[test]
    fn a_line_that_compiles_something_else_is_named_and_a_failing_one_is_not() {
        let text = "; RUN: not opt %s\n; RUN: opt -S %t.bc\n; RUN: opt -passes=gvn -S < %s";
        let (recipes, unread) = read(text);
        assert_eq!(recipes[0].calls[0].flags, ["-passes=gvn"]);
        assert_eq!((recipes.len(), unread), (1, vec![2]));
    }

    #[test]
    fn a_line_that_its_definitions_blow_up_is_named() {
        let doubling = |level| {
            format!(
                "// DEFINE: %{{{}}} = %{{{level}}} %{{{level}}}\n",
                level + 1
            )
        };
        let text = String::from_iter((0..64).map(doubling)) + "// RUN: mlir-opt %s %{64}";
        assert_eq!(read(&text), (vec![], vec![65]));
    }

    #[test]
    fn parts_know_their_lines() {
        let parts = parts(
            "a\n// -----\n// CHECK: func @f(\nfunc.func @f()\n",
            Some(SPLIT_MARKER),
        );
        assert_eq!((parts[0].text, parts[1].line_of("f")), ("a\n", 4));
    }
}
