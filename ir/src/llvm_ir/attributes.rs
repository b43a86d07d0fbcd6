//! LangRef's "Parameter Attributes". Each becomes an entry `llvm.NAME` of a dictionary.

use super::operation::{Attributes, Operand, Operation, set};
use super::{Reader, types};
use crate::builder::Built;
use crate::uniqued::{Attr, AttrKind, DialectItem, Interner, Name, Parameter};

/// LangRef, `nofpclass`: the names of sets of classes, with their masks.
#[rustfmt::skip]
const FLOAT_CLASSES: [(&str, i64); 16] = [
    ("snan", 0x001), ("qnan", 0x002), ("ninf", 0x004), ("nnorm", 0x008), ("nsub", 0x010),
    ("nzero", 0x020), ("pzero", 0x040), ("psub", 0x080), ("pnorm", 0x100), ("pinf", 0x200),
    ("nan", 0x003), ("inf", 0x204), ("norm", 0x108), ("sub", 0x090), ("zero", 0x060), ("all", 0x3FF),
];

const CAPTURE_COMPONENTS: [&str; 5] = [
    "none",
    "address_is_null",
    "address",
    "read_provenance",
    "provenance",
];

/// What follows the keyword of an attribute.
#[derive(Clone, Copy)]
enum Argument {
    None,
    /// An integer, which `align` may have without parentheses.
    Integer,
    OptionalInteger,
    Type,
    Range,
    FloatClasses,
    Captures,
    Intervals,
}

/// The dialect's name for an attribute, and its syntax.
fn syntax_of(keyword: &str) -> Option<(&'static str, Argument)> {
    Some(match keyword {
        "noundef" => ("llvm.noundef", Argument::None),
        "nonnull" => ("llvm.nonnull", Argument::None),
        "noalias" => ("llvm.noalias", Argument::None),
        "nocapture" => ("llvm.nocapture", Argument::None),
        "nofree" => ("llvm.nofree", Argument::None),
        "readnone" => ("llvm.readnone", Argument::None),
        "readonly" => ("llvm.readonly", Argument::None),
        "writeonly" => ("llvm.writeonly", Argument::None),
        "writable" => ("llvm.writable", Argument::None),
        "returned" => ("llvm.returned", Argument::None),
        "dead_on_unwind" => ("llvm.dead_on_unwind", Argument::None),
        "dead_on_return" => ("llvm.dead_on_return", Argument::OptionalInteger),
        "signext" => ("llvm.signext", Argument::None),
        "zeroext" => ("llvm.zeroext", Argument::None),
        "noext" => ("llvm.noext", Argument::None),
        "inreg" => ("llvm.inreg", Argument::None),
        "nest" => ("llvm.nest", Argument::None),
        "immarg" => ("llvm.immarg", Argument::None),
        "allocalign" => ("llvm.allocalign", Argument::None),
        "allocptr" => ("llvm.allocptr", Argument::None),
        "swiftself" => ("llvm.swiftself", Argument::None),
        "swiftasync" => ("llvm.swiftasync", Argument::None),
        "swifterror" => ("llvm.swifterror", Argument::None),
        "align" => ("llvm.align", Argument::Integer),
        "alignstack" => ("llvm.alignstack", Argument::Integer),
        "dereferenceable" => ("llvm.dereferenceable", Argument::Integer),
        "dereferenceable_or_null" => ("llvm.dereferenceable_or_null", Argument::Integer),
        "byval" => ("llvm.byval", Argument::Type),
        "byref" => ("llvm.byref", Argument::Type),
        "sret" => ("llvm.sret", Argument::Type),
        "inalloca" => ("llvm.inalloca", Argument::Type),
        "preallocated" => ("llvm.preallocated", Argument::Type),
        "elementtype" => ("llvm.elementtype", Argument::Type),
        "range" => ("llvm.range", Argument::Range),
        "nofpclass" => ("llvm.nofpclass", Argument::FloatClasses),
        "captures" => ("llvm.captures", Argument::Captures),
        "initializes" => ("llvm.initializes", Argument::Intervals),
        _ => return None,
    })
}

