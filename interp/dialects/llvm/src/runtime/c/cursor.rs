//! Reading text byte by byte, and the parts of a format that `printf` and `scanf` share.

use mliri_machine::stop::{Stop, Ub};

use crate::platform::Platform;

/// A length modifier.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Length {
    Char,
    Short,
    #[default]
    Plain,
    /// `l`, `z`, `t` or `j`, with the width that the target gives to that integer.
    Long(u32),
    /// `ll` or `L`, which glibc takes for each other.
    Longest,
}

impl Length {
    pub fn integer_width(self) -> u32 {
        match self {
            Self::Char => 8,
            Self::Short => 16,
            Self::Plain => 32,
            Self::Long(width) => width,
            Self::Longest => 64,
        }
    }
}

/// The unread part of a format, or of the text that is scanned.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    /// Passes over the prefix if it is next, and says whether it was.
    pub fn eat(&mut self, prefix: &[u8]) -> bool {
        let rest = self.0.strip_prefix(prefix);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    pub fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn take_while(&mut self, holds: impl Fn(u8) -> bool) -> &'a [u8] {
        let count = self.0.iter().take_while(|&&byte| holds(byte)).count();
        let (taken, rest) = self.0.split_at(count);
        self.0 = rest;
        taken
    }

    /// A decimal number, which saturates.
    pub fn count(&mut self) -> Option<usize> {
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let append = |count: usize, digit: &u8| {
            count
                .saturating_mul(10)
                .saturating_add(usize::from(digit - b'0'))
        };
        (!digits.is_empty()).then(|| digits.iter().fold(0, append))
    }

    /// The `n$` that numbers an argument, counted from 0.
    pub fn position(&mut self) -> Option<usize> {
        let mut ahead = *self;
        let position = ahead.count()?.checked_sub(1).filter(|_| ahead.eat(b"$"))?;
        *self = ahead;
        Some(position)
    }

    pub fn length(&mut self, platform: Platform<'_>) -> Length {
        let (length, size) = match self.0 {
            [b'h', b'h', ..] => (Length::Char, 2),
            [b'h', ..] => (Length::Short, 1),
            [b'l', b'l', ..] => (Length::Longest, 2),
            [b'L' | b'q', ..] => (Length::Longest, 1),
            [b'l', ..] => (Length::Long(platform.long_width()), 1),
            [b'z' | b'Z' | b't', ..] => (Length::Long(platform.size_width()), 1),
            [b'j', ..] => (Length::Long(64), 1),
            _ => (Length::Plain, 0),
        };
        self.0 = &self.0[size..];
        length
    }
}

pub(super) fn invalid_format(fault: &str) -> Stop {
    Stop::ub(Ub::Precondition, format!("the format {fault}"))
}

pub(super) fn unknown_conversion(conversion: Option<u8>) -> Stop {
    match conversion {
        Some(byte) => invalid_format(&format!(
            "has the unknown conversion `%{}`",
            byte.escape_ascii()
        )),
        None => invalid_format("ends inside a conversion"),
    }
}
