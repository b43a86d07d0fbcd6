//! Enums and flag sets: their many spellings, and the one that a module holds.

use std::fmt;
use std::sync::OnceLock;

use crate::uniqued::{Attr, AttrKind, Interner};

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
        Self {
            form: Form::Integer { width },
            cases,
            is_flags: false,
        }
    }

    /// Held as `#{name}<case>`.
    pub const fn attribute(name: &'static str, cases: &'static str) -> Self {
        Self {
            form: Form::Attribute { name },
            cases,
            is_flags: false,
        }
    }

    /// The values are bit masks, and may be combined.
    pub const fn flags(self) -> Self {
        Self {
            is_flags: true,
            ..self
        }
    }

    fn cases(&self) -> impl Iterator<Item = (&'static str, i64)> {
        let mut value = -1;
        self.cases.split_ascii_whitespace().map(move |case| {
            let name_len = case.bytes().take_while(|&byte| byte != b'=').count();
            let given = case
                .get(name_len + "=".len()..)
                .and_then(|digits| digits.parse().ok());
            value = given.unwrap_or(value + 1);
            (&case[..name_len], value)
        })
    }

    pub fn value_of_case(&self, word: &str) -> Option<i64> {
        self.cases()
            .find(|&(name, _)| name == word)
            .map(|(_, value)| value)
    }

    pub fn case_of_value(&self, value: i64) -> Option<&'static str> {
        self.cases()
            .find(|&(_, case)| case == value)
            .map(|(name, _)| name)
    }
}

struct Case {
    name: &'static str,
    value: i64,
    /// As the module holds it.
    attr: OnceLock<Attr>,
}

/// An [`Enum`] as one attribute of one row of a module has it.
pub(crate) struct Cases {
    declared: &'static Enum,
    /// Listed when first needed: most ops that could have a calling convention have none.
    list: OnceLock<Vec<Case>>,
}

impl Cases {
    pub fn new(declared: &'static Enum) -> Self {
        Self {
            declared,
            list: OnceLock::new(),
        }
    }

    pub fn are_flags(&self) -> bool {
        self.declared.is_flags
    }

    fn list(&self) -> &[Case] {
        let case = |(name, value)| Case {
            name,
            value,
            attr: OnceLock::new(),
        };
        self.list
            .get_or_init(|| self.declared.cases().map(case).collect())
    }

    pub fn value_of(&self, word: &[u8]) -> Option<i64> {
        let is_it = |case: &&Case| {
            case.name.len() == word.len() && case.name.bytes().eq(word.iter().copied())
        };
        self.list().iter().find(is_it).map(|case| case.value)
    }

    /// The value that `attr` stands for, in any spelling. A number is none if MLIR prints the cases
    /// by name, since it is then free to renumber them.
    fn value(&self, attr: &Attr) -> Option<i64> {
        let word = |attr: &Attr| match attr.kind() {
            AttrKind::Keyword(word) => self.value_of(word.as_bytes()),
            AttrKind::String(word) => self.value_of(word),
            // Cases such as `f16` and `true` have been read as types and numbers.
            _ => self.value_of(attr.to_string().as_bytes()),
        };
        match (attr.kind(), self.declared.form) {
            (AttrKind::Number { ty, .. }, Form::Integer { .. }) if ty.float_format().is_none() => {
                attr.as_i64().filter(|&value| self.admits(value))
            }
            (AttrKind::Dialect(item), Form::Attribute { name }) if *item.name != *name => None,
            (AttrKind::Dialect(item), _) if self.are_flags() || item.parameters.len() == 1 => item
                .parameters
                .iter()
                .try_fold(0, |value, parameter| Some(value | word(&parameter.value)?)),
            (AttrKind::String(_) | AttrKind::Keyword(_), _) => word(attr),
            _ => None,
        }
    }

    /// Whether `value` is a case, or a combination of flags.
    fn admits(&self, value: i64) -> bool {
        let mut values = self.list().iter().map(|case| case.value);
        if self.are_flags() {
            let all_flags = values.fold(0, |all, flag| all | flag);
            value & !all_flags == 0
        } else {
            values.any(|case| case == value)
        }
    }

    /// The spelling that a module holds.
    pub fn attr(&self, make: &mut Interner, value: i64) -> Attr {
        if let Some(case) = self.list().iter().find(|case| case.value == value) {
            let attr = case.attr.get_or_init(|| self.spell(make, value, [case]));
            return attr.clone();
        }
        let is_set = |flag: &&Case| flag.value.count_ones() == 1 && value & flag.value != 0;
        self.spell(make, value, self.list().iter().filter(is_set))
    }

    /// Makes the attribute for `value`, which is the combination of `cases`.
    fn spell<'c>(
        &self,
        make: &mut Interner,
        value: i64,
        cases: impl IntoIterator<Item = &'c Case>,
    ) -> Attr {
        match self.declared.form {
            Form::Integer { width } => make.integer(width, value),
            Form::Attribute { name } => {
                let words: Vec<_> = cases
                    .into_iter()
                    .map(|case| make.keyword(case.name))
                    .collect();
                make.dialect_attr(name, words)
            }
        }
    }

    /// `attr` as a module holds it, or `None` if it is no case.
    pub fn normalize(&self, make: &mut Interner, attr: &Attr) -> Option<Attr> {
        Some(self.attr(make, self.value(attr)?))
    }
}

impl fmt::Display for Cases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.list().iter().map(|case| case.name).collect();
        write!(f, "one of {}", names.join(", "))
    }
}
