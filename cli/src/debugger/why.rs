//! `why`: the ops that made a value, in words.

use mliri_interp::{Effect, Link, Machine, NO_OP, Part, Subject, Use, Value};
use mliri_ir::OpId;
use mliri_semantics::Poison;

use super::{Answer, Debugger, count};
use crate::results::field_type;
use crate::spelling::{access_text, assignments, brief, function_name, holder_of, name_of};

/// How many steps `why` shows unless it is given a number.
const DEFAULT_LINKS: usize = 12;

/// How many elements a part of a value shows before it is summarised.
const ELEMENTS_OF_PART: usize = 4;

/// `%t[2, 0] = 1.5`, or the whole value if there is no part.
fn part_text(
    named: mliri_ir::Value<'_>,
    content: &Value,
    part: Option<&Part>,
    machine: &mut Machine<'_>,
) -> String {
    let Some((part, selected)) = part.and_then(|it| Some((it, it.select_from(content)?))) else {
        return assignments([(named, content)], machine);
    };
    let ty = named.ty();
    let ty = match content {
        Value::Fields(_) => field_type(ty, part.0[0].start).unwrap_or(ty),
        _ if part.count() == 1 => ty.element().unwrap_or(ty),
        _ => ty,
    };
    let text = brief(&selected, ty, machine, ELEMENTS_OF_PART);
    format!("{}{part} = {text}", name_of(named))
}

impl Debugger<'_> {
    pub(super) fn why(&mut self, text: &str) -> Answer {
        let with_limit = text
            .rsplit_once(' ')
            .filter(|(_, last)| last.bytes().all(|byte| byte.is_ascii_digit()));
        let (text, limit) = with_limit.unwrap_or((text, ""));
        let limit = count(limit, DEFAULT_LINKS)?;
        let found = self.evaluate(text)?;
        let in_shader = !self.registers().is_empty();
        let subject = match found.holder {
            None if in_shader => {
                return Err(
                    "`why` does not follow registers; `reverse-step` and `--trace` show them."
                        .into(),
                );
            }
            Some((activation, value)) => Subject::Value(activation, value, found.path.first()),
            None if found.accesses.is_empty() => {
                return Err(format!("Name one element, such as `{text}[0]`."));
            }
            None => Subject::Memory(&found.accesses),
        };
        let explanation = self.timeline.why(subject, &found.value, limit);
        for (position, link) in explanation.links.iter().enumerate() {
            if explanation.omitted > 0 && position + 1 == explanation.links.len() {
                self.say(format!(
                    "... {} more steps carry it ...",
                    explanation.omitted
                ));
            }
            let line = self.link_text(link);
            self.say(line);
        }
        if explanation.is_cut {
            self.say(format!(
                "... and earlier ops; `why {text} {}` goes further.",
                limit.saturating_mul(4)
            ));
        } else if explanation.links.is_empty() {
            self.say(format!(
                "No op made {text}: it has been so since the run began."
            ));
        }
        if let Some(poison) = explanation.poison {
            self.say(format!("The cause is {}.", self.cause_text(poison)));
        }
        Ok(())
    }

    pub(super) fn cause_text(&self, poison: Poison) -> String {
        let cause = poison.cause.describe();
        if poison.op == NO_OP {
            return cause.to_string();
        }
        let maker = self.op(OpId(poison.op));
        format!(
            "{cause}, in {} at line {}",
            maker.name(),
            maker.position().line
        )
    }

    fn link_text(&mut self, link: &Link) -> String {
        let op = self.op(link.op);
        let module = &*self.input.module;
        let machine = self.timeline.machine();
        let uses = link.uses.iter().chain(std::iter::repeat(&Use::Whole));
        let mut operands = Vec::new();
        for ((named, content), used) in op.operands().zip(&link.operands).zip(uses) {
            match used {
                Use::Nothing => {}
                Use::Part(part) => operands.push(part_text(named, content, Some(part), machine)),
                Use::Whole | Use::Address => {
                    operands.push(part_text(named, content, None, machine))
                }
            }
        }
        let operands = operands.join(", ");
        let part = link.part.as_ref();
        let call = if operands.is_empty() {
            op.name().to_owned()
        } else {
            format!("{}({operands})", op.name())
        };
        let what = match &link.effect {
            Effect::Defined(value, content) => {
                let source = if op.parent().is_some() {
                    call
                } else {
                    "the caller".into()
                };
                format!(
                    "{} from {source}",
                    part_text(module.value(*value), content, part, machine)
                )
            }
            Effect::Passed { from, to, content } => {
                let value = part_text(module.value(*to), content, part, machine);
                format!(
                    "{value} is {}{}, passed by {}",
                    name_of(module.value(*from)),
                    part.map(Part::to_string).unwrap_or_default(),
                    op.name()
                )
            }
            Effect::Wrote(access) => format!("{} by {call}", access_text(access, machine)),
            Effect::Allocated => format!("the memory is unwritten since {call}"),
            Effect::Edited(None) => "the memory is written by `set`".into(),
            Effect::Edited(Some((value, content))) => {
                format!(
                    "{} from `set`",
                    part_text(module.value(*value), content, part, machine)
                )
            }
        };
        let thread = if link.thread.is_main() {
            String::new()
        } else {
            format!(", {}", link.thread)
        };
        // No op passes a kernel its arguments, so they are placed where they are declared.
        let op = match link.effect {
            Effect::Defined(value, _) if op.parent().is_none() => holder_of(module.value(value)),
            _ => op,
        };
        format!(
            "step {}, @{}:{}{thread}: {what}",
            link.time,
            function_name(op),
            op.position().line
        )
    }
}
