//! The stages of a pipeline, from what `--mlir-print-ir-before-all` or `--mlir-print-ir-after-all`
//! wrote.

use std::collections::HashMap;

use mliri_ir::Module;

use crate::rewriting::parse_structure;

const MARK: &str = " IR Dump ";

/// A whole module at one point of a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stage {
    /// The flag name of the pass that made it. The first stage has none.
    pub pass: Option<String>,
    /// The function or nested module that the pass ran on, if not the whole.
    pub target: Option<String>,
    /// A pass that runs pipelines of its own, and whose changes the dump may include.
    pub within: Option<String>,
    /// Which dump of the log shows it, from 1.
    pub dump: Option<usize>,
    pub text: String,
}

/// The stages in a log, which may have other text between its dumps. `input` is what went into the
/// first pass.
///
/// A dump of one function is put in its place in the module before it. Stages that change nothing
/// are left out.
pub fn read_log(log: &str, input: Option<&str>) -> Vec<Stage> {
    read(log, input).0
}

struct Dump<'a> {
    is_before: bool,
    has_failed: bool,
    pass: &'a str,
    /// From the header.
    target: Option<&'a str>,
    /// The header names an op, which it does when the whole module is printed.
    is_whole: bool,
    text: &'a str,
}

/// `// -----// IR Dump After CSE (cse) ('func.func' operation: @f) //----- //`, or
/// `… After CSEPass: cse{…} …`.
fn parse_header(line: &str) -> Option<Dump<'_>> {
    let (opening, rest) = line.split_once(MARK)?;
    let (moment, rest) = rest
        .split_once(' ')
        .filter(|_| opening.ends_with("-----//") || opening.ends_with("// ***"))?;
    let rest = rest
        .split(" //-----")
        .next()?
        .split(" ***")
        .next()?
        .trim_start_matches("(anonymous namespace)::");
    let (names, scope) = rest
        .split_once(" ('")
        .map_or((rest, None), |(names, scope)| (names, Some(scope)));
    let bracketed = names
        .trim_end()
        .strip_suffix(')')
        .and_then(|names| names.rsplit_once(" ("));
    let flag = bracketed
        .or_else(|| names.split_once(": "))
        .map(|(_, flag)| flag)
        .filter(|flag| !flag.is_empty());
    Some(Dump {
        is_before: ["After", "Before"]
            .iter()
            .position(|&known| known == moment)?
            == 1,
        has_failed: names.contains(" Failed"),
        pass: flag.unwrap_or(names).split(['{', ' ']).next()?,
        target: scope.and_then(|scope| {
            Some(
                scope
                    .split_once("operation: @")?
                    .1
                    .trim_end()
                    .trim_end_matches(')'),
            )
        }),
        is_whole: scope.is_some(),
        text: "",
    })
}

fn is_alias(line: &str) -> bool {
    line.starts_with(['#', '!'])
        && line
            .split_once(" = ")
            .is_some_and(|(name, _)| !name.contains(' '))
}

/// How much of `text` is the IR that it starts with: aliases, one op, more aliases, and resources.
fn length_of_ir(text: &str) -> usize {
    let mut lines = text
        .split_inclusive('\n')
        .take_while(|line| parse_header(line).is_none())
        .peekable();
    let mut length = 0;
    while let Some(line) = lines.next_if(|line| is_alias(line) || line.trim().is_empty()) {
        length += line.len();
    }
    for line in lines.by_ref() {
        length += line.len();
        let is_inside = line.starts_with([' ', '\t', '^', '\r', '\n']);
        if !is_inside && !line.trim_end().ends_with('{') {
            break;
        }
    }
    while let Some(line) = lines.next_if(|line| is_alias(line)) {
        length += line.len();
    }
    let rest = &text[length..];
    let resources = rest
        .trim_start()
        .starts_with("{-#")
        .then(|| rest.find("\n#-}"))
        .flatten();
    length + resources.map_or(0, |end| end + "\n#-}".len())
}

