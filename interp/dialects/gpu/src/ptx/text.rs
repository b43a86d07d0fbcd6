//! From the text of inline PTX to statements whose registers and labels are numbers.

use mliri_machine::stop::{Result, Stop, require};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use super::operands::Operand;
use crate::hardware::registers::Register;

const MAX_REGISTERS: usize = 1 << 14;

pub(super) struct Statement {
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

struct Reader<'t> {
    rest: &'t str,
    /// The register of each `$n`.
    bound: Vec<usize>,
    registers: usize,
    scopes: Vec<Scope<'t>>,
    statements: Vec<Statement>,
}

/// Gives the statements, and how many registers they need.
pub(super) fn read(code: &str, bound: Vec<usize>) -> Result<(Vec<Statement>, usize)> {
    let code = code.replace("${:uid}", "0").replace("$$", "$");
    let registers = bound.len() + 1;
    let mut reader = Reader {
        rest: &code,
        bound,
        registers,
        scopes: vec![Scope::default()],
        statements: Vec::new(),
    };
    if reader.all().is_none() {
        let excerpt: String = reader
            .rest
            .chars()
            .take(40)
            .take_while(|&next| next != '\n')
            .collect();
        let place = if excerpt.is_empty() {
            "at its end".into()
        } else {
            format!("before `{excerpt}`")
        };
        return Err(Stop::unsupported(format!(
            "inline assembly that cannot be read as PTX, {place}"
        )));
    }
    Ok((reader.statements, reader.registers))
}

fn literal(word: &str, is_negative: bool) -> Option<Operand> {
    let real = |value: f64| Operand::Real(Number::from_f32(value as f32), Number::from_f64(value));
    let (prefix, digits) = word.split_at_checked(2).unwrap_or(("", ""));
    let integer = |digits: &str, radix| {
        let value = u64::from_str_radix(digits.trim_end_matches('U'), radix).ok()?;
        Some(Operand::Integer(if is_negative {
            value.wrapping_neg()
        } else {
            value
        }))
    };
    match prefix {
        "0f" | "0F" => {
            let value = f32::from_bits(
                u32::from_str_radix(digits, 16).ok()? ^ u32::from(is_negative) << 31,
            );
            Some(Operand::Real(
                Number::from_f32(value),
                Number::from_f64(value.into()),
            ))
        }
        "0d" | "0D" => Some(real(f64::from_bits(
            u64::from_str_radix(digits, 16).ok()? ^ u64::from(is_negative) << 63,
        ))),
        "0x" | "0X" => integer(digits, 16),
        "0b" | "0B" => integer(digits, 2),
        _ if word.contains(['.', 'e', 'E']) => word
            .parse::<f64>()
            .ok()
            .map(|magnitude| real(if is_negative { -magnitude } else { magnitude })),
        _ => integer(word, if word.starts_with('0') { 8 } else { 10 }),
    }
}

