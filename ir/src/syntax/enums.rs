//! Enums and flag sets: their many spellings, and the one that a module holds.

use crate::attributes::{Attr, AttrKind};
use crate::intern::Interner;
use crate::parse::{Parsed, Parser};

#[derive(Clone, Copy)]
enum Form {
    Integer { width: u32 },
    Attribute { name: &'static str },
}

pub(crate) struct Enum {
    form: Form,
    /// `a b=4 c`: a case with no value follows the previous one, from 0.
    cases: &'static str,
    is_flags: bool,
}

impl Enum {
    /// Held as `3 : i{width}`.
    pub const fn integer(width: u32, cases: &'static str) -> Self {
        Self { form: Form::Integer { width }, cases, is_flags: false }
    }

    /// Held as `#{name}<case>`.
    pub const fn attribute(name: &'static str, cases: &'static str) -> Self {
        Self { form: Form::Attribute { name }, cases, is_flags: false }
    }

    /// The values are bit masks, and may be combined.
    pub const fn flags(self) -> Self {
        Self { is_flags: true, ..self }
    }

    fn cases(&self) -> impl Iterator<Item = (&'static str, i64)> {
        self.cases.split_ascii_whitespace().scan(-1, |value, case| {
            let name = &case[..case.bytes().position(|byte| byte == b'=').unwrap_or(case.len())];
            *value = case.get(name.len() + 1..).and_then(|given| given.parse().ok()).unwrap_or(*value + 1);
            Some((name, *value))
        })
    }

    pub fn value_of_case(&self, word: &str) -> Option<i64> {
        self.cases().find(|&(name, _)| name == word).map(|(_, value)| value)
    }

    pub fn case_of_value(&self, value: i64) -> Option<&'static str> {
        self.cases().find(|&(_, case)| case == value).map(|(name, _)| name)
    }

    /// The value that `attr` stands for, in any spelling.
    pub fn value(&self, attr: &Attr) -> Option<i64> {
        let word = |attr: &Attr| match attr.kind() {
            AttrKind::Keyword(word) => self.value_of_case(word),
            AttrKind::String(_) => self.value_of_case(attr.as_str()?),
            // Cases such as `f16` and `true` have been read as types and numbers.
            _ => self.value_of_case(&attr.to_string()),
        };
        match (attr.kind(), self.form) {
            (AttrKind::Number { ty, .. }, _) if ty.float_format().is_none() => {
                attr.as_i64().filter(|&value| match self.is_flags {
                    true => self.cases().fold(value, |rest, (_, mask)| rest & !mask) == 0,
                    false => self.case_of_value(value).is_some(),
                })
            }
            (AttrKind::Dialect(item), Form::Attribute { name }) if *item.name != *name => None,
            (AttrKind::Dialect(item), _) if self.is_flags || item.parameters.len() == 1 => {
                item.parameters.iter().try_fold(0, |value, parameter| Some(value | word(&parameter.value)?))
            }
            (AttrKind::String(_) | AttrKind::Keyword(_), _) => word(attr),
            _ => None,
        }
    }

    /// The spelling that a module holds.
    pub fn attr(&self, make: &mut Interner, value: i64) -> Attr {
        let name = match self.form {
            Form::Integer { width } => return make.integer(width, value),
            Form::Attribute { name } => name,
        };
        let words: Vec<_> = match self.case_of_value(value) {
            Some(word) => vec![make.keyword(word)],
            None => {
                let is_set = |&(_, mask): &(_, i64)| mask.count_ones() == 1 && value & mask != 0;
                self.cases().filter(is_set).map(|(word, _)| make.keyword(word)).collect()
            }
        };
        make.dialect_attr(name, words)
    }

    pub(super) fn describe(&self) -> String {
        format!("one of {}", self.cases().map(|(name, _)| name).collect::<Vec<_>>().join(", "))
    }

    /// Reads any custom spelling of the attribute `name`.
    pub fn parse(&self, parser: &mut Parser<'_>, name: &str) -> Parsed<Attr> {
        if parser.sees("#") {
            return parser.dialect_attribute(false);
        }
        let (bracketed, mut value) = (parser.eat("<"), 0);
        loop {
            let start = parser.mark();
            let case = match parser.peek() {
                b'"' => str::from_utf8(&parser.string()?).ok().and_then(|word| self.value_of_case(word)),
                _ => parser.word(name).ok().and_then(|word| self.value_of_case(word)),
            };
            value |= case.ok_or_else(|| {
                parser.rewind(start);
                parser.expected(format_args!("the {name}, {}", self.describe()))
            })?;
            if !(self.is_flags && (parser.eat("|") || (bracketed && parser.eat(",")))) {
                break;
            }
        }
        if bracketed {
            parser.expect(">")?;
        }
        Ok(self.attr(&mut parser.make, value))
    }
}
