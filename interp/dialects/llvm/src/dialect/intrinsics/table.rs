//! Defining intrinsics, and finding them by name. Each is an entry of the op table, under its name
//! with `@` in front.

use std::any::Any;
use std::sync::Arc;

use mliri_ir::{Attr, Op};
use mliri_machine::code::Decoder;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::program::Program;
use mliri_machine::registry::{OpDef, Ops};
use mliri_machine::stop::{Attempt, Declined, Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use super::{Call, signature};

pub(super) fn register(ops: &mut Ops) {
    const MISSING: &str = "intrinsics of CPU targets and code generators, and those that need a \
                           language runtime, a stack frame or metadata";
    ops.define(
        "llvm.call_intrinsic",
        |op| Named::find(op.program(), named_by(*op)),
        |intrinsic, cx| (intrinsic.def.run)(cx),
    )
    .decode(|decoder, op| decode_named(decoder, op, named_by(op)))
    .partial(MISSING);
}

/// Emits the instructions of the intrinsic `name`, which the op calls.
pub(crate) fn decode_named<'p>(decoder: &mut Decoder<'p>, op: Op<'p>, name: &str) -> Attempt {
    let def = find(decoder.program, name).ok_or(Declined)?;
    def.decode.as_ref().ok_or(Declined)?(decoder, op)
}

/// The ways in which a program can write an intrinsic.
#[derive(Clone, Copy)]
enum Routes {
    OpAndCall,
    CallOnly,
    OpOnly,
}

/// An intrinsic that is about to be defined.
#[must_use]
pub(crate) struct Intrinsic {
    /// The name is as in LangRef, with no type suffix.
    name: String,
    /// Its types, in the notation of [`signature`]. They are checked before it is prepared.
    signature: Arc<str>,
    routes: Routes,
}

/// An intrinsic `llvm.NAME` for which MLIR also has the op `llvm.intr.NAME`.
pub(crate) fn with_op(name: impl Into<String>, signature: &str) -> Intrinsic {
    Intrinsic::new(name.into(), signature, Routes::OpAndCall)
}

/// An intrinsic for which MLIR has no op.
pub(crate) fn call_only(name: impl Into<String>, signature: &str) -> Intrinsic {
    Intrinsic::new(name.into(), signature, Routes::CallOnly)
}

/// An intrinsic that takes metadata, which only its op can express.
pub(super) fn op_only(name: impl Into<String>, signature: &str) -> Intrinsic {
    Intrinsic::new(name.into(), signature, Routes::OpOnly)
}

impl Intrinsic {
    fn new(name: String, signature: &str, routes: Routes) -> Self {
        Self {
            name,
            signature: signature.into(),
            routes,
        }
    }

    fn op_name(&self) -> String {
        self.name.replacen("llvm.", "llvm.intr.", 1)
    }

    fn call_name(&self) -> String {
        format!("@{}", self.name)
    }

    /// Gives the name under which to define the meaning. Calls go to the op, if there is one.
    fn route(&self, ops: &mut Ops) -> String {
        match self.routes {
            Routes::CallOnly => self.call_name(),
            Routes::OpOnly => self.op_name(),
            Routes::OpAndCall => {
                self.forward_calls(ops, &self.op_name());
                self.op_name()
            }
        }
    }

