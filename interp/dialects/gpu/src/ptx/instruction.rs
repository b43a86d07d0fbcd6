//! From a statement to what it does.

use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Ordering, Scope};
use mliri_machine::value::{Value, Values};
use mliri_machine::{OpContext, Step};
use mliri_semantics::float::Format;
use mliri_semantics::{Env, Number};
use smallvec::smallvec;

use super::operands::{Operand, Operands};
use super::text::Statement;
use super::{blackwell, bulk, compare, convert, integer, matrices, memory, sync};
use crate::hardware::convert::{narrow_format, slot_width};
use crate::hardware::modifiers::Modifiers;
use crate::hardware::{functions, scope_named};

type Rule<T> = Box<dyn Fn(&mut OpContext<'_>, Operands<'_>) -> T + Send + Sync>;

/// What a rule gives goes to the parts of the first operand.
pub(super) enum Action {
    /// The rule ends at once.
    Now(Rule<Result<Values>>),
    /// The rule may wait for other threads.
    Blocking(Rule<Step>),
    /// The instruction at this position is next.
    Jump(usize),
}

/// An instruction that has several results.
pub(super) fn giving(
    rule: impl Fn(&mut OpContext<'_>, Operands<'_>) -> Result<Values> + Send + Sync + 'static,
) -> Option<Action> {
    Some(Action::Now(Box::new(rule)))
}

/// An instruction that has one result.
pub(super) fn computing<T: Into<Value>>(
    rule: impl Fn(&mut OpContext<'_>, Operands<'_>) -> Result<T> + Send + Sync + 'static,
) -> Option<Action> {
    giving(move |cx, operands| Ok(smallvec![rule(cx, operands)?.into()]))
}

/// An instruction whose result is a function of its sources, which have these widths.
pub(super) fn on_numbers<const N: usize>(
    widths: [u32; N],
    rule: impl Fn([Number; N], &mut Env) -> Number + Send + Sync + 'static,
) -> Option<Action> {
    computing(move |cx, operands| Ok(rule(operands.sources(cx, widths)?, &mut cx.env)))
}

/// An instruction that has no result.
pub(super) fn doing(
    rule: impl Fn(&mut OpContext<'_>, Operands<'_>) -> Result<()> + Send + Sync + 'static,
) -> Option<Action> {
    giving(move |cx, operands| rule(cx, operands).map(|()| Values::new()))
}

pub(super) fn blocking(
    rule: impl Fn(&mut OpContext<'_>, Operands<'_>) -> Step + Send + Sync + 'static,
) -> Option<Action> {
    Some(Action::Blocking(Box::new(rule)))
}

pub(super) fn nothing() -> Option<Action> {
    doing(|_, _| Ok(()))
}

/// A type of PTX.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    /// `.b`, `.u` and `.pred`.
    Unsigned(u32),
    Signed(u32),
    /// The format, and how many such floats one register holds.
    Float(Format, u32),
}

impl Scalar {
    fn from_name(name: &str) -> Option<Self> {
        let (name, count) = match name.strip_suffix("x2") {
            Some(name) => (name, 2),
            None => (name, 1),
        };
        let format = match name {
            "pred" => return Some(Self::Unsigned(1)),
            "f16" | "bf16" | "tf32" | "f32" | "f64" => Format::from_name(name),
            _ if name.starts_with('e') => narrow_format(name),
            _ if count == 1 => return Self::integer_named(name),
            _ => None,
        };
        Some(Self::Float(format?, count))
    }

    fn integer_named(name: &str) -> Option<Self> {
        let (letter, digits) = name.split_at_checked(1)?;
        match (letter, digits.parse().ok()?) {
            ("b" | "u", width @ (8 | 16 | 32 | 64 | 128)) => Some(Self::Unsigned(width)),
            ("s", width @ (8 | 16 | 32 | 64 | 128)) => Some(Self::Signed(width)),
            _ => None,
        }
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Unsigned(width) | Self::Signed(width) => width,
            Self::Float(format, count) => slot_width(format) * count,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    /// The value of an integer of at most 64 bits, if it is defined.
    pub fn value(self, number: &Number) -> Option<i128> {
        if self.is_signed() {
            number.to_i64().map(i128::from)
        } else {
            number.to_u64().map(i128::from)
        }
    }

    /// The nearest integer that this type holds.
    pub fn clamp(self, value: i128) -> i128 {
        let least = if self.is_signed() {
            -1 << (self.width() - 1)
        } else {
            0
        };
        value.clamp(least, least + (1 << self.width()) - 1)
    }

    /// The number as a wider register gets it, which for a signed type is sign-extended.
    pub fn extended(self, number: Number) -> Number {
        match number.to_i64() {
            Some(value) if self.is_signed() => Number::from_i64(64, value),
            _ => number,
        }
    }
}

/// The parts of a name that only PTX has.
impl Modifiers<'_> {
    pub(super) fn scalar(&mut self) -> Option<Scalar> {
        self.take(Scalar::from_name)
    }

