//! `alloca`, and the intrinsics on stack objects.

use mliri_ir::{Layout, Op, ValueId};
use mliri_machine::memory::layout_of;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::{Flow, OpContext, Owned, Step};
use rustc_hash::FxHashSet;

use super::attributes::{address_space, alignment, type_attr};
use super::intrinsics::{call_only, with_op};
use super::operands::enclosing_function;

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.alloca", Alloca::prepare, Alloca::run);
    ops.define("llvm.intr.lifetime.start", marked_object, start_lifetime);
    ops.define("llvm.intr.lifetime.end", marked_object, end_lifetime);
    for name in ["lifetime.start", "lifetime.end"] {
        call_only(format!("llvm.{name}"), "p -> | # p ->")
            .same_as(ops, &format!("llvm.intr.{name}"));
    }
    with_op("llvm.stacksave", "-> p").define_on(ops, save_stack);
    with_op("llvm.stackrestore", "p ->").define_on(ops, restore_stack);
}

/// The stack objects of a function that have a `lifetime.start`.
struct MarkedObjects(FxHashSet<ValueId>);

impl MarkedObjects {
    fn within(function: Op<'_>) -> Self {
        let mut unvisited = vec![function];
        let mut marked = FxHashSet::default();
        while let Some(op) = unvisited.pop() {
            if op.name() == "llvm.intr.lifetime.start" {
                marked.extend(op.operand_ids());
            }
            let blocks = op.regions().flat_map(|region| region.blocks());
            unvisited.extend(blocks.flat_map(|block| block.ops()));
        }
        Self(marked)
    }
}

/// What an `alloca` says about its object, apart from the count of elements.
pub(super) struct StackObject {
    element: Layout,
    align: Option<u64>,
    pub address_space: u32,
}

impl StackObject {
    pub fn of(alloca: OpView<'_>) -> Result<Self> {
        Ok(Self {
            element: layout_of(type_attr(*alloca, "elem_type")?, alloca.layout())?,
            align: alignment(*alloca),
            address_space: address_space(alloca.result_type()?),
        })
    }

    pub fn size(&self, count: u64) -> u64 {
        self.element.stride.saturating_mul(count)
    }

    /// Where the op leaves the alignment to the target, an object of 16 bytes or more gets 16, as
    /// the x86-64 ABI gives arrays.
    pub fn align(&self, count: u64) -> u64 {
        match self.align {
            Some(align) => align,
            None if self.size(count) >= 16 => self.element.align.max(16),
            None => self.element.align,
        }
    }
}

/// LangRef, `alloca`: uninitialised memory that lasts until the function returns. An object that
/// has a `lifetime.start` is dead until then.
struct Alloca {
    count: Operand,
    object: StackObject,
    starts_dead: bool,
}

impl Alloca {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let function = enclosing_function(*op)?;
        let find_marked = || MarkedObjects::within(function);
        let MarkedObjects(marked) = op.program().cached(function, find_marked)?;
        Ok(Self {
            count: op.named("count")?,
            object: StackObject::of(op)?,
            starts_dead: marked.contains(&op.result(0).id()),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let count = cx.read(self.count)?;
        let count = count.to_u64("the number of elements to allocate")?;
        let size = self.object.size(count);
        let align = self.object.align(count);
        let pointer = cx.allocate_on_stack(size, align, self.object.address_space)?;
        if self.starts_dead {
            cx.memory.end_lifetime(pointer);
        }
        Flow::result(pointer)
    }
}

/// The pointer of a lifetime marker. Up to LLVM 21 a call passes a size before it.
pub(super) fn marked_object(op: OpView<'_>) -> Result<Operand> {
    let mut operands = op.all_operands().iter();
    operands
        .find(|&operand| op.type_of(operand).is_pointer())
        .ok_or_else(|| Stop::invalid("a lifetime marker needs a pointer"))
}

/// LangRef, `llvm.lifetime.start`: the object is alive and uninitialised.
fn start_lifetime(&object: &Operand, cx: &mut OpContext<'_>) -> Step {
    let object = cx.read(object)?.pointer()?;
    cx.memory.start_lifetime(object)?;
    Flow::done()
}

/// LangRef, `llvm.lifetime.end`: the object is dead.
fn end_lifetime(&object: &Operand, cx: &mut OpContext<'_>) -> Step {
    let object = cx.read(object)?.pointer()?;
    cx.memory.end_lifetime(object);
    Flow::done()
}

/// LangRef, `llvm.stacksave`: an opaque pointer to the state of the stack. Here it points to an
/// empty stack object.
fn save_stack([]: [Operand; 0], cx: &mut OpContext<'_>) -> Step {
    let space = address_space(cx.result_type(0));
    Flow::result(cx.allocate_on_stack(0, 1, space)?)
}

/// LangRef, `llvm.stackrestore`: frees every object that was allocated after the `stacksave`. The
/// saved state can be restored again.
fn restore_stack([saved]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let saved = cx.read(saved)?.pointer()?;
    let saved = saved.defined("the saved stack pointer")?.allocation();
    let is_saved = |owned: &Owned| matches!(owned, Owned::Allocation(id) if Some(*id) == saved);
    let Some(position) = cx.owned().iter().rposition(is_saved) else {
        let message = "the pointer is not a live result of `stacksave` in this call";
        return Err(Stop::ub(Ub::Precondition, message));
    };
    cx.release_owned(position + 1);
    Flow::done()
}
