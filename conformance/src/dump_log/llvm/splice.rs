//! Putting the dump of a function in its place in the module.
//!
//! Such a dump refers to attribute groups and metadata by numbers that hold for that dump alone,
//! and does not show them. So they are left out. The function then promises less than it did, and
//! is at least as defined: a fault that it shows is real, but it may hide one.

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

/// The comment in which LLVM repeats a function's attributes, but for those that are strings.
const ATTRIBUTES_COMMENT: &str = "; Function Attrs: ";
/// Marks a function that has lost a promise, so that it is not taken for the one that it replaces.
const LOSS_MARK: &str = "\"the-dump-lacks-promises\"";

/// The kinds of metadata whose node is always empty.
const EMPTY_KINDS: [&str; 4] = ["noundef", "nonnull", "invariant.load", "invariant.group"];
/// The usual kinds whose loss changes no result. That of `llvm.loop` lets a loop run for ever.
#[rustfmt::skip]
const HARMLESS_KINDS: [&str; 9] = [
    "dbg", "prof", "llvm.loop", "DIAssignID", "annotation", "nosanitize", "nontemporal", "srcloc",
    "unpredictable",
];

/// The name of the function that a text defines.
pub(super) fn name_in(function: &str) -> &str {
    let header = function.lines().find(|line| line.starts_with("define "));
    let (_, name) = header.and_then(|it| it.split_once('@')).unwrap_or_default();
    first_name(name)
}

/// The name at the start of a text, without its quotes.
fn first_name(text: &str) -> &str {
    let is_end = |next: char| !next.is_alphanumeric() && !"-$._".contains(next);
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => text.split(is_end).next(),
    }
    .unwrap_or_default()
}

fn is_numbered(word: &str, sigil: char) -> bool {
    let digits = word.strip_prefix(sigil);
    digits.is_some_and(|digits| digits.parse::<u32>().is_ok())
}

/// The dump of a function, with no reference by number.
#[derive(PartialEq, Eq)]
pub(super) struct Function {
    name: String,
    /// The header, split where the attributes stand.
    header: [String; 2],
    attributes: String,
    body: String,
    lacks_promises: bool,
}

impl Function {
    pub fn of_dump(text: &str) -> Self {
        let mut function = Self {
            name: name_in(text).to_owned(),
            header: Default::default(),
            attributes: String::new(),
            body: String::new(),
            lacks_promises: false,
        };
        for line in text.lines().map(str::trim_end) {
            let is_only_for_tools = line.trim_start().starts_with("#dbg_")
                || line.contains("call void @llvm.dbg.")
                || line.contains("call void @llvm.experimental.noalias.scope.decl(");
            if let Some(attributes) = line.strip_prefix(ATTRIBUTES_COMMENT) {
                attributes.clone_into(&mut function.attributes);
            } else if line.starts_with("define ") {
                function.take_header(line);
            } else if !is_only_for_tools && !line.starts_with(';') {
                function.take_line(line);
            }
        }
        function
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn take_header(&mut self, line: &str) {
        let words = line.trim_end_matches('{').split_whitespace();
        let mut part = 0;
        for word in words.filter(|word| !word.starts_with('!')) {
            let starts_options = ["section", "comdat", "gc", "personality"].contains(&word);
            if is_numbered(word, '#') || starts_options {
                part = 1;
            }
            if !is_numbered(word, '#') {
                self.header[part] += &format!("{word} ");
            }
        }
    }

    fn take_line(&mut self, mut line: &str) {
        let mut kept = String::new();
        while let Some((rest, attachment)) = line.rsplit_once(", !")
            && let Some((kind, node)) = attachment.split_once(' ')
            && is_numbered(node, '!')
        {
            if EMPTY_KINDS.contains(&kind) {
                kept += &format!(", !{kind} !{{}}");
            } else {
                self.lacks_promises |= !HARMLESS_KINDS.contains(&kind);
            }
            line = rest;
        }
        match line.rsplit_once(") #") {
            Some((call, group)) if !group.split('[').next().unwrap_or(group).contains('"') => {
                let bundles = group.trim_start_matches(|next: char| next.is_ascii_digit());
                self.body += &format!("{call}){bundles}");
                self.lacks_promises = true;
            }
            _ => self.body += line,
        }
        self.body += &kept;
        self.body.push('\n');
    }

    /// `strings` are the attributes that the comment leaves out.
    fn text(&self, strings: &str) -> String {
        let [start, options] = &self.header;
        let mark = if self.lacks_promises { LOSS_MARK } else { "" };
        let Self {
            attributes, body, ..
        } = self;
        format!("{start}{attributes} {strings}{mark} {options}{{\n{body}")
    }

    fn symbols(&self) -> impl Iterator<Item = &str> {
        self.body.split('@').skip(1).map(first_name)
    }

    fn greatest_alignment(&self) -> u64 {
        let numbers = self.body.split("align ").skip(1).map(first_name);
        let alignments = numbers.filter_map(|number| number.parse().ok());
        alignments.max().unwrap_or(1)
    }
}

/// Where a module defines its symbols.
struct Outline {
    /// Each symbol with its text, in order.
    symbols: Vec<(String, Range<usize>)>,
    /// For each attribute group, such as `#0`, its attributes that are strings.
    strings: FxHashMap<String, String>,
}

impl Outline {
    fn of(text: &str) -> Result<Self, String> {
        let module = mliri_ir::parse(text.to_owned())
            .map_err(|error| format!("the module around it cannot be read: {error}"))?;
        let blocks = module.root().regions().flat_map(|region| region.blocks());
        let ops = blocks.flat_map(|block| block.ops());
        let symbols = ops.filter_map(|op| Some((op.symbol_name()?.to_owned(), op.span())));
        let strings_of = |line: &str| {
            let (group, attributes) = line.strip_prefix("attributes ")?.split_once(" = ")?;
            let strings = &attributes[attributes.find(" \"")?..attributes.rfind('}')?];
            Some((group.to_owned(), strings.to_owned()))
        };
        Ok(Self {
            symbols: symbols.filter(|(_, span)| !span.is_empty()).collect(),
            strings: text.lines().filter_map(strings_of).collect(),
        })
    }

