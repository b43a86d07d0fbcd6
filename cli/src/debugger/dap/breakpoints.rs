//! An editor replaces all the breakpoints of one file, or of one kind, at once.

use std::collections::HashMap;
use std::path::Path;

use emmy_dap_types::requests::{
    DataBreakpointInfoArguments, SetBreakpointsArguments, SetDataBreakpointsArguments,
    SetFunctionBreakpointsArguments,
};
use emmy_dap_types::responses::{
    DataBreakpointInfoResponse, SetBreakpointsResponse, SetDataBreakpointsResponse,
    SetFunctionBreakpointsResponse,
};
use emmy_dap_types::types::{Breakpoint, DataBreakpointAccessType, Source};

use super::super::Answer;
use super::super::breakpoints::Lifetime;
use super::session::Session;

#[derive(PartialEq, Eq, Hash)]
enum Group {
    /// Those of the file with this path.
    Lines(Option<String>),
    Functions,
    Data,
}

/// The numbers of the breakpoints that the editor has set.
#[derive(Default)]
pub(super) struct Groups(HashMap<Group, Vec<usize>>);

/// The operands of `break` or `watch`.
fn with_condition(subject: &str, condition: Option<&str>) -> String {
    match condition.filter(|condition| !condition.trim().is_empty()) {
        Some(condition) => format!("{subject} if {condition}"),
        None => subject.into(),
    }
}

impl Session<'_, '_> {
    /// `add` makes one breakpoint, and gives its number and its line if it has one.
    fn replace<T>(
        &mut self,
        group: Group,
        wanted: Vec<T>,
        add: impl Fn(&mut Self, T) -> Answer<(usize, Option<i64>)>,
    ) -> Vec<Breakpoint> {
        for number in self.groups.0.remove(&group).unwrap_or_default() {
            self.debugger.breakpoints.remove(number);
        }
        let added: Vec<_> = wanted.into_iter().map(|it| add(self, it)).collect();
        let numbers = added.iter().flatten().map(|&(number, _)| number);
        self.groups.0.insert(group, numbers.collect());
        let describe = |added: Answer<_>| match added {
            Ok((number, line)) => Breakpoint {
                id: Some(number as i64),
                verified: true,
                line,
                ..Breakpoint::default()
            },
            Err(complaint) => Breakpoint {
                message: Some(complaint),
                ..Breakpoint::default()
            },
        };
        added.into_iter().map(describe).collect()
    }

    pub fn set_line_breakpoints(
        &mut self,
        wanted: SetBreakpointsArguments,
    ) -> SetBreakpointsResponse {
        let group = Group::Lines(wanted.source.path.clone());
        let lines = wanted.breakpoints.unwrap_or_default();
        let breakpoints = self.replace(group, lines, |session, it| {
            let (place, line) = session.place_of(&wanted.source, it.line)?;
            let operands = with_condition(&place, it.condition.as_deref());
            let number = session
                .debugger
                .add_breakpoint(&operands, Lifetime::Lasting)?;
            Ok((number, Some(line)))
        });
        SetBreakpointsResponse { breakpoints }
    }

    /// What `break` calls a line of the program or of a file that its locations name, and the line
    /// at which that stops.
    fn place_of(&mut self, source: &Source, line: i64) -> Answer<(String, i64)> {
        let number = line.saturating_add(1 - self.numbering.line).max(1);
        let is_program =
            |path| same_file::is_same_file(path, &self.launch.program).unwrap_or(false);
        let Some(path) = source.path.as_ref().filter(|&path| !is_program(path)) else {
            let op = self.debugger.ops_at(&number.to_string())?[0];
            let line = i64::from(op.position().line) - 1 + self.numbering.line;
            return Ok((number.to_string(), line));
        };
        // A location may be relative to a folder that is not known.
        let name = Path::new(path).file_name().unwrap_or_default().display();
        let places = [format!("{path}:{number}"), format!("{name}:{number}")];
        let mut places = places.into_iter();
        let place = places.find(|place| self.debugger.has_ops_made_from(place));
        Ok((place.ok_or("No op has a location at this line.")?, line))
    }

    pub fn set_function_breakpoints(
        &mut self,
        wanted: SetFunctionBreakpointsArguments,
    ) -> SetFunctionBreakpointsResponse {
        let breakpoints = self.replace(Group::Functions, wanted.breakpoints, |session, it| {
            let operands = with_condition(&it.name, it.condition.as_deref());
            Ok((
                session
                    .debugger
                    .add_breakpoint(&operands, Lifetime::Lasting)?,
                None,
            ))
        });
        SetFunctionBreakpointsResponse { breakpoints }
    }

    /// A variable is watched by its expression.
    pub fn watchable(
        &mut self,
        wanted: &DataBreakpointInfoArguments,
    ) -> Answer<DataBreakpointInfoResponse> {
        self.choose_frame(wanted.frame_id)?;
        let expression = match wanted.variables_reference {
            Some(container) => self.expression_of(container, &wanted.name)?,
            None => wanted.name.clone(),
        };
        Ok(DataBreakpointInfoResponse {
            data_id: Some(expression.clone()),
            description: expression,
            access_types: Some(vec![DataBreakpointAccessType::Write]),
            can_persist: Some(false),
        })
    }

    pub fn set_watchpoints(
        &mut self,
        wanted: SetDataBreakpointsArguments,
    ) -> SetDataBreakpointsResponse {
        let breakpoints = self.replace(Group::Data, wanted.breakpoints, |session, it| {
            let operands = with_condition(&it.data_id, it.condition.as_deref());
            Ok((session.debugger.add_watchpoint(&operands)?, None))
        });
        SetDataBreakpointsResponse { breakpoints }
    }
}
