//! Operands, resolved against the declarations, and reading and writing their lanes.

use mliri_ir::dxsa::{self, Operand};
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_semantics::direct3d::{self, Class};
use mliri_semantics::{Cause, Env, Word};

use super::declarations::{Array, Declarations, INPUTS};
use super::memory::View;
use super::shader::Shader;

/// A literal plus one lane of a register, wrapping.
pub(super) struct Index {
    pub offset: u32,
    pub register: Option<Box<Source>>,
}

/// A `cb`, `t`, `u` or `g`.
pub(super) struct Memory {
    /// In [`Declarations::resources`].
    pub resource: usize,
    /// Of the register within a range.
    pub number: Option<Index>,
}

/// Where the four lanes of an operand lie.
pub(super) enum Place {
    /// The position of lane x among the thread's registers.
    Register(u32),
    /// An element of an `x`.
    Element(Array, Index),
    Immediate([u32; 4]),
    /// An element of a `cb`.
    Constant(Memory, Index),
    /// An element of the `icb`.
    ImmediateConstant(Index),
}

pub(super) struct Source {
    pub place: Place,
    pub swizzle: [u8; 4],
    is_absolute: bool,
    is_negated: bool,
}

pub(super) struct Destination {
    /// `None` for `null`, whose mask is empty.
    pub place: Option<Place>,
    pub mask: u8,
}

pub(super) const IN_ORDER: [u8; 4] = [0, 1, 2, 3];

/// The lanes of a mask.
#[inline]
pub(super) fn lanes(mut mask: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if mask == 0 {
            return None;
        }
        let lane = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(lane)
    })
}

fn literal(index: &dxsa::Index) -> Option<u32> {
    match index.register {
        Some(_) => None,
        None => u32::try_from(index.offset).ok(),
    }
}

/// The `N` of `kind<N>`.
pub(super) fn literal_index(operand: &Operand) -> Option<u32> {
    match &operand.indices[..] {
        [only] => literal(only),
        _ => None,
    }
}

fn undeclared(operand: &Operand) -> Stop {
    let number = operand
        .indices
        .first()
        .map(|index| index.offset.to_string())
        .unwrap_or_default();
    Stop::invalid(format!(
        "the register {}{number} is not declared",
        operand.kind
    ))
}

fn misindexed(operand: &Operand) -> Stop {
    Stop::invalid(format!(
        "a register of the kind `{}` does not take these indices",
        operand.kind
    ))
}

impl Declarations {
    fn index(&self, index: &dxsa::Index) -> Result<Index> {
        if !(i32::MIN.into()..=u32::MAX.into()).contains(&index.offset) {
            return Err(Stop::invalid(format!(
                "the index {} does not fit in 32 bits",
                index.offset
            )));
        }
        let register = match &index.register {
            Some(register) => Some(Box::new(self.source(register, Class::Integer)?)),
            None => None,
        };
        Ok(Index {
            offset: index.offset as u32,
            register,
        })
    }

