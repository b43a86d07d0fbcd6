//! How the machine runs the ops and functions that a user supplies as closures.

use std::sync::Arc;

use mliri_interp::{
    self as interp, BuiltIn, Flow, Meaning, OpContext, OpMeaning, Program, Step, Stop,
};
use mliri_ir::{Block, Op, Type};

use crate::context::Context;
use crate::conversion::{self, Maker};
use crate::error::Error;
use crate::value::Value;

/// What an op of [`Loader::op_with_regions`](crate::Loader::op_with_regions) does next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Next {
    /// Runs one of the op's regions. The op's closure is called again when the region yields.
    Enter {
        /// The position of the region, from 0.
        region: usize,
        /// The arguments of its block.
        arguments: Vec<Value>,
    },
    /// The op is done, and has these results.
    Results(Vec<Value>),
}

/// What the region that ran last has given back to its op.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Yielded {
    /// The position of the region, from 0.
    pub region: usize,
    /// The operands of its terminator.
    pub values: Vec<Value>,
    /// How often this execution of the op has entered a region so far.
    pub count: u64,
}

type OpBody = dyn Fn(&mut Context<'_, '_>, Option<Yielded>) -> Result<Next, Error> + Send + Sync;

pub(crate) fn function(
    body: impl Fn(&mut Context<'_, '_>) -> Result<Vec<Value>, Error> + Send + Sync + 'static,
) -> Meaning {
    Arc::new(move |cx, declaration, arguments| {
        let (parameter_types, result_types) = Program::signature(declaration)
            .map(|signature| (signature.parameters, signature.results))
            .unwrap_or_default();
        let results = Context::call(cx, declaration, arguments, &parameter_types, &body)?;
        to_machine(cx, declaration, "results", &results, &result_types)
    })
}

/// An op that would ignore its regions is refused, since they may have effects.
pub(crate) fn op_without_regions(
    body: impl Fn(&mut Context<'_, '_>) -> Result<Vec<Value>, Error> + Send + Sync + 'static,
) -> OpMeaning {
    let meaning = op(Arc::new(move |context, _| body(context).map(Next::Results)));
    Arc::new(move |cx| {
        if cx.op().regions().len() > 0 {
            return Err(Stop::unsupported(format!(
                "regions of `{}`, which was not supplied by `op_with_regions`",
                cx.op().name()
            )));
        }
        meaning(cx)
    })
}

pub(crate) fn op(body: Arc<OpBody>) -> OpMeaning {
    Arc::new(move |cx| {
        refuse_successors(cx.op())?;
        let running = RunningOp {
            body: Arc::clone(&body),
            operands: cx.consume_all()?.into_vec(),
            regions_entered: 0,
        };
        running.advance(cx, None)
    })
}

pub(crate) fn terminator() -> OpMeaning {
    Arc::new(|cx| {
        refuse_successors(cx.op())?;
        Ok(Flow::Yield(cx.consume_all()?))
    })
}

fn refuse_successors(op: Op<'_>) -> interp::Result<()> {
    if op.successors().len() > 0 {
        let name = op.name();
        return Err(Stop::unsupported(format!(
            "successors of the supplied op `{name}`"
        )));
    }
    Ok(())
}

/// One execution of a supplied op. It waits in the machine while a region runs, so that regions
/// nest without recursion on the host.
#[derive(Clone)]
struct RunningOp {
    body: Arc<OpBody>,
    operands: Vec<interp::Value>,
    regions_entered: u64,
}

impl RunningOp {
    /// Asks the user's closure what comes next, and starts that.
    fn advance(self, cx: &mut OpContext<'_>, yielded: Option<Yielded>) -> Step {
        let op = cx.op();
        let operand_types = types_of(op.operands());
        let next = Context::call(cx, op, &self.operands, &operand_types, |context| {
            (self.body)(context, yielded)
        })?;
        match next {
            Next::Enter { region, arguments } => self.enter(cx, region, &arguments),
            Next::Results(results) => {
                let result_types = types_of(op.results());
                Flow::results(to_machine(cx, op, "results", &results, &result_types)?)
            }
        }
    }

    fn enter(mut self, cx: &mut OpContext<'_>, region: usize, arguments: &[Value]) -> Step {
        let op = cx.op();
        let block = only_block(op, region)?;
        let argument_types = types_of(block.arguments());
        let arguments = to_machine(cx, op, "block arguments", arguments, &argument_types)?;
        let terminator_operands = block.terminator().into_iter().flat_map(Op::operands);
        let yielded_types = types_of(terminator_operands);
        self.regions_entered += 1;
        cx.then(move |cx, values| {
            let values = std::iter::zip(&values, &yielded_types)
                .map(|(value, ty)| conversion::read(value, ty, cx))
                .collect::<interp::Result<_>>()?;
            let yielded = Yielded {
                region,
                values,
                count: self.regions_entered,
            };
            self.advance(cx, Some(yielded))
        });
        Flow::enter(block.region(), arguments.into())
    }
}

/// With one block there is one terminator, which gives the types of what the region yields.
fn only_block(op: Op<'_>, position: usize) -> interp::Result<Block<'_>> {
    let name = op.name();
    let Some(region) = op.regions().nth(position) else {
        return Err(Stop::invalid(format!("`{name}` has no region {position}")));
    };
    match region.entry() {
        Some(block) if region.blocks().len() == 1 => Ok(block),
        _ => Err(Stop::unsupported(format!(
            "a region of the supplied op `{name}` that is not one block"
        ))),
    }
}

fn types_of<'m>(values: impl Iterator<Item = mliri_ir::Value<'m>>) -> Vec<Type> {
    values.map(|value| value.ty().clone()).collect()
}

/// Converts the `values` that the closure of `op` gave. `what` names them in an error.
fn to_machine(
    cx: &mut OpContext<'_>,
    op: Op<'_>,
    what: &str,
    values: &[Value],
    types: &[Type],
) -> interp::Result<Vec<interp::Value>> {
    if values.len() != types.len() {
        let name = op.symbol_name().unwrap_or(op.name());
        let given = values.len();
        let needed = types.len();
        return Err(Stop::invalid(format!(
            "the supplied `{name}` gave the wrong number of {what}: {given}, and not {needed}"
        )));
    }
    let maker = Maker::of_results(cx.program(), op.id());
    std::iter::zip(values, types)
        .map(|(value, ty)| maker.make(value, ty, cx))
        .collect()
}
