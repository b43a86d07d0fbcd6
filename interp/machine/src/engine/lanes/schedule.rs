//! Turns a nest, with a width for each loop, into steps on columns.

use rustc_hash::FxHashMap;

use super::nest::{
    Affine, Bounds, BufferId, Loop, LoopId, Nest, NodeId, Packing, Place, Statement, TermsId,
};
use super::pattern::{Axis, Pattern};
use super::registers;
use crate::instruction::{ColumnLoop, Operation, Role};

/// A column. Until [`registers::allocate`] has run, each is defined by one step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register {
    pub index: u32,
    pub packing: Packing,
}

/// A value that is affine in the lane: a position in [`Schedule::patterns`], and what to add.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub pattern: usize,
    pub constant: i64,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub column: Register,
    pub buffer: BufferId,
    pub addresses: Lanes,
    pub size: u8,
}

pub struct Computation {
    pub to: Register,
    pub operands: [Register; 3],
    pub operation: Operation,
    pub role: Role,
    /// It is there if all the columns are narrow, and a loop is compiled for the operation.
    pub narrow_loop: Option<ColumnLoop<u32>>,
}

/// As a [`Statement`], but for those that say otherwise.
pub enum Step {
    Index {
        to: Register,
        value: Lanes,
    },
    /// Repeats each lane `times` times.
    Spread {
        to: Register,
        from: Register,
        times: usize,
    },
    Compute(Computation),
    Load(Transfer),
    Store(Transfer),
    Gather {
        to: Register,
        addresses: Register,
        buffer: BufferId,
        size: u8,
    },
    Check {
        column: Register,
        bounds: Bounds,
    },
    /// Makes the last lane, which is the latest iteration, one of the nest's outputs.
    Keep {
        column: Register,
        output: usize,
    },
    Begin(Turns),
    /// Goes back by `length` steps if the loop has iterations left. It then swaps each column that
    /// the loop carries with the one that holds its next value.
    End {
        turns: Turns,
        length: usize,
        carried: Vec<[Register; 2]>,
    },
}

/// How a loop runs: `width` iterations in each turn.
#[derive(Clone, Copy)]
pub struct Turns {
    pub id: LoopId,
    pub count: usize,
    pub width: usize,
}

#[derive(Default)]
pub struct Schedule {
    pub steps: Vec<Step>,
    pub patterns: Vec<Pattern>,
    /// The columns that hold one number throughout.
    pub constants: Vec<(Register, u64)>,
    pub loops: usize,
    pub registers: usize,
    pub most_lanes: usize,
}

/// A loop around the statement that is being scheduled, with a width of more than 1.
struct WideLoop {
    turns: Turns,
    /// For each column from outside that is used in it, the copy that has its lanes.
    spread: FxHashMap<Register, Register>,
    /// The steps that make those copies.
    prologue: Vec<Step>,
    patterns: FxHashMap<TermsId, usize>,
}

/// Where a column is defined.
#[derive(Clone, Copy)]
struct Origin {
    /// How many wide loops are around that. A constant suits any number.
    depth: usize,
    /// The innermost loop around it, unless it is a constant or has been spread.
    home: Option<LoopId>,
}

struct Scheduler<'n> {
    nest: &'n Nest,
    widths: &'n [u64],
    schedule: Schedule,
    /// For each node.
    columns: Vec<Option<Register>>,
    /// For each register.
    origins: Vec<Origin>,
    wide_loops: Vec<WideLoop>,
    innermost: Option<LoopId>,
    outputs: FxHashMap<NodeId, usize>,
}

pub fn schedule(nest: &Nest, widths: &[u64]) -> Schedule {
    let mut scheduler = Scheduler {
        nest,
        widths,
        schedule: Schedule {
            loops: nest.counters.loops(),
            most_lanes: 1,
            ..Schedule::default()
        },
        columns: vec![None; nest.nodes.len()],
        origins: Vec::new(),
        wide_loops: Vec::new(),
        innermost: None,
        outputs: nest.outputs.iter().copied().zip(0..).collect(),
    };
    scheduler.statements(&nest.body);
    let mut schedule = scheduler.schedule;
    schedule.registers = scheduler.origins.len();
    registers::allocate(&mut schedule);
    schedule
}

