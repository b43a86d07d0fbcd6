//! From the text of inline PTX to statements whose registers and labels are numbers.

use mliri_machine::stop::{Result, Stop};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use super::operands::Operand;
use crate::hardware::WARP_SIZE;
use crate::hardware::registers::Register;

const MAX_REGISTERS: usize = 1 << 14;

pub(super) struct Statement {
    /// `@p`: the statement runs only if this holds.
    pub guard: Option<Operand>,
    /// With its modifiers.
    pub name: String,
    pub operands: Vec<Operand>,
    /// Where a `bra` goes.
    pub target: Option<usize>,
    /// The register that holds the carry flag.
    pub carry: usize,
}

/// What one pair of braces declares.
#[derive(Default)]
struct Scope<'t> {
    registers: FxHashMap<String, usize>,
    labels: FxHashMap<&'t str, usize>,
    /// The branches inside whose labels are still to be found.
    branches: Vec<(usize, &'t str)>,
}

/// The text cannot be read as PTX from where the reader is.
struct Unreadable;

type Parsed<T = ()> = std::result::Result<T, Unreadable>;

struct Reader<'t> {
    /// The text that has not been read.
    rest: &'t str,
    /// The register of each `$n`. The one after them holds the carry flag.
    bound: Vec<usize>,
    register_count: usize,
    /// Those that are open, outermost first.
    scopes: Vec<Scope<'t>>,
    statements: Vec<Statement>,
}

/// Gives the statements, and how many registers they need.
pub(super) fn read(code: &str, bound: Vec<usize>) -> Result<(Vec<Statement>, usize)> {
    let code = code.replace("${:uid}", "0").replace("$$", "$");
    let mut reader = Reader {
        rest: &code,
        register_count: bound.len() + 1,
        bound,
        scopes: vec![Scope::default()],
        statements: Vec::new(),
    };
    match reader.program() {
        Ok(()) => Ok((reader.statements, reader.register_count)),
        Err(Unreadable) => Err(unreadable_before(reader.rest)),
    }
}

fn unreadable_before(rest: &str) -> Stop {
    let line = rest.chars().take_while(|&next| next != '\n');
    let excerpt: String = line.take(40).collect();
    let place = if excerpt.is_empty() {
        "at its end".into()
    } else {
        format!("before `{excerpt}`")
    };
    Stop::unsupported(format!(
        "inline assembly that cannot be read as PTX, {place}"
    ))
}

/// A number, whose word starts with a digit (PTX ISA, "Constants").
fn literal(word: &str, is_negative: bool) -> Option<Operand> {
    let integer = |digits: &str, radix| {
        let magnitude = u64::from_str_radix(digits.trim_end_matches('U'), radix).ok()?;
        let value = if is_negative {
            magnitude.wrapping_neg()
        } else {
            magnitude
        };
        Some(Operand::Integer(value))
    };
    let double = |magnitude: f64| {
        let value = if is_negative { -magnitude } else { magnitude };
        Operand::Real(Number::from_f32(value as f32), Number::from_f64(value))
    };
    let (prefix, digits) = word.split_at_checked(2).unwrap_or(("", ""));
    match prefix {
        "0f" | "0F" => {
            let magnitude = f32::from_bits(u32::from_str_radix(digits, 16).ok()?);
            let value = if is_negative { -magnitude } else { magnitude };
            let widened = Number::from_f64(value.into());
            Some(Operand::Real(Number::from_f32(value), widened))
        }
        "0d" | "0D" => {
            let bits = u64::from_str_radix(digits, 16).ok()?;
            Some(double(f64::from_bits(bits)))
        }
        "0x" | "0X" => integer(digits, 16),
        "0b" | "0B" => integer(digits, 2),
        _ if word.contains(['.', 'e', 'E']) => word.parse().ok().map(double),
        _ if word.starts_with('0') => integer(word, 8),
        _ => integer(word, 10),
    }
}

