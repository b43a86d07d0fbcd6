//! Following elements from a result to the operands that made them.

use mliri_ir::{OpId, ValueId};
use mliri_machine::value::{Indeterminate, Value};
use mliri_machine::{Assignment, Event};
use mliri_semantics::float;

use super::uses::uses_of;
use super::wants::{LateResult, Want};
use super::{Slicer, link_of};
use crate::timeline::part::{element_of, shape_of};
use crate::timeline::{Effect, History, Part, Use, values_in_scope};

/// An element for whose sake the others are passed over.
#[derive(Clone, Copy)]
enum Oddity {
    Flaw(Indeterminate),
    Nan,
}

impl Slicer<'_> {
    /// Whether a value, or this part of it, has such an element, and which is the first. A scalar
    /// has no parts.
    fn find(
        &self,
        oddity: Oddity,
        value: ValueId,
        content: &Value,
        part: Option<&Part>,
    ) -> Option<Part> {
        let format = self.module.value(value).ty().lane().float_format();
        let is_odd = |element: &Value| match oddity {
            Oddity::Flaw(flaw) => element.contains(flaw),
            Oddity::Nan => {
                let number = format.zip(element.number().ok());
                let real = number.and_then(|(format, number)| float::to_f64(format, number));
                real.is_some_and(f64::is_nan)
            }
        };
        let shape = shape_of(content).unwrap_or_default();
        let whole = Part::whole(&shape);
        let mut positions = part.unwrap_or(&whole).positions(&shape);
        let first = positions.find(|&position| is_odd(&element_of(content, position)))?;
        Some(Part::at(&shape, first))
    }

    /// The first element of what was assigned, or of this part of it, that has what is traced.
    pub(super) fn flawed_element(&self, binding: &Assignment, part: Option<&Part>) -> Option<Part> {
        shape_of(&binding.content)?;
        let oddity = Oddity::Flaw(self.traced?);
        self.find(oddity, binding.value, &binding.content, part)
    }

    /// Remembers a step that makes the poison within an op whose start is sought.
    pub(super) fn note_maker(&mut self, event: &Event, binding: &Assignment) {
        let Some(traced @ Indeterminate::Poison(poison)) = self.traced else {
            return;
        };
        let is_inherited = || event.operands.iter().any(|it| it.contains(traced));
        if poison.op != binding.by.0 || !binding.content.contains(traced) || is_inherited() {
            return;
        }
        for want in &mut self.wanted {
            if let Want::Start(late) = want
                && late.binding.activation.thread == binding.activation.thread
                && late.makers.len() < 2
            {
                let effect = Effect::Defined(binding.value, binding.content.clone());
                late.makers.push(link_of(event, effect, None));
            }
        }
    }

    /// A result that comes from the operands of the op which began in `event`.
    pub(super) fn explain_result(
        &mut self,
        event: &Event,
        binding: &Assignment,
        part: Option<Part>,
        history: &mut History<'_>,
    ) -> Vec<Want> {
        let effect = Effect::Defined(binding.value, binding.content.clone());
        let mut link = link_of(event, effect, part.clone());
        // A scalar that is taken from a tensor needs only some of its elements too.
        let has_elements = |value: &Value| shape_of(value).is_some();
        let is_extract = !has_elements(&binding.content) && event.operands.iter().any(has_elements);
        let Some(part) = part.or(is_extract.then(Part::default)) else {
            self.add(link);
            return self.operands(event, |_, _| true);
        };
        let uses = uses_of(history, event, binding.value, &part);
        link.uses.clone_from(&uses);
        self.add(link);

        let ids = self.module.op(event.op).operand_ids();
        let operands = ids.iter().zip(&event.operands).zip(&uses);
        let mut data = operands.filter_map(|((&id, content), used)| match used {
            Use::Whole => Some((id, content, None)),
            Use::Part(part) => Some((id, content, Some(part))),
            Use::Address | Use::Nothing => None,
        });
        let all = data
            .clone()
            .map(|(id, _, part)| Want::value(event.activation, id, part.cloned()));
        let mut carrier_of = |oddity| {
            data.find_map(|(id, content, part)| {
                let element = self.find(oddity, id, content, part)?;
                let element = has_elements(content).then_some(element);
                Some(Want::value(event.activation, id, element))
            })
        };
        if let Some(flaw) = self.traced {
            return Vec::from_iter(carrier_of(Oddity::Flaw(flaw)));
        }
        let nan = self.find(Oddity::Nan, binding.value, &binding.content, Some(&part));
        let carrier = nan
            .filter(|_| part.count() == 1)
            .and_then(|_| carrier_of(Oddity::Nan));
        carrier.map_or_else(|| all.collect(), |carrier| vec![carrier])
    }

    pub(super) fn explain_late_result(
        &mut self,
        start: &Event,
        mut late: LateResult,
        history: &mut History<'_>,
    ) -> Vec<Want> {
        let mut wants = self.explain_result(start, &late.binding, late.part, history);
        if self.traced.is_none() {
            let captured = self.captured_by(start.op).into_iter();
            wants.extend(captured.map(|value| Want::value(start.activation, value, None)));
        } else if wants.is_empty() && late.makers.len() == 1 {
            self.add(late.makers.remove(0));
        }
        wants
    }

    /// The tensors and vectors that the op's regions take from outside it.
    fn captured_by(&self, op: OpId) -> Vec<ValueId> {
        let op = self.module.op(op);
        let used = op
            .descendants()
            .into_iter()
            .flat_map(|inner| inner.operands());
        let outside = values_in_scope(op);
        let shaped = used.filter(|value| value.ty().ranked_shape().is_some());
        let captured = shaped.filter(|value| outside.contains(value));
        captured.map(|value| value.id()).collect()
    }
}