/// Each dump, and each line outside the dumps.
fn pieces(mut log: &str) -> impl Iterator<Item = Result<Dump<'_>, &str>> {
    std::iter::from_fn(move || {
        let line = log.split_inclusive('\n').next()?;
        log = &log[line.len()..];
        let Some(dump) = parse_header(line) else {
            return Some(Err(line.trim_end()));
        };
        let text;
        (text, log) = log.split_at(length_of_ir(log));
        Some(Ok(Dump {
            text: text.trim(),
            ..dump
        }))
    })
}

pub(crate) fn other_lines(log: &str) -> impl Iterator<Item = &str> {
    pieces(log)
        .filter_map(Result::err)
        .filter(|line| !line.is_empty())
}

impl Dump<'_> {
    /// The symbol that it shows, unless it is sure to show the whole module.
    fn symbol(&self) -> Option<&str> {
        let mut lines = self
            .text
            .lines()
            .filter(|line| !is_alias(line) && !line.is_empty());
        let first = lines.next().filter(|_| !self.is_whole)?;
        if first.starts_with('"') {
            return first.split_once("sym_name = \"")?.1.split('"').next();
        }
        let (_, name) = first
            .split_once(" @")
            .filter(|(words, _)| !words.contains('{'))?;
        match name.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => name
                .split(|next: char| !next.is_alphanumeric() && !"_$.-".contains(next))
                .next(),
        }
    }

    fn is_module(&self) -> bool {
        let first = self
            .text
            .lines()
            .find(|line| !is_alias(line) && !line.is_empty())
            .unwrap_or_default();
        ["module", "builtin.module", "\"builtin.module\""]
            .iter()
            .any(|name| first.starts_with(name))
    }

    /// The symbol that it shows, if it is only a part of `module`.
    fn part_of(&self, module: Option<&Module>) -> Option<&str> {
        let symbol = self.symbol()?;
        let is_nested = |module: &Module| {
            module
                .ops()
                .any(|op| op.parent().is_some() && op.symbol_name() == Some(symbol))
        };
        (!self.is_module() || module.is_some_and(is_nested)).then_some(symbol)
    }
}

/// The module with each of `parts` in place of its symbol's definition. `None` if a name is
/// ambiguous.
fn splice(module: &Module, parts: &[(&str, &str)]) -> Option<String> {
    let mut edits = Vec::new();
    let mut added = String::new();
    for &(symbol, text) in parts {
        let named = module
            .ops()
            .filter(|op| op.parent().is_some() && op.symbol_name() == Some(symbol));
        let mut named: Vec<_> = named.collect();
        if named.len() > 1 {
            named.retain(|op| text.trim_start_matches('"').starts_with(op.name()));
        }
        match named[..] {
            [] => added += &format!("\n{text}\n"),
            [op] => edits.push((op.span(), text)),
            _ => return None,
        }
    }
    let mut source = module.source().to_owned();
    if !added.is_empty() {
        let last = module.root().region(0).entry()?.ops().next_back()?;
        edits.push((last.span().start..last.span().start, &added));
    }
    edits.sort_by_key(|(span, _)| std::cmp::Reverse((span.start, span.end)));
    let mut untouched = source.len();
    for (span, text) in edits {
        // A location after the op is no part of its span.
        let has_location = !span.is_empty()
            && source[span.end..]
                .trim_start_matches(' ')
                .starts_with("loc(");
        let end = if has_location {
            source[span.end..]
                .find('\n')
                .map_or(source.len(), |at| span.end + at)
        } else {
            span.end
        };
        if end <= untouched {
            untouched = span.start;
            source.replace_range(span.start..end, text);
        }
    }
    Some(source)
}

#[derive(Default)]
struct Reader<'a> {
    stages: Vec<Stage>,
    /// The passes that have begun and not ended, outermost first, in a log that has both kinds of
    /// dump.
    open: Vec<&'a Dump<'a>>,
    /// In a log of dumps before: the last pass on the whole module, and since then on each symbol.
    last: Option<&'a Dump<'a>>,
    last_on: HashMap<&'a str, &'a Dump<'a>>,
}