/// What comes after the attributes, which tells whether an unknown keyword is one of them.
#[derive(Clone, Copy)]
pub(super) enum Before {
    Type,
    Value,
    Name,
}

/// `#name<key = value, …>`.
pub(super) fn keyed<'k>(
    make: &mut Interner,
    name: &str,
    entries: impl IntoIterator<Item = (&'k str, Attr)>,
) -> Attr {
    let entries = entries.into_iter();
    item(make, name, entries.map(|(key, value)| (Some(key), value)))
}

/// `#name<key = value, value, …>`.
pub(super) fn item<'k>(
    make: &mut Interner,
    name: &str,
    entries: impl IntoIterator<Item = (Option<&'k str>, Attr)>,
) -> Attr {
    let parameter = |(key, value): (Option<&str>, Attr)| Parameter {
        key: key.map(|key| make.name(key)),
        value,
    };
    let parameters = entries.into_iter().map(parameter).collect();
    let name = make.name(name);
    make.attr(AttrKind::Dialect(DialectItem { name, parameters }))
}

pub(super) fn dictionary(make: &mut Interner, attributes: &Attributes) -> Attr {
    let entry = |(name, value): &(&str, Attr)| (make.name(name), value.clone());
    let mut entries: Vec<_> = attributes.iter().map(entry).collect();
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    make.attr(AttrKind::Dictionary(entries))
}

/// Gives an op `arg_attrs` or `res_attrs`, unless all the lists are empty.
pub(super) fn set_dictionaries(
    make: &mut Interner,
    operation: &mut Operation,
    name: &'static str,
    lists: &[Attributes],
) {
    if lists.iter().any(|list| !list.is_empty()) {
        let dictionaries = lists.iter().map(|list| dictionary(make, list)).collect();
        operation.set(name, make.array(dictionaries));
    }
}

/// The integers from `start` up to `end`, if both are integers of one type.
pub(super) fn constant_range(make: &mut Interner, start: &Operand, end: &Operand) -> Option<Attr> {
    let ty = &start.ty;
    if *ty != end.ty || ty.float_format().is_some() {
        return None;
    }
    let mut parameters = vec![make.type_attr(ty.clone())];
    for bound in [start, end] {
        parameters.push(make.attr(AttrKind::Number {
            value: bound.as_number()?.clone(),
            ty: ty.clone(),
        }));
    }
    Some(make.dialect_attr("llvm.constant_range", parameters))
}

