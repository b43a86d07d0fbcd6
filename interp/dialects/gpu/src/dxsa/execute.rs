//! Running the instruction at the thread's position.

use std::sync::Arc;

use mliri_machine::plan::OpView;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Ordering, Participants, Position, Scope};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Word;
use mliri_semantics::direct3d::{self, Class};

use super::declarations::{CALL_DEPTH, CALLS, INPUTS, MAX_CALL_DEPTH, SHARED_FENCE};
use super::instruction::{Condition, Instruction, Sync};
use super::memory::View;
use super::registers::Destination;
use super::shader::Shader;

#[inline]
pub(super) fn running_shader<'p>(cx: &OpContext<'p>) -> Result<&'p Shader> {
    let of_op = |op: OpView<'p>| match cx.function().name() {
        "dxsa.module" => Shader::of(cx.program(), cx.function()),
        _ => Err(Stop::invalid(format!(
            "`{}` runs only within a `dxsa.module`",
            op.name()
        ))),
    };
    cx.prepared::<Arc<Shader>>(of_op).map(|shader| &**shader)
}

/// The general function of every op of a shader.
pub(super) fn step(cx: &mut OpContext<'_>) -> Step {
    let shader = running_shader(cx)?;
    loop {
        let position = cx.op_position();
        let after = match &shader.instructions[position as usize] {
            Instruction::Sync(sync) => return synchronise(cx, *sync),
            Instruction::Token => return go_on(cx, shader, position),
            _ => execute(cx, shader, position)?,
        };
        let Some(after) = unwind(cx, shader, after) else {
            return Ok(Flow::Return(Values::new()));
        };
        // The next instruction runs at once, unless the machine must see it as an op of its own.
        let is_plain = !matches!(
            shader.instructions[after as usize + 1],
            Instruction::Token | Instruction::Stop(_)
        );
        if !(is_plain && cx.try_to_run_at(after + 1)) {
            return go_on(cx, shader, after);
        }
    }
}

/// Gives the position after which the thread goes on.
#[inline]
fn execute(cx: &mut OpContext<'_>, shader: &Shader, mut position: u32) -> Result<u32> {
    match &shader.instructions[position as usize] {
        Instruction::Begin { after } => {
            let in_grid = cx.position()?;
            start_registers(cx.registers(), in_grid);
            position = *after;
        }
        Instruction::Nothing | Instruction::Token | Instruction::Sync(_) => {}
        Instruction::Compute(compute) => compute.run(cx, shader)?,
        Instruction::Dot(dot) => dot.run(cx, shader)?,
        Instruction::Load {
            destination,
            address,
            swizzle,
        } => {
            let words = address.load(cx, shader, destination.mask, *swizzle)?;
            destination.locate(cx, shader)?.write(cx, &words);
        }
        Instruction::Store {
            address,
            value,
            words,
        } => address.store(cx, shader, value, *words)?,
        Instruction::Atomic {
            destination,
            address,
            sources,
            function,
        } => {
            let old = address.update(cx, shader, sources, *function)?;
            if let Some(destination) = destination {
                fill(cx, shader, destination, old)?;
            }
        }
        Instruction::Count {
            destination,
            memory,
            step,
        } => {
            let count = View::of(cx, shader, memory)?.count(cx, shader, *step)?;
            fill(cx, shader, destination, count)?;
        }
        Instruction::Size {
            destination,
            memory,
        } => {
            let len = View::of(cx, shader, memory)?.len()?;
            let len = Word::defined(len.min(u32::MAX.into()));
            fill(cx, shader, destination, len)?;
        }
        Instruction::Jump { condition, after } => {
            if holds(cx, shader, condition)? {
                position = *after;
            }
        }
        Instruction::Switch {
            source,
            cases,
            default,
        } => {
            let value = source.integer(cx, shader, 0, "the value of the switch")?;
            position = match cases.binary_search_by_key(&value, |&(value, _)| value) {
                Ok(found) => cases[found].1,
                Err(_) => *default,
            };
        }
        Instruction::Call { condition, after } => {
            // §22.7.10: a call past the greatest depth is skipped.
            let depth = cx.registers()[CALL_DEPTH].bits as usize;
            if holds(cx, shader, condition)? && depth < MAX_CALL_DEPTH {
                cx.registers()[CALLS + depth] = Word::defined(position.into());
                cx.registers()[CALL_DEPTH].bits += 1;
                position = *after;
            }
        }
        Instruction::Return(condition) => {
            if holds(cx, shader, condition)? {
                position = shader.instructions.len() as u32 - 1;
            }
        }
        Instruction::Stop(stop) => return Err(stop.clone()),
    }
    Ok(position)
}

