//! Values as a tree of variables. Each is known by the expression that `print` takes for it.

use std::ops::Range;

use emmy_dap_types::requests::{
    EvaluateArguments, SetExpressionArguments, SetVariableArguments, VariablesArguments,
};
use emmy_dap_types::responses::{
    EvaluateResponse, ScopesResponse, SetExpressionResponse, SetVariableResponse, VariablesResponse,
};
use emmy_dap_types::types::{
    EvaluateArgumentsContext, Scope, Variable, VariablePresentationHint, VariablesArgumentsFilter,
};
use mliri_interp::{Value, values_in_scope};
use mliri_ir::Type;

use super::super::selecting::shape_of;
use super::super::{Answer, commands};
use super::session::Session;
use super::stack::Frame;
use crate::spelling::name_of;
use crate::words::clipped;

/// How many elements, or globals, one request gets at most.
const MOST_CHILDREN: usize = 1000;

/// Something that the editor can open.
#[derive(Clone)]
pub(super) struct Container {
    frame: Frame,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    Locals,
    Globals,
    /// The elements of this expression along its first dimension, of which there are so many.
    Elements(String, usize),
    /// A value that takes a search of the past, and so is fetched only when it is asked for.
    Deferred(String),
}

impl Session<'_, '_> {
    /// Gives the reference by which the editor opens it.
    fn add_container(&mut self, contents: Contents) -> Answer<i64> {
        let frame = self.choose_frame(None)?;
        self.containers.push(Container { frame, contents });
        Ok(self.containers.len() as i64)
    }

    /// Chooses its frame too.
    fn open(&mut self, reference: i64) -> Answer<Contents> {
        let container = self.containers.get((reference as usize).wrapping_sub(1));
        let container = container.ok_or("That variable is gone.")?.clone();
        self.enter(container.frame);
        Ok(container.contents)
    }

    pub fn scopes(&mut self, frame: i64) -> Answer<ScopesResponse> {
        self.choose_frame(Some(frame))?;
        let mut listed = vec![("Values", Contents::Locals)];
        listed.extend((!self.globals().is_empty()).then_some(("Globals", Contents::Globals)));
        let mut scopes = Vec::new();
        for (name, contents) in listed {
            scopes.push(Scope {
                name: name.into(),
                expensive: matches!(contents, Contents::Globals),
                variables_reference: self.add_container(contents)?,
                ..Scope::default()
            });
        }
        Ok(ScopesResponse { scopes })
    }

    fn globals(&self) -> Vec<String> {
        let ops = self.debugger.input.module.ops();
        let globals = ops.filter(|op| op.name().ends_with(".global"));
        let names = globals.filter_map(|op| Some(format!("@{}", op.symbol_name()?)));
        names.take(MOST_CHILDREN).collect()
    }

    pub fn variables(&mut self, wanted: &VariablesArguments) -> Answer<VariablesResponse> {
        let wants_named = matches!(wanted.filter, Some(VariablesArgumentsFilter::Named));
        let variables = match self.open(wanted.variables_reference)? {
            Contents::Locals => self.locals()?,
            Contents::Globals => {
                Vec::from_iter(self.globals().iter().map(|it| self.variable(it, it)))
            }
            Contents::Deferred(name) => vec![self.variable(&name, &name)],
            Contents::Elements(..) if wants_named => Vec::new(),
            Contents::Elements(whole, count) => {
                let element =
                    |index| self.variable(&format!("[{index}]"), &format!("{whole}[{index}]"));
                page_of(wanted, count).map(element).collect()
            }
        };
        Ok(VariablesResponse { variables })
    }

    fn locals(&mut self) -> Answer<Vec<Variable>> {
        let registers = self.debugger.registers();
        // A shader's SSA values only describe operands, so its registers are shown instead.
        if !registers.is_empty() {
            return Ok(registers
                .iter()
                .map(|it| self.variable(&it.name, &it.name))
                .collect());
        }
        let call = self.debugger.call()?;
        let in_scope = values_in_scope(self.debugger.op(call.op)).into_iter();
        let mut variables = Vec::new();
        for named in in_scope.filter(|value| !value.name().is_empty()) {
            let name = name_of(named);
            variables.push(match self.debugger.machine().value_in(call, named.id()) {
                Some(value) => self.describe(&name, &name, &value, named.ty())?,
                None => Variable {
                    value: clipped(&named.ty().to_string()),
                    evaluate_name: Some(name.clone()),
                    variables_reference: self.add_container(Contents::Deferred(name.clone()))?,
                    presentation_hint: Some(VariablePresentationHint {
                        lazy: Some(true),
                        ..VariablePresentationHint::default()
                    }),
                    name,
                    ..Variable::default()
                },
            });
        }
        Ok(variables)
    }

