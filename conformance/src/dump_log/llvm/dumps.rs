//! A log of LLVM as a list of dumps.

use super::pass_names::flag_of;

pub(super) const MODULE_START: &str = "; ModuleID = ";

/// What a line of a module starts with, outside a function.
#[rustfmt::skip]
const TOP_LEVEL: [&str; 13] = [
    ";", "%", "@", "$", "!", "^", "declare ", "define ", "attributes #", "target ",
    "source_filename = ", "module asm ", "uselistorder",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    /// Before the first pass of a compilation.
    Start,
    Before,
    After,
}

pub(super) enum Content<'a> {
    Module(&'a str),
    /// Each with the comment that lists its attributes.
    Functions(Vec<&'a str>),
    /// The header says that the pass changed nothing.
    Unchanged,
    /// The blocks of a loop, a diff, or nothing at all.
    Unusable,
}

pub(super) struct Dump<'a> {
    /// Its position in the log, from 1.
    pub number: usize,
    pub moment: Moment,
    /// The flag name of the pass.
    pub pass: String,
    /// The function that the pass ran on, or the first of several.
    pub function: Option<&'a str>,
    pub content: Content<'a>,
    pub is_complete: bool,
    /// What else was printed before the next dump.
    pub aftermath: &'a str,
}

impl<'a> Dump<'a> {
    /// `header` is `After InstCombinePass on f ***`, or `After Its Title (its-flag) ***` from the
    /// pass manager of the code generator. `rest` reaches to the next header.
    fn new(number: usize, header: &'a str, rest: &'a str) -> Option<Self> {
        let (header, _) = header.split_once(" ***")?;
        let (moment, subject) = match header.split_once(' ')? {
            ("At", _) => (Moment::Start, ""),
            ("Before", subject) => (Moment::Before, subject),
            ("After", subject) => (Moment::After, subject),
            _ => return None,
        };
        let unchanged = subject.strip_suffix(" omitted because no change");
        let (pass, target) = pass_and_target(unchanged.unwrap_or(subject));
        let extent = Extent::of(rest);
        let text = rest[..extent.end].trim();
        let content = match extent.functions {
            _ if unchanged.is_some() => Content::Unchanged,
            _ if text.starts_with(MODULE_START) => Content::Module(text),
            functions if functions.is_empty() => Content::Unusable,
            functions => Content::Functions(functions),
        };
        let function = match (target, &content) {
            (Some(target), _) => function_in(target),
            (None, Content::Functions(texts)) => Some(super::splice::name_in(texts[0])),
            (None, _) => None,
        };
        Some(Self {
            number,
            moment,
            pass,
            function,
            content,
            is_complete: extent.is_complete,
            aftermath: &rest[extent.end..],
        })
    }

    pub fn module(&self) -> Option<&'a str> {
        match self.content {
            Content::Module(text) => Some(text),
            _ => None,
        }
    }

    /// The module that follows it with no header, which is the compiler's output.
    pub fn following_module(&self) -> Option<&'a str> {
        let module = &self.aftermath[self.aftermath.find(MODULE_START)?..];
        let extent = Extent::of(module);
        extent.is_complete.then(|| module[..extent.end].trim())
    }
}

/// Splits `InstCombinePass on f`. The older form has no target.
fn pass_and_target(subject: &str) -> (String, Option<&str>) {
    // Under `-print-after-pass-number` the pass's number comes first.
    let subject = subject.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
    match subject.split_once(" on ") {
        Some((class, target)) if !class.contains(' ') || class.contains('<') => {
            (flag_of(class), Some(target))
        }
        _ => {
            let flag = subject.strip_suffix(')').and_then(|it| it.rsplit_once('('));
            (flag.map_or(subject, |(_, flag)| flag).to_owned(), None)
        }
    }
}

/// From `f`, `(f, g)` or `loop %body in function f`. There is none in `[module]`.
fn function_in(target: &str) -> Option<&str> {
    let (_, name) = target.split_once(" in function ").unwrap_or(("", target));
    let name = name.trim_start_matches('(').split([',', ')', ' ']).next()?;
    (name != "[module]").then_some(name)
}

