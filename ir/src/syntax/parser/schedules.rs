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

    /// Skips an op and gives its name. It ends where a line outside its brackets starts with
    /// something that cannot continue it.
    pub(super) fn skip_op(&mut self, start: usize) -> Parsed<&'s str> {
        const CONTINUATIONS: [&str; 7] = ["->", ":", "(", "{", ",", "=", "attributes"];
        let rest = self.text[self.at..].trim_start_matches('"');
        let ends_name = |c: char| !(c.is_ascii_alphanumeric() || "._".contains(c));
        let name = rest.split(ends_name).next().unwrap_or(rest);
        let mut depth = 0_usize;
        loop {
            if self.at_end() {
                return Err(self.error_at(start, "the input ends inside this op"));
            }
            match self.peek() {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.skip_token()?;
            let continues = CONTINUATIONS.iter().any(|token| self.sees(token));
            let is_new_line = self.is_on_new_line();
            if depth == 0 && (self.at_end() || self.sees("}") || (is_new_line && !continues)) {
                return Ok(name);
            }
        }
    }

    /// Skips a string, or else one byte and the letters and digits after it.
    pub(super) fn skip_token(&mut self) -> Parsed<()> {
        if self.peek() == b'"' {
            return self.string().map(drop);
        }
        let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        let end = self.run(self.at + 1, is_in_word);
        self.advance(end - self.at);
        Ok(())
    }
}
