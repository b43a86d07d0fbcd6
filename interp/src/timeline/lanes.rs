//! One value in every lane of a warp. Lanes run one after another, so the answer lies partly in the
//! past and partly in the future.

use mliri_ir::ValueId;
use mliri_machine::Machine;
use mliri_machine::threads::{ThreadId, ThreadPlace};
use mliri_machine::value::Value;

use super::{Arrival, Timeline};

/// How far past the present the other lanes are waited for.
const LOOK_AHEAD: u64 = 1 << 24;

impl<'p> Timeline<'p> {
    /// If `thread` has defined the value n times, each lane's n-th definition; if never, their
    /// first. A lane that does not get that far has none. `None` for a thread that is in no warp,
    /// or when interrupted.
    pub fn across_warp(
        &mut self,
        thread: ThreadPlace,
        value: ValueId,
    ) -> Option<Vec<Option<Value>>> {
        let warp = thread.warp()?;
        let now = self.now();
        let (start, arrival) =
            self.search_back(&mut |machine: &mut Machine<'p>| !machine.is_resident(thread.id));
        let mut count = 0;
        self.each_definition(start, now, thread.id, value, |by, _| {
            count += u64::from(by == thread.id);
            true
        });
        let mut lanes = vec![None; warp.len()];
        let mut counts = vec![0; warp.len()];
        self.each_definition(
            start,
            now.saturating_add(LOOK_AHEAD),
            thread.id,
            value,
            |by, content| {
                if warp.contains(&by.0) {
                    let lane = (by.0 - warp.start) as usize;
                    counts[lane] += 1;
                    if counts[lane] == count.max(1) {
                        lanes[lane] = Some(content);
                    }
                }
                lanes.iter().any(Option::is_none)
            },
        );
        (!matches!(arrival, Arrival::Interrupted) && !self.is_interrupted()).then_some(lanes)
    }

    /// Until `end`, the end of the block of `member`, or until `visit` gives false.
    fn each_definition(
        &mut self,
        start: u64,
        end: u64,
        member: ThreadId,
        value: ValueId,
        mut visit: impl FnMut(ThreadId, Value) -> bool,
    ) {
        let mut machine = self.history.machine_at(start);
        // The first thread of a kernel that is the entry point gets its arguments before any step.
        if let Some(call) = machine.current_call().filter(|_| start == 0)
            && machine
                .program()
                .module()
                .op(call.op)
                .block()
                .is_some_and(|block| block.argument_ids().contains(&value))
            && let Some(content) = machine.value_in(call, value)
        {
            visit(call.activation.thread, content);
        }
        while machine.steps() < end
            && !self.is_interrupted()
            && let Some(event) = machine.step_observed()
        {
            machine.take_output();
            let mut definitions = event
                .defined
                .into_iter()
                .filter(|binding| binding.value == value);
            if !definitions.all(|binding| visit(binding.activation.thread, binding.content))
                || !machine.is_resident(member)
            {
                return;
            }
        }
    }
}