/// The first dump of each symbol, in the run of partial dumps that `dumps` starts with.
fn first_views<'a>(dumps: &'a [Dump<'a>], module: Option<&Module>) -> Vec<(&'a str, &'a str)> {
    let mut views: Vec<(&str, &str)> = Vec::new();
    for (symbol, text) in dumps
        .iter()
        .map_while(|dump| Some((dump.part_of(module)?, dump.text)))
    {
        if views.iter().all(|&(known, _)| known != symbol) {
            views.push((symbol, text));
        }
    }
    views
}

impl<'a> Reader<'a> {
    /// `dumps` starts with the one to take, which has this number.
    fn take(&mut self, dumps: &'a [Dump<'a>], number: usize, is_before_only: bool) {
        let dump = &dumps[0];
        let previous = self.stages.last().filter(|_| dump.symbol().is_some());
        let module = previous.and_then(|stage| parse_structure(&stage.text));
        let symbol = dump.part_of(module.as_ref());
        let author = match (dump.is_before, is_before_only) {
            (false, _) => Some(dump),
            (true, false) => self.open.last().copied(),
            (true, true) => symbol
                .and_then(|symbol| self.last_on.get(symbol))
                .copied()
                .or(self.last),
        };
        let text = match (symbol, &module) {
            (None, _) => Some(dump.text.to_owned()),
            (Some(_), None) if self.stages.is_empty() => Some(
                first_views(dumps, None)
                    .iter()
                    .map(|(_, text)| *text)
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
            (Some(_), None) => None,
            // What a pass on the module did shows only as each function comes up, and must be taken
            // at once.
            (Some(_), Some(module)) if is_before_only && self.last_on.is_empty() => {
                splice(module, &first_views(dumps, Some(module)))
            }
            (Some(symbol), Some(module)) => splice(module, &[(symbol, dump.text)]),
        };
        match symbol {
            Some(symbol) => _ = self.last_on.insert(symbol, dump),
            None => (self.last, self.last_on) = (Some(dump), HashMap::new()),
        }
        if dump.is_before {
            self.open.push(dump);
        } else {
            self.open.pop();
        }
        // With no author, it shows again the input or the stage before.
        let is_news = author.is_some()
            || self.stages.is_empty()
            || self.stages.len() == 1 && symbol.is_none() && self.is_unreadable();
        let Some(text) =
            text.filter(|text| is_news && self.stages.last().is_none_or(|last| last.text != *text))
        else {
            return;
        };
        // In a log of dumps after, the inliner's own comes after those of the passes that it runs.
        let target = author.and_then(|author| {
            author
                .target
                .or(author.symbol().filter(|_| symbol.is_some()))
        });
        let is_nested = |next: &&Dump<'_>| {
            next.pass == dump.pass && (next.target.is_some() || next.symbol().is_some())
        };
        let outer = dumps
            .iter()
            .find(|next| !is_nested(next))
            .filter(|next| next.pass == "inline" && !next.is_before);
        self.stages.push(Stage {
            pass: author.map(|author| author.pass.to_owned()),
            target: target.map(str::to_owned),
            within: outer
                .filter(|_| target.is_some() && self.open.is_empty())
                .map(|outer| outer.pass.to_owned()),
            dump: Some(number),
            text,
        });
    }

    fn is_unreadable(&self) -> bool {
        self.stages
            .last()
            .is_some_and(|stage| parse_structure(&stage.text).is_none())
    }
}

/// Also gives the pass that failed or never ended, if there is one.
pub(crate) fn read(log: &str, input: Option<&str>) -> (Vec<Stage>, Option<String>) {
    let dumps: Vec<_> = pieces(log).filter_map(Result::ok).collect();
    let is_before_only = dumps.iter().all(|dump| dump.is_before);
    let mut reader = Reader::default();
    reader.stages.extend(input.map(|text| Stage {
        pass: None,
        target: None,
        within: None,
        dump: None,
        text: text.to_owned(),
    }));
    for (index, dump) in dumps.iter().enumerate() {
        if dump.has_failed {
            return (reader.stages, Some(dump.pass.to_owned()));
        }
        reader.take(&dumps[index..], index + 1, is_before_only);
    }
    let unfinished = reader.open.last().map(|dump| dump.pass.to_owned());
    (reader.stages, unfinished)
}
