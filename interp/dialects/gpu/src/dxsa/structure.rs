//! Matches the markers of control flow (§22.7), and gives each jump and call its target.

use mliri_ir::{Op, dxsa};
use mliri_machine::stop::{Result, Stop};
use rustc_hash::FxHashMap;

use super::instruction::{Instruction, label_number, mnemonic, without_test};

#[derive(Clone, Copy, PartialEq)]
enum Construct {
    If,
    Else,
    Loop,
    Switch,
}

/// A construct whose end has not been reached.
struct Open {
    construct: Construct,
    start: u32,
    /// The jumps to its end.
    exits: Vec<u32>,
    /// The position of each case, by its value. The default has none.
    cases: FxHashMap<Option<u32>, u32>,
    /// The innermost construct that `break` leaves, by its depth, and the start of the innermost
    /// loop.
    breakable: Option<usize>,
    enclosing_loop: Option<u32>,
}

/// For the position of each subroutine, the position and the target of each of its calls.
type Calls = FxHashMap<u32, Vec<(u32, u32)>>;

struct Linker<'a, 'p> {
    ops: &'a [Op<'p>],
    instructions: &'a mut [Instruction],
    open: Vec<Open>,
    /// The position of each subroutine, by its number.
    labels: FxHashMap<u32, u32>,
}

