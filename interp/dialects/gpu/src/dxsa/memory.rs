//! Accesses to buffers and group-shared memory, with Direct3D's rules for those that stray (§22.4.8
//! to §22.4.13).

use mliri_ir::dxsa::Operand;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Atomic, Ordering, Scope};
use mliri_machine::value::{Pointer, Value};
use mliri_semantics::direct3d::{Class, Function};
use mliri_semantics::{Env, Number, Word};

use super::declarations::{Declarations, Layout, Resource, SHARED_FENCE, UAV_FENCE};
use super::dispatch::{Bound, Buffer};
use super::registers::{Memory, Source, lanes, undefined};
use super::shader::Shader;

const ZERO: Word = Word::defined(0);

/// One register's memory, as the running thread sees it.
#[derive(Clone, Copy)]
pub(super) struct View<'s> {
    resource: &'s Resource,
    number: u32,
    buffer: Buffer,
}

impl<'s> View<'s> {
    #[inline]
    pub fn of(cx: &mut OpContext<'_>, shader: &'s Shader, memory: &Memory) -> Result<Self> {
        let number = match &memory.number {
            Some(index) => Some(index.value(cx, shader)?),
            None => None,
        };
        let resource = &shader.declarations.resources[memory.resource];
        let view = Self::numbered(cx, resource, number)?;
        if view.buffer.pointer.is_null() {
            view.warn_unbound(cx)?;
        }
        Ok(view)
    }

    /// `number` is that of a register within a range.
    #[inline]
    pub fn numbered(
        cx: &mut OpContext<'_>,
        resource: &'s Resource,
        number: Option<u32>,
    ) -> Result<Self> {
        let first = *resource.numbers.start();
        if resource.bytes > 0 {
            let pointer = cx.shared_memory((resource.op, 0), resource.bytes, 4)?;
            return Ok(Self {
                resource,
                number: first,
                buffer: Buffer {
                    pointer,
                    size: resource.bytes,
                    ..Buffer::default()
                },
            });
        }
        if let Some(number) = number {
            Self::check_number(resource, number)?;
        }
        let number = number.unwrap_or(first);
        let position = resource.first_view + (number - first) as usize;
        let bound = cx.known_state::<Bound>();
        let Some(&buffer) = bound.and_then(|Bound(buffers)| buffers.get(position)) else {
            return Err(Stop::invalid("a shader runs only as the entry point"));
        };
        Ok(Self {
            resource,
            number,
            buffer,
        })
    }

    fn check_number(resource: &Resource, number: u32) -> Result<()> {
        let (first, last) = resource.numbers.clone().into_inner();
        if !resource.numbers.contains(&number) {
            let message = format!(
                "{} is outside its declared range, {first} to {last}",
                resource.name(number)
            );
            return Err(Stop::ub(Ub::OutOfBounds, message));
        }
        if resource.bindable().nth((number - first) as usize).is_none() {
            let bindable = resource.bindable().count();
            return Err(Stop::limit(format!(
                "only the first {bindable} registers of a range can be bound"
            )));
        }
        Ok(())
    }

    /// Direct3D defines the outcome, but more likely an argument was forgotten.
    #[cold]
    fn warn_unbound(&self, cx: &mut OpContext<'_>) -> Result<()> {
        let name = self.name();
        let message = format!(
            "nothing is bound to {name}, so it reads as 0 and drops writes; \
             try --arg {name}=@FILE.npy"
        );
        cx.warn(Stop::ub(Ub::Precondition, message))
    }

    fn name(&self) -> String {
        self.resource.name(self.number)
    }

    fn is_shared(&self) -> bool {
        self.resource.bytes > 0
    }

    /// The pointer to the word at an offset, if all its bytes lie inside.
    #[inline]
    pub fn pointer(&self, offset: u64) -> Option<Pointer> {
        let is_inside = offset < self.buffer.size.saturating_sub(3);
        is_inside.then(|| self.buffer.pointer.offset(offset as i64))
    }

    /// The register with the time of the last barrier that fenced this kind of memory.
    pub fn fence(&self) -> usize {
        if self.is_shared() {
            SHARED_FENCE
        } else {
            UAV_FENCE
        }
    }

    /// A typed store writes a whole element, whatever its mask.
    pub fn words_to_store(&self, in_mask: usize) -> usize {
        if matches!(self.resource.layout, Layout::Typed { .. }) {
            self.buffer.components as usize
        } else {
            in_mask
        }
    }

