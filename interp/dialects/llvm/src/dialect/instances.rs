//! Globals of which each thread, or each block of a grid, has an instance.

use mliri_ir::{Op, OpId};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::Operand;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;

use super::intrinsics::with_op;
use super::symbols::{Placement, address_space_of, is_declaration};

/// The address space of the memory that a block of GPU threads shares.
const SHARED_SPACE: u32 = 3;

/// A copy of the initial contents of each thread-local, from which new threads take theirs.
#[derive(Clone, Default)]
struct Images(FxHashMap<OpId, Pointer>);

/// The instances that one thread has made of thread-locals.
#[derive(Clone, Default)]
struct Instances(FxHashMap<OpId, Pointer>);

pub(super) fn register(ops: &mut Ops) {
    with_op("llvm.threadlocal.address", "p -> p").define_on(ops, thread_local_address);
}

/// LangRef, `llvm.threadlocal.address`: the running thread's instance of a global. The operand may
/// be another thread's, since a coroutine may have taken it before it moved.
fn thread_local_address([global]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let pointer = cx.read(global)?.pointer()?;
    let program = cx.program();
    let origin = cx
        .memory
        .past_extent(pointer)
        .and_then(|extent| extent.origin);
    let origin = origin.map(|origin| program.module().op(origin));
    let global = origin.and_then(|op| program.cached(op, || Instanced::of(op, program)).ok());
    match global {
        Some(Some(global)) if global.is_thread_local => Flow::result(global.address(cx)?),
        _ => Flow::result(pointer),
    }
}

/// How a global lies in the shared memory of a block.
#[derive(Clone, Copy)]
enum Shared {
    Static,
    /// The launch gives its size.
    Dynamic,
}

/// A global that is thread-local, or lies in shared memory.
pub(super) struct Instanced {
    global: OpId,
    placement: Placement,
    pub is_thread_local: bool,
    shared: Option<Shared>,
}

impl Instanced {
    /// `None` for a symbol that has one address for all threads.
    pub fn of(global: Op<'_>, program: &Program) -> Option<Self> {
        let is_thread_local = global.has_attr("thread_local_");
        let is_shared = address_space_of(global) == SHARED_SPACE;
        if !is_thread_local && !is_shared {
            return None;
        }
        let placement = Placement::of(global, program);
        let shared = if placement.size == 0 || is_declaration(global) {
            Shared::Dynamic
        } else {
            Shared::Static
        };
        Some(Self {
            global: global.id(),
            placement,
            is_thread_local,
            shared: is_shared.then_some(shared),
        })
    }

    /// Keeps the contents of a thread-local that has just been initialised.
    pub fn keep_image(&self, cx: &mut OpContext<'_>) -> Result<()> {
        if self.is_thread_local {
            let image = self.duplicate(cx, self.main_instance(cx)?)?;
            cx.state::<Images>().0.insert(self.global, image);
        }
        Ok(())
    }

    /// The main thread's instance is the global itself.
    fn main_instance(&self, cx: &OpContext<'_>) -> Result<Pointer> {
        let program = cx.program();
        program.address_of(program.module().op(self.global))
    }

    /// The global counts as the origin of the copy, so that a report points to it.
    fn duplicate(&self, cx: &mut OpContext<'_>, source: Pointer) -> Result<Pointer> {
        let Placement { size, align } = self.placement;
        let running = std::mem::replace(&mut cx.memory.op, self.global);
        let copy = cx.memory.allocate(Request::new(Kind::Global, size, align));
        cx.memory.op = running;
        let copy = copy?;
        cx.memory.copy(copy, source, size)?;
        Ok(copy)
    }

    /// The address of the running thread's instance.
    pub fn address(&self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        let Placement { size, align } = self.placement;
        match self.shared.filter(|_| cx.is_on_grid()) {
            Some(Shared::Static) => cx.shared_memory((self.global, 0), size, align),
            Some(Shared::Dynamic) => cx.dynamic_shared_memory(),
            None => self.thread_instance(cx),
        }
    }

    /// A thread gets its instance when it first asks.
    fn thread_instance(&self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        let is_main_thread = !cx.is_on_grid() && cx.thread_handle().0 == 0;
        let image = cx.state::<Images>().0.get(&self.global).copied();
        let Some(image) = image.filter(|_| !is_main_thread) else {
            return self.main_instance(cx);
        };
        if let Some(&instance) = cx.thread_state::<Instances>().0.get(&self.global) {
            return Ok(instance);
        }
        let instance = self.duplicate(cx, image)?;
        let Instances(instances) = cx.thread_state();
        instances.insert(self.global, instance);
        if let Some(allocation) = instance.allocation() {
            cx.release_at_thread_exit(allocation);
        }
        Ok(instance)
    }
}
