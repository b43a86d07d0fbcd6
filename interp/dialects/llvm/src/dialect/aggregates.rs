//! The instructions on the members of arrays and structs.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use smallvec::SmallVec;

use super::attributes::integers_attr;

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.extractvalue", Member::prepare, extract_value);
    ops.define("llvm.insertvalue", Insert::prepare, Insert::run);
}

/// A member of an aggregate, at any depth.
struct Member {
    container: Operand,
    /// One index for each level, outermost first.
    position: SmallVec<[usize; 2]>,
}

impl Member {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let position = integers_attr(*op, "position");
        Ok(Self {
            container: op.named("container")?,
            position: position.iter().map(|&index| index as usize).collect(),
        })
    }
}

pub(super) fn no_such_position() -> Stop {
    Stop::invalid("the position is out of bounds")
}

/// LangRef, `extractvalue`: the member at the position.
fn extract_value(member: &Member, cx: &mut OpContext<'_>) -> Step {
    let mut value = cx.read(member.container)?;
    for &index in &member.position {
        value = match &value {
            Value::Tensor(array) if index < array.len() => array.get(index),
            other => {
                let field = other.fields()?.get(index);
                field.ok_or_else(no_such_position)?.clone()
            }
        };
    }
    Flow::result(value)
}

/// LangRef, `insertvalue`: the aggregate, with the member at the position replaced.
struct Insert {
    member: Member,
    value: Operand,
}

impl Insert {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            member: Member::prepare(op)?,
            value: op.named("value")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.consume(self.value)?;
        let mut container = cx.consume(self.member.container)?;
        replace(&mut container, &self.member.position, value)?;
        Flow::result(container)
    }
}

fn replace(container: &mut Value, position: &[usize], value: Value) -> Result<()> {
    let Some((&index, inner)) = position.split_first() else {
        *container = value;
        return Ok(());
    };
    match container {
        Value::Tensor(array) if index < array.len() => {
            let array = container.tensor_mut()?;
            array.update(index, |element| replace(element, inner, value))
        }
        _ => {
            let field = container.fields_mut()?.get_mut(index);
            replace(field.ok_or_else(no_such_position)?, inner, value)
        }
    }
}