pub(super) fn link(ops: &[Op<'_>], instructions: &mut [Instruction]) -> Result<()> {
    let mut linker = Linker {
        ops,
        instructions,
        open: Vec::new(),
        labels: FxHashMap::default(),
    };
    for (&op, position) in ops.iter().zip(0..) {
        linker
            .visit(op, position)
            .map_err(|stop| stop.at(op.id()))?;
    }
    linker.require_all_closed()?;
    let calls = linker.link_calls()?;
    linker.refuse_recursion(calls)
}

fn only_operand(op: Op<'_>) -> Result<dxsa::Operand> {
    let operand = dxsa::operands(op).and_then(|mut operands| operands.pop());
    operand.ok_or_else(|| Stop::unsupported("this form of the op"))
}

fn stray(op: Op<'_>, place: &str) -> Stop {
    Stop::invalid(format!("`{}` is outside {place}", mnemonic(op)))
}

impl Linker<'_, '_> {
    fn visit(&mut self, op: Op<'_>, position: u32) -> Result<()> {
        let name = mnemonic(op);
        let innermost = self.open.last();
        match without_test(name).unwrap_or(name) {
            "if" => self.begin(Construct::If, position),
            "loop" => self.begin(Construct::Loop, position),
            "switch" => self.begin(Construct::Switch, position),
            "else" => {
                self.end(name, &[Construct::If], position)?;
                self.begin(Construct::Else, position);
            }
            "endif" => {
                self.end(name, &[Construct::If, Construct::Else], position)?;
            }
            "endloop" => {
                let ended = self.end(name, &[Construct::Loop], position)?;
                self.aim(position, ended.start);
            }
            "endswitch" => {
                let ended = self.end(name, &[Construct::Switch], position)?;
                self.aim_switch(ended, position);
            }
            "case" | "default" => self.add_case(op, position)?,
            "break" | "breakc" => {
                let depth = innermost.and_then(|open| open.breakable);
                let depth = depth.ok_or_else(|| stray(op, "any loop or switch"))?;
                self.open[depth].exits.push(position);
            }
            "continue" | "continuec" => {
                let start = innermost.and_then(|open| open.enclosing_loop);
                self.aim(position, start.ok_or_else(|| stray(op, "any loop"))?);
            }
            "label" => {
                self.require_all_closed()?;
                let number = label_number(&only_operand(op)?)?;
                if self.labels.insert(number, position).is_some() {
                    return Err(Stop::invalid(format!("label {number} is declared twice")));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The op is a `case` or a `default`.
    fn add_case(&mut self, op: Op<'_>, position: u32) -> Result<()> {
        let name = mnemonic(op);
        let mut value = None;
        if name == "case" {
            let operand = only_operand(op)?;
            if !operand.is_immediate() {
                return Err(Stop::invalid("the value of a `case` must be an immediate"));
            }
            value = Some(operand.words[0]);
        }
        let switch = match self.open.last_mut() {
            Some(open) if open.construct == Construct::Switch => open,
            _ => return Err(stray(op, "the body of a switch")),
        };
        if switch.cases.insert(value, position).is_some() {
            return Err(Stop::invalid(format!(
                "this `{name}` repeats an earlier one of its switch"
            )));
        }
        Ok(())
    }

    /// A switch with no `default` goes to its end.
    fn aim_switch(&mut self, switch: Open, end: u32) {
        let instruction = &mut self.instructions[switch.start as usize];
        let Instruction::Switch { cases, default, .. } = instruction else {
            return;
        };
        *default = end;
        for (value, position) in switch.cases {
            match value {
                Some(value) => cases.push((value, position)),
                None => *default = position,
            }
        }
        cases.sort_unstable();
    }

    fn begin(&mut self, construct: Construct, start: u32) {
        let outer = self.open.last();
        let mut open = Open {
            construct,
            start,
            exits: Vec::new(),
            cases: FxHashMap::default(),
            breakable: outer.and_then(|outer| outer.breakable),
            enclosing_loop: outer.and_then(|outer| outer.enclosing_loop),
        };
        match construct {
            // The marker itself jumps over its branch.
            Construct::If | Construct::Else => open.exits.push(start),
            Construct::Switch => open.breakable = Some(self.open.len()),
            Construct::Loop => {
                open.breakable = Some(self.open.len());
                open.enclosing_loop = Some(start);
            }
        }
        self.open.push(open);
    }

    fn end(&mut self, name: &str, closes: &[Construct], position: u32) -> Result<Open> {
        let open = self.open.pop_if(|open| closes.contains(&open.construct));
        let open = open.ok_or_else(|| {
            Stop::invalid(format!(
                "`{name}` does not match the block that is open here"
            ))
        })?;
        for &exit in &open.exits {
            self.aim(exit, position);
        }
        Ok(open)
    }

    fn aim(&mut self, jump: u32, target: u32) {
        if let Instruction::Jump { after, .. } = &mut self.instructions[jump as usize] {
            *after = target;
        }
    }

    fn require_all_closed(&self) -> Result<()> {
        let Some(open) = self.open.last() else {
            return Ok(());
        };
        let op = self.ops[open.start as usize];
        let end = match open.construct {
            Construct::If | Construct::Else => "endif",
            Construct::Loop => "endloop",
            Construct::Switch => "endswitch",
        };
        let message = format!("`{}` is not closed by an `{end}`", mnemonic(op));
        Err(Stop::invalid(message).at(op.id()))
    }

    /// Replaces the label of each call with its position.
    fn link_calls(&mut self) -> Result<Calls> {
        let mut calls = Calls::default();
        let mut subroutine = None;
        for ((instruction, op), position) in self.instructions.iter_mut().zip(self.ops).zip(0..) {
            if mnemonic(*op) == "label" {
                subroutine = Some(position);
            } else if let Instruction::Call { after, .. } = instruction {
                let absent = || Stop::invalid(format!("label {after} is not declared")).at(op.id());
                *after = *self.labels.get(after).ok_or_else(absent)?;
                if let Some(caller) = subroutine {
                    calls.entry(caller).or_default().push((position, *after));
                }
            }
        }
        Ok(calls)
    }

    fn refuse_recursion(&self, mut calls: Calls) -> Result<()> {
        // A search in depth, in which a subroutine is finished once it has no calls left.
        let mut roots: Vec<_> = calls.keys().copied().collect();
        roots.sort_unstable();
        let mut is_on_path = vec![false; self.ops.len()];
        for root in roots {
            let mut path = vec![root];
            while let Some(&current) = path.last() {
                let next = calls.get_mut(&current).and_then(Vec::pop);
                is_on_path[current as usize] = next.is_some();
                match next {
                    Some((call, callee)) if is_on_path[callee as usize] => {
                        let stop = Stop::invalid("this call is recursive, which Direct3D forbids");
                        return Err(stop.at(self.ops[call as usize].id()));
                    }
                    Some((_, callee)) => path.push(callee),
                    None => {
                        path.pop();
                    }
                }
            }
        }
        Ok(())
    }
}
