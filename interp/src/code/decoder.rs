//! Turns a function's ops into instructions.

use mliri_ir::Op;

use super::frame_plan::FramePlan;
use super::outline::{IdMap, Outline};
use super::{Cache, Code, Fallback, Instruction, Place, Site};
use crate::machine::Flow;
use crate::program::{Program, Tier};

pub(crate) struct Decoder<'p> {
    program: &'p Program,
    code: Code,
}

impl<'p> Decoder<'p> {
    pub(super) fn function(program: &'p Program, function: Op<'p>, tier: Tier) -> Code {
        let outline = Outline::new(program, function.region(0), tier);
        let plan = FramePlan::new(program, &outline, function.region(0), tier);
        let starts = IdMap::like(&outline.blocks);
        let code =
            Code { places: plan.places, starts, slots: plan.slots, shared: plan.shared, ..Code::empty(function.id()) };
        let mut decoder = Self { program, code };
        for &block in &outline.order {
            let code = &mut decoder.code;
            code.starts[block.0] = code.instructions.len() as u32;
            for op in outline.ops(block) {
                if matches!(op.result_ids(), [result] if matches!(code.place(*result), Place::Constant(_))) {
                    continue;
                }
                let (site, dying) = (code.sites.len() as u32, plan.dying.get(&op.id()).copied().unwrap_or(0));
                code.sites.push(Site { op: op.id(), def: decoder.program.def(op), dying, cache: Cache::default() });
                code.instructions.push(Instruction::General);
                let next = code.instructions.len() as u32;
                code.fallbacks.push(Fallback { site, fused: 0, cost: 1, next, run: None });
            }
            // A region whose op needs no terminator ends by running off its block.
            let site = code.sites.len() as u32;
            let op = program.module().block(block).region().op().id();
            code.sites.push(Site { op, def: None, dying: 0, cache: Cache::default() });
            code.instructions.push(Instruction::General);
            let run = Some((|_| Ok(Flow::Yield(Default::default()))) as fn(&mut crate::Machine<'_>) -> _);
            code.fallbacks.push(Fallback { site, fused: 0, cost: 0, next: 0, run });
        }
        decoder.code
    }
}
