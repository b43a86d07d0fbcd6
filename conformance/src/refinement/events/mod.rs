//! Code that the program does not have: declared functions and unknown ops, and whatever watches
//! its volatile accesses.
//!
//! Each use of such code is an *event*. A run records what the event is given and what it can
//! reach, and the event answers with values that depend only on the input and on its place in the
//! sequence. So both programs get the same answers for as long as they ask the same questions.

mod answers;
mod callee;
mod log;
mod occurrence;
pub(super) mod trust;

use std::sync::Arc;

use mliri_interp::{Program, has_body};
use mliri_ir::{Op, Type};
use rustc_hash::FxHashSet;

pub(crate) use self::answers::Answers;
use self::callee::Callee;
pub(crate) use self::log::{Event, Log};
use super::leaves::{is_memref, is_pointer};
use super::symbols::descendants;

/// A program that declares one of these runs threads, whose volatile accesses have no fixed order.
const THREAD_STARTERS: [&str; 3] = ["pthread_create", "thrd_create", "_M_start_thread"];

/// The code outside a program that one of its functions uses.
pub(crate) struct Surroundings {
    callees: Vec<Arc<Callee>>,
    unknown_ops: FxHashSet<String>,
    observes_volatile: bool,
    /// Whether events may write. A `bufferization` op forbids that of buffers that it may share.
    pub may_write: bool,
    /// Whether a callee gets a pointer or a memref.
    pub takes_memory: bool,
    /// The types of what events return.
    pub answered: Vec<Type>,
}

impl Surroundings {
    /// `definitions` are those that the function needs, in the stage that declares it. What only a
    /// later stage uses is no event: the compiler has put it there, and knows what it does.
    pub fn of(program: &Program, definitions: &[Op<'_>], after: &[Op<'_>]) -> Option<Self> {
        let ops = || definitions.iter().copied().flat_map(descendants);
        let mut surroundings = Self {
            callees: Vec::new(),
            unknown_ops: FxHashSet::default(),
            observes_volatile: false,
            may_write: !ops().any(|op| op.name().starts_with("bufferization.")),
            takes_memory: false,
            answered: Vec::new(),
        };
        for &declaration in definitions
            .iter()
            .filter(|&&op| is_unknown_function(program, op))
        {
            let calls = ops().filter(|op| op.resolve_attr("callee") == Some(declaration));
            if let Some(callee) = Callee::new(declaration, &calls.collect::<Vec<_>>()) {
                surroundings
                    .answered
                    .extend(callee.signature.results.clone());
                let mut parameters = callee.signature.parameters.iter();
                surroundings.takes_memory |= parameters.any(|ty| is_pointer(ty) || is_memref(ty));
                surroundings.callees.push(Arc::new(callee));
            }
        }
        let bodies = definitions.iter().filter(|op| op.has_attr("function_type"));
        for op in bodies.flat_map(|&function| descendants(function).skip(1)) {
            if is_unknown_op(program, op) {
                surroundings.unknown_ops.insert(op.name().to_owned());
                let types = op.results().map(|result| result.ty().clone());
                surroundings.answered.extend(types);
            }
        }
        let starts_thread = |op: &Op<'_>| {
            let name = op.symbol_name().unwrap_or_default();
            THREAD_STARTERS.iter().any(|stem| name.contains(stem))
        };
        let mut both_sides = ops().chain(after.iter().copied().flat_map(descendants));
        surroundings.observes_volatile =
            both_sides.any(|op| op.has_attr("volatile_")) && !definitions.iter().any(starts_thread);
        (surroundings.answers_back() || surroundings.observes_volatile).then_some(surroundings)
    }

    /// Whether it does more than watch.
    pub fn answers_back(&self) -> bool {
        !self.callees.is_empty() || !self.unknown_ops.is_empty()
    }

    pub fn has_callees(&self) -> bool {
        !self.callees.is_empty()
    }

    /// Gives a program of any stage this code around it.
    pub fn attach(&self, program: Program) -> Program {
        let mut extensions = program.extensions.clone();
        for callee in &self.callees {
            let name = callee.name.to_string();
            let callee = Arc::clone(callee);
            extensions.functions.insert(
                name,
                Arc::new(move |cx, declaration, arguments| {
                    occurrence::call(cx, &callee, declaration, arguments)
                }),
            );
        }
        for name in &self.unknown_ops {
            let meaning = Arc::new(occurrence::unknown_op);
            extensions.ops.insert(name.clone(), meaning);
        }
        if self.observes_volatile {
            extensions.volatile = Some(occurrence::volatile_access);
        }
        program.with_extensions(extensions)
    }
}

fn is_unknown_function(program: &Program, op: Op<'_>) -> bool {
    let Some(name) = op.symbol_name() else {
        return false;
    };
    let library = program.registry().library();
    op.has_attr("function_type")
        && !has_body(op)
        && !name.starts_with("llvm.")
        && !program.extensions.functions.contains_key(name)
        && library.find(name).is_none()
        && library.find_family(name).is_none()
}

/// Whether the op lies in a region whose iterations have no order.
fn is_unordered(op: Op<'_>) -> bool {
    let stems = [
        "linalg.",
        "scf.parallel",
        "scf.forall",
        "affine.parallel",
        "tensor.",
        "async.",
    ];
    let mut outer = std::iter::successors(op.parent(), |op| op.parent());
    outer.any(|op| stems.iter().any(|stem| op.name().starts_with(stem)))
}

/// An op that directs control cannot be stood in for.
fn can_be_event(op: Op<'_>) -> bool {
    let is_last = op.block().and_then(|block| block.ops().next_back()) == Some(op);
    let directs_control = op.regions().next().is_some() || op.successors().next().is_some();
    // LLVM's ops that have no row handle exceptions.
    let is_of_llvm = op.name().starts_with("llvm.") && !op.name().starts_with("llvm.intr.");
    !directs_control && !is_last && !is_of_llvm && op.why_unreadable().is_none()
}

fn is_unknown_op(program: &Program, op: Op<'_>) -> bool {
    can_be_event(op)
        && program.registry().find_op(op.name()).is_none()
        && !program.extensions.ops.contains_key(op.name())
}
