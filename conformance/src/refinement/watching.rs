//! Running an input again, an op at a time, to look at the values of some ops.

use mliri_interp::{Machine, Value};
use mliri_ir::Op;

use super::Input;
use super::execution::Subject;
use super::symbols::descendants;

const WATCHED_STEPS: u64 = 1 << 18;

/// An op that has run, with its values.
pub(super) struct Execution<'p> {
    pub op: Op<'p>,
    pub operands: Vec<Value>,
    /// Those that it had made when it had taken one step.
    pub results: Vec<Value>,
}

/// How the search of a run has ended.
pub(super) enum Watched<T> {
    Found(T),
    Nothing,
    TooLong,
}

/// Runs the subject on an input, and gives what `look` first finds in an op that `is_watched`.
pub(super) fn watch<T>(
    subject: &Subject<'_>,
    input: &Input,
    is_watched: impl Fn(Op<'_>) -> bool,
    look: impl Fn(&Execution<'_>) -> Option<T>,
) -> Watched<T> {
    let mut ops = subject.program.functions().flat_map(descendants);
    let Some(program) = ops.any(&is_watched).then(|| subject.stepping()).flatten() else {
        return Watched::Nothing;
    };
    let mut machine = Machine::new(program, subject.options);
    if subject.start(&mut machine, input).is_err() {
        return Watched::Nothing;
    }
    machine.settle();
    while let Some(call) = machine.current_call().filter(|_| !machine.is_over()) {
        if machine.steps() > WATCHED_STEPS {
            return Watched::TooLong;
        }
        let op = program.module().op(call.op);
        let read =
            |machine: &Machine<'_>, value: mliri_ir::Value<'_>| machine.value_in(call, value.id());
        let operands = is_watched(op).then(|| op.operands().map(|it| read(&machine, it)).collect());
        machine.step();
        machine.take_output();
        if let Some(operands) = operands.flatten() {
            let results = op.results().filter_map(|it| read(&machine, it)).collect();
            if let Some(found) = look(&Execution {
                op,
                operands,
                results,
            }) {
                return Watched::Found(found);
            }
        }
    }
    Watched::Nothing
}

/// The sizes of a memref or a tensor, and none for any other value.
pub(super) fn extents(value: &Value) -> Vec<i64> {
    match (value.memref(), value.tensor()) {
        (Ok(memref), _) => memref.sizes.to_vec(),
        (_, Ok(tensor)) => tensor.shape().iter().map(|&it| it as i64).collect(),
        _ => Vec::new(),
    }
}
