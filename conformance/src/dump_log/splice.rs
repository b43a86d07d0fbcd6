//! Putting the dumps of single functions into the text of their module.

use std::collections::BTreeMap;
use std::ops::Range;

use mliri_ir::{Module, ParseOptions};
use rustc_hash::FxHashMap;

use super::dumps::op_name;

struct Definition {
    op_name: String,
    /// With the location that follows the op.
    span: Range<usize>,
}

/// The text of a module, with the places of its symbols and the new texts for some of them.
pub(crate) struct Outline {
    source: String,
    definitions: FxHashMap<String, Vec<Definition>>,
    /// Where a symbol that the module lacks is put.
    insertion_point: usize,
    /// By the start of the span that each replaces, with its end.
    replacements: BTreeMap<usize, (usize, String)>,
    additions: BTreeMap<String, String>,
}

impl Outline {
    /// # Errors
    /// With the parser's message.
    pub fn parse(text: &str) -> Result<Self, String> {
        // Only the places of symbols are wanted, which are the same in every release.
        let options = ParseOptions::default().with_any_release();
        let module = options
            .parse(text.to_owned())
            .map_err(|error| error.message.clone())?;
        Ok(Self::of(&module))
    }

    pub fn of(module: &Module) -> Self {
        let source = module.source();
        let mut definitions: FxHashMap<String, Vec<Definition>> = FxHashMap::default();
        for op in module.ops().filter(|op| op.parent().is_some()) {
            let Some(name) = op.symbol_name() else {
                continue;
            };
            let mut span = op.span();
            let rest = &source[span.end..];
            if rest.trim_start_matches(' ').starts_with("loc(") {
                span.end += rest.find('\n').unwrap_or(rest.len());
            }
            let definition = Definition {
                op_name: op.name().to_owned(),
                span,
            };
            definitions
                .entry(name.to_owned())
                .or_default()
                .push(definition);
        }
        let last = module
            .root()
            .region(0)
            .entry()
            .and_then(|body| body.ops().next_back());
        Self {
            source: source.to_owned(),
            definitions,
            insertion_point: last.map_or(source.len(), |op| op.span().start),
            replacements: BTreeMap::new(),
            additions: BTreeMap::new(),
        }
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.definitions.contains_key(symbol)
    }

    /// Makes `text` the definition of the symbol.
    ///
    /// # Errors
    /// If the module has several that it could replace.
    pub fn replace(&mut self, symbol: &str, text: &str) -> Result<(), String> {
        let named = self.definitions.get(symbol).map_or(&[][..], Vec::as_slice);
        let is_candidate = |definition: &&Definition| {
            named.len() == 1
                || definition.op_name.trim_start_matches("builtin.")
                    == op_name(text).trim_start_matches("builtin.")
        };
        match named.iter().filter(is_candidate).collect::<Vec<_>>()[..] {
            [] => _ = self.additions.insert(symbol.to_owned(), text.to_owned()),
            [Definition { span, .. }] => {
                self.replacements
                    .insert(span.start, (span.end, text.to_owned()));
            }
            _ => {
                return Err(format!(
                    "several modules define @{symbol}, and its dump does not say which it shows; \
                     make the log with --mlir-print-ir-module-scope"
                ));
            }
        }
        Ok(())
    }

    /// The module with the replacements so far.
    pub fn text(&self) -> String {
        let added: String = self
            .additions
            .values()
            .map(|text| format!("\n{text}\n"))
            .collect();
        let replaced = self
            .replacements
            .iter()
            .map(|(&start, (end, text))| (start, *end, text));
        let mut edits: Vec<_> = replaced.collect();
        edits.push((self.insertion_point, self.insertion_point, &added));
        edits.sort_by_key(|&(start, end, _)| (start, end));
        let mut text = String::with_capacity(self.source.len());
        let mut copied = 0;
        for (start, end, replacement) in edits {
            // A symbol inside one that is replaced has been replaced with it.
            if start >= copied {
                text += &self.source[copied..start];
                text += replacement;
                copied = end;
            }
        }
        text + &self.source[copied..]
    }
}
