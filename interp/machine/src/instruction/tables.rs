//! What does not fit in an instruction, which holds an index into one of these tables instead.

use std::sync::Arc;

use mliri_semantics::{Chooser, Word};

use super::{AtomicUpdate, Custom, Form, Slot, Target, Unary};
use crate::memory::{Memory, Request};
use crate::stop::Attempt;
use crate::value::provenance;

/// A run of one of the tables.
#[derive(Clone, Copy, Debug)]
pub struct TableRange {
    pub start: u32,
    pub end: u32,
}

impl TableRange {
    #[inline(always)]
    pub fn of<T>(self, table: &[T]) -> &[T] {
        &table[self.start as usize..self.end as usize]
    }
}

/// What is promised of a number or pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expectation {
    /// The bits of `meta` that must be clear.
    pub undef_mask: u64,
    /// The bits lie in `low..=low + span`, wrapping.
    pub low: u64,
    pub span: u64,
    /// The alignment less one.
    pub misaligned: u64,
    /// How many bytes a pointer that is not null must reach.
    pub dereferenceable: u64,
}

impl Expectation {
    pub const NUMBER: Self = Self {
        undef_mask: !0,
        low: 0,
        span: !0,
        misaligned: 0,
        dereferenceable: 0,
    };
    pub const POINTER: Self = Self {
        undef_mask: provenance::NOT_DEFINED,
        ..Self::NUMBER
    };

    pub(crate) fn is_only_of_definedness(&self) -> bool {
        *self
            == Self {
                undef_mask: self.undef_mask,
                ..Self::NUMBER
            }
    }

    #[inline(always)]
    pub fn is_met(&self, word: Word, memory: &Memory) -> bool {
        let is_defined_and_aligned =
            (word.meta & self.undef_mask | word.bits & self.misaligned) == 0;
        let is_dereferenceable = || {
            self.dereferenceable == 0
                || word.bits == 0
                || memory.reaches(word, self.dereferenceable)
        };
        is_defined_and_aligned
            && word.bits.wrapping_sub(self.low) <= self.span
            && is_dereferenceable()
    }
}

/// Equal for a call and a function that agree in types and convention: see `Program::signature_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignatureId(pub u32);

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    /// An index among the program's symbols.
    Symbol(u32),
    /// The slot of a function pointer.
    Pointer(Slot),
}

/// The plain case of a function of the runtime library, on up to three defined arguments. The
/// chooser takes the plain choices. If it declines, it has changed nothing.
pub type QuickFunction =
    Box<dyn Fn(&mut Memory, &mut Chooser, [Word; 3]) -> Attempt<Word> + Send + Sync>;

/// The object on the stack into which a call stores its variadic arguments.
pub struct VariadicArea {
    pub request: Request,
    /// For each argument its slot, its offset and its form, which is a number or a pointer.
    pub arguments: Vec<(Slot, u64, Form)>,
}

/// A call that passes its arguments by copying slots.
pub struct CallSite {
    pub callee: Callee,
    pub signature: SignatureId,
    pub arguments: Box<[Slot]>,
    pub result: Slot,
    /// Present if the callee is variadic. `arguments` has only the fixed ones.
    pub area: Option<VariadicArea>,
}

/// The cases of a switch: a dense table for those that are evenly spaced, and a sorted list.
pub struct SwitchTable {
    /// The bits of `meta` that must be clear.
    pub undef_mask: u64,
    pub low: u64,
    pub shift: u32,
    /// The targets of `low`, `low + (1 << shift)` and so on.
    pub dense: Vec<Option<Target>>,
    /// The other cases, in ascending order.
    pub sparse: Vec<(u64, Target)>,
    /// Where any other value goes. With none, the instruction declines.
    pub default: Option<Target>,
}

impl SwitchTable {
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        let sparse = self.sparse.iter().map(|&(_, target)| target);
        self.dense
            .iter()
            .flatten()
            .copied()
            .chain(sparse)
            .chain(self.default)
    }

    #[inline(always)]
    pub fn target(&self, word: Word) -> Option<Target> {
        if word.meta & self.undef_mask != 0 {
            return None;
        }
        let distance = word.bits.wrapping_sub(self.low).rotate_right(self.shift);
        if let Some(&target) = self.dense.get(distance as usize) {
            return target;
        }
        match self
            .sparse
            .binary_search_by_key(&word.bits, |&(case, _)| case)
        {
            Ok(position) => self.sparse.get(position).map(|&(_, target)| target),
            Err(_) => self.default,
        }
    }
}

/// The tables of one function's code.
#[derive(Default)]
pub struct Tables {
    pub moves: Vec<Unary>,
    pub expectations: Vec<Expectation>,
    pub requests: Vec<Request>,
    pub claims: Vec<crate::memory::Claim>,
    pub switches: Vec<SwitchTable>,
    pub calls: Vec<CallSite>,
    pub updates: Vec<AtomicUpdate>,
    pub customs: Vec<Arc<Custom>>,
    pub quick_functions: Vec<QuickFunction>,
}
