//! The natural loops of a function's instructions, whether they come from a control-flow graph or
//! from regions that run inline.
//!
//! Each edge into a loop that might run as [lanes](crate::lanes) is led through an
//! [`Instruction::EnterLoop`], so that its iterations cost nothing more.

use std::sync::atomic::AtomicBool;

use smallvec::{SmallVec, smallvec};

use super::{Code, Fallback};
use crate::engine::program::Program;
use crate::instruction::{Content, Direction, Instruction, Target};

/// A position among the loops of a function. An inner loop comes before those around it.
pub type LoopIndex = u32;

struct NaturalLoop {
    header: Target,
    parent: Option<LoopIndex>,
    /// Whether the tracer knows every instruction in it, and the loop has one entry.
    is_traceable: bool,
    /// A loop that stores nothing can only pass values from one iteration to the next.
    may_store: bool,
    /// Whether the last attempt to run it as lanes failed, in any run of the program.
    has_failed: AtomicBool,
}

#[derive(Default)]
pub struct Loops {
    all: Vec<NaturalLoop>,
    /// For each instruction, the innermost loop that it is in. It is empty if there are no loops.
    innermost: Vec<Option<LoopIndex>>,
}

impl Loops {
    pub fn header(&self, index: LoopIndex) -> Target {
        self.all[index as usize].header
    }

    #[inline]
    pub fn has_failed(&self, index: LoopIndex) -> &AtomicBool {
        &self.all[index as usize].has_failed
    }

    pub fn headed_by(&self, pc: Target) -> Option<LoopIndex> {
        let innermost = (*self.innermost.get(pc as usize)?)?;
        (self.header(innermost) == pc).then_some(innermost)
    }

    pub fn contains(&self, index: LoopIndex, pc: Target) -> bool {
        self.around(pc).any(|around| around == index)
    }

    /// The loops that an instruction is in, from the innermost on.
    pub fn around(&self, pc: Target) -> impl Iterator<Item = LoopIndex> {
        let innermost = self.innermost.get(pc as usize).copied().flatten();
        std::iter::successors(innermost, |&index| self.all[index as usize].parent)
    }
}

/// The instructions in the order of a depth-first search.
struct Search {
    preorder: Vec<Target>,
    /// For each instruction, the positions in `preorder` of itself and all that the search reached
    /// from it. The range is empty for one that cannot be reached.
    subtrees: Vec<std::ops::Range<u32>>,
    predecessors: Vec<SmallVec<[Target; 2]>>,
}

impl Search {
    fn new(code: &Code, program: &Program) -> Self {
        let count = code.instructions.len();
        let mut search = Self {
            preorder: Vec::with_capacity(count),
            subtrees: vec![0..0; count],
            predecessors: vec![SmallVec::new(); count],
        };
        let mut roots = vec![0];
        while let Some(root) = roots.pop() {
            let mut path = vec![search.visit(root, code, program, &mut roots)];
            while let Some((pc, unvisited)) = path.last_mut() {
                let Some(next) = unvisited.pop() else {
                    search.subtrees[*pc as usize].end = search.preorder.len() as u32;
                    path.pop();
                    continue;
                };
                search.predecessors[next as usize].push(*pc);
                if search.subtrees[next as usize].is_empty() {
                    path.push(search.visit(next, code, program, &mut roots));
                }
            }
        }
        search
    }

    /// Gives the instruction with its successors. The regions of its op become roots.
    fn visit(
        &mut self,
        pc: Target,
        code: &Code,
        program: &Program,
        roots: &mut Vec<Target>,
    ) -> (Target, SmallVec<[Target; 2]>) {
        self.subtrees[pc as usize] = self.preorder.len() as u32..u32::MAX;
        self.preorder.push(pc);
        let instruction = &code.instructions[pc as usize];
        let fallback = &code.fallbacks[pc as usize];
        let successors = match *instruction {
            Instruction::Jump { target, .. } => smallvec![target],
            Instruction::Switch { table, .. } => {
                code.tables.switches[table as usize].targets().collect()
            }
            Instruction::Return { .. } => smallvec![],
            Instruction::General if fallback.run.is_some() => smallvec![],
            Instruction::General => {
                let op = program.module().op(code.site_at(pc).op);
                let regions = super::outline::regions_that_run(program, op);
                let entries = regions.filter_map(|region| region.entry());
                roots.extend(entries.map(|entry| code.start_of(entry.id())));
                if op.block().and_then(|block| block.terminator()) == Some(op) {
                    op.successors()
                        .map(|block| code.start_of(block.id()))
                        .collect()
                } else {
                    smallvec![fallback.next]
                }
            }
            _ => match instruction.fork() {
                Some(fork) => smallvec![fork.then, fork.otherwise],
                None => smallvec![pc + 1],
            },
        };
        (pc, successors)
    }

