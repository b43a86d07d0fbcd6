//! LangRef, "Parameter Attributes": an attribute that says how a value is passed must be on both
//! the call and the function.
//!
//! LLVM lets a direct call take such an attribute from its callee. It does no harm to extend a
//! number for a side that does not need it.

use mliri_ir::{Attr, DataLayout, Op};
use mliri_machine::stop::{Result, Stop, Ub};

use super::values::result_attributes;
use crate::dialect::attributes::array_attr;

#[rustfmt::skip]
const PLACEMENTS: [&str; 8] = [
    "llvm.byval", "llvm.sret", "llvm.inreg", "llvm.nest", "llvm.inalloca", "llvm.preallocated",
    "llvm.swiftself", "llvm.swifterror",
];
const EXTENSIONS: [&str; 2] = ["llvm.signext", "llvm.zeroext"];

/// How one value is passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Passing {
    placement: Option<&'static str>,
    /// Under `byval`, how many bytes are copied.
    copied: Option<u64>,
    extension: Option<&'static str>,
}

impl Passing {
    fn of(attributes: &Attr, layout: &DataLayout) -> Self {
        let first_of = |names: &[&'static str]| {
            let name = names.iter().find(|name| attributes.get(name).is_some())?;
            name.strip_prefix("llvm.")
        };
        let copied = attributes.get("llvm.byval").and_then(Attr::as_type);
        Self {
            placement: first_of(&PLACEMENTS),
            copied: copied.and_then(|ty| Some(layout.layout(ty)?.size)),
            extension: first_of(&EXTENSIONS),
        }
    }

    /// As a direct call has it.
    fn or(self, declared: Self) -> Self {
        Self {
            placement: self.placement.or(declared.placement),
            copied: self.copied.or(declared.copied),
            extension: self.extension.or(declared.extension),
        }
    }

    /// The attribute on which the side that gives the value and the side that takes it disagree.
    fn conflict(giver: Self, taker: Self) -> Option<&'static str> {
        if giver.placement != taker.placement || giver.copied != taker.copied {
            return taker.placement.or(giver.placement);
        }
        taker
            .extension
            .filter(|_| giver.extension != taker.extension)
    }
}

/// How a function or a call passes its arguments and its result.
#[derive(Default)]
pub(super) struct Abi {
    /// This list does not end in a value that is passed in the default way.
    parameters: Vec<Passing>,
    result: Passing,
}

impl Abi {
    /// `op` is a function or a call.
    pub fn of(op: Op<'_>, layout: &DataLayout) -> Self {
        let dictionaries = array_attr(op, "arg_attrs").iter();
        let mut parameters = Vec::from_iter(dictionaries.map(|it| Passing::of(it, layout)));
        while parameters
            .pop_if(|last| *last == Passing::default())
            .is_some()
        {}
        let result = result_attributes(op).map(|attributes| Passing::of(attributes, layout));
        Self {
            parameters,
            result: result.unwrap_or_default(),
        }
    }

    /// The calling convention, with whatever else the block tier must find equal on both sides.
    pub fn qualify(&self, convention: &str) -> String {
        if self.parameters.is_empty() && self.result == Passing::default() {
            return convention.to_owned();
        }
        format!("{convention} {:?} {:?}", self.parameters, self.result)
    }

    /// Reports a `call` that passes one of its first `count` arguments, or takes its result, in
    /// another way than `function` does.
    pub fn check_call(
        &self,
        call: Op<'_>,
        function: Op<'_>,
        declared: &Self,
        count: usize,
    ) -> Result<()> {
        let is_direct = call.has_attr("callee");
        let at_call = |given: Passing, declared| if is_direct { given.or(declared) } else { given };
        let fault = |what: String, attribute: &str| {
            let name = function.symbol_name().unwrap_or_default();
            let message = format!("the call and `{name}` disagree on `{attribute}` for {what}");
            let note = format!("`{name}` is declared here");
            Err(Stop::ub(Ub::CallMismatch, message).with_note(function.id(), note))
        };
        for index in 0..count {
            let [given, taken] =
                [self, declared].map(|abi| abi.parameters.get(index).copied().unwrap_or_default());
            if let Some(attribute) = Passing::conflict(at_call(given, taken), taken) {
                return fault(format!("argument {}", index + 1), attribute);
            }
        }
        let expected = at_call(self.result, declared.result);
        match Passing::conflict(declared.result, expected) {
            Some(attribute) if call.results().len() > 0 => fault("the result".into(), attribute),
            _ => Ok(()),
        }
    }
}
