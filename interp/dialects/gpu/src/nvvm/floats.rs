//! The float arithmetic that `nvvm` and `nvgpu` have had as ops since MLIR 23. Each is the PTX
//! instruction that its attributes spell, on each lane.

use mliri_kit::lanewise::lane_format;
use mliri_kit::scalar;
use mliri_machine::instruction::Custom;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::Number;

use crate::attributes::{flag, keyword};
use crate::hardware::functions;

pub(super) fn register(ops: &mut Ops) {
    define::<1>(ops, "nvvm.sin", "sin.approx");
    define::<1>(ops, "nvvm.cos", "cos.approx");
    define::<1>(ops, "nvvm.ex2", "ex2.approx");
    define::<1>(ops, "nvvm.log2", "lg2.approx");
    define::<1>(ops, "nvvm.rsqrt", "rsqrt.approx");
    define::<1>(ops, "nvvm.sqrt.approx", "sqrt.approx");
    define::<1>(ops, "nvvm.sqrt", "sqrt");
    define::<2>(ops, "nvvm.addf", "add");
    define::<2>(ops, "nvvm.subf", "sub");
    define::<2>(ops, "nvvm.mulf", "mul");
    define::<2>(ops, "nvvm.divf", "div");
    define::<3>(ops, "nvvm.fma", "fma");
}

/// Defines an op with `N` operands as the PTX instruction that starts with `operation`.
pub(crate) fn define<const N: usize>(ops: &mut Ops, name: &str, operation: &'static str) {
    scalar::define(ops, name, move |op| {
        let instruction = instruction(op, operation)?;
        let Some(function) = functions::find(&format!("llvm.nvvm.{instruction}")) else {
            return Err(Stop::unsupported(format!(
                "the instruction `{instruction}`"
            )));
        };
        Custom::new(*op, move |lanes: [&Number; N], env| {
            function.apply(&lanes.map(Number::clone), env)
        })
    });
}

/// The operation with the op's modifiers and type, such as `add.rz.ftz.f32`.
fn instruction(op: OpView<'_>, operation: &str) -> Result<String> {
    let flags = ["approx", "full", "ftz", "relu"].into_iter();
    let cases = ["rnd", "sat"].into_iter().map(|name| keyword(op, name));
    let format = lane_format(op.result_type()?)?;
    let mut words = vec![operation];
    words.extend(cases.filter(|case| !matches!(*case, "" | "none")));
    words.extend(flags.filter(|name| flag(op, name)));
    words.push(format.name());
    Ok(words.join("."))
}
