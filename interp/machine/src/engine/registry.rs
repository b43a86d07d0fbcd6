//! The tables through which dialects and the runtime library give the machine its meaning.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use mliri_ir::{Op, ValueId};
use rustc_hash::FxHashMap;

use crate::engine::code::{Callable, Decoder};
use crate::engine::lanes::{TracedValues, Tracer};
use crate::engine::machine::{Binding, Flow, Interface, Monitor, OpContext, RegisterCode, Step};
use crate::engine::plan::{OpView, Operand};
use crate::engine::program::{Program, Signature};
use crate::geometry::{Launch, SubgroupSize};
use crate::instruction::Operation;
use crate::memory::Request;
use crate::stop::{Attempt, Declined, Result, decline_unless};
use crate::value::{Pointer, Value, Values};

/// An op's general function.
pub type General<'a> = &'a dyn Fn(&mut OpContext<'_>) -> Step;
type GeneralFunction = Box<dyn Fn(&mut OpContext<'_>) -> Step + Send + Sync>;
type PlanCheck = Box<dyn Fn(OpView<'_>) -> Result<()> + Send + Sync>;
type Decode = Box<dyn for<'p> Fn(&mut Decoder<'p>, Op<'p>) -> Attempt + Send + Sync>;
type Declare = Box<dyn Fn(OpView<'_>) -> Result<Operation> + Send + Sync>;
type Trace = Box<dyn Fn(&mut Tracer<'_, '_>) -> Attempt<TracedValues> + Send + Sync>;
type Evaluate = fn(Op<'_>, &Program) -> Result<Value>;
type Invoke = for<'p> fn(&mut OpContext<'p>, Op<'p>, Values) -> Step;
type LaunchCheck = fn(Op<'_>, &Launch) -> Result<()>;
type Family = fn(&mut OpContext<'_>, &str, &[Value]) -> Step;
type Native = Box<dyn for<'p> Fn(&mut OpContext<'p>, Op<'p>, &[Value]) -> Step + Send + Sync>;

/// What an op means, and how the block tier may run it faster.
pub struct OpDef {
    /// The general function: any type, any poison or undef.
    pub run: GeneralFunction,
    /// Makes the plan and drops it, so that a test can prepare ops that it does not run.
    pub check_plan: Option<PlanCheck>,
    pub decode: Option<Decode>,
    /// See [`Self::computes`].
    pub operation: Option<Declare>,
    /// See [`Self::traces`].
    pub trace: Option<Trace>,
    pub constant: Option<Evaluate>,
    pub symbol: Option<fn(Op<'_>, &Program) -> Request>,
    pub invoke: Option<Invoke>,
    pub callable: Option<fn(Op<'_>, &Program) -> Option<Callable>>,
    pub pins_values: Option<fn(Op<'_>) -> bool>,
    pub returns_twice: Option<fn(Op<'_>) -> bool>,
    pub may_be_hoisted: Option<fn(Op<'_>) -> bool>,
    pub stores_as_a_warp: Option<fn(Op<'_>) -> bool>,
    pub checks_launch: Option<LaunchCheck>,
    pub monitor: Option<&'static Monitor>,
    pub shapes_launch: Option<fn(Op<'_>, Launch) -> Launch>,
    pub register_code: Option<&'static RegisterCode>,
    /// See [`Self::runs_region_on_grid`].
    pub thread_ids: Option<fn(Op<'_>) -> [ValueId; 3]>,
    pub ends_thread: bool,
    pub at_startup: bool,
    pub regions_run_once: bool,
    pub has_preset_result: bool,
    pub sinks: bool,
    /// The only subgroup size for which the op is defined, if there is just one.
    pub subgroup_size: Option<u32>,
    /// See [`Ops::keep_no_operands_except`].
    pub keeps_no_operand: bool,
    pub stores_first_operand: bool,
    pub missing: Option<&'static str>,
}

impl OpDef {
    pub fn suits(&self, subgroup: SubgroupSize) -> bool {
        self.subgroup_size
            .is_none_or(|lanes| lanes == subgroup.lanes())
    }

    /// Lets another dialect claim some uses of the op. `claim` runs first, and gives `None` for the
    /// uses that it leaves to the general function.
    pub fn intercept(&mut self, claim: fn(&mut OpContext<'_>) -> Option<Step>) -> &mut Self {
        self.around(move |cx, general| claim(cx).unwrap_or_else(|| general(cx)))
    }

    /// Makes `wrapper` the op's general function. It is given the one that the op had.
    pub fn around(
        &mut self,
        wrapper: impl Fn(&mut OpContext<'_>, General<'_>) -> Step + Send + Sync + 'static,
    ) -> &mut Self {
        let general = std::mem::replace(&mut self.run, Box::new(|_| Flow::done()));
        self.run = Box::new(move |cx| wrapper(cx, &general));
        self
    }

    /// Emits block-tier instructions for the op, or declines.
    pub fn decode(
        &mut self,
        decode: impl for<'p> Fn(&mut Decoder<'p>, Op<'p>) -> Attempt + Send + Sync + 'static,
    ) -> &mut Self {
        self.decode = Some(Box::new(decode));
        self
    }

    /// Leaves the uses of the op for which this holds to its general function.
    pub fn decode_unless(&mut self, is_special: fn(OpView<'_>) -> bool) -> &mut Self {
        let Some(decode) = self.decode.take() else {
            return self;
        };
        self.decode(move |decoder, op| {
            decline_unless(!is_special(OpView::new(op, decoder.program)))?;
            decode(decoder, op)
        })
    }

    /// On numbers, and on vectors and tensors of them, each lane of the op's result is this
    /// operation of its operands. That gives the op its `decode` hook, and lets an op around it run
    /// it on whole columns.
    pub fn computes(
        &mut self,
        declare: impl Fn(OpView<'_>) -> Result<Operation> + Send + Sync + 'static,
    ) -> &mut Self {
        self.operation = Some(Box::new(declare));
        self.decode(|decoder, op| {
            decoder.compute(op, decoder.program.operation(op).ok_or(Declined)?)
        })
    }

    /// Lets a loop around the op run as [lanes](crate::lanes), where the op has no instruction.
    /// `trace` does to scalars what the general function does to values, or declines.
    pub fn traces<P: Any + Send + Sync>(
        &mut self,
        prepare: impl Fn(OpView<'_>) -> Result<P> + Send + Sync + 'static,
        trace: impl Fn(&P, &mut Tracer<'_, '_>) -> Attempt<TracedValues> + Send + Sync + 'static,
    ) -> &mut Self {
        self.trace = Some(Box::new(move |tracer| {
            trace(tracer.prepared(&prepare)?, tracer)
        }));
        self
    }

    /// The op defines a function or global, which gets an address before anything runs: see
    /// `Program::address_of`.
    pub fn symbol(&mut self, request: fn(Op<'_>, &Program) -> Request) -> &mut Self {
        self.symbol = Some(request);
        self
    }

    /// The general function runs once, before the entry point. If that fails for a symbol, the
    /// failure is kept until the symbol's memory is accessed.
    pub fn at_startup(&mut self) -> &mut Self {
        self.at_startup = true;
        self
    }

    /// What calling this symbol does, where that is more than entering its body or the runtime
    /// library.
    pub fn invoke(&mut self, invoke: Invoke) -> &mut Self {
        self.invoke = Some(invoke);
        self
    }

    /// What becomes of a launch from outside when this function is the kernel, which may know its
    /// own sizes.
    pub fn shapes_launch(&mut self, shape: fn(Op<'_>, Launch) -> Launch) -> &mut Self {
        self.shapes_launch = Some(shape);
        self
    }

    /// Each thread of a grid runs the op's region. In one block they start alike, but for their own
    /// stack objects and these three arguments, which are their ids.
    pub fn runs_region_on_grid(&mut self, thread_ids: fn(Op<'_>) -> [ValueId; 3]) -> &mut Self {
        self.thread_ids = Some(thread_ids);
        self
    }

    /// The op is the terminator of such a region.
    pub fn ends_thread(&mut self) -> &mut Self {
        self.ends_thread = true;
        self
    }

    /// What this function demands of any launch of which it is the kernel.
    pub fn checks_launch(&mut self, check: LaunchCheck) -> &mut Self {
        self.checks_launch = Some(check);
        self
    }

    /// A module that has the op is subject to this rule.
    pub fn monitored_by(&mut self, monitor: &'static Monitor) -> &mut Self {
        self.monitor = Some(monitor);
        self
    }

    /// Where this holds the op is a store that the lanes of a warp make as one instruction, at most
    /// once between two barriers. If several of them write one address, any one wins.
    pub fn stores_as_a_warp(&mut self, when: fn(Op<'_>) -> bool) -> &mut Self {
        self.stores_as_a_warp = Some(when);
        self
    }

    /// When the block tier may call this function by copying slots.
    pub fn callable(&mut self, callable: fn(Op<'_>, &Program) -> Option<Callable>) -> &mut Self {
        self.callable = Some(callable);
        self
    }

    /// Where this holds, the op may read its own result, or the operands of the ops that made its
    /// operands. No two values of its function then share a slot.
    pub fn pins_values(&mut self, when: fn(Op<'_>) -> bool) -> &mut Self {
        self.pins_values = Some(when);
        self
    }

    /// As [`Self::pins_values`], for an op to which its frame may come back from anywhere, as
    /// `setjmp`'s does. No value of its function is ever taken for dead.
    pub fn returns_twice(&mut self, when: fn(Op<'_>) -> bool) -> &mut Self {
        self.returns_twice = Some(when);
        self.pins_values(when)
    }

    /// Where this holds the op is a load whose value may go unused, so that a race is no fault
    /// until it is used.
    pub fn may_be_hoisted(&mut self, when: fn(Op<'_>) -> bool) -> &mut Self {
        self.may_be_hoisted = Some(when);
        self
    }

    /// The op enters at most one region, at most once, so that a tensor's last use may lie inside.
    pub fn regions_run_once(&mut self) -> &mut Self {
        self.regions_run_once = true;
        self
    }

    /// The op around this one sets its result before their block runs, so no earlier value of the
    /// block may share its slot.
    pub fn has_preset_result(&mut self) -> &mut Self {
        self.has_preset_result = true;
        self
    }

    /// The op has no effect and cannot stop the run, so it may move down to its only user, to fuse
    /// with it.
    pub fn sinks(&mut self) -> &mut Self {
        self.sinks = true;
        self
    }

    /// Its other operands only say where, so the debugger's `why` does not follow them.
    pub fn stores_first_operand(&mut self) -> &mut Self {
        self.stores_first_operand = true;
        self
    }

    /// What the op cannot do, for `mliri ops`.
    pub fn partial(&mut self, missing: &'static str) -> &mut Self {
        self.missing = Some(missing);
        self
    }
}

/// All the dialects and external functions that a program can use.
pub struct Registry {
    dialects: &'static [Dialect],
    register_library: fn(&mut Library),
    library: OnceLock<Library>,
}

impl Registry {
    /// Each dialect, and the library, is registered when it is first asked for, since most programs
    /// use few of them and many run briefly.
    pub const fn new(dialects: &'static [Dialect], register_library: fn(&mut Library)) -> Self {
        Self {
            dialects,
            register_library,
            library: OnceLock::new(),
        }
    }

    pub fn find_op(&self, name: &str) -> Option<&'static OpDef> {
        let dialect = self.dialects.iter().find(|dialect| dialect.owns(name))?;
        dialect.ops().find(name)
    }

    pub fn library(&self) -> &Library {
        self.library.get_or_init(|| {
            let mut library = Library::default();
            (self.register_library)(&mut library);
            library
        })
    }

    pub fn support(&self, op_name: &str) -> Support {
        self.find_op(op_name).map_or(Support::Parses, |def| {
            def.missing.map_or(Support::Runs, Support::Partial)
        })
    }

    /// The parameters of a shader, or why it cannot run. `None` for a function.
    pub fn bindings(&self, function: Op<'_>) -> Result<Option<Vec<Binding>>> {
        let interface = self.interface(function).transpose()?;
        Ok(interface.map(|interface| interface.bindings))
    }

    /// Of a function or a shader.
    pub fn signature(&self, function: Op<'_>) -> Option<Signature> {
        if function.has_attr("function_type") {
            return Signature::of(function);
        }
        let Interface { bindings, results } = self.interface(function)?.ok()?;
        Some(Signature {
            parameters: bindings.into_iter().map(|binding| binding.ty).collect(),
            results,
        })
    }

    fn interface(&self, function: Op<'_>) -> Option<Result<Interface>> {
        let register_code = self.find_op(function.name())?.register_code?;
        Some((register_code.interface)(function))
    }
}

pub struct Dialect {
    /// What the names of its ops have before their first dot.
    prefixes: &'static [&'static str],
    register: fn(&mut Ops),
    ops: OnceLock<Ops>,
}

impl Dialect {
    pub const fn new(prefixes: &'static [&'static str], register: fn(&mut Ops)) -> Self {
        Self {
            prefixes,
            register,
            ops: OnceLock::new(),
        }
    }

    fn owns(&self, name: &str) -> bool {
        name.split_once('.')
            .is_some_and(|(prefix, _)| self.prefixes.contains(&prefix))
    }

    fn ops(&self) -> &Ops {
        self.ops.get_or_init(|| {
            let mut ops = Ops::default();
            (self.register)(&mut ops);
            debug_assert_eq!(
                ops.0.keys().find(|name| !self.owns(name)),
                None,
                "nothing would find this op"
            );
            ops
        })
    }
}

#[derive(Default)]
pub struct Ops(FxHashMap<Box<str>, OpDef>);

impl Ops {
    pub fn find(&self, name: &str) -> Option<&OpDef> {
        self.0.get(name)
    }

    /// Defines an op by a [plan](crate::plan). `prepare` runs when the op is first reached, and
    /// `run` each time.
    pub fn define<P: Any + Send + Sync>(
        &mut self,
        name: &str,
        prepare: impl Fn(OpView<'_>) -> Result<P> + Send + Sync + 'static,
        run: impl Fn(&P, &mut OpContext<'_>) -> Step + Send + Sync + 'static,
    ) -> &mut OpDef {
        let prepare = Arc::new(prepare);
        let prepare_to_check = Arc::clone(&prepare);
        let def = self.add(name, move |cx| run(cx.prepared(&*prepare)?, cx));
        def.check_plan = Some(Box::new(move |op| prepare_to_check(op).map(drop)));
        def
    }

    /// Defines an op whose plan is only the operands that its row gives these names.
    pub fn define_on<const N: usize>(
        &mut self,
        name: &str,
        operand_names: [&'static str; N],
        run: impl Fn([Operand; N], &mut OpContext<'_>) -> Step + Send + Sync + 'static,
    ) -> &mut OpDef {
        self.define(
            name,
            move |op| op.all_named(operand_names),
            move |&operands, cx| run(operands, cx),
        )
    }

    /// Defines an op that has nothing to prepare.
    pub fn add(
        &mut self,
        name: &str,
        run: impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static,
    ) -> &mut OpDef {
        debug_assert!(!self.0.contains_key(name), "{name} has two meanings");
        let def = OpDef {
            run: Box::new(run),
            check_plan: None,
            decode: None,
            operation: None,
            trace: None,
            constant: None,
            symbol: None,
            invoke: None,
            callable: None,
            pins_values: None,
            may_be_hoisted: None,
            stores_as_a_warp: None,
            checks_launch: None,
            monitor: None,
            shapes_launch: None,
            register_code: None,
            thread_ids: None,
            ends_thread: false,
            at_startup: false,
            regions_run_once: false,
            has_preset_result: false,
            sinks: false,
            subgroup_size: None,
            keeps_no_operand: false,
            returns_twice: None,
            stores_first_operand: false,
            missing: None,
        };
        self.0.entry(name.into()).insert_entry(def).into_mut()
    }

    /// An op that has been added.
    pub fn def(&mut self, name: &str) -> &mut OpDef {
        self.0
            .get_mut(name)
            .expect("an op is added before it is described")
    }

    /// Says of the ops added so far that a pointer or memref which they are given goes on only in
    /// their results and in the arguments of blocks, or else through `OpContext::let_escape`. So it
    /// may be collected once no frame holds it.
    pub fn keep_no_operands_except(&mut self, keepers: &[&str]) {
        for (name, def) in &mut self.0 {
            def.keeps_no_operand = !keepers.contains(&&**name);
        }
    }

    /// The ops added so far whose names start with `prefix` are defined only for subgroups of this
    /// many lanes.
    pub fn require_subgroup_size(&mut self, prefix: &str, lanes: u32) {
        for (name, def) in &mut self.0 {
            if name.starts_with(prefix) {
                def.subgroup_size = Some(lanes);
            }
        }
    }

    /// As [`OpDef::intercept`], for each op added so far whose name starts with `prefix`. They get
    /// no instructions, so that `claim` sees every use.
    pub fn intercept_all(&mut self, prefix: &str, claim: fn(&mut OpContext<'_>) -> Option<Step>) {
        for (name, def) in &mut self.0 {
            if name.starts_with(prefix) {
                def.intercept(claim).decode = None;
            }
        }
    }

    /// The ops added so far, but for constants, which may never run.
    pub fn defs(&mut self) -> impl Iterator<Item = &mut OpDef> {
        self.0.values_mut().filter(|def| def.constant.is_none())
    }

    /// An op with no operands and one result that is the same in every run.
    pub fn constant(&mut self, name: &str, evaluate: Evaluate) -> &mut OpDef {
        let def = self.add(name, move |cx| {
            let value = cx.prepared(|op| evaluate(*op, op.program()))?;
            Flow::result(value.clone())
        });
        def.constant = Some(evaluate);
        def
    }

    /// An op that means nothing when it runs.
    pub fn inert(&mut self, name: &str) -> &mut OpDef {
        self.add(name, |_| Flow::done()).decode(|_, _| Ok(()))
    }
}

/// An external global that the runtime library defines.
pub struct Data {
    pub size: u64,
    /// Gets the zeroed bytes.
    pub initialise: fn(&mut OpContext<'_>, Pointer) -> Result<()>,
}

/// How the block tier calls a function of the library that is declared with exactly these types.
pub struct PlainCase {
    pub parameters: Vec<mliri_ir::Type>,
    pub result: Option<mliri_ir::Type>,
    pub run: crate::instruction::QuickFunction,
}

/// The functions and data that a program may declare without defining them.
#[derive(Default)]
pub struct Library {
    functions: FxHashMap<Box<str>, Native>,
    data: FxHashMap<Box<str>, Data>,
    families: Vec<(&'static str, Family)>,
    /// Gives the plain case of the function with a name, if it has one.
    pub plain_cases: Option<fn(&str) -> Option<PlainCase>>,
}

impl Library {
    pub fn find(&self, name: &str) -> Option<&Native> {
        self.functions.get(name)
    }

    pub fn find_family(&self, name: &str) -> Option<Family> {
        self.families
            .iter()
            .find(|(prefix, _)| name.starts_with(prefix))
            .map(|&(_, run)| run)
    }

    /// Runs every other function whose name starts with `prefix`, and gets that name.
    pub fn add_family(&mut self, prefix: &'static str, run: Family) {
        self.families.push((prefix, run));
    }

    pub fn find_data(&self, name: &str) -> Option<&Data> {
        self.data.get(name)
    }

    /// The function runs as part of the op that calls it, and gets whatever arguments that op
    /// passes.
    pub fn add(
        &mut self,
        name: &str,
        run: impl Fn(&mut OpContext<'_>, &[Value]) -> Step + Send + Sync + 'static,
    ) {
        self.add_declared(name, move |cx, _, arguments| run(cx, arguments));
    }

    /// As [`Self::add`], for a function that also gets the program's declaration of it.
    pub fn add_declared(
        &mut self,
        name: &str,
        run: impl for<'p> Fn(&mut OpContext<'p>, Op<'p>, &[Value]) -> Step + Send + Sync + 'static,
    ) {
        debug_assert!(
            !self.functions.contains_key(name),
            "{name} has two meanings"
        );
        self.functions.insert(name.into(), Box::new(run));
    }

    /// Adds functions, each of which first passes its name to `guard`.
    pub fn add_guarded(
        &mut self,
        guard: fn(&OpContext<'_>, &str) -> Result<()>,
        register: fn(&mut Self),
    ) {
        let earlier = std::mem::take(&mut self.functions);
        register(self);
        for (name, run) in std::mem::replace(&mut self.functions, earlier) {
            self.add_declared(&name.clone(), move |cx, declaration, arguments| {
                guard(cx, &name)?;
                run(cx, declaration, arguments)
            });
        }
    }

    pub fn add_data(
        &mut self,
        name: &str,
        size: u64,
        initialise: fn(&mut OpContext<'_>, Pointer) -> Result<()>,
    ) {
        self.data.insert(name.into(), Data { size, initialise });
    }
}

/// How far an op is implemented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Support {
    Runs,
    /// With what is missing.
    Partial(&'static str),
    Parses,
}