    /// Also gives the indices after those that name the register.
    fn memory_and_rest<'o>(&self, operand: &'o Operand) -> Result<(Memory, &'o [dxsa::Index])> {
        let [id, rest @ ..] = &operand.indices[..] else {
            return Err(misindexed(operand));
        };
        let Some(id) = literal(id) else {
            return Err(Stop::unsupported(
                "a resource that is chosen through an interface",
            ));
        };
        let Some(resource) = self.find(operand.kind, id) else {
            return Err(undeclared(operand));
        };
        let (number, rest) = match rest {
            _ if !self.resources[resource].is_ranged => (None, rest),
            [number, rest @ ..] => (Some(self.index(number)?), rest),
            [] => return Err(misindexed(operand)),
        };
        Ok((Memory { resource, number }, rest))
    }

    /// A register of one of these kinds.
    pub fn memory(&self, operand: &Operand, kinds: &[&str]) -> Result<Memory> {
        if !kinds.contains(&operand.kind) {
            return Err(Stop::invalid(format!(
                "the memory must be {}, not {}",
                kinds.join(" or "),
                operand.kind
            )));
        }
        match self.memory_and_rest(operand)? {
            (memory, []) => Ok(memory),
            _ => Err(misindexed(operand)),
        }
    }

    fn place(&self, operand: &Operand) -> Result<Place> {
        Ok(match (operand.kind, &operand.indices[..]) {
            ("l" | "d", _) => Place::Immediate(operand.words),
            ("r", _) => {
                let number = literal_index(operand).ok_or_else(|| misindexed(operand))?;
                if number >= self.temps.len {
                    return Err(undeclared(operand));
                }
                Place::Register(self.temps.first + 4 * number)
            }
            ("x", [id, element]) => {
                let id = literal(id).ok_or_else(|| misindexed(operand))?;
                let array = self.arrays.get(&id).ok_or_else(|| undeclared(operand))?;
                Place::Element(*array, self.index(element)?)
            }
            ("cb", _) => match self.memory_and_rest(operand)? {
                (memory, [element]) => Place::Constant(memory, self.index(element)?),
                _ => return Err(misindexed(operand)),
            },
            ("icb", [element]) if self.constants.is_some() => {
                Place::ImmediateConstant(self.index(element)?)
            }
            ("icb", [_]) => return Err(Stop::invalid("the register icb is not declared")),
            ("x" | "icb", _) => return Err(misindexed(operand)),
            ("cycleCounter" | "thisPtr", _) => {
                return Err(Stop::unsupported(format!("the register {}", operand.kind)));
            }
            (kind, _) => match INPUTS.iter().position(|&input| input == kind) {
                Some(input) if self.inputs.contains(&kind) => Place::Register(4 * input as u32),
                Some(_) => return Err(undeclared(operand)),
                None => {
                    return Err(Stop::invalid(format!(
                        "a compute shader declares no value in a `{kind}`"
                    )));
                }
            },
        })
    }

    pub fn source(&self, operand: &Operand, class: Class) -> Result<Source> {
        if operand.is_absolute && class == Class::Integer {
            return Err(Stop::invalid(
                "an integer source cannot take the modifier |…|",
            ));
        }
        Ok(Source {
            place: self.place(operand)?,
            swizzle: operand.swizzle.unwrap_or(IN_ORDER),
            is_absolute: operand.is_absolute,
            is_negated: operand.is_negated,
        })
    }

    pub fn destination(&self, operand: &Operand) -> Result<Destination> {
        match operand.kind {
            "null" => Ok(Destination {
                place: None,
                mask: 0,
            }),
            "r" | "x" => Ok(Destination {
                place: Some(self.place(operand)?),
                mask: operand.mask.unwrap_or(0xF),
            }),
            kind => Err(Stop::invalid(format!(
                "a destination must be r, x or null; {kind} cannot be declared as one"
            ))),
        }
    }
}

#[inline]
fn defined(word: Word, what: &str) -> Result<u32> {
    if word.is_defined() {
        Ok(word.bits as u32)
    } else {
        Err(Stop::not_defined(what, word.as_poison()))
    }
}

/// What Direct3D calls an undefined result.
pub(super) fn undefined(cx: &OpContext<'_>) -> Word {
    Word::poison(cx.env.poison(Cause::ShaderAccess))
}

impl Index {
    #[inline]
    pub fn value(&self, cx: &mut OpContext<'_>, shader: &Shader) -> Result<u32> {
        let Some(register) = &self.register else {
            return Ok(self.offset);
        };
        let in_register = register.integer(cx, shader, 0, "the index")?;
        Ok(in_register.wrapping_add(self.offset))
    }
}

impl Source {
    /// A lane after the swizzle, with no modifier.
    #[inline(always)]
    fn plain(&self, cx: &mut OpContext<'_>, shader: &Shader, lane: usize) -> Result<Word> {
        let lane = usize::from(self.swizzle[lane]);
        match &self.place {
            Place::Register(first) => Ok(cx.registers()[*first as usize + lane]),
            Place::Immediate(words) => Ok(Word::defined(words[lane].into())),
            _ => self.indexed(cx, shader, lane),
        }
    }