    /// Takes a byte offset, or an index and the offset in its structure.
    #[inline(always)]
    pub fn window(self, first: u32, offset: u32) -> Result<Window<'s>> {
        let stride = u64::from(match self.resource.layout {
            Layout::Raw => {
                return Ok(Window {
                    view: self,
                    base: Some(0),
                    offset: first.into(),
                    stride: u64::MAX,
                });
            }
            Layout::Structured { stride } => stride,
            Layout::Typed { .. } => 4 * self.buffer.components,
            Layout::Opaque => return Err(opaque()),
        });
        let base = u64::from(first) * stride;
        let is_inside = base + stride <= self.buffer.size;
        Ok(Window {
            view: self,
            base: is_inside.then_some(base),
            offset: offset.into(),
            stride,
        })
    }

    /// A barrier orders accesses only if it fences their kind of memory.
    #[inline]
    fn fenced<T>(
        &self,
        cx: &mut OpContext<'_>,
        access: impl FnOnce(&mut OpContext<'_>) -> Result<T>,
    ) -> Result<T> {
        let time = cx.registers()[self.fence()].bits as u32;
        cx.as_of_barrier(time, access)
    }

    /// An aligned word, which may lie past the end.
    #[inline]
    pub fn read(&self, cx: &mut OpContext<'_>, offset: u64) -> Result<Word> {
        let Some(pointer) = self.pointer(offset) else {
            return Ok(if self.is_shared() {
                undefined(cx)
            } else {
                ZERO
            });
        };
        // §7.14.2: a load does not race with an atomic.
        self.fenced(cx, |cx| match self.resource.has_atomics {
            true => cx.atomically(Scope::Device, |cx| cx.memory.load_word(pointer, 32, 1)),
            false => cx.memory.load_tracked_word(pointer),
        })
    }

    /// §19.1.3.3: a component that the format of a bound buffer lacks is 0, or 1 for w.
    fn missing_component(&self, component: u8, is_float: bool) -> Word {
        const W: u8 = 3;
        if component != W || self.buffer.pointer.is_null() {
            return ZERO;
        }
        let one = if is_float { 1_f32.to_bits() } else { 1 };
        Word::defined(one.into())
    }

    /// `bufinfo`.
    pub fn len(&self) -> Result<u64> {
        Ok(match self.resource.layout {
            Layout::Raw => self.buffer.size,
            Layout::Structured { stride } => self.buffer.size / u64::from(stride),
            Layout::Typed { .. } => self.buffer.size / u64::from(4 * self.buffer.components),
            Layout::Opaque => return Err(opaque()),
        })
    }

    /// Adds to the counter. Gives the old value when it counts up, and the new one when it counts
    /// down.
    pub fn count(&self, cx: &mut OpContext<'_>, shader: &Shader, step: i32) -> Result<Word> {
        let stepped = |old: Word| Word::defined((old.bits as u32).wrapping_add_signed(step).into());
        let old = update(cx, shader, self.buffer.counter, |old, _| stepped(old))?;
        Ok(if step > 0 { old } else { stepped(old) })
    }
}

fn opaque() -> Stop {
    Stop::unsupported("an access to a texture, or to a buffer of normalised numbers")
}

/// Replaces a word atomically with what `new` makes of it, and gives the old one.
fn update(
    cx: &mut OpContext<'_>,
    shader: &Shader,
    pointer: Pointer,
    new: impl FnOnce(Word, &mut Env) -> Word,
) -> Result<Word> {
    let atomic = Atomic::new(Ordering::Relaxed, Scope::Device);
    let old = cx.atomic_update(pointer, &shader.word, atomic, |old, env| {
        let new = new(as_word(old)?, env);
        Ok(Number::from_word(32, new).into())
    })?;
    as_word(&old)
}

fn as_word(value: &Value) -> Result<Word> {
    Ok(value.number()?.word().unwrap_or_default())
}

/// The operands of a load, a store or an atomic that say which memory it accesses, and where.
pub(super) struct Address {
    pub memory: Memory,
    /// A byte offset, or an index and perhaps an offset in its structure. An atomic has both in one
    /// source.
    pub first: Source,
    pub second: Option<Source>,
}

/// Where an access starts.
pub(super) struct Window<'s> {
    view: View<'s>,
    /// Of the structure or element; `None` if that is past the end.
    base: Option<u64>,
    offset: u64,
    /// The size of the structure.
    stride: u64,
}

impl Window<'_> {
    /// The rule that an access of this many words breaks, unless Direct3D defines its outcome.
    #[inline]
    pub fn fault(&self, words: usize) -> Option<Ub> {
        let end = self.offset + 4 * words as u64;
        if !self.offset.is_multiple_of(4) {
            return Some(Ub::Misaligned);
        }
        let leaves_shared = || {
            self.view.is_shared()
                && self
                    .base
                    .is_none_or(|base| base + end > self.view.buffer.size)
        };
        (end > self.stride || leaves_shared()).then_some(Ub::OutOfBounds)
    }

    #[cold]
    fn refuse(&self, kind: Ub, words: usize) -> Stop {
        let name = self.view.name();
        let offset = self.offset;
        let bytes = 4 * words;
        let fault = match kind {
            Ub::Misaligned => {
                format!("a write to {name} at offset {offset}, which is not a multiple of 4")
            }
            _ if offset + bytes as u64 > self.stride => {
                format!(
                    "a write of {bytes} bytes at offset {offset} leaves its structure of {} \
                     in {name}",
                    self.stride
                )
            }
            _ => format!(
                "a write past the end of {name}, which has {} bytes",
                self.view.buffer.size
            ),
        };
        let victim = if self.view.is_shared() {
            "all group-shared memory"
        } else {
            "the whole UAV"
        };
        let stop = Stop::ub(kind, fault)
            .with_note(self.view.resource.op, format!("{name} is declared here"));
        stop.with_note(None, format!("that makes {victim} undefined"))
    }

    /// `None` if a write to this word is dropped.
    #[inline]
    pub fn pointer(&self, word: usize) -> Option<Pointer> {
        self.view
            .pointer(self.base? + self.offset + 4 * word as u64)
    }
}

