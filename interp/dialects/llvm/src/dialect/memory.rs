//! `load` and `store`.

use mliri_machine::extensions::VolatileObserver;
use mliri_machine::memory::layout_of;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Reason, Result, Stop, Ub};
use mliri_machine::value::{Fill, Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::atomics::{Atomicity, note_ordering};
use super::attributes::{address_space, alignment};
use super::calls::{ResultPromises, passes_through};
use super::hoisting::may_be_hoisted;
use super::metadata::Metadata;

/// The address space of a GPU's constant memory.
const CONSTANT_SPACE: u32 = 4;

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.load", Load::prepare, Load::run)
        .may_be_hoisted(may_be_hoisted);
    ops.define("llvm.store", Store::prepare, Store::run)
        .stores_first_operand();
}

/// Whoever must be told of this access, if it is volatile.
fn observer_of(access: OpView<'_>) -> Option<VolatileObserver> {
    let observer = access.program().extensions.volatile;
    observer.filter(|_| access.has_attr("volatile_"))
}

/// LangRef, `null_pointer_is_valid`: in such a function an access to null is no fault, but no
/// memory is there.
#[cold]
fn blame(cx: &OpContext<'_>, stop: Stop) -> Stop {
    if stop.reason() == Reason::Undefined(Ub::Null)
        && passes_through(cx.function(), "null_pointer_is_valid")
    {
        return Stop::unsupported("an access to address 0 under `null_pointer_is_valid`");
    }
    stop
}

/// LangRef, `load`: the value at the address, which must be aligned as the op or the type says.
pub(super) struct Load {
    pub address: Operand,
    align: Option<u64>,
    /// In bytes.
    size: u64,
    /// The width of the result, if it is an integer that does not fill its last byte.
    pub odd_width: Option<u32>,
    atomicity: Atomicity,
    pub metadata: Metadata,
    pub promises: ResultPromises,
    observer: Option<VolatileObserver>,
}

impl Load {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let ty = op.result_type()?;
        Ok(Self {
            address: op.named("addr")?,
            align: alignment(*op),
            size: layout_of(ty, op.layout())?.size,
            odd_width: ty.bit_width().filter(|width| !width.is_multiple_of(8)),
            metadata: Metadata::of(op)?,
            atomicity: Atomicity::of(*op)?,
            promises: ResultPromises::of(*op),
            observer: observer_of(op),
        })
    }

    /// Whether it does no more than read the bytes.
    pub fn is_plain(&self) -> bool {
        self.atomicity.is_plain() && self.observer.is_none()
    }

    /// Applies the running load's promises to the result that is already in its frame.
    pub fn check_result_in_frame(cx: &mut OpContext<'_>) -> Step {
        let mut value = cx.value(cx.op().result(0))?;
        cx.prepared(Self::prepare)?.promises.check(cx, &mut value)?;
        Flow::result(value)
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointer = cx.read(self.address)?.pointer()?;
        let ty = cx.result_type(0);
        let poison = self.metadata.check_read(cx, pointer, self.size)?;
        let mut value = match self.atomicity.on_this_thread(cx) {
            Some(atomic) => {
                note_ordering(cx, atomic.ordering)?;
                cx.atomic_load(pointer, ty, atomic)?
            }
            None => cx
                .load(pointer, ty, self.align)
                .map_err(|stop| blame(cx, stop))?,
        };
        if let Some(width) = self.odd_width {
            value = unless_spare_bits_are_set(cx, pointer, width, value);
        }
        if let Some(poison) = poison {
            value = Value::filled(ty, Fill::Poison(poison), cx.layout())?;
        }
        self.metadata.check_value(cx, &value)?;
        self.promises.check(cx, &mut value)?;
        if let Some(observe) = self.observer {
            observe(cx, pointer, &value)?;
        }
        Flow::result(value)
    }
}

/// LangRef, `load`: an integer that does not fill its last byte is undefined unless it was stored
/// as that type. Such a store leaves the spare bits zero.
fn unless_spare_bits_are_set(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    width: u32,
    loaded: Value,
) -> Value {
    let most_significant = if cx.layout().is_big_endian() {
        0
    } else {
        width as usize / 8
    };
    let bytes = cx.memory.peek(pointer).unwrap_or_default();
    match bytes.get(most_significant) {
        Some(byte) if byte >> (width % 8) != 0 && loaded.is_defined() => {
            Number::undef(width).into()
        }
        _ => loaded,
    }
}

/// LangRef, `store`: writes the value at the address, which must be aligned as the op or the type
/// says.
pub(super) struct Store {
    pub value: Operand,
    pub address: Operand,
    align: Option<u64>,
    /// In bytes.
    size: u64,
    atomicity: Atomicity,
    pub metadata: Metadata,
    is_to_constant_space: bool,
    observer: Option<VolatileObserver>,
}

impl Store {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let address = op.named("addr")?;
        let value = op.named("value")?;
        Ok(Self {
            value,
            size: layout_of(op.type_of(value), op.layout())?.size,
            metadata: Metadata::of(op)?,
            address,
            align: alignment(*op),
            atomicity: Atomicity::of(*op)?,
            is_to_constant_space: address_space(op.type_of(address)) == CONSTANT_SPACE,
            observer: observer_of(op),
        })
    }

    /// Whether it does no more than write the bytes.
    pub fn is_plain(&self) -> bool {
        self.atomicity.is_plain() && !self.is_to_constant_space && self.observer.is_none()
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?;
        let pointer = cx.read(self.address)?.pointer()?;
        if self.is_to_constant_space && cx.is_on_grid() {
            let message = "a kernel writes to constant memory (address space 4)";
            return Err(Stop::ub(Ub::ConstantWrite, message));
        }
        let ty = cx.type_of(self.value);
        match self.atomicity.on_this_thread(cx) {
            Some(atomic) => {
                note_ordering(cx, atomic.ordering)?;
                cx.atomic_store(pointer, &value, ty, atomic)?;
            }
            None => cx
                .store(pointer, &value, ty, self.align)
                .map_err(|stop| blame(cx, stop))?,
        }
        self.metadata.check_write(cx, pointer, self.size)?;
        self.metadata.check_value(cx, &value)?;
        if let Some(observe) = self.observer {
            observe(cx, pointer, &value)?;
        }
        Flow::done()
    }
}
