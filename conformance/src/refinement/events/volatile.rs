//! Volatile accesses, which whatever lies outside the program may watch.

use std::hash::Hash;

use mliri_interp::{Kind, OpContext, Pointer, Result, Value};
use smallvec::smallvec;

use super::log::{Digest, Event, Familiarity};
use super::occurrence::{MAX_EVENTS, hash_part, with_log};
use crate::refinement::execution::{Following, Parts, Place, Reader, Root};
use crate::refinement::leaves::{self, Leaf};
use crate::words::counted;

/// LangRef, "Volatile Memory Accesses": their number and their order must stay as they are. Those
/// on the stack are left out, since no caller could see them.
pub(super) fn record(cx: &mut OpContext<'_>, pointer: Pointer, value: &Value) -> Result<()> {
    let extent = cx.memory().extent(pointer);
    if cx.is_on_grid() || extent.is_some_and(|extent| extent.kind == Kind::Stack) {
        return Ok(());
    }
    let op = cx.op();
    let (verb, ty) = match op.results().next() {
        Some(loaded) => ("load", loaded.ty()),
        None => ("store", op.operand(0).ty()),
    };
    let layout = cx.layout();
    let size = layout.layout(ty).map_or(0, |layout| layout.size);
    with_log(cx, |cx, log| {
        let event = log.events.len() as u32;
        let place = |position| Place::from(Root::Operand { event, position });
        let mut parts = Parts::new();
        let mut reader = Reader {
            cx,
            objects: &log.objects,
            parts: &mut parts,
            following: Following::None,
        };
        reader.add_value(place(0), &pointer.into(), &smallvec![Leaf::Pointer]);
        if verb == "store" {
            reader.add_value(place(1), value, &leaves::of_type(ty, layout)?);
        }
        if log.events.len() >= MAX_EVENTS / 2 {
            let digest = log.digest.get_or_insert_with(|| Digest::new(op.id()));
            (verb, size, event).hash(&mut digest.hasher);
            for part in &parts {
                let is_defined = hash_part(part, &mut digest.hasher);
                digest.is_exact &= is_defined && ty.lane().float_format().is_none();
            }
            return Ok(());
        }
        log.parts.extend(parts);
        log.events.push(Event {
            title: format!("a volatile {verb} of {}", counted(size, "byte")).into(),
            familiarity: Familiarity::Opaque,
            has_answered: false,
            op: op.id(),
        });
        Ok(())
    })
}