    /// One that cannot be read shows the reason.
    fn variable(&mut self, name: &str, expression: &str) -> Variable {
        self.read(name, expression)
            .unwrap_or_else(|complaint| Variable {
                name: name.into(),
                value: complaint,
                ..Variable::default()
            })
    }

    fn read(&mut self, name: &str, expression: &str) -> Answer<Variable> {
        let found = self.debugger.evaluate(expression)?;
        self.describe(name, expression, &found.value, &found.ty)
    }

    fn describe(
        &mut self,
        name: &str,
        expression: &str,
        value: &Value,
        ty: &Type,
    ) -> Answer<Variable> {
        // An index after a range would be one of the next dimension.
        let can_be_indexed = !expression.contains(':');
        let count = shape_of(value).and_then(|shape| shape.first().copied());
        let count = count.filter(|&count| count > 0 && can_be_indexed);
        let elements = count.map(|count| Contents::Elements(expression.into(), count));
        let reference = elements.map(|it| self.add_container(it)).transpose()?;
        Ok(Variable {
            name: name.into(),
            value: self.debugger.one_line(value, ty),
            type_field: Some(clipped(&ty.to_string())),
            evaluate_name: Some(expression.into()),
            variables_reference: reference.unwrap_or(0),
            indexed_variables: count.map(|count| count as i64),
            ..Variable::default()
        })
    }

    /// The expression of a variable in a container, whose frame becomes the chosen one.
    pub fn expression_of(&mut self, container: i64, name: &str) -> Answer<String> {
        Ok(match self.open(container)? {
            Contents::Elements(whole, _) => format!("{whole}{name}"),
            _ => name.into(),
        })
    }

    /// The console takes the prompt's commands too.
    pub fn evaluate(&mut self, wanted: &EvaluateArguments) -> Answer<EvaluateResponse> {
        self.choose_frame(wanted.frame_id)?;
        let text = wanted.expression.trim();
        let is_in_console = matches!(wanted.context, Some(EvaluateArgumentsContext::Repl));
        if is_in_console && !text.starts_with(['%', '@']) {
            commands::obey(self.debugger, text)?;
            return Ok(EvaluateResponse {
                result: self.debugger.screen.take_said().trim_end().into(),
                ..EvaluateResponse::default()
            });
        }
        let variable = self.read(text, text)?;
        Ok(EvaluateResponse {
            result: variable.value,
            type_field: variable.type_field,
            variables_reference: variable.variables_reference,
            indexed_variables: variable.indexed_variables,
            ..EvaluateResponse::default()
        })
    }

    fn set(&mut self, expression: &str, new: &str) -> Answer<Variable> {
        self.debugger.set(&format!("{expression} = {new}"))?;
        self.read(expression, expression)
    }

    pub fn set_variable(&mut self, wanted: &SetVariableArguments) -> Answer<SetVariableResponse> {
        let expression = self.expression_of(wanted.variables_reference, &wanted.name)?;
        let variable = self.set(&expression, &wanted.value)?;
        Ok(SetVariableResponse {
            value: variable.value,
            variables_reference: Some(variable.variables_reference),
            ..SetVariableResponse::default()
        })
    }

    pub fn set_expression(
        &mut self,
        wanted: &SetExpressionArguments,
    ) -> Answer<SetExpressionResponse> {
        self.choose_frame(wanted.frame_id)?;
        let variable = self.set(&wanted.expression, &wanted.value)?;
        Ok(SetExpressionResponse {
            value: variable.value,
            variables_reference: Some(variable.variables_reference),
            ..SetExpressionResponse::default()
        })
    }
}

/// The indices that a request asks for, of `count`.
fn page_of(wanted: &VariablesArguments, count: usize) -> Range<usize> {
    let start = wanted.start.unwrap_or(0).max(0) as usize;
    let length = wanted.count.filter(|&length| length > 0);
    let length = length.map_or(MOST_CHILDREN, |it| MOST_CHILDREN.min(it as usize));
    start..count.min(start + length)
}
