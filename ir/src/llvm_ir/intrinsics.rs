//! Calls of intrinsics.
//!
//! The interpreter runs an intrinsic alike as an op of its own, as `llvm.call_intrinsic` and as a
//! plain call. So it gets its own op only where that carries more than a call can, or where the
//! interpreter looks for the op.

use super::Reader;
use super::calls::Call;
use super::cursor::Identifier;
use super::emit;
use super::metadata::Metadata;
use super::operation::set;
use crate::builder::Built;
use crate::dialects::known_ops_of;
use crate::uniqued::Attr;

/// Stands for a call that only carries debug information, and that gets no op.
pub(super) const DEBUG_CALL: &str = "llvm.dbg";

pub(super) fn is_intrinsic(name: &str) -> bool {
    name.starts_with("llvm.")
}

/// How the names of some intrinsics started in earlier releases, and how they start now.
#[rustfmt::skip]
const RENAMED: [(&str, &str); 10] = [
    ("llvm.experimental.vector.reduce.v2.", "llvm.vector.reduce."),
    ("llvm.experimental.vector.reduce.", "llvm.vector.reduce."),
    ("llvm.experimental.vector.reverse", "llvm.vector.reverse"),
    ("llvm.experimental.vector.splice", "llvm.vector.splice"),
    ("llvm.experimental.vector.insert", "llvm.vector.insert"),
    ("llvm.experimental.vector.extract.v", "llvm.vector.extract.v"),
    ("llvm.experimental.vector.interleave2", "llvm.vector.interleave2"),
    ("llvm.experimental.vector.deinterleave2", "llvm.vector.deinterleave2"),
    ("llvm.experimental.stepvector", "llvm.stepvector"),
    ("llvm.flt.rounds", "llvm.get.rounding"),
];

/// The name that a function has today, as LLVM upgrades it.
pub(super) fn current_name(name: Identifier<'_>) -> Identifier<'_> {
    let renamed =
        |(former, current): &(&str, &str)| Some([current, name.strip_prefix(former)?].concat());
    let current = is_intrinsic(&name).then(|| RENAMED.iter().find_map(renamed));
    current.flatten().map_or(name, Identifier::Owned)
}

/// The name without `llvm.`, and without the types that end it.
fn stem(name: &str) -> &str {
    let name = name.trim_start_matches("llvm.");
    let starts_type = |rest: &str| {
        let size = rest.trim_start_matches(['i', 'f', 'b', 'p', 'v', 'n', 'x']);
        size.len() < rest.len() && size.starts_with(|c: char| c.is_ascii_digit())
    };
    let mut dots = name.match_indices('.').map(|(dot, _)| dot);
    let end = dots.find(|&dot| starts_type(&name[dot + 1..]));
    &name[..end.unwrap_or(name.len())]
}

/// The op of an intrinsic that copies or fills bytes.
fn byte_access(stem: &str) -> Option<&'static str> {
    Some(match stem {
        "memcpy" | "memcpy.inline" => "llvm.intr.memcpy",
        "memmove" => "llvm.intr.memmove",
        "memset" | "memset.inline" => "llvm.intr.memset",
        _ => return None,
    })
}

/// The op of an intrinsic that takes all its arguments as operands.
fn plain_op(stem: &str) -> Option<&'static str> {
    Some(match stem {
        "assume" => "llvm.intr.assume",
        "coro.id" => "llvm.intr.coro.id",
        "coro.begin" => "llvm.intr.coro.begin",
        "coro.free" => "llvm.intr.coro.free",
        "coro.size" => "llvm.intr.coro.size",
        "coro.align" => "llvm.intr.coro.align",
        "coro.save" => "llvm.intr.coro.save",
        "coro.suspend" => "llvm.intr.coro.suspend",
        "coro.resume" => "llvm.intr.coro.resume",
        "coro.alloc" => "llvm.intr.coro.alloc",
        "coro.destroy" => "llvm.intr.coro.destroy",
        "coro.done" => "llvm.intr.coro.done",
        "coro.frame" => "llvm.intr.coro.frame",
        "coro.noop" => "llvm.intr.coro.noop",
        "coro.promise" => "llvm.intr.coro.promise",
        _ => return None,
    })
}

/// The op of a constrained operation on floats.
fn constrained_op(stem: &str) -> Option<&'static str> {
    stem.strip_prefix("experimental.constrained.")?;
    let mut ops = known_ops_of("llvm");
    ops.find(|op| op.strip_prefix("llvm.intr.") == Some(stem))
}

