//! One op, in generic or custom form.

use std::fmt::Display;
use std::rc::Rc;

use smallvec::SmallVec;

use super::unreadable::{unknown_keyword, unknown_op};
use super::{EmptyRegion, Parsed, Parser};
use crate::builder::{Builder, Catalog, Draft, ResultNames, Use, ValueName};
use crate::error::Error;
use crate::module::{OpId, Span};
use crate::syntax::notation::Format;

impl<'s> Parser<'s> {
    pub(super) fn op(&mut self) -> Parsed<OpId> {
        let start = self.at;
        let mut names = SmallVec::<[ResultNames; 2]>::new();
        if self.peek() == b'%' {
            self.separated(|parser| {
                let name = parser.value_name()?;
                let count = if parser.eat(":") {
                    parser.integer()?
                } else {
                    1
                };
                names.push((name, count));
                Ok(())
            })?;
            self.expect("=")?;
        } else if !self.sees_schedule() && self.sees_unknown_symbol() {
            return self.unknown_symbol();
        }
        if self.sees_schedule() {
            let name = self.skip_op(start)?;
            let mut draft = self.start_op(name, start)?;
            return self.builder_after(&mut draft).finish_op(draft);
        }
        let mut draft = if self.peek() == b'"' {
            self.generic_op(start)?
        } else {
            self.custom_op(start)?
        };
        let op = self
            .builder_after(&mut draft)
            .finish_named_op(draft, &names)?;
        self.trailing_location(Some(op))?;
        Ok(op)
    }

    fn start_op(&mut self, spelling: &'s str, start: usize) -> Parsed<Box<Draft>> {
        let mut draft = self.builder.start_op(spelling)?;
        draft.source.start = start as u32;
        Ok(draft)
    }

