//! Changing a value or memory in the middle of a run.
//!
//! An edit belongs to its time. Every replay that passes that time makes it again, and going back
//! to an earlier time undoes it.

use mliri_ir::ValueId;
use mliri_machine::memory::Access;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Activation, Machine};

use super::{Part, Timeline};

pub(super) struct Edit<'p> {
    /// As it was just after the edit.
    pub machine: Machine<'p>,
    pub change: Change,
}

#[derive(Clone)]
pub(super) enum Change {
    Value {
        activation: Activation,
        value: ValueId,
        /// All of the new value, of which only `part` may differ from the old one.
        content: Value,
        part: Option<Part>,
    },
    Memory(Vec<Access>),
}

impl<'p> Timeline<'p> {
    /// Replaces a value of the running thread's innermost call.
    ///
    /// # Errors
    /// If the run is over, or the call has no place for the value.
    pub fn set_value(&mut self, value: ValueId, content: Value, part: Option<Part>) -> Result<()> {
        self.edit(|machine| {
            machine.set_value_in_frame(value, content.clone())?;
            let is_set = machine.value_in_frame(value).as_ref() == Some(&content);
            let call = machine.current_call().filter(|_| is_set);
            let call = call.ok_or_else(|| Stop::unsupported("it is fixed before the run"))?;
            Ok(Change::Value {
                activation: call.activation,
                value,
                content,
                part,
            })
        })
    }

    /// Lets `write` change memory, unseen by the race detector and the other checks.
    ///
    /// # Errors
    /// If the run is over or `write` fails. Nothing has changed then.
    pub fn set_memory(&mut self, write: impl FnOnce(&mut Machine<'p>) -> Result<()>) -> Result<()> {
        self.edit(|machine| {
            let (written, accesses) = machine.footprint(write);
            written.map(|()| Change::Memory(accesses))
        })
    }

    fn edit(&mut self, change: impl FnOnce(&mut Machine<'p>) -> Result<Change>) -> Result<()> {
        if self.machine.is_over() {
            return Err(Stop::invalid("the run is over"));
        }
        let mut machine = self.machine.clone();
        let change = change(&mut machine)?;
        self.machine = machine.clone();
        self.history.add_edit(Edit { machine, change });
        Ok(())
    }

    /// How many edits have been made and not undone.
    pub fn edit_count(&self) -> usize {
        self.history.edits().len()
    }

    /// Goes to the start of the run, and undoes every edit.
    pub fn restart(&mut self) {
        self.history.undo_edits_from(0);
        self.go_to(0);
    }
}