/// A register such as `%tid.x`.
fn special_register(name: &str) -> Option<Register> {
    // Inline assembly may double the `%`.
    let name = name.strip_prefix('%')?.trim_start_matches('%');
    let name = name.replace('_', ".");
    let (_, register) = Register::all().find(|(known, _)| *known == name)?;
    Some(register)
}

impl<'t> Reader<'t> {
    /// Skips white space and comments.
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, after)| after);
        }
    }

    /// Reads the token, if it is next.
    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        let Some(rest) = self.rest.strip_prefix(token) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) {
            Ok(())
        } else {
            Err(Unreadable)
        }
    }

    /// Gives the text before the next `end`, and reads that too.
    fn until(&mut self, end: char) -> Parsed<&'t str> {
        let (before, after) = self.rest.split_once(end).ok_or(Unreadable)?;
        self.rest = after;
        Ok(before)
    }

    /// A name, a number, or an instruction with its modifiers.
    fn word(&mut self) -> Parsed<&'t str> {
        self.skip_blanks();
        let bytes = self.rest.as_bytes();
        let mut length = 0;
        loop {
            length += match &bytes[length..] {
                // One colon ends a label, and two are part of a modifier.
                [b':', b':', ..] => 2,
                [next, ..] if next.is_ascii_alphanumeric() || b"_$%.".contains(next) => 1,
                _ => break,
            };
        }
        if length == 0 {
            return Err(Unreadable);
        }
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(word)
    }

    /// One item or more, with commas between them.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// There is none after a brace that closes nothing.
    fn innermost_scope(&mut self) -> Parsed<&mut Scope<'t>> {
        self.scopes.last_mut().ok_or(Unreadable)
    }

    fn program(&mut self) -> Parsed {
        loop {
            if self.eat("{") {
                self.scopes.push(Scope::default());
            } else if self.eat("}") {
                let unresolved = self.close_scope()?;
                self.innermost_scope()?.branches.extend(unresolved);
            } else if self.rest.is_empty() {
                break;
            } else if !self.eat(";") {
                self.statement()?;
            }
        }
        let unresolved = self.close_scope()?;
        let is_complete = unresolved.is_empty() && self.scopes.is_empty();
        if is_complete { Ok(()) } else { Err(Unreadable) }
    }

    /// Aims the branches to the scope's own labels, and gives the others.
    fn close_scope(&mut self) -> Parsed<Vec<(usize, &'t str)>> {
        let scope = self.scopes.pop().ok_or(Unreadable)?;
        let mut unresolved = Vec::new();
        for (branch, label) in scope.branches {
            match scope.labels.get(label) {
                Some(&target) => self.statements[branch].target = Some(target),
                None => unresolved.push((branch, label)),
            }
        }
        Ok(unresolved)
    }

    /// The last statement needs no semicolon.
    fn eat_end_of_statement(&mut self) -> bool {
        self.eat(";") || self.rest.is_empty()
    }

    /// An instruction, a directive or a label.
    fn statement(&mut self) -> Parsed {
        let mut guard = None;
        if self.eat("@") {
            guard = Some(self.scalar()?);
        }
        let name = self.word()?;
        let position = self.statements.len();
        if name.starts_with(".reg") {
            return self.declaration();
        }
        if name == ".pragma" {
            self.until(';')?;
            return Ok(());
        }
        if self.eat(":") {
            self.innermost_scope()?.labels.insert(name, position);
            return Ok(());
        }
        let mut operands = Vec::new();
        if matches!(name, "bra" | "bra.uni") {
            let label = self.word()?;
            self.innermost_scope()?.branches.push((position, label));
        } else if !self.eat_end_of_statement() {
            operands = self.list(Self::operand)?;
            if !self.eat_end_of_statement() {
                return Err(Unreadable);
            }
        }
        self.statements.push(Statement {
            guard,
            name: name.into(),
            operands,
            target: None,
            carry: self.bound.len(),
        });
        Ok(())
    }

    /// `.b32 a, b<4>`, after `.reg`. Registers that are vectors are not understood.
    fn declaration(&mut self) -> Parsed {
        self.skip_blanks();
        if self.rest.starts_with('.') && self.word()?.starts_with(".v") {
            return Err(Unreadable);
        }
        for (name, count) in self.list(Self::declared_name)? {
            match count {
                None => self.declare(name.to_owned())?,
                Some(count) => {
                    (0..count).try_for_each(|index| self.declare(format!("{name}{index}")))?;
                }
            }
        }
        Ok(())
    }

    /// `name`, or `name<count>` for so many registers with numbers after the name.
    fn declared_name(&mut self) -> Parsed<(&'t str, Option<usize>)> {
        let name = self.word()?;
        if !self.eat("<") {
            return Ok((name, None));
        }
        let count = self.word()?.parse().map_err(|_| Unreadable)?;
        self.expect(">")?;
        Ok((name, Some(count)))
    }

    fn declare(&mut self, name: String) -> Parsed {
        let register = self.register_count;
        if register >= MAX_REGISTERS {
            return Err(Unreadable);
        }
        self.innermost_scope()?.registers.insert(name, register);
        self.register_count += 1;
        Ok(())
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if self.eat("{") {
            return self.vector().map(Operand::Vector);
        }
        if self.eat("[") {
            return self.address();
        }
        let first = self.scalar()?;
        if self.eat("|") {
            return Ok(Operand::Vector(vec![first, self.scalar()?]));
        }
        Ok(first)
    }

    /// `a, b}`, after the opening brace.
    fn vector(&mut self) -> Parsed<Vec<Operand>> {
        let items = self.list(Self::scalar)?;
        self.expect("}")?;
        Ok(items)
    }

    /// `base + offset]` or `map, {coordinates}]`, after the opening bracket.
    fn address(&mut self) -> Parsed<Operand> {
        let base = self.scalar()?;
        let mut offset = Operand::Integer(0);
        if self.eat("+") || self.rest.starts_with('-') {
            offset = self.scalar()?;
        }
        let mut coordinates = Vec::new();
        if self.eat(",") {
            self.expect("{")?;
            coordinates = self.vector()?;
        }
        self.expect("]")?;
        Ok(Operand::Address {
            base: Box::new(base),
            offset: Box::new(offset),
            coordinates,
        })
    }

    fn scalar(&mut self) -> Parsed<Operand> {
        let is_inverted = self.eat("!");
        let is_negative = self.eat("-");
        let start = self.rest;
        let operand = if self.eat("${") {
            // In `${1:r}` the letter only says how LLVM prints the register.
            let inside = self.until('}')?;
            let number = inside.split_once(':').map_or(inside, |(number, _)| number);
            self.named(&format!("${number}"))
        } else {
            let word = self.word()?;
            if word.starts_with(|first: char| first.is_ascii_digit()) {
                literal(word, is_negative)
            } else {
                self.named(word).filter(|_| !is_negative)
            }
        };
        match operand {
            Some(operand) if is_inverted => Ok(Operand::Not(operand.into())),
            Some(operand) => Ok(operand),
            None => {
                // The report quotes the operand.
                self.rest = start;
                Err(Unreadable)
            }
        }
    }

    /// The register that the name has in the innermost scope that declares it, or else as `$n`.
    fn register(&self, name: &str) -> Option<usize> {
        let mut scopes = self.scopes.iter().rev();
        if let Some(&declared) = scopes.find_map(|scope| scope.registers.get(name)) {
            return Some(declared);
        }
        let number: usize = name.strip_prefix('$')?.parse().ok()?;
        self.bound.get(number).copied()
    }

    fn named(&self, name: &str) -> Option<Operand> {
        match self.register(name) {
            Some(register) => Some(Operand::Register(register)),
            None if name == "_" => Some(Operand::Sink),
            None if name == "WARP_SZ" => Some(Operand::Integer(WARP_SIZE.into())),
            None => special_register(name).map(Operand::Special),
        }
    }
}