    /// The builder, once `op` has been told that its text reaches up to here. Its errors and the
    /// ops that it implies then point at that text.
    pub fn builder_after(&mut self, op: &mut Draft) -> &mut Builder<'s> {
        op.source.end = op.source.start.max(self.end as u32);
        &mut self.builder
    }

    /// The op, as far as it has been read, is invalid. The message follows its name.
    #[cold]
    pub fn op_error(&self, op: &Draft, message: impl Display) -> Box<Error> {
        op.error(message)
            .within(self.span_from(op.source.start as usize))
    }

    fn custom_op(&mut self, start: usize) -> Parsed<Box<Draft>> {
        let name_start = self.at;
        let Ok(name) = self.word("") else {
            let found = &self.text[self.token_at(name_start)];
            return Err(self.error_at(name_start, no_op_name(found)));
        };
        let with_prefix = |dialect| self.dialects.find(&format!("{dialect}.{name}"));
        let implied = self.region.implied_dialect.and_then(with_prefix);
        let mut draft = self.start_op(implied.map_or(name, |found| found.name), start)?;
        let Some(format) = self.format(&draft)? else {
            return Err(self.spanned(no_custom_form(name, &draft), name_start));
        };
        self.custom_form(&format, &mut draft)?;
        // The syntax may have declared arguments for a region that it then left out.
        self.entry_arguments.clear();
        while draft.regions.len() < draft.schema.fixed_region_count() {
            self.builder.add_region(&mut draft);
        }
        Ok(draft)
    }

    /// Reads what follows the op's name.
    #[inline]
    fn custom_form(&mut self, format: &Format, op: &mut Draft) -> Parsed<()> {
        let result = format.parse(self, op);
        let result = result.and_then(|()| self.expect_end_of_op());
        result.map_err(|error| self.give_benefit_of_doubt(op, error))
    }

    /// Inside a function, a form that a newer release may print does not make the file invalid.
    #[cold]
    fn give_benefit_of_doubt(&self, op: &Draft, error: Box<Error>) -> Box<Error> {
        if !self.region.is_in_function {
            return error;
        }
        if error.is_at_keyword {
            return unknown_keyword(op, &error);
        }
        // Once the op has a region, the error may be that of an op inside it.
        if op.regions.is_empty() && self.dialects.changes_often(&op.schema.name) {
            return error.into_unknown_form();
        }
        error
    }

    /// Refuses a word after an op, unless it starts a location or may be the name of the next op.
    #[inline]
    fn expect_end_of_op(&self) -> Parsed<()> {
        let is_stray =
            |word: &str| word != "loc" && !word.contains('.') && !self.dialects.has_op(word);
        let may_start_op = self.region.implied_dialect.is_some();
        if self.at - self.end <= 1
            && !may_start_op
            && self.sees_keyword()
            && is_stray(self.peek_word())
        {
            return Err(self.expected_unless_keyword("the end of the op"));
        }
        Ok(())
    }

    /// Whether the next word starts a line, and is the name of an op.
    pub fn sees_next_op(&self) -> bool {
        let word = self.peek_word();
        word.contains('.') || (self.is_on_new_line() && self.dialects.has_op(word))
    }

    /// The custom syntax of an op, if it has one.
    #[inline]
    fn format(&mut self, op: &Draft) -> Parsed<Option<Rc<Format>>> {
        let index = self.builder.module.op(op.id).name_index();
        if let Some(Some(format)) = self.formats.get(index) {
            return Ok(Some(Rc::clone(format)));
        }
        if self.formats.len() <= index {
            self.formats.resize(index + 1, None);
        }
        self.formats[index] = self.dialects.format(&op.schema)?.map(Rc::new);
        Ok(self.formats[index].clone())
    }

    fn generic_op(&mut self, start: usize) -> Parsed<Box<Draft>> {
        let name_start = self.at;
        let name = self.raw_string()?.text;
        if name.is_empty() {
            return Err(self.error_at(name_start, "the name of an operation cannot be empty"));
        }
        let mut draft = self.start_op(name, start)?;
        let op = &mut *draft;
        self.delimited_operands("(", ")", &mut op.all_operands().uses)?;
        if self.sees("[") {
            self.delimited("[", "]", |parser| {
                op.successors.push(parser.successor()?);
                Ok(())
            })?;
        }
        self.optional_properties(op)?;
        if self.sees("(") {
            self.delimited("(", ")", |parser| parser.region(op, EmptyRegion::NoBlocks))?;
        }
        self.optional_attributes(op)?;
        self.expect(":")?;
        self.signature(op)?;
        Ok(draft)
    }

    /// `%name`, where it is being defined.
    #[inline]
    pub fn value_name(&mut self) -> Parsed<ValueName> {
        self.percent_name("an SSA name")
    }

    #[inline]
    fn percent_name(&mut self, what: &str) -> Parsed<ValueName> {
        let start = self.at as u32;
        let end = start + self.sigil_name(b'%', what)?.len() as u32;
        Ok(ValueName {
            span: Span { start, end },
            index: 0,
        })
    }

    /// `%name` or `%name#index`, where it is being used.
    #[inline]
    pub(super) fn used_name(&mut self) -> Parsed<ValueName> {
        let mut name = self.percent_name("an SSA value")?;
        if self.peek() == b'#' && self.byte(self.at + 1).is_ascii_digit() {
            self.at += 1;
            name.index = self.integer()?;
        }
        Ok(name)
    }

    #[inline]
    pub fn operand(&mut self) -> Parsed<Use> {
        self.used_name().map(Use::Name)
    }

    /// Any number of operands. A comma that no operand follows is left.
    pub fn operands(&mut self, uses: &mut Vec<Use>) -> Parsed<()> {
        let mut after_last = self.mark();
        while self.peek() == b'%' {
            uses.push(self.operand()?);
            after_last = self.mark();
            if !self.eat(",") {
                break;
            }
        }
        self.rewind(after_last);
        Ok(())
    }

    /// `open operands close`.
    pub fn delimited_operands(
        &mut self,
        open: &str,
        close: &str,
        uses: &mut Vec<Use>,
    ) -> Parsed<()> {
        self.delimited(open, close, |parser| {
            uses.push(parser.operand()?);
            Ok(())
        })
    }
}

fn no_op_name(found: &str) -> String {
    format!("expected the name of an operation, found '{found}'")
}

fn no_custom_form(name: &str, op: &Draft) -> Error {
    if op.schema.is_known {
        // Releases keep giving a custom form to ops that had none.
        Error::unsupported(format!(
            "'{name}' has no custom form that mliri knows: expected \"{name}\"(operands) : type"
        ))
    } else if name.contains('.') {
        Error::unsupported(unknown_op(name))
    } else {
        Error::invalid(no_op_name(name))
    }
}