impl Address {
    /// `place` has the sources of the instruction `name` that give the address.
    pub fn new(
        name: &str,
        memory: Memory,
        place: &[Operand],
        declarations: &Declarations,
    ) -> Result<Self> {
        let is_atomic = name.contains("atomic");
        let wanted = match name {
            "ld" => "typed",
            _ => name.rsplit('_').next().unwrap_or_default(),
        };
        let actual = match declarations.resources[memory.resource].layout {
            Layout::Raw => "raw",
            Layout::Structured { .. } => "structured",
            Layout::Typed { is_float: true } if is_atomic => {
                return Err(Stop::invalid(
                    "an atomic on a typed UAV needs it to be declared sint or uint",
                ));
            }
            Layout::Typed { .. } | Layout::Opaque => "typed",
        };
        if !is_atomic && actual != wanted {
            return Err(Stop::invalid(format!(
                "`{name}` cannot access memory that is declared {actual}: \
                 raw, structured and typed do not mix"
            )));
        }
        let source = |operand| declarations.source(operand, Class::Integer);
        Ok(Self {
            memory,
            first: source(&place[0])?,
            second: place.get(1).map(source).transpose()?,
        })
    }

    #[inline]
    fn window<'s>(&self, cx: &mut OpContext<'_>, shader: &'s Shader) -> Result<Window<'s>> {
        let view = View::of(cx, shader, &self.memory)?;
        let first = self.first.integer(cx, shader, 0, "the address")?;
        let offset = match (view.resource.layout, &self.second) {
            (Layout::Structured { .. }, Some(offset)) => {
                offset.integer(cx, shader, 0, "the offset")?
            }
            (Layout::Structured { .. }, None) => self.first.integer(cx, shader, 1, "the offset")?,
            _ => 0,
        };
        view.window(first, offset)
    }

    /// Fills each lane of the mask from the word that the swizzle names, and touches no other.
    pub fn load(
        &self,
        cx: &mut OpContext<'_>,
        shader: &Shader,
        mask: u8,
        swizzle: [u8; 4],
    ) -> Result<[Word; 4]> {
        let window = self.window(cx, shader)?;
        let mut words = [ZERO; 4];
        let view = &window.view;
        let leaves_structure =
            |lane| window.offset + 4 * u64::from(swizzle[lane]) + 4 > window.stride;
        let spoils_all = !view.is_shared() && lanes(mask).any(leaves_structure);
        for lane in lanes(mask) {
            let word = swizzle[lane];
            words[lane] = match (view.resource.layout, window.base) {
                (Layout::Typed { is_float }, _) if leaves_structure(lane) => {
                    view.missing_component(word, is_float)
                }
                (Layout::Structured { .. }, _) if spoils_all => undefined(cx),
                _ if window.fault(usize::from(word) + 1).is_some() => undefined(cx),
                (_, Some(base)) => view.read(cx, base + window.offset + 4 * u64::from(word))?,
                (_, None) => ZERO,
            };
        }
        Ok(words)
    }

    /// Writes the first lanes of the value to consecutive words.
    pub fn store(
        &self,
        cx: &mut OpContext<'_>,
        shader: &Shader,
        value: &Source,
        words: usize,
    ) -> Result<()> {
        let window = self.window(cx, shader)?;
        let words = window.view.words_to_store(words);
        if let Some(kind) = window.fault(words) {
            return Err(window.refuse(kind, words));
        }
        for lane in 0..words {
            let word = value.read(cx, shader, Class::Moved, lane)?;
            if let Some(pointer) = window.pointer(lane) {
                let store = |cx: &mut OpContext<'_>| cx.memory.store_tracked_word(pointer, word);
                window.view.fenced(cx, store)?;
            }
        }
        Ok(())
    }

    /// Replaces one word atomically, and gives the old one.
    pub fn update(
        &self,
        cx: &mut OpContext<'_>,
        shader: &Shader,
        sources: &[Source],
        function: Function,
    ) -> Result<Word> {
        let window = self.window(cx, shader)?;
        if let Some(kind) = window.fault(1) {
            return Err(window.refuse(kind, 1));
        }
        if window.view.buffer.components > 1 {
            return Err(Stop::ub(
                Ub::Precondition,
                "an atomic on a typed UAV needs a format of one component",
            ));
        }
        let mut operands = [ZERO; 2];
        for (operand, source) in operands.iter_mut().zip(sources) {
            *operand = source.read(cx, shader, Class::Integer, 0)?;
        }
        let Some(pointer) = window.pointer(0) else {
            return Ok(undefined(cx));
        };
        let new = |old, env: &mut _| function(&[old, operands[0], operands[1], ZERO], env);
        window
            .view
            .fenced(cx, |cx| update(cx, shader, pointer, new))
    }
}