/// The lines at the start of a text that are LLVM IR.
struct Extent<'a> {
    end: usize,
    functions: Vec<&'a str>,
    is_complete: bool,
}

impl<'a> Extent<'a> {
    fn of(text: &'a str) -> Self {
        let mut extent = Self {
            end: 0,
            functions: Vec::new(),
            is_complete: true,
        };
        // Where the comments before a function start, and whether its body is open.
        let mut start = 0;
        let mut is_in_body = false;
        let mut has_content = false;
        for line in text.split_inclusive('\n') {
            let is_blank = line.trim().is_empty();
            let is_ir = TOP_LEVEL.iter().any(|opening| line.starts_with(opening));
            let is_another_module = has_content && line.starts_with(MODULE_START);
            if is_another_module || !(is_in_body || is_blank || is_ir) {
                break;
            }
            extent.end += line.len();
            extent.is_complete = line.ends_with('\n') || line == "}";
            has_content |= !is_blank;
            is_in_body |= line.starts_with("define ");
            if is_in_body && line.starts_with('}') {
                extent.functions.push(text[start..extent.end].trim());
                is_in_body = false;
            }
            if !is_in_body && !line.starts_with(';') {
                start = extent.end;
            }
        }
        extent.is_complete &= !is_in_body;
        extent
    }
}

/// Where in the line a remark of LLVM's pass manager starts, if it has one. Those of MLIR and of
/// machine code are comments of their own languages.
pub(crate) fn start_of_header(line: &str) -> Option<usize> {
    let before = &line[..line.find("*** IR ")?];
    let is_foreign = before.ends_with("// ") || before.ends_with("# ");
    (!is_foreign).then(|| before.strip_suffix("; ").unwrap_or(before).len())
}

fn header_of_dump(line: &str) -> Option<&str> {
    let (_, header) = line[start_of_header(line)?..].split_once(" IR Dump ")?;
    Some(header)
}

pub(crate) fn has_dumps(log: &str) -> bool {
    log.lines().any(|line| header_of_dump(line).is_some())
}

/// Each line that has a remark, with the text from there to the next one. What precedes the first
/// comes with an empty line.
fn sections(log: &str) -> Vec<(&str, &str)> {
    let mut sections = Vec::new();
    let mut remark = "";
    let mut start = 0;
    let mut offset = 0;
    for line in log.split_inclusive('\n') {
        if start_of_header(line).is_some() {
            sections.push((remark, &log[start..offset]));
            remark = line;
            start = offset + line.len();
        }
        offset += line.len();
    }
    sections.push((remark, &log[start..]));
    sections
}

pub(super) fn split(log: &str) -> Vec<Dump<'_>> {
    let sections = sections(log);
    let mut dumps: Vec<Dump<'_>> = Vec::new();
    for (remark, rest) in sections {
        let header = header_of_dump(remark);
        match header.and_then(|header| Dump::new(dumps.len() + 1, header, rest)) {
            Some(dump) => dumps.push(dump),
            None if rest.trim().is_empty() => {}
            // A crash or the output may follow a remark that is no dump.
            None if let Some(last) = dumps.last_mut() => last.aftermath = rest,
            None => {}
        }
    }
    dumps
}

/// The lines that belong to no dump, and are not empty.
pub(crate) fn other_lines(log: &str) -> impl Iterator<Item = &str> {
    let outside = sections(log)
        .into_iter()
        .map(|(remark, rest)| match remark {
            "" => rest,
            _ => &rest[Extent::of(rest).end..],
        });
    let lines = outside.flat_map(str::lines).map(str::trim_end);
    lines.filter(|line| !line.is_empty())
}

/// The innermost pass in the stack dump of a crash: `Running pass "gvn<>" on function "f"`.
pub(crate) fn running_pass(text: &str) -> Option<String> {
    let (_, stack) = text.split_once("Stack dump")?;
    let (_, rest) = stack.rsplit_once("Running pass ")?;
    let name = rest.get(1..)?.split(['"', '\'', '<']).next()?;
    Some(name.to_owned())
}
