//! Matches the markers of control flow (§22.7), and gives each jump and call its target.

use mliri_ir::{Op, dxsa};
use mliri_machine::stop::{Result, Stop};
use rustc_hash::FxHashMap;

use super::instruction::{Instruction, label_number, mnemonic};

#[derive(Clone, Copy, PartialEq)]
enum Construct {
    If,
    Else,
    Loop,
    Switch,
}

struct Open {
    construct: Construct,
    start: u32,
    /// The jumps to its end.
    exits: Vec<u32>,
    /// By their values; the default has none.
    cases: FxHashMap<Option<u32>, u32>,
    /// The innermost construct that `break` leaves, by its depth, and the start of the innermost
    /// loop.
    breakable: Option<usize>,
    enclosing_loop: Option<u32>,
}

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
    linker.link_calls()
}

fn only_operand(op: Op<'_>) -> Result<dxsa::Operand> {
    dxsa::operands(op)
        .and_then(|mut all| all.pop())
        .ok_or_else(|| Stop::unsupported("this form of the op"))
}

impl Linker<'_, '_> {
    fn visit(&mut self, op: Op<'_>, position: u32) -> Result<()> {
        let name = mnemonic(op);
        let stray = |place| Stop::invalid(format!("`{name}` is outside {place}"));
        match name
            .strip_suffix("_z")
            .or(name.strip_suffix("_nz"))
            .unwrap_or(name)
        {
            "if" => self.begin(Construct::If, position),
            "loop" => self.begin(Construct::Loop, position),
            "switch" => self.begin(Construct::Switch, position),
            "else" => {
                self.end(name, &[Construct::If], position)?;
                self.begin(Construct::Else, position);
            }
            "endif" => drop(self.end(name, &[Construct::If, Construct::Else], position)?),
            "endloop" => {
                let start = self.end(name, &[Construct::Loop], position)?.start;
                self.aim(position, start);
            }
            "endswitch" => {
                let Open {
                    start,
                    cases: found,
                    ..
                } = self.end(name, &[Construct::Switch], position)?;
                if let Instruction::Switch { cases, default, .. } =
                    &mut self.instructions[start as usize]
                {
                    *default = found.get(&None).copied().unwrap_or(position);
                    cases.extend(
                        found
                            .into_iter()
                            .filter_map(|(value, position)| Some((value?, position))),
                    );
                    cases.sort_unstable();
                }
            }
            "case" | "default" => {
                let value = (name == "case").then(|| only_operand(op)).transpose()?;
                if value.as_ref().is_some_and(|value| !value.is_immediate()) {
                    return Err(Stop::invalid("the value of a `case` must be an immediate"));
                }
                let switch = self
                    .open
                    .last_mut()
                    .filter(|open| open.construct == Construct::Switch);
                let cases = &mut switch.ok_or_else(|| stray("the body of a switch"))?.cases;
                if cases
                    .insert(value.map(|value| value.words[0]), position)
                    .is_some()
                {
                    return Err(Stop::invalid(format!(
                        "this `{name}` repeats an earlier one of its switch"
                    )));
                }
            }
            "break" | "breakc" => {
                let depth = self
                    .open
                    .last()
                    .and_then(|open| open.breakable)
                    .ok_or_else(|| stray("any loop or switch"))?;
                self.open[depth].exits.push(position);
            }
            "continue" | "continuec" => {
                let start = self
                    .open
                    .last()
                    .and_then(|open| open.enclosing_loop)
                    .ok_or_else(|| stray("any loop"))?;
                self.aim(position, start);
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

    fn begin(&mut self, construct: Construct, start: u32) {
        let outer = self.open.last();
        let is_branch = matches!(construct, Construct::If | Construct::Else);
        let breakable = if is_branch {
            outer.and_then(|outer| outer.breakable)
        } else {
            Some(self.open.len())
        };
        let enclosing_loop = (construct == Construct::Loop)
            .then_some(start)
            .or(outer.and_then(|construct| construct.enclosing_loop));
        let exits = is_branch.then_some(start).into_iter().collect();
        self.open.push(Open {
            construct,
            start,
            exits,
            cases: FxHashMap::default(),
            breakable,
            enclosing_loop,
        });
    }

    fn end(&mut self, name: &str, closes: &[Construct], position: u32) -> Result<Open> {
        let open = self.open.pop_if(|open| closes.contains(&open.construct));
        let open = open.ok_or_else(|| {
            Stop::invalid(format!(
                "`{name}` does not match the block that is open here"
            ))
        })?;
        open.exits.iter().for_each(|&exit| self.aim(exit, position));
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
        let end = ["endif", "endif", "endloop", "endswitch"][open.construct as usize];
        Err(Stop::invalid(format!("`{}` is not closed by an `{end}`", mnemonic(op))).at(op.id()))
    }

    /// Also refuses recursion.
    fn link_calls(&mut self) -> Result<()> {
        // For each subroutine, the position and the target of each of its calls.
        let mut calls = FxHashMap::<u32, Vec<(u32, u32)>>::default();
        let mut caller = None;
        for ((instruction, op), position) in self.instructions.iter_mut().zip(self.ops).zip(0..) {
            if mnemonic(*op) == "label" {
                caller = Some(position);
            } else if let Instruction::Call { after, .. } = instruction {
                let absent = || Stop::invalid(format!("label {after} is not declared")).at(op.id());
                *after = *self.labels.get(after).ok_or_else(absent)?;
                caller
                    .into_iter()
                    .for_each(|caller| calls.entry(caller).or_default().push((position, *after)));
            }
        }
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
                    None => drop(path.pop()),
                }
            }
        }
        Ok(())
    }
}
