//! Going on after syntax that may be valid but that we do not know.
//!
//! Nothing says where such an op ends or which values it defines, so the whole body of its function
//! is skipped. A symbol of an unknown dialect is skipped alone. One op takes the
//! place of what was skipped.

use super::lexer::Mark;
use super::{Parsed, Parser};
use crate::builder::{Checkpoint, Draft};
use crate::error::{Error, ErrorKind};
use crate::module::{OpId, RegionId};

/// How to get past syntax that we do not know.
pub(super) const ADVICE: &str =
    "print the file with --mlir-print-op-generic, or name a compiler that can with --opt";

/// The state of the parser before something that it may have to skip.
struct Attempt {
    mark: Mark,
    built: Checkpoint,
    unplaced_op_count: usize,
    forward_location_count: usize,
}

impl Parser<'_> {
    fn start_attempt(&self) -> Attempt {
        Attempt {
            mark: self.mark(),
            built: self.builder.checkpoint(),
            unplaced_op_count: self.unplaced_ops.len(),
            forward_location_count: self.forward_locations.len(),
        }
    }

    fn undo(&mut self, attempt: &Attempt) {
        self.rewind(attempt.mark);
        self.builder.roll_back(&attempt.built);
        self.unplaced_ops.truncate(attempt.unplaced_op_count);
        self.forward_locations
            .truncate(attempt.forward_location_count);
        self.entry_arguments.clear();
    }

    /// Reads the body of a function with `read`. If that meets unknown syntax, the function keeps
    /// its arguments, and its body is one op that says why.
    pub(super) fn function_body(
        &mut self,
        function: &mut Draft,
        read: impl FnOnce(&mut Self, &mut Draft) -> Parsed<()>,
    ) -> Parsed<()> {
        let attempt = self.start_attempt();
        let arguments = self.entry_arguments.clone();
        let region_count = function.regions.len();
        let error = match read(self, function) {
            Err(error) if error.kind == ErrorKind::Unsupported => error,
            result => return result,
        };
        self.undo(&attempt);
        function.regions.truncate(region_count);
        self.entry_arguments = arguments;
        self.in_new_region(function, |parser, region| {
            parser.unreadable_body(region, &error)
        })?;
        self.rewind(attempt.mark);
        self.skip_braces()
    }

    fn unreadable_body(&mut self, region: RegionId, error: &Error) -> Parsed<()> {
        self.expect("{")?;
        let entry = if self.peek() == b'^' {
            self.block_header(region)?
        } else {
            self.unlabelled_entry(region)?
        };
        let span = error.span.clone().unwrap_or(self.at..self.at);
        let stand_in = self.builder.start_unreadable(&error.message, span)?;
        self.builder.append_op(entry, stand_in).map(drop)
    }

    /// Skips from `{` to its `}`. Other brackets are not counted, since `<` and `>` need not pair.
    fn skip_braces(&mut self) -> Parsed<()> {
        let start = self.at;
        let mut depth = 0_usize;
        loop {
            if self.at_end() {
                return Err(self.error_at(start, "expected a '}' for this '{'"));
            }
            match self.peek() {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                _ => {}
            }
            self.skip_token()?;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Whether the next op is of an unknown kind, in custom form, and defines a symbol, as
    /// `acme.global private @name` does.
    pub(super) fn sees_unknown_symbol(&mut self) -> bool {
        let name = self.peek_word();
        if !self.region.holds_symbols() || !name.contains('.') || self.builder.has_spelled(name) {
            return false;
        }
        let start = self.mark();
        let is_unknown_symbol = !self.dialects.has_op(name) && self.skip_to_symbol_name();
        self.rewind(start);
        is_unknown_symbol
    }

    /// Skips the words on this line, and tells whether a symbol's name follows them.
    fn skip_to_symbol_name(&mut self) -> bool {
        while self.word("").is_ok() {
            if self.is_on_new_line() {
                return false;
            }
        }
        self.peek() == b'@'
    }

    /// Skips the op of [`Self::sees_unknown_symbol`], and keeps its symbol.
    pub(super) fn unknown_symbol(&mut self) -> Parsed<OpId> {
        let start = self.mark();
        let span = self.token_at(self.at);
        let reason = unknown_op(self.peek_word());
        self.skip_to_symbol_name();
        let symbol = self.symbol_name()?;
        self.rewind(start);
        self.skip_op(span.start)?;
        let mut stand_in = self.builder.start_unreadable(&reason, span)?;
        stand_in.set(self.make(), "sym_name", |make| make.string(&*symbol));
        self.builder.finish_op(stand_in)
    }
}

/// Why the op `name` cannot be read.
pub(super) fn unknown_op(name: &str) -> String {
    format!("cannot read the custom form of the unknown op '{name}': {ADVICE}")
}

/// Why a known op cannot be read, when it has a keyword that its row lacks. New releases add
/// keywords far more often than they change anything else.
pub(super) fn unknown_keyword(op: &Draft, error: &Error) -> Box<Error> {
    let message = format!(
        "cannot read this '{}': {}. If that is the syntax of a newer release, {ADVICE}",
        op.schema.name, error.message
    );
    Error::unsupported(message).within(error.span.clone().unwrap_or_default())
}
