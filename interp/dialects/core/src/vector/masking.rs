//! `vector.mask`, and the lanes that masks enable. The op in the region of a `vector.mask` applies
//! the mask itself.

use std::ops::Range;

use mliri_ir::ValueId;
use mliri_kit::control::define_yield;
use mliri_kit::select::select;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

pub(super) fn register(ops: &mut Ops) {
    ops.define("vector.mask", Mask::prepare, Mask::run)
        .regions_run_once();
    define_yield(ops, "vector.yield");
}

/// Runs the region. The lanes that the mask leaves out are those of the passthru, if there is one.
pub(super) struct Mask {
    mask: Operand,
    pub passthru: Option<Operand>,
    /// The region has only its terminator, so there is no op to apply the mask.
    is_empty: bool,
}

impl Mask {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let body = op.region(0).entry();
        Ok(Self {
            mask: op.named("mask")?,
            passthru: op.optional("passthru")?,
            is_empty: body.is_some_and(|block| block.ops().len() == 1),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if self.is_empty
            && let Some(passthru) = self.passthru
        {
            let mask = cx.read(self.mask)?;
            let passthru = cx.read(passthru)?;
            cx.then(move |_, yielded| Flow::result(select(&mask, &yielded[0], &passthru)?));
        }
        Flow::enter(cx.op().region(0), Values::new())
    }
}

/// The operands of the `vector.mask` that holds an op, if one does.
#[derive(Default)]
pub(super) struct EnclosingMask {
    pub mask: Option<ValueId>,
    pub passthru: Option<ValueId>,
}

impl EnclosingMask {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let Some(parent) = op.parent().filter(|parent| parent.name() == "vector.mask") else {
            return Ok(Self::default());
        };
        let parent = OpView::new(parent, op.program());
        let Mask { mask, passthru, .. } = Mask::prepare(parent)?;
        let id_of = |operand| parent.value_of(operand).id();
        Ok(Self {
            mask: Some(id_of(mask)),
            passthru: passthru.map(id_of),
        })
    }

    pub fn mask(&self, cx: &OpContext<'_>) -> Result<Option<Value>> {
        read(cx, self.mask)
    }

    pub fn passthru(&self, cx: &OpContext<'_>) -> Result<Option<Value>> {
        read(cx, self.passthru)
    }
}

fn read(cx: &OpContext<'_>, value: Option<ValueId>) -> Result<Option<Value>> {
    let module = cx.program().module();
    value.map(|id| cx.value(module.value(id))).transpose()
}

/// The masks of an op that accesses memory or a tensor.
pub(super) struct Masks {
    pub operand: Option<Operand>,
    pub enclosing: EnclosingMask,
}

impl Masks {
    pub fn prepare(op: OpView<'_>, operand: Option<Operand>) -> Result<Self> {
        Ok(Self {
            operand,
            enclosing: EnclosingMask::prepare(op)?,
        })
    }

    pub fn are_absent(&self) -> bool {
        self.operand.is_none() && self.enclosing.mask.is_none()
    }

    /// The lanes that both masks set. Each bit decides whether memory is accessed, so a poison or
    /// undef one is undefined behaviour.
    pub fn enabled(&self, cx: &OpContext<'_>) -> Result<Enabled> {
        let mut enabled = Enabled::All;
        if let Some(operand) = self.operand {
            enabled.restrict_to(&cx.read(operand)?)?;
        }
        if let Some(mask) = self.enclosing.mask(cx)? {
            enabled.restrict_to(&mask)?;
        }
        Ok(enabled)
    }
}

/// Which lanes of a vector are read or written.
pub(super) enum Enabled {
    All,
    Some(Vec<bool>),
}

impl Enabled {
    fn restrict_to(&mut self, mask: &Value) -> Result<()> {
        mask.require_defined("a lane of the mask")?;
        let set = Value::bool(true);
        if mask.tensor()?.as_splat() == Some(&set) {
            return Ok(());
        }
        let mask = mask.tensor()?.spread_out()?;
        let mut lanes: Vec<bool> = match mask.packed::<u8>() {
            Some(bits) => bits.iter().map(|&bit| bit != 0).collect(),
            None => mask.iter().map(|bit| bit == set).collect(),
        };
        if let Self::Some(earlier) = self {
            for (lane, &was_enabled) in lanes.iter_mut().zip(&*earlier) {
                *lane &= was_enabled;
            }
        }
        *self = Self::Some(lanes);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Some(lanes) if !lanes.contains(&true))
    }

    pub fn contains(&self, lane: usize) -> bool {
        match self {
            Self::All => true,
            Self::Some(lanes) => lanes[lane],
        }
    }

    /// The first run of enabled lanes in `from..end`.
    pub fn next_run(&self, from: usize, end: usize) -> Option<Range<usize>> {
        let Self::Some(lanes) = self else {
            return (from < end).then_some(from..end);
        };
        let first = (from..end).find(|&lane| lanes[lane])?;
        let past_last = (first..end).find(|&lane| !lanes[lane]).unwrap_or(end);
        Some(first..past_last)
    }
}
