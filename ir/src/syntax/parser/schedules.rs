//! Transform schedules, which say how to compile a file and not what it computes. Each outermost
//! `transform` op is kept by name only, so that the many ops inside it need no syntax.

use super::{Parsed, Parser};

const PREFIX: &str = "transform.";

impl<'s> Parser<'s> {
    pub(super) fn sees_schedule(&self) -> bool {
        matches!(self.peek(), b't' | b'"')
            && self.text[self.at..]
                .trim_start_matches('"')
                .starts_with(PREFIX)
    }

    /// Gives the name of the op. It ends where a line outside its brackets starts with something that cannot continue it.
    pub(super) fn skip_schedule(&mut self, start: usize) -> Parsed<&'s str> {
        let name = self.text[self.at..].trim_start_matches('"');
        let name = &name[..name
            .find(|c: char| !(c.is_ascii_alphanumeric() || "._".contains(c)))
            .unwrap_or(name.len())];
        let mut depth = 0_usize;
        loop {
            match self.peek() {
                _ if self.at_end() => {
                    return Err(self.error_at(start, "the input ends inside this transform op"));
                }
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            match self.peek() {
                b'"' => drop(self.string()?),
                _ => self.advance(
                    self.run(self.at + 1, |byte| {
                        byte.is_ascii_alphanumeric() || !byte.is_ascii()
                    }) - self.at,
                ),
            }
            let continues = ["->", ":", "(", "{", ",", "attributes"]
                .iter()
                .any(|token| self.sees(token));
            let is_new_line = self.text[self.end..self.at].contains('\n');
            if depth == 0 && (self.at_end() || self.sees("}") || (is_new_line && !continues)) {
                return Ok(name);
            }
        }
    }
}
