//! Memrefs on the heap and on the stack: where they come from, and how they end.

use mliri_kit::allocation_scope::AllocationScope;
use mliri_kit::control::define_yield;
use mliri_kit::memref::allocation::allocate;
use mliri_kit::memref::buffers::deallocate;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{dynamic_sizes, index_operands};
use mliri_machine::memory::Kind;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};

use super::alignment;

pub(super) fn register(ops: &mut Ops) {
    for (name, kind) in [("memref.alloc", Kind::Heap), ("memref.alloca", Kind::Stack)] {
        ops.define(name, move |op| Alloc::prepare(op, kind), Alloc::run);
    }
    ops.add("memref.alloca_scope", alloca_scope)
        .regions_run_once();
    define_yield(ops, "memref.alloca_scope.return");
    ops.define_on("memref.dealloc", ["memref"], |[memref], cx| {
        let memref = cx.read(memref)?;
        deallocate(cx, memref.memref()?)?;
        Flow::done()
    });
    ops.define("memref.realloc", Realloc::prepare, Realloc::run);
}

/// A new memref, whose elements are undef.
struct Alloc {
    kind: Kind,
    sizes: Operands,
    symbols: Operands,
    align: Option<u64>,
}

impl Alloc {
    fn prepare(op: OpView<'_>, kind: Kind) -> Result<Self> {
        Ok(Self {
            kind,
            sizes: op.variadic("sizes")?,
            symbols: op.variadic("symbols")?,
            align: alignment(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let ty = cx.result_type(0);
        let sizes = dynamic_sizes(cx, ty, self.sizes)?;
        let symbols = index_operands(cx, self.symbols, "the layout's symbol")?;
        Flow::result(allocate(cx, ty, &sizes, &symbols, self.kind, self.align)?)
    }
}

/// Runs the body, and then ends what `memref.alloca` gave in it.
fn alloca_scope(cx: &mut OpContext<'_>) -> Step {
    let scope = AllocationScope::open(cx);
    cx.then(move |cx, results| {
        scope.end_iteration(cx);
        Ok(Flow::Next(results))
    });
    Flow::enter(cx.op().region(0), Values::new())
}

/// A memref of another size, with as many of the source's elements as fit. It always moves, so that
/// a use of the old memref is seen.
struct Realloc {
    source: Operand,
    size: Operands,
    align: Option<u64>,
}

impl Realloc {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            size: op.variadic("size")?,
            align: alignment(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let old = View::of_operand(cx, self.source)?;
        let ty = cx.result_type(0);
        let sizes = dynamic_sizes(cx, ty, self.size)?;
        if !old.memref().allocated.is_null() {
            cx.memory.check_free(old.memref().allocated, Kind::Heap)?;
        }
        let new = allocate(cx, ty, &sizes, &[], Kind::Heap, self.align)?;
        let kept_bytes = sizes[0].min(old.sizes()[0]) as u64 * new.element_size();
        cx.memory
            .copy(new.at_position(0), old.at_position(0), kept_bytes)?;
        deallocate(cx, old.memref())?;
        Flow::result(new)
    }
}