/// Past the last op a subroutine returns to its call, and the thread ends with `None`.
#[inline]
fn unwind(cx: &mut OpContext<'_>, shader: &Shader, mut position: u32) -> Option<u32> {
    while position as usize + 1 == shader.instructions.len() {
        let registers = cx.registers();
        let depth = registers[CALL_DEPTH].bits.checked_sub(1)?;
        registers[CALL_DEPTH].bits = depth;
        position = registers[CALLS + depth as usize].bits as u32;
    }
    Some(position)
}

/// Leaves it to the machine to go on after the op at a position.
fn go_on(cx: &mut OpContext<'_>, shader: &Shader, position: u32) -> Step {
    let Some(after) = unwind(cx, shader, position) else {
        return Ok(Flow::Return(Values::new()));
    };
    cx.continue_after(after);
    Flow::results(cx.op().results().map(|_| Value::bool(false)))
}

/// The lanes that the [inputs](INPUTS) have (§23.11 to §23.14).
#[inline]
pub(super) fn coordinates(position: Position) -> [[Option<u32>; 4]; INPUTS.len()] {
    let group = position.block;
    let thread = position.thread();
    let in_grid =
        std::array::from_fn(|axis| group[axis] * position.launch.block[axis] + thread[axis]);
    let axes = |[x, y, z]: [u32; 3]| [Some(x), Some(y), Some(z), None];
    [
        axes(in_grid),
        axes(group),
        axes(thread),
        [Some(position.index); 4],
    ]
}

/// Temporaries start undefined (§7.3).
pub(super) fn start_registers(registers: &mut [Word], position: Position) {
    registers.fill(Word::undef(32));
    let inputs = coordinates(position);
    for (register, coordinate) in registers.iter_mut().zip(inputs.as_flattened()) {
        if let Some(coordinate) = *coordinate {
            *register = Word::defined(coordinate.into());
        }
    }
    registers[SHARED_FENCE..CALLS].fill(Word::defined(0));
}

/// Writes one word to each lane of the destination.
fn fill(
    cx: &mut OpContext<'_>,
    shader: &Shader,
    destination: &Destination,
    word: Word,
) -> Result<()> {
    destination.locate(cx, shader)?.write(cx, &[word; 4]);
    Ok(())
}

/// One bit that is known to be set decides a condition.
#[inline]
fn holds(cx: &mut OpContext<'_>, shader: &Shader, condition: &Option<Condition>) -> Result<bool> {
    let Some(Condition { source, if_zero }) = condition else {
        return Ok(true);
    };
    let word = source.read(cx, shader, Class::Integer, 0)?;
    let is_set = direct3d::choose(word, 1, Word::defined(1), Word::defined(0), &mut cx.env);
    if !is_set.is_defined() {
        return Err(Stop::not_defined("the condition", word.as_poison()));
    }
    let is_zero = is_set.bits == 0;
    Ok(is_zero == *if_zero)
}

/// `sync` (§22.17.7) is a fence, and may also be a barrier of the group.
fn synchronise(cx: &mut OpContext<'_>, sync: Sync) -> Step {
    let fence = move |cx: &mut OpContext<'_>| {
        if sync.is_global {
            cx.fence(Ordering::AcqRel, Scope::Device);
        }
    };
    fence(cx);
    if !sync.is_barrier {
        return go_on(cx, running_shader(cx)?, cx.op_position());
    }
    cx.then(move |cx, _| {
        let time = Word::defined(cx.barrier_time().into());
        for register in sync.fences() {
            cx.registers()[register] = time;
        }
        fence(cx);
        go_on(cx, running_shader(cx)?, cx.op_position())
    });
    cx.barrier(Collective::new("sync", Participants::Block).uniform())
}
