//! Loads and stores of vectors: plain, masked and compressed.

use mliri_kit::shape::{Indices, index_operands};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Shape, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::base::{Base, Strip};
use super::masking::Masks;
use super::window::{Span, Window};
use super::{alignment, result_shape};

pub(super) fn register(ops: &mut Ops) {
    ops.define("vector.load", Load::prepare, Load::run);
    let store = |mode| move |op: OpView<'_>| Store::prepare(op, mode);
    ops.define("vector.store", store(Mode::Plain), Store::run)
        .stores_first_operand();
    ops.define("vector.maskedstore", store(Mode::Masked), Store::run);
    ops.define("vector.compressstore", store(Mode::Compressed), Store::run);
    let load = |mode| move |op: OpView<'_>| MaskedLoad::prepare(op, mode);
    ops.define("vector.maskedload", load(Mode::Masked), MaskedLoad::run);
    ops.define("vector.expandload", load(Mode::Compressed), MaskedLoad::run);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Plain,
    /// Only the lanes that the op's mask sets are accessed.
    Masked,
    /// As `Masked`, and the enabled lanes of a row are adjacent in memory.
    Compressed,
}

/// The elements that a load or store accesses: a box of the vector's shape along the last
/// dimensions of the base, which starts at the indices.
pub(super) struct Access {
    pub base: Operand,
    pub indices: Operands,
    pub masks: Masks,
    pub align: Option<u64>,
    mode: Mode,
}

impl Access {
    fn prepare(op: OpView<'_>, mode: Mode) -> Result<Self> {
        let mask = match mode {
            Mode::Plain => None,
            Mode::Masked | Mode::Compressed => Some(op.named("mask")?),
        };
        Ok(Self {
            base: op.named("base")?,
            indices: op.variadic("indices")?,
            masks: Masks::prepare(op, mask)?,
            align: alignment(op),
            mode,
        })
    }

    fn window(&self, cx: &OpContext<'_>, shape: &[usize]) -> Result<Window> {
        let start: Indices = index_operands(cx, self.indices, "the index")?;
        let (extra, in_base) = shape.split_at(shape.len().saturating_sub(start.len()));
        if extra.iter().any(|&extent| extent != 1) {
            return Err(Stop::unsupported(
                "a vector with more dimensions than its memref",
            ));
        }
        let axes = start.len() - in_base.len()..start.len();
        let spans = axes.zip(in_base).map(|(axis, &len)| Span {
            axis,
            len,
            accessed: len,
        });
        Ok(Window {
            spans: spans.collect(),
            start,
            is_compressed: self.mode == Mode::Compressed,
        })
    }

    /// The documentation leaves a plain access out of bounds to the target, and programs count on a
    /// masked one going on in the next row. Both then access what lies at that address, with a
    /// warning.
    fn check(
        &self,
        cx: &mut OpContext<'_>,
        base: &Base,
        window: &Window,
        strip: &Strip<'_>,
    ) -> Result<()> {
        base.check_alignment(&window.start, self.align)?;
        match base.check_bounds(strip) {
            Err(stop) if self.mode == Mode::Plain || base.continues_in_next_rows(strip) => {
                cx.warn(stop)
            }
            verdict => verdict,
        }
    }

    /// Sets the enabled lanes of the vector. The others are passed through "regardless of the
    /// index", so with no enabled lane it may be poison.
    fn read(&self, cx: &mut OpContext<'_>, vector: &mut Tensor) -> Result<()> {
        let enabled = self.masks.enabled(cx)?;
        if enabled.is_empty() {
            return Ok(());
        }
        let window = self.window(cx, vector.shape())?;
        let base = Base::of_operand(cx, self.base)?;
        window.for_each_strip(&enabled, |strip| {
            self.check(cx, &base, &window, strip)?;
            base.read(cx, strip, vector)
        })
    }

    fn write(&self, cx: &mut OpContext<'_>, vector: &Tensor) -> Step {
        let enabled = self.masks.enabled(cx)?;
        let mut base = Base::of_operand(cx, self.base)?;
        if enabled.is_empty() {
            return base.written();
        }
        let window = self.window(cx, vector.shape())?;
        let vector = vector.spread_out()?;
        window.for_each_strip(&enabled, |strip| {
            self.check(cx, &base, &window, strip)?;
            base.write(cx, strip, &vector)
        })?;
        base.written()
    }
}

/// Reads a vector.
pub(super) struct Load {
    pub access: Access,
    pub shape: Shape,
    /// The whole vector is one element of a memref of vectors.
    is_one_element: bool,
}

impl Load {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let access = Access::prepare(op, Mode::Plain)?;
        Ok(Self {
            shape: result_shape(op)?,
            is_one_element: op.type_of(access.base).element() == Some(op.result_type()?),
            access,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let ty = cx.result_type(0);
        if self.is_one_element {
            let mut element = Tensor::splat(&[], Value::filled(ty, Fill::Undef, cx.layout())?);
            self.access.read(cx, &mut element)?;
            return Flow::result(element.get(0));
        }
        let zero = Value::filled(ty.lane(), Fill::Zero, cx.layout())?;
        let mut vector = Tensor::splat(&self.shape, zero);
        vector.spread()?;
        self.access.read(cx, &mut vector)?;
        Flow::result(vector)
    }
}

/// Reads the lanes that the mask sets. The others are those of `pass_thru`.
struct MaskedLoad {
    access: Access,
    pass_thru: Operand,
}

impl MaskedLoad {
    fn prepare(op: OpView<'_>, mode: Mode) -> Result<Self> {
        Ok(Self {
            access: Access::prepare(op, mode)?,
            pass_thru: op.named("pass_thru")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut vector = cx.consume(self.pass_thru)?;
        self.access.read(cx, vector.tensor_mut()?)?;
        Flow::result(vector)
    }
}

/// Writes the enabled lanes of a vector.
pub(super) struct Store {
    pub access: Access,
    pub value: Operand,
    /// The whole vector is one element of a memref of vectors.
    is_one_element: bool,
}

impl Store {
    pub fn prepare(op: OpView<'_>, mode: Mode) -> Result<Self> {
        let access = Access::prepare(op, mode)?;
        let value = op.named("value")?;
        let element = op.type_of(access.base).element();
        Ok(Self {
            access,
            value,
            is_one_element: mode == Mode::Plain && element == Some(op.type_of(value)),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let vector = cx.read(self.value)?;
        if self.is_one_element {
            return self.access.write(cx, &Tensor::splat(&[], vector));
        }
        self.access.write(cx, vector.tensor()?)
    }
}