impl Reader<'_> {
    /// Completes the operation of `call` as an op for the intrinsic `name`. It gives false, and
    /// changes nothing, if the call has attributes that only an `llvm.call` can carry.
    pub(super) fn as_intrinsic(&mut self, name: &str, call: &mut Call) -> Built<bool> {
        let stem = stem(name);
        let restricts = call.function_attributes.as_ref();
        let restricts = restricts.is_some_and(|attributes| attributes.restrict_behaviour());
        let promises_of_values = call.has_promising_metadata
            || !call.result_attributes.is_empty()
            || call.argument_attributes.iter().flatten().any(is_promise);
        let op = match stem {
            _ if stem.starts_with("dbg.") => DEBUG_CALL,
            "lifetime.start" => lifetime_marker("llvm.intr.lifetime.start", call),
            "lifetime.end" => lifetime_marker("llvm.intr.lifetime.end", call),
            "experimental.noalias.scope.decl" => self.scope_declaration(call)?,
            _ if restricts => return Ok(false),
            _ if let Some(op) = byte_access(stem) => {
                self.take_volatility_and_alignment(call);
                self.add_value_attributes(call);
                op
            }
            _ if promises_of_values => return Ok(false),
            _ if let Some(op) = constrained_op(stem) => {
                self.add_float_modes(call);
                op
            }
            _ if !call.metadata.is_empty() => return Ok(false),
            _ if let Some(op) = plain_op(stem) => op,
            _ => {
                call.operation.set("intrin", self.make().string(name));
                "llvm.call_intrinsic"
            }
        };
        call.operation.name = op;
        if !call.bundles.is_empty() && !matches!(op, "llvm.call_intrinsic" | "llvm.intr.assume") {
            call.bundles.clear();
            call.operation.refuse("operand bundle");
        }
        self.add_arguments_and_bundles(call);
        Ok(true)
    }

    /// Makes attributes of what follows the length: a flag, which up to LLVM 6 had an alignment
    /// before it.
    fn take_volatility_and_alignment(&mut self, call: &mut Call) {
        const OPERANDS: usize = 3;
        let mut immediates = call.arguments.split_off(call.arguments.len().min(OPERANDS));
        call.argument_attributes.truncate(OPERANDS);
        let make = self.make();
        if let Some(flag) = immediates.pop().and_then(|it| emit::literal(make, &it)) {
            call.operation.set("isVolatile", flag);
        }
        let Some(align @ 1..) = immediates.pop().and_then(|it| it.as_number()?.to_i64()) else {
            return;
        };
        for (argument, attributes) in call.arguments.iter().zip(&mut call.argument_attributes) {
            if argument.ty.is_pointer() {
                set(attributes, "llvm.align", make.integer(64, align));
            }
        }
    }

    fn scope_declaration(&mut self, call: &mut Call) -> Built<&'static str> {
        let scopes = match call.metadata[..] {
            [Metadata::Node(list)] => self.alias_scopes(list)?,
            _ => None,
        };
        match scopes.as_ref().and_then(Attr::as_array) {
            Some([scope]) => {
                call.operation.set("scope", scope.clone());
                Ok("llvm.intr.experimental.noalias.scope.decl")
            }
            _ => Err(self.input.expected("one alias scope before this")),
        }
    }

    /// From `!"round.tonearest"`, `!"fpexcept.strict"` and a predicate such as `!"oeq"`.
    fn add_float_modes(&mut self, call: &mut Call) {
        for argument in &call.metadata {
            let text = argument.as_str().unwrap_or_default();
            let (name, mode) = match text.split_once('.') {
                Some(("round", mode)) => ("roundingmode", mode),
                Some(("fpexcept", mode)) => ("fpExceptionBehavior", mode),
                _ => ("predicate", text),
            };
            call.operation.set(name, self.make().keyword(mode));
        }
    }
}

/// Whether an attribute of an intrinsic's argument says anything of its value.
fn is_promise((name, _): &(&str, Attr)) -> bool {
    !matches!(*name, "llvm.immarg" | "llvm.signext" | "llvm.zeroext")
}

/// Up to LLVM 21 a size precedes the pointer, but the marker covers the whole object. What the
/// attributes can say of the pointer holds for any stack object.
fn lifetime_marker(op: &'static str, call: &mut Call) -> &'static str {
    call.arguments.retain(|argument| argument.ty.is_pointer());
    op
}