    /// State spaces, which an address here carries by itself, and hints to the caches.
    pub(super) fn ignore_spaces(&mut self) {
        self.ignore(&[
            "global",
            "local",
            "const",
            "param",
            "shared",
            "shared::cta",
            "shared::cluster",
        ]);
        self.ignore(&["ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "weak"]);
        self.0
            .retain(|part| !part.starts_with("L1::") && !part.starts_with("L2::"));
    }

    pub(super) fn ordering(&mut self) -> Option<Ordering> {
        self.take(|part| match part {
            "relaxed" => Some(Ordering::Relaxed),
            "acquire" => Some(Ordering::Acquire),
            "release" => Some(Ordering::Release),
            "acq_rel" => Some(Ordering::AcqRel),
            "sc" => Some(Ordering::SeqCst),
            _ => None,
        })
    }

    pub(super) fn scope(&mut self) -> Option<Scope> {
        self.take(scope_named)
    }

    /// The length of `.v2`, `.v4` or `.v8`.
    pub(super) fn vector(&mut self) -> usize {
        match self.one_of(&["v2", "v4", "v8"]) {
            Some("v2") => 2,
            Some("v4") => 4,
            Some(_) => 8,
            None => 1,
        }
    }
}

pub(super) struct Instruction {
    pub guard: Option<Operand>,
    pub operands: Vec<Operand>,
    pub action: Action,
}

impl Instruction {
    pub fn new(statements: &[Statement], index: usize) -> Self {
        let statement = &statements[index];
        let mut operands = statement.operands.clone();
        let action = match statement.target {
            Some(target) => Some(Action::Jump(target)),
            None => action(statements, index, &mut operands),
        };
        let unknown = || {
            let stop = Stop::unsupported(format!("the PTX instruction `{}`", statement.name));
            Action::Now(Box::new(move |_, _| Err(stop.clone())))
        };
        Self {
            guard: statement.guard.clone(),
            operands,
            action: action.unwrap_or_else(unknown),
        }
    }

    /// Whether it waits for other threads, or reads where the running one lies in its block.
    pub fn involves_threads(&self) -> bool {
        let differs_by_thread = |operand: &Operand| matches!(operand, Operand::Special(register) if !register.is_uniform());
        matches!(self.action, Action::Blocking(_)) || self.operands.iter().any(differs_by_thread)
    }

    /// Writes the results to the parts of the first operand.
    pub fn assign(&self, registers: &mut [Value], results: Values) {
        let targets = self.operands.first().map_or(&[][..], Operand::parts);
        for (target, result) in targets.iter().zip(results) {
            if let Operand::Register(register) = target {
                registers[*register] = result;
            }
        }
    }
}

/// Whether the next statement repeats this one until it gives true.
fn is_spun_on(statements: &[Statement], index: usize) -> bool {
    let Some(next) = statements.get(index + 1) else {
        return false;
    };
    let Some(Operand::Not(guard)) = &next.guard else {
        return false;
    };
    match (&**guard, statements[index].operands.first()) {
        (Operand::Register(tested), Some(Operand::Register(result))) => {
            tested == result && next.target == Some(index)
        }
        _ => false,
    }
}

/// What a statement does, if its name and all its modifiers are understood.
fn action(statements: &[Statement], index: usize, operands: &mut Vec<Operand>) -> Option<Action> {
    let mut parts = statements[index].name.split('.');
    let name = parts.next()?;
    let modifiers = &mut Modifiers(parts.collect());
    let last_type = modifiers.0.last().and_then(|last| Scalar::from_name(last));
    let is_float = matches!(last_type, Some(Scalar::Float(..)));
    let action = match name {
        "mov" | "cvt" | "cvta" => convert::action(name, modifiers),
        "setp" | "set" | "selp" | "slct" | "testp" => compare::action(name, modifiers),
        "ld" | "ldu" | "st" | "atom" | "red" | "fence" | "membar" | "mapa" | "getctarank"
        | "prefetch" | "prefetchu" | "createpolicy" => memory::action(name, modifiers),
        "cp" | "tensormap" => bulk::action(name, modifiers),
        "mbarrier" => sync::mbarrier(modifiers, is_spun_on(statements, index)),
        "bar" | "barrier" | "shfl" | "vote" | "match" | "redux" | "elect" | "activemask"
        | "setmaxnreg" | "nanosleep" | "griddepcontrol" | "trap" | "exit" => {
            sync::action(name, modifiers)
        }
        "mma" | "wgmma" | "ldmatrix" | "stmatrix" | "movmatrix" => {
            matrices::action(name, modifiers)
        }
        "tcgen05" => blackwell::tcgen05(modifiers),
        "clusterlaunchcontrol" => blackwell::launch_control(modifiers),
        _ if is_float => float(name, modifiers),
        _ => integer::action(name, modifiers, operands, statements[index].carry),
    };
    action.filter(|_| modifiers.0.is_empty())
}

/// Arithmetic on floats is the NVVM intrinsic that has the same modifiers.
fn float(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let suffix = std::mem::take(&mut modifiers.0)
        .join(".")
        .to_ascii_lowercase();
    let (intrinsic, is_swapped) = match (name, &*suffix) {
        ("copysign", "f32") => ("__nv_copysignf".into(), true),
        ("copysign", "f64") => ("__nv_copysign".into(), true),
        ("min" | "max", _) => (format!("llvm.nvvm.f{name}.{suffix}"), false),
        ("mad", _) => (format!("llvm.nvvm.fma.{suffix}"), false),
        _ => (format!("llvm.nvvm.{name}.{suffix}"), false),
    };
    let function = functions::find(&intrinsic)?;
    computing(move |cx, operands| {
        if operands.len() > function.parameters.len() + 1 {
            return Err(Stop::unsupported(format!(
                "`{intrinsic}` in PTX with {} operands",
                operands.len()
            )));
        }
        let mut arguments = Vec::new();
        for (&width, index) in function.parameters.iter().zip(1..) {
            arguments.push(operands.number(cx, index, width)?);
        }
        if is_swapped {
            arguments.reverse();
        }
        function.apply(&arguments, &mut cx.env)
    })
}