    /// The string attributes of a function of the module.
    fn strings_of(&self, function: &str) -> &str {
        let header = function.lines().next().unwrap_or_default();
        let strings = header.split(' ').find_map(|word| self.strings.get(word));
        strings.map_or("", String::as_str)
    }
}

/// A module, and the later dumps of some of its functions.
pub(super) struct Patchwork {
    module: String,
    outline: OnceCell<Result<Outline, String>>,
    functions: FxHashMap<String, Function>,
}

impl Patchwork {
    pub fn new(module: &str) -> Self {
        Self {
            module: module.to_owned(),
            outline: OnceCell::new(),
            functions: FxHashMap::default(),
        }
    }

    fn outline(&self) -> Result<&Outline, String> {
        let outline = self.outline.get_or_init(|| Outline::of(&self.module));
        outline.as_ref().map_err(String::clone)
    }

    /// Whether the dump shows the function as it is already.
    pub fn has(&self, function: &Function) -> bool {
        if let Some(known) = self.functions.get(&function.name) {
            return known == function;
        }
        let mut symbols = self.outline().into_iter().flat_map(|it| &it.symbols);
        symbols.any(|(name, span)| {
            // The comment stands on the line before the function.
            let start = || {
                self.module[..span.start]
                    .trim_end()
                    .rfind('\n')
                    .unwrap_or(0)
            };
            *name == function.name && *function == self.function_at(start(), span)
        })
    }

    /// The function of the module that has this span, and whose comment may be at `start`.
    fn function_at(&self, start: usize, span: &Range<usize>) -> Function {
        let text = self.module[start..span.end].trim_start();
        match text.starts_with(ATTRIBUTES_COMMENT) {
            true => Function::of_dump(text),
            false => Function::of_dump(&self.module[span.clone()]),
        }
    }

    pub fn replace(&mut self, function: Function) {
        self.functions.insert(function.name.clone(), function);
    }

    pub fn lacks_promises(&self) -> bool {
        self.functions.values().any(|it| it.lacks_promises)
    }

    pub fn text(&self) -> Result<String, String> {
        let outline = self.outline()?;
        let alignments = self.alignments_of_globals();
        let mut missing: FxHashSet<_> = self.functions.keys().collect();
        let mut text = String::with_capacity(self.module.len());
        let mut copied = 0;
        for (name, span) in &outline.symbols {
            let old = &self.module[span.clone()];
            let new = match (self.functions.get(name), alignments.get(name.as_str())) {
                (Some(function), _) => function.text(outline.strings_of(old)),
                (None, Some(&align)) if old.starts_with('@') => aligned(old, align),
                _ => continue,
            };
            missing.remove(name);
            text += &self.module[copied..span.start];
            text += new.trim_end();
            copied = span.end;
        }
        match missing.into_iter().min() {
            Some(name) => Err(format!("the module around it has no function @{name}")),
            None => Ok(text + &self.module[copied..]),
        }
    }

    /// A pass on a function may raise the alignment of a global that it uses, and no dump of the
    /// function shows that. So each gets the greatest alignment that such a function assumes.
    fn alignments_of_globals(&self) -> FxHashMap<&str, u64> {
        let mut alignments = FxHashMap::default();
        for function in self.functions.values() {
            let assumed = function.greatest_alignment();
            for symbol in function.symbols() {
                let known = alignments.entry(symbol).or_insert(assumed);
                *known = assumed.max(*known);
            }
        }
        alignments
    }
}

/// The definition of a global, with at least this alignment.
fn aligned(global: &str, align: u64) -> String {
    let stated = global.rsplit_once(", align ").and_then(|(start, rest)| {
        let digits = first_name(rest);
        Some((start, digits.parse::<u64>().ok()?, &rest[digits.len()..]))
    });
    match stated {
        Some((start, old, rest)) => format!("{start}, align {}{rest}", old.max(align)),
        None if global.contains(" alias ") || global.contains(" ifunc ") => global.to_owned(),
        // What a type needs by itself is not known here, but is no more than this.
        None => format!("{global}, align {}", align.max(128)),
    }
}