impl Scheduler<'_> {
    fn new_register(&mut self, packing: Packing, origin: Origin) -> Register {
        self.origins.push(origin);
        let index = self.origins.len() as u32 - 1;
        Register { index, packing }
    }

    /// A column that the next step defines.
    fn fresh(&mut self, packing: Packing) -> Register {
        let origin = Origin {
            depth: self.wide_loops.len(),
            home: self.innermost,
        };
        self.new_register(packing, origin)
    }

    fn define(&mut self, node: NodeId) -> Register {
        let register = self.fresh(self.nest.node(node).packing);
        *self.columns[node.0 as usize].insert(register)
    }

    /// The column that has a node's value in each lane of the loops around this statement.
    fn column(&mut self, node: NodeId) -> Register {
        let mut register = self.columns[node.0 as usize].unwrap_or_else(|| self.constant(node));
        for depth in self.origins[register.index as usize].depth..self.wide_loops.len() {
            let from = register;
            register = match self.wide_loops[depth].spread.get(&from) {
                Some(&to) => to,
                None => {
                    let origin = Origin {
                        depth: depth + 1,
                        home: None,
                    };
                    let to = self.new_register(from.packing, origin);
                    let wide = &mut self.wide_loops[depth];
                    let times = wide.turns.width;
                    wide.prologue.push(Step::Spread { to, from, times });
                    wide.spread.insert(from, to);
                    to
                }
            };
        }
        register
    }

    fn constant(&mut self, id: NodeId) -> Register {
        let node = self.nest.node(id);
        let bits = node.constant.expect("a node is defined before it is used");
        let origin = Origin {
            depth: usize::MAX,
            home: None,
        };
        let register = self.new_register(node.packing, origin);
        self.schedule.constants.push((register, bits));
        *self.columns[id.0 as usize].insert(register)
    }

    fn lanes(&mut self, value: Affine) -> Lanes {
        let innermost = self.wide_loops.last();
        let known = innermost.and_then(|wide| wide.patterns.get(&value.terms).copied());
        let pattern = known.unwrap_or_else(|| self.add_pattern(value.terms));
        Lanes {
            pattern,
            constant: value.constant,
        }
    }

    fn add_pattern(&mut self, terms: TermsId) -> usize {
        let counters = &self.nest.counters;
        let axis = |wide: &WideLoop| Axis {
            width: wide.turns.width,
            factor: counters.factor(terms, wide.turns.id),
        };
        let axes: Vec<_> = self.wide_loops.iter().map(axis).collect();
        let position = self.schedule.patterns.len();
        let pattern = Pattern::new(counters.terms(terms).collect(), &axes);
        self.schedule.patterns.push(pattern);
        if let Some(wide) = self.wide_loops.last_mut() {
            wide.patterns.insert(terms, position);
        }
        position
    }

    fn transfer(&mut self, column: Register, place: Place) -> Transfer {
        Transfer {
            column,
            buffer: place.buffer,
            addresses: self.lanes(place.address),
            size: place.size,
        }
    }

    fn statements(&mut self, body: &[Statement]) {
        for statement in body {
            self.statement(statement);
            if let Some(node) = statement.result() {
                self.keep_if_output(node);
            }
        }
    }

    fn keep_if_output(&mut self, node: NodeId) {
        if let Some(&output) = self.outputs.get(&node) {
            let column = self.column(node);
            self.schedule.steps.push(Step::Keep { column, output });
        }
    }

    fn statement(&mut self, statement: &Statement) {
        let step = match *statement {
            Statement::Index { to, value } => Step::Index {
                value: self.lanes(value),
                to: self.define(to),
            },
            Statement::Copy { to, from } => {
                let from = self.column(from);
                if from.packing == self.nest.node(to).packing {
                    self.columns[to.0 as usize] = Some(from);
                    return;
                }
                let to = self.define(to);
                Step::Spread { to, from, times: 1 }
            }
            Statement::Compute {
                to,
                operands,
                ref operation,
                role,
            } => {
                let operands = operands.map(|operand| self.column(operand));
                let to = self.define(to);
                let is_narrow = to.packing == Packing::U32 && operands[0].packing == Packing::U32;
                let narrow = operation.as_primitive().filter(|_| is_narrow);
                Step::Compute(Computation {
                    to,
                    operands,
                    operation: operation.clone(),
                    role,
                    narrow_loop: narrow.and_then(ColumnLoop::of),
                })
            }
            Statement::Load { to, place } => {
                let column = self.define(to);
                Step::Load(self.transfer(column, place))
            }
            Statement::Store { from, place } => {
                let column = self.column(from);
                Step::Store(self.transfer(column, place))
            }
            Statement::Gather {
                to,
                address,
                buffer,
                size,
            } => Step::Gather {
                addresses: self.column(address),
                to: self.define(to),
                buffer,
                size,
            },
            Statement::Check { node, bounds } => Step::Check {
                column: self.column(node),
                bounds,
            },
            Statement::Loop(ref the_loop) => return self.the_loop(the_loop),
        };
        self.schedule.steps.push(step);
    }

    fn copy_of(&mut self, from: Register) -> Register {
        let to = self.fresh(from.packing);
        self.schedule
            .steps
            .push(Step::Spread { to, from, times: 1 });
        to
    }

    fn the_loop(&mut self, the_loop: &Loop) {
        let turns = Turns {
            id: the_loop.id,
            count: self.nest.counters.count(the_loop.id) as usize,
            width: self.widths[the_loop.id.0] as usize,
        };
        let mut currents = Vec::new();
        for carried in &the_loop.carried {
            let initial = self.column(carried.initial);
            currents.push(self.copy_of(initial));
            self.columns[carried.current.0 as usize] = currents.last().copied();
        }
        let start = self.schedule.steps.len();
        self.schedule.steps.push(Step::Begin(turns));
        if turns.width > 1 {
            self.wide_loops.push(WideLoop {
                turns,
                spread: FxHashMap::default(),
                prologue: Vec::new(),
                patterns: FxHashMap::default(),
            });
            let lanes = self
                .wide_loops
                .iter()
                .map(|wide| wide.turns.width)
                .product();
            self.schedule.most_lanes = self.schedule.most_lanes.max(lanes);
        }
        let outer = self.innermost.replace(the_loop.id);
        for carried in &the_loop.carried {
            self.keep_if_output(carried.current);
        }
        self.statements(&the_loop.body);

        let mut pairs = Vec::new();
        for (carried, current) in the_loop.carried.iter().zip(currents) {
            let mut next = self.column(carried.next);
            // A swap spoils a column, so it must be one that the next iteration defines again.
            if self.origins[next.index as usize].home != Some(the_loop.id) {
                next = self.copy_of(next);
            }
            self.origins[next.index as usize].home = None;
            pairs.push([current, next]);
        }
        self.innermost = outer;
        self.schedule.steps.push(Step::End {
            turns,
            length: self.schedule.steps.len() - start,
            carried: pairs,
        });
        if let Some(wide) = self.wide_loops.pop_if(|_| turns.width > 1) {
            self.schedule.steps.splice(start..start, wide.prologue);
        }
    }
}