    fn is_ancestor(&self, ancestor: Target, pc: Target) -> bool {
        self.subtrees[ancestor as usize].contains(&self.subtrees[pc as usize].start)
    }
}

/// Whether the tracer knows an instruction.
fn is_traceable(code: &Code, pc: Target) -> bool {
    use Instruction as I;
    match code.instructions[pc as usize] {
        I::General => {
            let def = code.site_at(pc).def;
            def.is_some_and(|def| def.trace.is_some() || def.operation.is_some())
        }
        I::Access(access) | I::Typed(access, _) => !matches!(access.content, Content::Pointer),
        I::Pause | I::Move(_) | I::Moves(_) | I::Expect(..) => true,
        I::Select { .. } | I::SelectLanes { .. } | I::ExtractLane { .. } | I::InsertLane { .. } => {
            true
        }
        I::Compute { .. } | I::ComputeCustom { .. } | I::Compare { .. } => true,
        I::Offset { .. } | I::Element { .. } => true,
        I::Jump { .. } | I::Branch(..) | I::BranchOn(..) | I::Iterate { .. } | I::Switch { .. } => {
            true
        }
        _ => false,
    }
}

fn may_store(instruction: &Instruction) -> bool {
    match instruction {
        Instruction::Access(access) | Instruction::Typed(access, _) => {
            access.direction == Direction::Store
        }
        other => matches!(other, Instruction::General),
    }
}

/// Finds the loops from the inside out, and treats each that it has found as its header alone.
fn find(code: &Code, search: &Search) -> Loops {
    let mut loops = Loops {
        all: Vec::new(),
        innermost: vec![None; code.instructions.len()],
    };
    // A union-find forest, whose roots are in no loop yet, or head an outermost one.
    let mut leaders: Vec<Target> = (0..code.instructions.len() as Target).collect();
    for &header in search.preorder.iter().rev() {
        let predecessors = search.predecessors[header as usize].iter().copied();
        let mut unvisited: Vec<_> = predecessors
            .filter(|&pc| search.is_ancestor(header, pc))
            .collect();
        if unvisited.is_empty() {
            continue;
        }
        let index = loops.all.len() as LoopIndex;
        let mut found = NaturalLoop {
            header,
            parent: None,
            is_traceable: is_traceable(code, header),
            may_store: may_store(&code.instructions[header as usize]),
            has_failed: AtomicBool::new(false),
        };
        loops.innermost[header as usize] = Some(index);
        while let Some(mut pc) = unvisited.pop() {
            while leaders[pc as usize] != pc {
                leaders[pc as usize] = leaders[leaders[pc as usize] as usize];
                pc = leaders[pc as usize];
            }
            if !search.is_ancestor(header, pc) {
                found.is_traceable = false;
            } else if pc != header {
                leaders[pc as usize] = header;
                unvisited.extend(&search.predecessors[pc as usize]);
                if let Some(inner) = loops.innermost[pc as usize] {
                    let inner = &mut loops.all[inner as usize];
                    inner.parent = Some(index);
                    found.is_traceable &= inner.is_traceable;
                    found.may_store |= inner.may_store;
                } else {
                    loops.innermost[pc as usize] = Some(index);
                    found.is_traceable &= is_traceable(code, pc);
                    found.may_store |= may_store(&code.instructions[pc as usize]);
                }
            }
        }
        loops.all.push(found);
    }
    loops
}

/// Finds the loops of decoded code, and adds the instructions that enter them.
pub(super) fn mark(code: &mut Code, program: &Program) {
    let goes_back = |(pc, instruction): (Target, &Instruction)| match *instruction {
        Instruction::Jump { target, .. } => target <= pc,
        _ => instruction
            .fork()
            .is_some_and(|fork| fork.then.min(fork.otherwise) <= pc),
    };
    if !(0..).zip(&code.instructions).any(goes_back) {
        return;
    }
    let search = Search::new(code, program);
    let mut loops = find(code, &search);
    for index in 0..loops.all.len() as LoopIndex {
        let NaturalLoop {
            header,
            parent,
            is_traceable: true,
            may_store: true,
            ..
        } = loops.all[index as usize]
        else {
            continue;
        };
        let entry = code.instructions.len() as Target;
        code.instructions.push(Instruction::EnterLoop(index));
        code.fallbacks.push(Fallback {
            fused: 0,
            cost: 0,
            next: header,
            run: None,
            ..code.fallbacks[header as usize]
        });
        loops.innermost.push(parent);
        for &pc in &search.predecessors[header as usize] {
            if !search.is_ancestor(header, pc) {
                let targets = code.instructions[pc as usize].targets_mut();
                targets
                    .filter(|target| **target == header)
                    .for_each(|target| *target = entry);
            }
        }
    }
    code.loops = loops;
}
