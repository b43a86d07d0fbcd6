//! From a file to a module.

use std::path::Path;
use std::sync::Arc;

use mliri_ir::{ErrorKind, MAX_SOURCE_BYTES, Module, Op};

use super::bitcode::{disassemble, is_bitcode};
use super::converting::{self, BYTECODE_MAGIC, text_of_bytecode};
use super::original_lines::on_original_lines;
use super::{display_name, read, refusal};
use crate::diagnostic::{Diagnostic, Excerpt};
use crate::report::{Outcome, Report};
use crate::syntax_flags::SyntaxFlags;

/// A parsed file.
pub(crate) struct Input {
    /// What diagnostics call it.
    pub name: String,
    pub module: Arc<Module>,
}

impl Input {
    /// Reads, parses and verifies a file; `-` is standard input.
    pub(crate) fn load(path: &Path, syntax: &SyntaxFlags) -> Result<Self, Report> {
        Self::load_part(path, syntax, None)
    }

    /// As [`Self::load`], for a command that runs only this function, by default `main`.
    pub(crate) fn load_for_entry(
        path: &Path,
        syntax: &SyntaxFlags,
        entry: Option<&str>,
    ) -> Result<Self, Report> {
        let entry = entry.map_or("main", |name| name.trim_start_matches('@'));
        let input = Self::load_part(path, syntax, Some(entry))?;
        // The entry may be a symbol that was skipped, or lie inside one.
        let is_entry =
            |op: Op<'_>| op.symbol_name() == Some(entry) && op.why_unreadable().is_none();
        let skipped = input
            .module
            .unreadable_ops()
            .find(|op| op.symbol_name().is_some());
        match skipped {
            Some(op) if !input.module.ops().any(is_entry) => Err(input.refuse_unreadable(op)),
            _ => Ok(input),
        }
    }

    fn load_part(path: &Path, syntax: &SyntaxFlags, entry: Option<&str>) -> Result<Self, Report> {
        let name = display_name(path);
        let bytes = read(path, MAX_SOURCE_BYTES)?;
        if bytes.starts_with(BYTECODE_MAGIC) {
            let text = text_of_bytecode(&name, &bytes, syntax)?;
            let parsed = syntax.options_for_compiler().parse(text);
            return Self::of(printed_name(&name), parsed);
        }
        if is_bitcode(&bytes) {
            let parsed = syntax.options().parse(disassemble(&name, &bytes)?);
            return Self::of(name + " (disassembled)", parsed);
        }
        let text = mliri_ir::decode(&bytes);
        drop(bytes);
        let parsed = syntax.options().parse(text);
        let unread_text = match &parsed {
            Ok(module) => converting::needs_unreadable_part(module, entry).then(|| module.source()),
            Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::Unsupported) => {
                error.source_text.as_deref()
            }
            Err(_) => None,
        };
        match unread_text.and_then(|text| Self::through_compiler(&name, text, syntax)) {
            Some(converted) => Ok(converted),
            None => Self::of(name, parsed),
        }
    }

    /// `None` if no compiler at hand reads the text, or if we cannot read what it prints either.
    fn through_compiler(name: &str, text: &str, syntax: &SyntaxFlags) -> Option<Self> {
        // That character stands for bytes that were not text, and the compiler must not keep it.
        let has_lost_bytes = text.contains(char::REPLACEMENT_CHARACTER);
        if has_lost_bytes || mliri_ir::is_llvm_ir(text) {
            return None;
        }
        let generic = converting::generic_form_of_text(&syntax.compiler().ok()?, text).ok()?;
        let options = syntax.options_for_compiler();
        let module = options.parse(generic).ok()?;
        match on_original_lines(&module) {
            Some(laid_out) => Self::of(name.into(), options.parse(laid_out)).ok(),
            None => Self::of(printed_name(name), Ok(module)).ok(),
        }
    }

    fn of(name: String, parsed: Result<Module, mliri_ir::Error>) -> Result<Self, Report> {
        let module = Arc::new(parsed.map_err(|error| refusal(&name, &error))?);
        Ok(Self { name, module })
    }

    /// Refuses a file of which some part was skipped.
    pub(crate) fn require_all_read(&self) -> Result<(), Report> {
        let first = self.module.unreadable_ops().next();
        first.map_or(Ok(()), |op| Err(self.refuse_unreadable(op)))
    }

    fn refuse_unreadable(&self, op: Op<'_>) -> Report {
        let reason = Diagnostic::new(op.why_unreadable().unwrap_or_default());
        let place = Excerpt::new(&self.name, self.module.source(), op.span());
        Report::failure(Outcome::Unsupported, reason.at(place))
            .with_unread_text(&self.name, self.module.source())
    }
}

/// The name of a text whose lines are the compiler's, and not the file's.
fn printed_name(name: &str) -> String {
    format!("{name} (in generic form)")
}