impl Reader<'_> {
    pub(super) fn string_attribute(&mut self) -> Built<Attr> {
        let bytes = self.input.string()?;
        Ok(self.make().string(bytes))
    }

    pub(super) fn integer_attribute(&mut self) -> Built<Attr> {
        let value: u64 = self.input.integer()?;
        Ok(self.make().integer(64, value as i64))
    }

    pub(super) fn type_attribute(&mut self) -> Built<Attr> {
        let ty = self.ty()?;
        Ok(self.make().type_attr(ty))
    }

    /// The attributes of one parameter, argument or result of `owner`.
    pub(super) fn parameter_attributes(
        &mut self,
        before: Before,
        owner: &mut Operation,
    ) -> Built<Attributes> {
        let mut attributes = Attributes::new();
        loop {
            if self.input.peek() == b'"' {
                // These belong to front ends and back ends.
                self.quoted_attribute()?;
                continue;
            }
            let keyword = self.input.peek_word();
            let Some((name, argument)) = syntax_of(keyword) else {
                let is_attribute = match before {
                    _ if keyword.is_empty() || keyword == "addrspace" => false,
                    Before::Type => !types::is_type_keyword(keyword) && self.precedes_type()?,
                    Before::Value => false,
                    Before::Name => true,
                };
                if !is_attribute {
                    return Ok(attributes);
                }
                self.unknown_attribute(&mut owner.unsupported)?;
                continue;
            };
            self.input.advance(keyword.len());
            match (argument, self.attribute_argument(argument)?) {
                (Argument::Captures, value) if value.as_dialect().is_none() => {
                    set(&mut attributes, "llvm.nocapture", value);
                }
                (_, value) => set(&mut attributes, name, value),
            }
        }
    }

    /// Whether the unknown keyword that comes next is followed by more than a name, and so is not
    /// itself the type.
    fn precedes_type(&self) -> Built<bool> {
        let mut ahead = self.input;
        ahead.skip()?;
        Ok(ahead.peek() != b'@')
    }

    /// Passes over a keyword and any argument of it, and notes it as `unsupported`.
    pub(super) fn unknown_attribute(&mut self, unsupported: &mut Option<Name>) -> Built<()> {
        let keyword = self.input.word("an attribute")?;
        unsupported.get_or_insert_with(|| keyword.into());
        if self.input.peek() == b'(' {
            self.input.skip()?;
        }
        Ok(())
    }

    /// `"key"` or `"key"="value"`.
    pub(super) fn quoted_attribute(&mut self) -> Built<(Attr, Option<Attr>)> {
        let key = self.string_attribute()?;
        let has_value = self.input.eat(b'=');
        let value = has_value.then(|| self.string_attribute()).transpose()?;
        Ok((key, value))
    }

    fn attribute_argument(&mut self, argument: Argument) -> Built<Attr> {
        let has_parentheses = self.input.peek() == b'(';
        match argument {
            Argument::Integer | Argument::OptionalInteger if has_parentheses => {
                self.in_parentheses(Self::integer_attribute)
            }
            Argument::Integer => self.integer_attribute(),
            Argument::None | Argument::OptionalInteger => Ok(self.make().unit()),
            Argument::Type => self.in_parentheses(Self::type_attribute),
            Argument::Range => self.in_parentheses(Self::range),
            Argument::FloatClasses => self.in_parentheses(Self::float_classes),
            Argument::Captures => self.in_parentheses(Self::captures),
            Argument::Intervals => {
                self.input.expect(b'(')?;
                let intervals = self.list_until(b')', Self::pair_of_integers)?;
                Ok(self.make().dense_array(64, intervals.as_flattened()))
            }
        }
    }

    /// `i8 0, 10`.
    fn range(&mut self) -> Built<Attr> {
        let before = self.input;
        let start = self.typed_constant()?;
        self.input.expect(b',')?;
        let end = self.constant(start.ty.clone())?;
        constant_range(self.make(), &start, &end).ok_or_else(|| before.expected("two integers"))
    }

    /// `nan pinf`, or the mask as a number.
    fn float_classes(&mut self) -> Built<Attr> {
        match self.flag_bits(&FLOAT_CLASSES) {
            0 => self.integer_attribute(),
            mask => Ok(self.make().integer(64, mask)),
        }
    }

    /// `address, ret: address, provenance`. It gives the unit attribute if nothing is captured.
    fn captures(&mut self) -> Built<Attr> {
        let mut other = Vec::new();
        let mut returned = None;
        loop {
            if self.input.eat_word("ret") {
                self.input.expect(b':')?;
                returned = Some(Vec::new());
            }
            let components = returned.as_mut().unwrap_or(&mut other);
            match self.input.eat_any(&CAPTURE_COMPONENTS) {
                Some("none") => {}
                Some(component) => components.push(self.make().keyword(component)),
                None => return Err(self.input.unknown("component of a capture")),
            }
            if !self.input.eat(b',') {
                break;
            }
        }
        let returned = returned.unwrap_or_else(|| other.clone());
        let make = self.make();
        if other.is_empty() && returned.is_empty() {
            return Ok(make.unit());
        }
        let entries = [("other", make.array(other)), ("ret", make.array(returned))];
        Ok(keyed(make, "llvm.captures", entries))
    }
}
