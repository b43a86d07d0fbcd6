//! Following data through loads, stores and allocations.

use std::ops::Range;

use mliri_machine::memory::{Access, Action};
use mliri_machine::value::Value;
use mliri_machine::{Assignment, Event};

use super::transfers::LaneAccesses;
use super::wants::Want;
use super::{Slicer, link_of};
use crate::dialects::REGISTRY;
use crate::timeline::part::first_pointer;
use crate::timeline::{Effect, Part};

/// How many reads of one op are followed.
const MAX_READS: usize = 64;

pub(super) fn span(access: &Access) -> Range<u64> {
    access.offset..access.offset + access.size
}

pub(super) fn reads(event: &Event) -> impl Iterator<Item = &Access> {
    let reads = event.accesses.iter().filter(|it| it.action == Action::Read);
    reads.take(MAX_READS)
}

impl Slicer<'_> {
    /// The bytes from which the step has loaded the value, or this part of it.
    pub(super) fn loaded_bytes(
        &self,
        event: &Event,
        binding: &Assignment,
        part: Option<&Part>,
    ) -> Vec<Want> {
        if self.found.poison.is_some_and(|it| it.op == binding.by.0) {
            return Vec::new();
        }
        let op = self.module.op(event.op);
        match part.zip(LaneAccesses::new(op, event, Action::Read, &binding.content)) {
            Some((part, lanes)) => {
                let bytes = lanes.bytes_of(part).take(MAX_READS);
                bytes
                    .map(|(read, range)| Want::bytes(read, range))
                    .collect()
            }
            None => reads(event).map(|it| Want::bytes(it, span(it))).collect(),
        }
    }

    /// Bytes that are still wanted at the step which allocates them were never written.
    pub(super) fn explain_allocation(&mut self, event: &Event) {
        let is_born = |want: &mut Want| {
            let Want::Bytes {
                allocation, origin, ..
            } = *want
            else {
                return false;
            };
            let points_there = |binding: &Assignment| {
                let content = &binding.content;
                let start = content
                    .memref()
                    .map(|it| it.base)
                    .or_else(|_| content.pointer());
                start.is_ok_and(|pointer| pointer.allocation() == Some(allocation))
            };
            origin == Some(event.op) && event.defined.iter().any(points_there)
        };
        if self.wanted.extract_if(.., is_born).count() > 0 && self.found.poison.is_none() {
            self.add(link_of(event, Effect::Allocated, None));
        }
    }

    /// Takes the written bytes out of those wanted, and gives the span of those that were.
    pub(super) fn strike(&mut self, write: &Access) -> Option<Range<u64>> {
        let written = span(write);
        let mut struck = None::<Range<u64>>;
        let mut rest = Vec::new();
        self.wanted.retain(|want| {
            let Want::Bytes {
                allocation, range, ..
            } = want
            else {
                return true;
            };
            let common = range.start.max(written.start)..range.end.min(written.end);
            if *allocation != write.allocation || common.is_empty() {
                return true;
            }
            let parts = [range.start..common.start, common.end..range.end];
            rest.extend(
                parts
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .map(|part| Want::bytes(write, part)),
            );
            let known = struck.take().unwrap_or(common.clone());
            struck = Some(known.start.min(common.start)..known.end.max(common.end));
            false
        });
        self.wanted.append(&mut rest);
        struck
    }

    pub(super) fn explain_write(
        &mut self,
        event: &Event,
        write: &Access,
        range: Range<u64>,
    ) -> Vec<Want> {
        let stores_first = REGISTRY
            .find_op(self.module.op(event.op).name())
            .is_some_and(|def| def.stores_first_operand);
        let is_data = |index, value: &Value| match stores_first {
            true => index == 0,
            false => first_pointer(value).is_none(),
        };
        let mut inputs = self.operands(event, is_data);
        if let [Want::Value { value, part, .. }] = &mut inputs[..] {
            let op = self.module.op(event.op);
            let mut operands = op.operand_ids().iter().zip(&event.operands);
            let stored = operands.find(|(id, _)| *id == value).map(|(_, it)| it);
            let lanes = stored.and_then(|it| LaneAccesses::new(op, event, Action::Write, it));
            *part = lanes.and_then(|lanes| lanes.lane_of(write, &range));
        }
        let all_reads = reads(event).collect::<Vec<_>>();
        if self.traced.is_none() || inputs.is_empty() {
            inputs.extend(all_reads.iter().map(|read| {
                match all_reads.len() == 1 && read.size == write.size {
                    // A copy, in which each byte comes from its counterpart.
                    true => Want::bytes(
                        read,
                        range.start - write.offset + read.offset
                            ..range.end - write.offset + read.offset,
                    ),
                    false => Want::bytes(read, span(read)),
                }
            }));
        }
        if self.traced.is_some() && inputs.is_empty() {
            return inputs;
        }
        if self.traced.is_some() && all_reads.is_empty() {
            self.wanted.clear();
        }
        self.add(link_of(event, Effect::Wrote(*write), None));
        inputs
    }
}
