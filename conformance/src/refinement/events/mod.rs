//! Code that the program does not have: declared functions, those that its caller points to,
//! unknown ops, and whatever watches its volatile accesses.
//!
//! Each use of such code is an *event*. A run records what the event is given and what it can
//! reach, and the event answers with values that depend only on the input and on its place in the
//! sequence. So both programs get the same answers for as long as they ask the same questions.

mod answers;
mod callee;
mod calls;
mod log;
mod occurrence;
pub(super) mod trust;
mod unknown_ops;
mod volatile;

use std::sync::Arc;

use mliri_interp::{BuiltIn, Foreign, Program, Signature, has_body};
use mliri_ir::{Op, Type};
use rustc_hash::FxHashSet;

pub(crate) use self::answers::Answers;
use self::callee::Callee;
pub(crate) use self::log::{Event, Log};
use super::globals;
use super::leaves::{self, Leaf, is_memref, is_pointer};
use super::symbols::descendants;

/// A program that declares one of these runs threads, whose volatile accesses have no fixed order.
const THREAD_STARTERS: [&str; 3] = ["pthread_create", "thrd_create", "_M_start_thread"];

/// The library's functions that take a `FILE` begin with one of these.
const STREAM_USERS: [&str; 10] = [
    "fput", "fwrite", "fprintf", "vfprintf", "putc", "fflush", "fget", "fread", "getc", "ferror",
];

/// The code outside a program that one of its functions uses.
pub(crate) struct Surroundings {
    callees: Vec<Arc<Callee>>,
    /// One for each signature that is called through a pointer.
    pointer_callees: Vec<Arc<Callee>>,
    /// Whether a pointer from outside may be taken for a function or a stream.
    uses_foreign_pointers: bool,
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
    pub fn of(
        program: &Program,
        function: Op<'_>,
        definitions: &[Op<'_>],
        after: &[Op<'_>],
    ) -> Option<Self> {
        let ops = || definitions.iter().copied().flat_map(descendants);
        let mut surroundings = Self {
            callees: Vec::new(),
            pointer_callees: Vec::new(),
            uses_foreign_pointers: false,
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
            let calls: Vec<_> = calls.collect();
            if let Some(signature) = Program::signature(declaration) {
                surroundings.add_callee(Callee::new(Some(declaration), signature, &calls));
            }
        }
        let is_answered_pointer = surroundings.answered.iter().any(is_pointer);
        if is_answered_pointer || may_be_given_pointer(program, function, definitions) {
            surroundings.admit_foreign_pointers(definitions);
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
        let is_needed = surroundings.answers_back()
            || surroundings.observes_volatile
            || surroundings.uses_foreign_pointers;
        is_needed.then_some(surroundings)
    }

    fn add_callee(&mut self, callee: Callee) {
        self.answered.extend(callee.signature.results.clone());
        let mut parameters = callee.signature.parameters.iter();
        self.takes_memory |= parameters.any(|ty| is_pointer(ty) || is_memref(ty));
        match callee.name {
            Some(_) => self.callees.push(Arc::new(callee)),
            None => self.pointer_callees.push(Arc::new(callee)),
        }
    }

    /// Lets the program call a pointer from outside, or use it as a stream.
    fn admit_foreign_pointers(&mut self, definitions: &[Op<'_>]) {
        let ops = definitions.iter().copied().flat_map(descendants);
        let mut calls: Vec<_> = ops.filter(|&op| is_call_through_pointer(op)).collect();
        while let Some(&first) = calls.first() {
            let signature = signature_of_op(first);
            let alike = calls.extract_if(.., |call| signature_of_op(*call) == signature);
            let alike: Vec<_> = alike.collect();
            self.add_callee(Callee::new(None, signature, &alike));
        }
        let uses_stream = |name: &str| STREAM_USERS.iter().any(|stem| name.starts_with(stem));
        let mut names = definitions.iter().filter_map(|op| op.symbol_name());
        self.uses_foreign_pointers = !self.pointer_callees.is_empty() || names.any(uses_stream);
    }

    /// Whether it does more than watch.
    pub fn answers_back(&self) -> bool {
        self.has_callees() || !self.unknown_ops.is_empty()
    }

    pub fn has_callees(&self) -> bool {
        !self.callees.is_empty() || !self.pointer_callees.is_empty()
    }

    /// Whether the program calls through pointers that may come from outside.
    pub fn has_pointer_callees(&self) -> bool {
        !self.pointer_callees.is_empty()
    }

    /// Gives a program of any stage this code around it.
    pub fn attach(&self, program: Program) -> Program {
        let mut extensions = program.extensions.clone();
        for callee in &self.callees {
            let name = callee.name.as_deref().unwrap_or_default().to_owned();
            let callee = Arc::clone(callee);
            extensions.functions.insert(
                name,
                Arc::new(move |cx, declaration, arguments| {
                    calls::of_declared(cx, &callee, declaration, arguments)
                }),
            );
        }
        for name in &self.unknown_ops {
            let meaning = Arc::new(unknown_ops::run);
            extensions.ops.insert(name.clone(), meaning);
        }
        if self.observes_volatile {
            extensions.volatile = Some(volatile::record);
        }
        if self.uses_foreign_pointers {
            extensions.foreign = Some(Foreign {
                contains: calls::is_foreign,
                call: calls::through_pointer,
            });
        }
        program.with_extensions(extensions)
    }
}

/// Whether the caller can hand the function a pointer, in an argument or in a global.
fn may_be_given_pointer(program: &Program, function: Op<'_>, definitions: &[Op<'_>]) -> bool {
    let holds_pointer = |ty: &Type| {
        leaves::of_type(ty, program.layout()).is_ok_and(|leaves| leaves.contains(&Leaf::Pointer))
    };
    let is_shared = |&op: &Op<'_>| {
        globals::is_variable(op) && globals::is_public(op) || globals::is_external(op, program)
    };
    let parameters = Program::signature(function).map_or_else(Vec::new, |it| it.parameters);
    Program::name(function) != "main"
        && (parameters.iter().any(holds_pointer) || definitions.iter().any(is_shared))
}

fn is_call_through_pointer(op: Op<'_>) -> bool {
    match op.name() {
        "func.call_indirect" => true,
        "llvm.call" | "llvm.invoke" => !op.has_attr("callee"),
        _ => false,
    }
}

/// The types of an op's operands and results. Of a call of LLVM's, the operands of its successors
/// and bundles are left out.
fn signature_of_op(op: Op<'_>) -> Signature {
    let all = 0..op.operand_ids().len();
    let positions = op.operands_named("callee_operands").unwrap_or(all);
    Signature {
        parameters: positions.map(|at| op.operand(at).ty().clone()).collect(),
        results: op.results().map(|value| value.ty().clone()).collect(),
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
