//! `gpu.ballot`: bit `n` of the result is the predicate of lane `n`.

use mliri_kit::lanewise::lane_width;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;
use mliri_machine::threads::{Collective, Participants};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use smallvec::smallvec;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "gpu.ballot",
        |op| Ok((op.named("predicate")?, lane_width(op.result_type()?)?)),
        ballot,
    );
}

/// A lane that does not take part counts as false.
fn ballot(&(predicate, width): &(Operand, u32), cx: &mut OpContext<'_>) -> Step {
    let collective = Collective::new("gpu.ballot", Participants::Converged).exchanging_only();
    cx.collective(
        collective,
        smallvec![cx.read(predicate)?],
        move |_, lanes| {
            let mut bits = 0;
            for (lane, operands) in lanes.iter() {
                if lane >= width {
                    return Err(Stop::unsupported("a ballot that has fewer bits than lanes"));
                }
                bits |= u64::from(operands[0].to_bool("the predicate")?) << lane;
            }
            Flow::result(Number::from_u64(width, bits))
        },
    )
}