    fn indexed(&self, cx: &mut OpContext<'_>, shader: &Shader, lane: usize) -> Result<Word> {
        Ok(match &self.place {
            Place::Element(array, index) => match index.value(cx, shader)? {
                index if index < array.len && lane < array.components.into() => {
                    cx.registers()[(array.first + 4 * index) as usize + lane]
                }
                _ => undefined(cx),
            },
            // §7.5: what lies past the data reads as 0.
            Place::Constant(memory, index) => {
                let offset = 16 * u64::from(index.value(cx, shader)?) + 4 * lane as u64;
                View::of(cx, shader, memory)?.read(cx, offset)?
            }
            Place::ImmediateConstant(index) => {
                let position = 4 * u64::from(index.value(cx, shader)?) + lane as u64;
                let position = usize::try_from(position).unwrap_or(usize::MAX);
                let words = shader.declarations.constants.as_deref().unwrap_or_default();
                Word::defined(words.get(position).map_or(0, |&word| word.into()))
            }
            Place::Register(_) | Place::Immediate(_) => undefined(cx),
        })
    }

    /// Lane number `unit` after the swizzle and the modifiers, or for a double the pair with that
    /// number.
    #[inline(always)]
    pub fn read(
        &self,
        cx: &mut OpContext<'_>,
        shader: &Shader,
        class: Class,
        unit: usize,
    ) -> Result<Word> {
        let word = if class == Class::Double {
            self.double(cx, shader, unit)?
        } else {
            self.plain(cx, shader, unit)?
        };
        Ok(self.modify(word, class, &mut cx.env))
    }

    #[inline(always)]
    pub fn modify(&self, word: Word, class: Class, env: &mut Env) -> Word {
        class.source(word, self.is_absolute, self.is_negated, env)
    }

    fn double(&self, cx: &mut OpContext<'_>, shader: &Shader, unit: usize) -> Result<Word> {
        let low = self.plain(cx, shader, 2 * unit)?;
        let high = self.plain(cx, shader, 2 * unit + 1)?;
        Ok(direct3d::join(low, high))
    }

    /// A lane that must be well defined, which a fault calls `what`.
    pub fn integer(
        &self,
        cx: &mut OpContext<'_>,
        shader: &Shader,
        lane: usize,
        what: &str,
    ) -> Result<u32> {
        defined(self.read(cx, shader, Class::Integer, lane)?, what)
    }
}

/// Where a result goes, once its index is known.
#[derive(Clone, Copy, Default)]
pub(super) struct Target {
    first: usize,
    mask: u8,
}

impl Destination {
    #[inline(always)]
    pub fn locate(&self, cx: &mut OpContext<'_>, shader: &Shader) -> Result<Target> {
        match &self.place {
            Some(Place::Register(first)) => Ok(Target {
                first: *first as usize,
                mask: self.mask,
            }),
            Some(Place::Element(array, index)) => {
                self.locate_element(*array, index.value(cx, shader)?)
            }
            _ => Ok(Target::default()),
        }
    }

    fn locate_element(&self, array: Array, index: u32) -> Result<Target> {
        if index >= array.len {
            let message = format!("a write to element {index} of an x array of {}", array.len);
            return Err(Stop::ub(Ub::OutOfBounds, message));
        }
        let missing_lanes = 0b1111 << array.components;
        Ok(Target {
            first: (array.first + 4 * index) as usize,
            mask: self.mask & !missing_lanes,
        })
    }
}

impl Target {
    #[inline]
    pub fn write(self, cx: &mut OpContext<'_>, words: &[Word; 4]) {
        let registers = cx.registers();
        for lane in lanes(self.mask) {
            registers[self.first + lane] = words[lane];
        }
    }
}
