//! The attributes of a function or a call that concern the whole call, and not one value.

use mliri_ir::{Attr, Op, OpId, Type};
use mliri_kit::flags;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Values;
use mliri_semantics::float::FastMath;

use super::promises::{self, ValuePromises, parameter_attributes};
use super::signature;

/// What may be done to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rights {
    pub read: bool,
    pub write: bool,
}

impl Rights {
    pub const ALL: Self = Self {
        read: true,
        write: true,
    };

    pub fn and(self, other: Self) -> Self {
        Self {
            read: self.read && other.read,
            write: self.write && other.write,
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            read: self.read || other.read,
            write: self.write || other.write,
        }
    }

    /// Reading memory that may only be written is not undefined, so it counts as allowed.
    fn new(read: bool, write: bool) -> Self {
        Self {
            read: read || write,
            write,
        }
    }
}

/// LangRef's `memory(...)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Effects {
    pub arguments: Rights,
    /// `errno`, and the state of the runtime library.
    pub runtime: Rights,
    pub other: Rights,
}

impl Default for Effects {
    fn default() -> Self {
        Self {
            arguments: Rights::ALL,
            runtime: Rights::ALL,
            other: Rights::ALL,
        }
    }
}

impl Effects {
    pub fn of(op: Op<'_>) -> Self {
        let Some(attr) = op.attr("memory_effects") else {
            return Self::default();
        };
        let rights = |location| {
            let kind = attr
                .get(location)
                .and_then(Attr::keyword)
                .unwrap_or("readwrite");
            Rights::new(kind.contains("read"), kind.contains("write"))
        };
        let runtime = rights("inaccessibleMem").or(rights("errnoMem"));
        Self {
            arguments: rights("argMem"),
            runtime,
            other: rights("other"),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            arguments: self.arguments.and(other.arguments),
            runtime: self.runtime.and(other.runtime),
            other: self.other.and(other.other),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Parameter {
    /// The type to copy, and the alignment of the copy if one is given.
    pub byval: Option<(Type, Option<u64>)>,
    pub noalias: bool,
    pub nocapture: bool,
    pub returned: bool,
    /// Through pointers based on it.
    pub rights: Rights,
}

impl Parameter {
    const PLAIN: Self = Self {
        byval: None,
        noalias: false,
        nocapture: false,
        returned: false,
        rights: Rights::ALL,
    };

    pub fn of(op: Op<'_>, index: usize) -> Self {
        let Some(attributes) = parameter_attributes(op, index) else {
            return Self::PLAIN;
        };
        let has = |name| attributes.get(name).is_some();
        let align = attributes.get("llvm.align").and_then(Attr::as_u64);
        Self {
            byval: attributes
                .get("llvm.byval")
                .and_then(Attr::as_type)
                .map(|ty| (ty.clone(), align)),
            noalias: has("llvm.noalias"),
            nocapture: has("llvm.nocapture"),
            returned: has("llvm.returned"),
            rights: Rights::new(
                !has("llvm.readnone"),
                !has("llvm.readnone") && !has("llvm.readonly"),
            ),
        }
    }

    fn exceeds(&self, other: &Self) -> bool {
        (self.byval.is_some() && other.byval.is_none())
            || (self.noalias && !other.noalias)
            || (self.returned && !other.returned)
            || self.rights.and(other.rights) != other.rights
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Contract {
    pub parameters: Vec<Parameter>,
    pub effects: Effects,
    pub noreturn: bool,
}

impl Contract {
    pub fn of(op: Op<'_>) -> Self {
        Self {
            parameters: (0..described_parameters(op))
                .map(|index| Parameter::of(op, index))
                .collect(),
            effects: Effects::of(op),
            noreturn: is_noreturn(op),
        }
    }

    pub fn parameter(&self, index: usize) -> &Parameter {
        const PLAIN: &Parameter = &Parameter::PLAIN;
        self.parameters.get(index).unwrap_or(PLAIN)
    }

    /// Whether this promises anything that `other` does not.
    pub fn exceeds(&self, other: &Self) -> bool {
        self.parameters
            .iter()
            .enumerate()
            .any(|(index, promises)| promises.exceeds(other.parameter(index)))
            || self.effects.and(other.effects) != other.effects
            || (self.noreturn && !other.noreturn)
    }
}

/// How many parameters have a dictionary of attributes.
pub(super) fn described_parameters(op: Op<'_>) -> usize {
    op.attr("arg_attrs")
        .and_then(Attr::as_array)
        .map_or(0, <[_]>::len)
}

/// Whether a function has an LLVM attribute that the dialect only passes through.
pub(crate) fn passes_through(op: Op<'_>, name: &str) -> bool {
    let listed = op
        .attr("passthrough")
        .and_then(Attr::as_array)
        .unwrap_or_default();
    op.has_attr(name) || listed.iter().any(|attr| attr.as_str() == Some(name))
}

pub(super) fn is_noreturn(op: Op<'_>) -> bool {
    passes_through(op, "noreturn")
}

pub(super) fn convention(op: Op<'_>) -> &str {
    op.attr("CConv").and_then(Attr::keyword).unwrap_or("ccc")
}

/// The fast-math flags of a call that can change a value.
pub(super) fn value_flags(call: Op<'_>) -> FastMath {
    flags::fastmath(call).intersection(FastMath::NNAN | FastMath::NINF | FastMath::NSZ)
}

/// The tag of an operand bundle that changes what a call does. The others only carry data to the
/// code generator.
pub(super) fn unknown_bundle(call: Op<'_>) -> Option<&str> {
    let tags = call
        .attr("op_bundle_tags")?
        .as_array()?
        .iter()
        .filter_map(Attr::as_str);
    tags.into_iter()
        .find(|&tag| matches!(tag, "preallocated" | "ptrauth" | "clang.arc.attachedcall"))
}

/// What a call op says, read once.
pub(super) struct Site {
    /// `None` for an indirect call.
    pub callee: Option<OpId>,
    pub is_invoke: bool,
    pub arguments: std::ops::Range<usize>,
    pub promises: Vec<ValuePromises>,
    pub result: ValuePromises,
    pub flags: FastMath,
    pub contract: Contract,
    /// Whether the call is direct, and its callee has the same signature and promises as much.
    pub agrees: bool,
}

impl Site {
    pub fn running<'p>(cx: &OpContext<'p>) -> Result<&'p Self> {
        cx.cached(|op| {
            if let Some(tag) = unknown_bundle(op) {
                return Err(Stop::unsupported(format!(
                    "a call with the operand bundle `{tag}`"
                )));
            }
            let callee = op.resolve_attr("callee");
            let contract = Contract::of(op);
            if callee.is_none() && (op.has_attr("callee") || op.operand_group(0).is_empty()) {
                return Err(Stop::invalid("the callee is not defined"));
            }
            let agrees = |callee: Op<'_>| {
                signature::is_same(op, callee) && !contract.exceeds(&Contract::of(callee))
            };
            Ok(Self {
                callee: callee.map(Op::id),
                is_invoke: op.name() == "llvm.invoke",
                arguments: signature::argument_range(op),
                promises: super::function::parameter_promises(op, cx.layout()),
                result: ValuePromises::of_result(op),
                flags: value_flags(op),
                agrees: callee.is_some_and(agrees),
                contract,
            })
        })
    }

    pub fn checks_result(&self) -> bool {
        !self.flags.is_empty() || self.result != ValuePromises::default()
    }

    pub fn checked_results(&self, cx: &mut OpContext<'_>, mut results: Values) -> Result<Values> {
        if let Some(result) = results.first_mut() {
            promises::apply_fastmath(cx, self.flags, result, cx.result_type(0))?;
            self.result
                .apply(cx, result, || "the result of the call".into())?;
        }
        Ok(results)
    }
}