impl<'t> Reader<'t> {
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

    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        require(self.eat(token))
    }

    /// A name, a number, or an instruction with its modifiers.
    fn word(&mut self) -> Option<&'t str> {
        self.skip_blanks();
        let bytes = self.rest.as_bytes();
        let mut end = 0;
        loop {
            end += match &bytes[end..] {
                [b':', b':', ..] => 2,
                [next, ..] if next.is_ascii_alphanumeric() || b"_$%.".contains(next) => 1,
                _ => break,
            };
        }
        let word;
        (word, self.rest) = self.rest.split_at(end);
        (end > 0).then_some(word)
    }

    fn all(&mut self) -> Option<()> {
        loop {
            if self.eat("{") {
                self.scopes.push(Scope::default());
            } else if self.eat("}") {
                let unresolved = self.close_scope()?;
                self.scopes.last_mut()?.branches.extend(unresolved);
            } else if self.rest.is_empty() {
                return (self.close_scope()?.is_empty() && self.scopes.is_empty()).then_some(());
            } else if !self.eat(";") {
                self.statement()?;
            }
        }
    }

    /// Gives the branches that leave it.
    fn close_scope(&mut self) -> Option<Vec<(usize, &'t str)>> {
        let Scope {
            labels,
            mut branches,
            ..
        } = self.scopes.pop()?;
        branches.iter().for_each(|&(branch, label)| {
            self.statements[branch].target = labels.get(label).copied()
        });
        branches.retain(|(_, label)| !labels.contains_key(label));
        Some(branches)
    }

    fn statement(&mut self) -> Option<()> {
        let guard = if self.eat("@") {
            Some(self.scalar()?)
        } else {
            None
        };
        let name = self.word()?;
        let number = self.statements.len();
        if name.starts_with(".reg") {
            return self.declaration();
        }
        if name == ".pragma" {
            self.rest = self.rest.split_once(';')?.1;
            return Some(());
        }
        if self.eat(":") {
            self.scopes.last_mut()?.labels.insert(name, number);
            return Some(());
        }
        let mut operands = Vec::new();
        if matches!(name, "bra" | "bra.uni") {
            let label = self.word()?;
            self.scopes.last_mut()?.branches.push((number, label));
        } else if !self.eat(";") && !self.rest.is_empty() {
            operands = self.list(Self::operand)?;
            (self.eat(";") || self.rest.is_empty()).then_some(())?;
        }
        self.statements.push(Statement {
            guard,
            name: name.into(),
            operands,
            target: None,
            carry: self.bound.len(),
        });
        Some(())
    }

    /// `.b32 a, b<4>`, after `.reg`.
    fn declaration(&mut self) -> Option<()> {
        self.skip_blanks();
        if self.rest.starts_with('.') {
            self.word().filter(|ty| !ty.starts_with(".v"))?;
        }
        let names = self.list(|reader| {
            let name = reader.word()?;
            if !reader.eat("<") {
                return Some((name, None));
            }
            let count = reader.word()?.parse::<usize>().ok()?;
            reader.expect(">").map(|()| (name, Some(count)))
        })?;
        for (name, count) in names {
            for index in 0..count.unwrap_or(1) {
                let name = if count.is_some() {
                    format!("{name}{index}")
                } else {
                    name.to_owned()
                };
                self.scopes
                    .last_mut()?
                    .registers
                    .insert(name, self.registers);
                self.registers += 1;
                require(self.registers <= MAX_REGISTERS)?;
            }
        }
        Some(())
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn vector(&mut self) -> Option<Vec<Operand>> {
        let items = self.list(Self::scalar)?;
        self.expect("}").map(|()| items)
    }

    fn operand(&mut self) -> Option<Operand> {
        if self.eat("{") {
            return self.vector().map(Operand::Vector);
        }
        if self.eat("[") {
            let base = Box::new(self.scalar()?);
            let has_offset = self.eat("+") || self.rest.starts_with('-');
            let offset = Box::new(if has_offset {
                self.scalar()?
            } else {
                Operand::Integer(0)
            });
            let coordinates = if self.eat(",") {
                self.expect("{").and_then(|()| self.vector())?
            } else {
                Vec::new()
            };
            return self.expect("]").map(|()| Operand::Address {
                base,
                offset,
                coordinates,
            });
        }
        let first = self.scalar()?;
        Some(if self.eat("|") {
            Operand::Vector(vec![first, self.scalar()?])
        } else {
            first
        })
    }

    fn scalar(&mut self) -> Option<Operand> {
        let is_inverted = self.eat("!");
        let is_negative = self.eat("-");
        let before = self.rest;
        let operand = if self.eat("${") {
            let (inside, rest) = self.rest.split_once('}')?;
            self.rest = rest;
            self.named(&format!("${}", inside.split(':').next()?))
        } else {
            match self.word()? {
                word if word.starts_with(|first: char| first.is_ascii_digit()) => {
                    literal(word, is_negative)
                }
                word => self.named(word).filter(|_| !is_negative),
            }
        };
        if operand.is_none() {
            self.rest = before;
        }
        operand.map(|operand| {
            if is_inverted {
                Operand::Not(operand.into())
            } else {
                operand
            }
        })
    }

    fn named(&self, name: &str) -> Option<Operand> {
        let bound = || {
            self.bound
                .get(name.strip_prefix('$')?.parse::<usize>().ok()?)
        };
        let special = || {
            let name = name
                .strip_prefix('%')?
                .trim_start_matches('%')
                .replace('_', ".");
            Register::all()
                .find(|(known, _)| *known == name)
                .map(|(_, register)| Operand::Special(register))
        };
        match self
            .scopes
            .iter()
            .rev()
            .find_map(|scope| scope.registers.get(name))
            .or_else(bound)
        {
            Some(&register) => Some(Operand::Register(register)),
            None if name == "_" => Some(Operand::Sink),
            None if name == "WARP_SZ" => Some(Operand::Integer(32)),
            None => special(),
        }
    }
}
