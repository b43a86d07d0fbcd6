//! The metadata that is attached to an instruction or a symbol. Each kind becomes an attribute, or
//! has no meaning, or makes the op unsupported.

use super::Reader;
use super::attributes::constant_range;
use super::metadata::{Metadata, Node};
use super::operation::{OperandKind, Operation};
use crate::builder::Built;
use crate::uniqued::{Attr, AttrKind, Name};

/// The kinds that say nothing of what a program does: profiles, hints and notes for other tools.
#[rustfmt::skip]
const INERT_KINDS: [&str; 31] = [
    "DIAssignID", "PGOFuncName", "PGOName", "alloc_token", "annotation", "associated", "callback",
    "callee_type", "callsite", "coro.outside.frame", "dbg", "exclude", "func_sanitize", "guid",
    "heapallocsite", "inline_history", "irce.loop.clone", "irr_loop", "kcfi_type",
    "llvm.preserve.access.index", "make.implicit", "memprof", "nontemporal", "nosanitize",
    "pcsections", "prof", "section_prefix", "srcloc", "type", "unpredictable", "vcall_visibility",
];

/// The kinds that start with one of these belong to a front end, and LLVM passes over them.
const FRONT_END_PREFIXES: [&str; 5] = ["clang.", "julia.", "kernel_arg_", "swift.", "enzyme_"];

/// The kinds that promise something of a result, and the attribute of a result that does the same.
const PROMISES_OF_RESULTS: [(&str, &str); 7] = [
    ("noundef", "llvm.noundef"),
    ("nonnull", "llvm.nonnull"),
    ("range", "llvm.range"),
    ("align", "llvm.align"),
    ("nofpclass", "llvm.nofpclass"),
    ("dereferenceable", "llvm.dereferenceable"),
    ("dereferenceable_or_null", "llvm.dereferenceable_or_null"),
];

fn is_inert(kind: &str) -> bool {
    INERT_KINDS.contains(&kind) || FRONT_END_PREFIXES.iter().any(|it| kind.starts_with(it))
}

fn promise_of_result(kind: &str) -> Option<&'static str> {
    let (_, attribute) = PROMISES_OF_RESULTS.iter().find(|(it, _)| *it == kind)?;
    Some(attribute)
}

