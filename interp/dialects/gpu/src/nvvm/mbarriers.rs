//! `nvvm.mbarrier.*`.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Scope, VectorClock};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use crate::attributes::{flag, keyword};
use crate::hardware::mbarrier::{self, Arrival, Phase, Semantics};
use crate::hardware::scope_named;
use crate::operands::{give, give_integer, is_enabled, optional_unsigned, pointer, unsigned};

const BYTES: &str = "the count of bytes";

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "nvvm.mbarrier.init",
        |op| {
            Ok((
                op.all_named(["address", "count"])?,
                op.optional("predicate")?,
            ))
        },
        |&(operands, predicate), cx| {
            if !is_enabled(cx, predicate)? {
                return Flow::done();
            }
            init(operands, cx)
        },
    );
    ops.define_on("nvvm.mbarrier.inval", ["address"], invalidate);
    ops.define_on(
        "nvvm.mbarrier.expect_tx",
        ["address", "bytes"],
        expect_bytes,
    );
    ops.define_on(
        "nvvm.mbarrier.complete_tx",
        ["address", "bytes"],
        complete_bytes,
    );
    define_arrivals(ops, "nvvm.mbarrier.arrive", Arrival::ONE);
    let dropping = Arrival {
        drops: true,
        ..Arrival::ONE
    };
    define_arrivals(ops, "nvvm.mbarrier.arrive_drop", dropping);
    ops.define("nvvm.mbarrier.test.wait", Test::prepare, Test::run);
    ops.define("nvvm.mbarrier.try_wait", Test::prepare, Test::run);
    ops.define_on("nvvm.mbarrier.try_wait.parity", ["address", "phase"], wait);
}

fn semantics(op: OpView<'_>) -> Semantics {
    Semantics::new(flag(op, "relaxed"), scope_named(keyword(op, "scope")))
}

/// Defines the op of this name, and its variants `nocomplete` and `expect_tx`.
fn define_arrivals(ops: &mut Ops, name: &str, arrival: Arrival) {
    let common = move |op: OpView<'_>| -> Result<Arrive> {
        let arrival = Arrival {
            semantics: semantics(op),
            ..arrival
        };
        Ok(Arrive::new(op.named("address")?, arrival))
    };
    let counted = move |op: OpView<'_>| {
        Ok(Arrive {
            count: op.optional("count")?,
            ..common(op)?
        })
    };
    let not_completing = move |op: OpView<'_>| {
        let mut plan = counted(op)?;
        plan.arrival.may_complete = false;
        Ok(plan)
    };
    let expecting = move |op: OpView<'_>| {
        Ok(Arrive {
            bytes: op.optional("bytes")?,
            predicate: op.optional("predicate")?,
            ..common(op)?
        })
    };
    ops.define(name, counted, Arrive::run);
    ops.define(&format!("{name}.nocomplete"), not_completing, Arrive::run);
    ops.define(&format!("{name}.expect_tx"), expecting, Arrive::run);
}

/// `mbarrier.arrive` and its variants. The result is the state of the barrier before the arrival.
pub(super) struct Arrive {
    pub address: Operand,
    pub count: Option<Operand>,
    pub bytes: Option<Operand>,
    pub predicate: Option<Operand>,
    /// The arrival, but for what the operands say.
    pub arrival: Arrival,
}

impl Arrive {
    pub fn new(address: Operand, arrival: Arrival) -> Self {
        Self {
            address,
            count: None,
            bytes: None,
            predicate: None,
            arrival,
        }
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if !is_enabled(cx, self.predicate)? {
            return give(cx, &[Number::undef(64)]);
        }
        let arrival = Arrival {
            count: optional_unsigned(cx, self.count, "the count")?.unwrap_or(1),
            bytes: optional_unsigned(cx, self.bytes, BYTES)?.unwrap_or(0),
            ..self.arrival
        };
        let state = mbarrier::arrive(cx, pointer(cx, self.address)?, arrival)?;
        give_integer(cx, state)
    }
}

pub(super) fn init([address, count]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    mbarrier::init(cx, pointer(cx, address)?, unsigned(cx, count, "the count")?)?;
    Flow::done()
}

pub(super) fn invalidate([address]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    mbarrier::invalidate(cx, pointer(cx, address)?)?;
    Flow::done()
}

pub(super) fn expect_bytes([address, bytes]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    mbarrier::expect_bytes(cx, pointer(cx, address)?, unsigned(cx, bytes, BYTES)?)?;
    Flow::done()
}

pub(super) fn complete_bytes([address, bytes]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let address = pointer(cx, address)?;
    let bytes = unsigned(cx, bytes, BYTES)?;
    mbarrier::complete_bytes(cx, address, bytes, &VectorClock::default())?;
    Flow::done()
}

/// A state has 64 bits, and a parity 32.
fn read_phase(cx: &OpContext<'_>, phase: Operand) -> Result<Phase> {
    let bits = unsigned(cx, phase, "the phase")?;
    Ok(match cx.type_of(phase).bit_width() {
        Some(64) => Phase::State(bits),
        _ => Phase::Parity(bits % 2 == 1),
    })
}

/// The op stands for a loop around `try_wait`, which ends with the phase.
fn wait([address, phase]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    mbarrier::wait(
        cx,
        pointer(cx, address)?,
        read_phase(cx, phase)?,
        Scope::Block,
    )
}

/// `test_wait` and `try_wait`: the result says whether the phase has ended.
pub(super) struct Test {
    pub address: Operand,
    pub phase: Operand,
    pub semantics: Semantics,
}

impl Test {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [address, phase] = op.all_named(["address", "phase"])?;
        Ok(Self {
            address,
            phase,
            semantics: semantics(op),
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let address = pointer(cx, self.address)?;
        let phase = read_phase(cx, self.phase)?;
        let answer = |cx: &mut OpContext<'_>, has_ended: bool| give_integer(cx, has_ended.into());
        mbarrier::test(cx, address, phase, self.semantics, answer)
    }
}
