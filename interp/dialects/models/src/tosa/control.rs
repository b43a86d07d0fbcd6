//! Branches, loops and variables.

use mliri_ir::{Attr, Op, OpId};
use mliri_kit::control;
use mliri_kit::shape::sizes_of;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Ub};
use mliri_machine::value::{Survey, Tensor, Value, Values};
use mliri_machine::{Flow, HoldsValues, OpContext, Step};
use rustc_hash::FxHashMap;

use super::layout::only_element;
use super::plan::{Plan, check_type, define, require, unpredictable};

pub(super) fn register(ops: &mut Ops) {
    control::define_yield(ops, "tosa.yield");
    ops.define("tosa.cond_if", If::prepare, If::run);
    ops.add("tosa.while_loop", |cx| {
        let inits = cx.consume_all()?;
        test_condition(cx, inits)
    });
    ops.inert("tosa.variable");
    define(ops, "variable_read", read);
    define(ops, "variable.read", read);
    define(ops, "variable_write", write);
    define(ops, "variable.write", write);
}

fn holds(condition: &Value) -> Result<bool> {
    only_element(condition, "the condition")?.to_bool("the condition")
}

/// The verifier lets the types of a region differ from those of its op, so a run compares them.
fn check_types<'m>(
    values: &[Value],
    declared: impl Iterator<Item = mliri_ir::Value<'m>>,
) -> Result<()> {
    let mut pairs = values.iter().zip(declared);
    pairs.try_for_each(|(value, declared)| check_type(value, declared.ty()))
}

fn enter(cx: &OpContext<'_>, region: usize, mut arguments: Values) -> Step {
    let region = cx.op().region(region);
    let Some(block) = region.entry() else {
        return Flow::done();
    };
    // A region that takes no arguments uses the values around it.
    arguments.truncate(block.arguments().len());
    check_types(&arguments, block.arguments())?;
    Flow::enter(region, arguments)
}

fn finish(cx: &mut OpContext<'_>, results: Values) -> Step {
    check_types(&results, cx.op().results())?;
    Ok(Flow::Next(results))
}

struct If {
    condition: Operand,
    inputs: Operands,
}

impl If {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            condition: op.named("condition")?,
            inputs: op.variadic("inits")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let region = usize::from(!holds(&cx.read(self.condition)?)?);
        let inputs = cx.read_each(self.inputs)?;
        cx.then(finish);
        enter(cx, region, inputs)
    }
}

/// Runs the first region of a loop, and while that yields true, the second.
fn test_condition(cx: &mut OpContext<'_>, carried: Values) -> Step {
    let arguments = carried.clone();
    cx.then(move |cx, yielded| {
        if !holds(&yielded[0])? {
            return finish(cx, carried);
        }
        cx.then(test_condition);
        enter(cx, 1, carried)
    });
    enter(cx, 0, arguments)
}

/// What has been written to each variable, by the op that declares it.
#[derive(Clone, Default)]
struct Variables(FxHashMap<OpId, Value>);

impl HoldsValues for Variables {
    fn survey(&self, survey: &mut Survey) {
        self.0.values().for_each(|value| survey.visit(value));
    }
}

/// The `tosa.variable` that an op names. Before MLIR 22 that was no symbol, and could be anywhere.
fn declaration(op: OpView<'_>) -> Result<Op<'_>> {
    let name = op.required("name")?;
    let declares = |other: &Op<'_>| {
        other.name() == "tosa.variable"
            && other.attr("sym_name").or(other.attr("name")) == Some(name)
    };
    let ancestors = std::iter::successors(op.parent(), |ancestor| ancestor.parent());
    let blocks = ancestors
        .flat_map(Op::regions)
        .flat_map(|region| region.blocks());
    blocks
        .flat_map(|block| block.ops())
        .find(declares)
        .ok_or_else(|| {
            let rule = format_args!("the variable {name} must be declared");
            unpredictable(Ub::Precondition, rule)
        })
}

fn attribute_value(op: OpView<'_>, attribute: Option<&Attr>) -> Result<Option<Value>> {
    let typed = attribute.and_then(|attribute| Some((attribute, attribute.ty()?)));
    let value = |(attribute, ty)| Value::from_attr(attribute, ty, op.module(), op.layout());
    typed.map(value).transpose()
}

fn read(op: OpView<'_>) -> Result<Plan> {
    let variable = declaration(op)?;
    let initial = attribute_value(op, variable.attr("initial_value"))?;
    let variable = variable.id();
    Plan::new(move |cx| {
        let written = cx.state_with_values::<Variables>().0.get(&variable);
        written.or(initial.as_ref()).cloned().ok_or_else(|| {
            let rule = format_args!("a variable must be written before it is read");
            unpredictable(Ub::Precondition, rule)
        })
    })
}

fn write(op: OpView<'_>) -> Result<Plan> {
    let input = op.named("input")?;
    let variable = declaration(op)?;
    let declared = attribute_value(op, variable.attr("var_shape"))?;
    let variable = variable.id();
    Plan::of_several(move |cx| {
        let value = cx.read(input)?;
        if let Some(declared) = &declared {
            require!(
                has_shape(value.tensor()?, declared.tensor()?),
                "what is written must have the shape of the variable"
            );
        }
        cx.state_with_values::<Variables>()
            .0
            .insert(variable, value);
        Ok(Values::new())
    })
}

/// In `declared`, -1 stands for any size.
fn has_shape(tensor: &Tensor, declared: &Tensor) -> bool {
    let sizes = sizes_of(tensor.shape());
    let admits = |(size, declared)| declared == Value::index(size) || declared == Value::index(-1);
    sizes.len() == declared.len() && sizes.into_iter().zip(declared.iter()).all(admits)
}