impl Reader<'_> {
    /// `!kind !7 …`, on a function or a global.
    pub(super) fn symbol_attachments(&mut self, symbol: &mut Operation) -> Built<()> {
        while self.input.peek() == b'!' {
            let kind = self.input.name(b'!')?;
            self.node()?;
            if !is_inert(&kind) {
                symbol.refuse(&format!("!{kind}"));
            }
        }
        Ok(())
    }

    /// `, !kind !7 …`, after an instruction.
    pub(super) fn attachments(&mut self, operation: &mut Operation) -> Built<()> {
        while self.input.eat(b',') {
            if self.input.peek() != b'!' {
                return Err(self.input.unknown("option of an instruction"));
            }
            let kind = self.input.name(b'!')?;
            let node = self.node()?;
            if !self.attach(&kind, node, operation)? && !is_inert(&kind) {
                operation.refuse(&format!("!{kind}"));
            }
        }
        Ok(())
    }

    /// Whether one of the attachments that come next promises something of the result.
    pub(super) fn sees_promise_of_result(&self) -> Built<bool> {
        let mut ahead = self.input;
        while ahead.eat(b',') && ahead.peek() == b'!' {
            if promise_of_result(&ahead.name(b'!')?).is_some() {
                return Ok(true);
            }
            // A node is one token, or one and a pair of brackets.
            ahead.skip()?;
            if matches!(ahead.peek(), b'{' | b'(') {
                ahead.skip()?;
            }
        }
        Ok(false)
    }

    /// Gives false if no attribute stands for the metadata.
    fn attach(&mut self, kind: &str, node: Node, operation: &mut Operation) -> Built<bool> {
        let (name, value) = match kind {
            "dbg" => {
                operation.location = self.location(node)?;
                return Ok(true);
            }
            "llvm.loop" => match self.loop_annotation(node)? {
                None => return Ok(true),
                annotation => ("loop_annotation", annotation),
            },
            "tbaa" => {
                let tag = self.access_tag(node)?;
                ("tbaa", tag.map(|tag| self.make().array(vec![tag])))
            }
            "tbaa.struct" => ("llvm.tbaa_struct", self.field_tags(node)?),
            "alias.scope" => ("alias_scopes", self.alias_scopes(node)?),
            "noalias" => ("noalias_scopes", self.alias_scopes(node)?),
            "llvm.access.group" => ("access_groups", self.access_groups(node)?),
            "callees" => ("llvm.callees", self.callees(node)?),
            "invariant.load" => ("invariant", Some(self.make().unit())),
            "invariant.group" => ("invariantGroup", Some(self.make().unit())),
            _ if let Some(name) = promise_of_result(kind) => {
                ("res_attrs", self.result_attributes(name, node, operation)?)
            }
            _ => return Ok(false),
        };
        Ok(value.map(|value| operation.set(name, value)).is_some())
    }

    /// `!{ptr @add, ptr @sub}`
    fn callees(&mut self, node: Node) -> Built<Option<Attr>> {
        let items = self.items(node)?;
        let make = self.make();
        let symbols = items.iter().map(|item| match &item.as_value()?.kind {
            OperandKind::Symbol(name) => Some(make.attr(AttrKind::Symbol(vec![name.clone()]))),
            _ => None,
        });
        let symbols: Option<Vec<_>> = symbols.collect();
        Ok(symbols.map(|symbols| make.array(symbols)))
    }

    /// The `res_attrs` of the op, with the attribute `name` that the node gives.
    fn result_attributes(
        &mut self,
        mut name: &'static str,
        node: Node,
        operation: &Operation,
    ) -> Built<Option<Attr>> {
        let results = operation.get("res_attrs").and_then(Attr::as_array);
        let earlier = results.and_then(<[_]>::first);
        let mut entries: Vec<(Name, Attr)> = earlier.map_or(&[][..], Attr::entries).to_vec();
        let old = earlier.and_then(|earlier| earlier.get(name));
        let items = self.items(node)?;
        let number = items.first().and_then(Metadata::as_integer);
        let old_number = old.and_then(Attr::as_i64).unwrap_or(0);
        let make = self.make();
        let value = match name {
            "llvm.noundef" | "llvm.nonnull" => Some(make.unit()),
            "llvm.nofpclass" => number.map(|mask| make.integer(64, mask | old_number)),
            "llvm.range" => match self.ranges(&items) {
                Some(ranges) if ranges.len() > 1 || old.is_some() => {
                    name = "llvm.ranges";
                    Some(self.make().array(ranges))
                }
                ranges => ranges.and_then(|mut ranges| ranges.pop()),
            },
            _ => number.map(|bytes| make.integer(64, bytes.max(old_number))),
        };
        let can_promise = matches!(
            operation.name,
            "llvm.load" | "llvm.call" | "llvm.invoke" | "llvm.inttoptr"
        );
        let Some(value) = value.filter(|_| can_promise && operation.result.is_some()) else {
            return Ok(None);
        };
        let make = self.make();
        entries.retain(|(key, _)| **key != *name);
        entries.push((make.name(name), value));
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let dictionary = make.attr(AttrKind::Dictionary(entries));
        Ok(Some(make.array(vec![dictionary])))
    }

    /// `!{i8 0, i8 2, i8 5, i8 7}`, which admits the values of either range.
    fn ranges(&mut self, bounds: &[Metadata]) -> Option<Vec<Attr>> {
        let range = |pair: &[Metadata]| match pair {
            [start, end] => constant_range(self.make(), start.as_value()?, end.as_value()?),
            _ => None,
        };
        bounds.chunks(2).map(range).collect()
    }
}
