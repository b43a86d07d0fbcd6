//! Ops that ask where a memref's elements are, or give it another type. A poison memref stays
//! poison through a cast, and is undefined as the operand of any other op.

use mliri_kit::memref::buffers;
use mliri_kit::memref::view::element_size;
use mliri_kit::regroup;
use mliri_kit::shape::Indices;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, MemRef, Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Number, Poison};
use smallvec::smallvec;

use super::{alignment, read_memref, read_strided};

pub(super) fn register(ops: &mut Ops) {
    ops.define_on("memref.dim", ["source", "index"], |[source, index], cx| {
        let sizes = read_memref(cx, source)?.sizes;
        Flow::result(regroup::dimension(&sizes, &cx.read(index)?)?)
    });
    ops.define_on("memref.rank", ["memref"], |[memref], cx| {
        Flow::result(Value::index(read_memref(cx, memref)?.sizes.len() as i64))
    });
    ops.define_on(
        "memref.extract_aligned_pointer_as_index",
        ["source"],
        extract_aligned_pointer,
    );
    ops.define_on(
        "memref.extract_strided_metadata",
        ["source"],
        extract_strided_metadata,
    );
    ops.define_on("memref.cast", ["source"], cast);
    ops.define_on("memref.memory_space_cast", ["source"], cast);
    ops.define(
        "memref.assume_alignment",
        AssumeAlignment::prepare,
        AssumeAlignment::run,
    );
}

/// The address of offset 0.
fn extract_aligned_pointer([source]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let base = cx.read(source)?.memref()?.base;
    Flow::result(Number::from_word(64, base.to_bits()))
}

/// A memref of rank 0 at offset 0, then the source's offset, sizes and strides.
fn extract_strided_metadata([source]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let source = read_strided(cx, source)?;
    let buffer = MemRef {
        offset: 0,
        sizes: Indices::new(),
        strides: Indices::new(),
        ..source
    };
    let mut results: Values = smallvec![buffer.into(), Value::index(source.offset)];
    results.extend(source.sizes.into_iter().map(Value::index));
    results.extend(source.strides.into_iter().map(Value::index));
    Flow::results(results)
}

/// The same memref, which must have the sizes, offset and strides that the result type declares.
fn cast([source]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let memref = cx.read(source)?;
    Flow::result(buffers::cast(
        cx,
        &memref,
        cx.type_of(source),
        cx.result_type(0),
    )?)
}

/// "If the buffer isn't aligned to the given alignment, its result is poison." MLIR's own check
/// takes the buffer to start at offset 0 and its lowering at the first element, so either will do.
struct AssumeAlignment {
    memref: Operand,
    align: u64,
}

impl AssumeAlignment {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            memref: op.named("memref")?,
            align: alignment(*op).unwrap_or(1),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.memref)?;
        let ty = cx.result_type(0);
        let MemRef { base, offset, .. } = *value.memref()?;
        let first_element = base.offset(offset.wrapping_mul(element_size(ty, cx.layout())? as i64));
        let is_aligned = |start: Pointer| start.address().is_multiple_of(self.align);
        if !base.is_defined() || is_aligned(base) || is_aligned(first_element) {
            return Flow::result(value);
        }
        let poison = Poison {
            cause: Cause::MisalignedMemRef,
            op: cx.op().id().0,
        };
        Flow::result(Value::filled(ty, Fill::Poison(poison), cx.layout())?)
    }
}