    /// As [`Ops::define`].
    pub fn define<P: Any + Send + Sync>(
        self,
        ops: &mut Ops,
        prepare: impl Fn(&mut Call<'_>) -> Result<P> + Send + Sync + 'static,
        run: impl Fn(&P, &mut OpContext<'_>) -> Step + Send + Sync + 'static,
    ) -> &mut OpDef {
        let name = self.route(ops);
        let check_and_prepare = move |op: OpView<'_>| {
            signature::check(op, &self.signature)?;
            prepare(&mut Call::new(op)?)
        };
        ops.define(&name, check_and_prepare, run)
    }

    /// Defines an intrinsic whose plan is only its first `N` arguments.
    pub fn define_on<const N: usize>(
        self,
        ops: &mut Ops,
        run: impl Fn([Operand; N], &mut OpContext<'_>) -> Step + Send + Sync + 'static,
    ) -> &mut OpDef {
        self.define(
            ops,
            |call| call.arguments(),
            move |&arguments, cx| run(arguments, cx),
        )
    }

    /// Defines an intrinsic that means nothing when it runs.
    pub(super) fn inert(self, ops: &mut Ops) {
        self.define_on(ops, |[], _| Flow::done());
    }

    /// Gives it a meaning that other dialects share, through a `define_…` function of the kit.
    pub(super) fn define_with(self, ops: &mut Ops, define: impl FnOnce(&mut Ops, &str)) {
        struct WellTyped;
        let name = self.route(ops);
        define(ops, &name);
        // The verifier has checked the types of an op, but nothing has checked those of a call.
        if let Routes::CallOnly = self.routes {
            let def = ops.def(&name);
            let unchecked = std::mem::replace(&mut def.run, Box::new(|_| Flow::done()));
            def.decode = None;
            def.run = Box::new(move |cx| {
                cx.prepared(|op| signature::check(op, &self.signature).map(|()| WellTyped))?;
                unchecked(cx)
            });
        }
    }

    /// A call of it means what this op does. The op must take its operands by position.
    pub fn same_as(self, ops: &mut Ops, op_name: &str) {
        self.forward_calls(ops, op_name);
    }

    fn forward_calls(&self, ops: &mut Ops, op_name: &str) {
        let forwarding = Forwarding {
            op_name: op_name.into(),
            signature: self.signature.clone(),
        };
        let for_decoding = forwarding.clone();
        ops.define(
            &self.call_name(),
            move |call| forwarding.prepare(call),
            |op, cx| (op.def.run)(cx),
        )
        .decode(move |decoder, call| {
            let view = OpView::new(call, decoder.program);
            let def = for_decoding.prepare(view)?.def;
            match &def.operation {
                Some(operation) => decoder.compute(call, operation(view)?),
                None => def.decode.as_ref().ok_or(Declined)?(decoder, call),
            }
        });
    }
}

/// Hands the well-typed calls of an intrinsic to an op.
#[derive(Clone)]
struct Forwarding {
    op_name: Arc<str>,
    signature: Arc<str>,
}

/// The op that does the work of a call.
struct Forwarded {
    def: &'static OpDef,
}

impl Forwarding {
    fn prepare(&self, call: OpView<'_>) -> Result<Forwarded> {
        signature::check(call, &self.signature)?;
        match call.program().registry().find_op(&self.op_name) {
            Some(def) => Ok(Forwarded { def }),
            None => Err(Stop::unsupported(format!("the op `{}`", self.op_name))),
        }
    }
}

/// The intrinsic that a call names.
struct Named {
    def: &'static OpDef,
}

impl Named {
    fn find(program: &Program, name: &str) -> Result<Self> {
        match find(program, name) {
            Some(def) => Ok(Self { def }),
            None => Err(Stop::unsupported(format!("the intrinsic `{name}`"))),
        }
    }
}

fn named_by(op: Op<'_>) -> &str {
    op.attr("intrin").and_then(Attr::as_str).unwrap_or_default()
}

/// Whether a part of a name is a mangled type, such as `i32`, `v4f32`, `nxv2p0` or `sl_i32i1s`.
fn is_mangled_type(part: &str) -> bool {
    const SIZED: [&str; 8] = ["i", "f", "bf", "ppcf", "p", "v", "nxv", "a"];
    let has_size_after = |prefix| {
        part.strip_prefix(prefix)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let is_struct = part.starts_with("s_") || part.starts_with("sl_");
    is_struct || SIZED.into_iter().any(has_size_after)
}

/// Drops type suffixes from the name until it is known. NVVM's intrinsics share one entry.
fn find(program: &Program, name: &str) -> Option<&'static OpDef> {
    let full_key = if name.starts_with("llvm.nvvm.") {
        "@llvm.nvvm".into()
    } else {
        format!("@{name}")
    };
    let mut key = full_key.as_str();
    loop {
        if let Some(def) = program.registry().find_op(key) {
            return def.suits(program.subgroup_size()).then_some(def);
        }
        let (stem, suffix) = key.rsplit_once('.')?;
        if !is_mangled_type(suffix) {
            return None;
        }
        key = stem;
    }
}

/// The function that an op calls directly, if it does.
struct DirectCallee {
    name: Option<Box<str>>,
}

/// Runs the op that calls the declared function `name`, which starts with `llvm.`, as that
/// intrinsic.
pub(crate) fn call_declared(cx: &mut OpContext<'_>, name: &str, arguments: &[Value]) -> Step {
    let callee = cx.prepared(|op| {
        let name = op.resolve_attr("callee").and_then(Op::symbol_name);
        Ok(DirectCallee {
            name: name.map(Box::from),
        })
    })?;
    if callee.name.as_deref() != Some(name) {
        return Err(Stop::invalid(format!(
            "the intrinsic `{name}` can only be called directly"
        )));
    }
    restore_operands(cx, arguments)?;
    let intrinsic = cx.prepared(|op| Named::find(op.program(), name))?;
    (intrinsic.def.run)(cx)
}

/// Puts back the arguments that the call moved out of the frame, for the intrinsic to read.
fn restore_operands(cx: &mut OpContext<'_>, arguments: &[Value]) -> Result<()> {
    for (&operand, argument) in cx.op().operand_ids().iter().zip(arguments) {
        if cx.value_in_frame(operand).is_none() {
            cx.set_value_in_frame(operand, argument.clone())?;
        }
    }
    Ok(())
}
