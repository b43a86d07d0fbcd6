//! How many workgroups a dispatch has. A region of its own computes that from the workload, which
//! is the dynamic sizes of the dispatch.

use mliri_interp::{BuiltIn, Ending, Machine, Options, Program, Target, Value};
use mliri_ir::{ParseOptions, TypeKind};

use super::text::Printed;

const MAX_STEPS: u64 = 1 << 16;

/// The region, as the text of a function.
#[derive(Clone, PartialEq)]
pub(super) struct Count(String);

impl Count {
    /// The op that holds the region during code generation. Before and after, the export does.
    pub const CONFIG: &str = "iree_codegen.dispatch_config ";
    const EXPORT: &str = "hal.executable.export ";

    /// The count of a dispatch, if these lines have it and it is no placeholder.
    pub fn find(lines: &[&str], dispatch: &str, aliases: &str) -> Option<Self> {
        let find = |word| Printed::all(lines, word).find(|op| op.symbol() == Some(dispatch));
        let holder = find(&[Self::CONFIG]).or_else(|| find(&[Self::EXPORT]))?;
        let text = holder.text("");
        if text.contains("workgroup_count_from_") {
            return None;
        }
        let (header, body) = text.split_once("{\n")?;
        let (parameters, body) = match body.strip_prefix("^bb0(") {
            Some(rest) => rest.split_once("):\n")?,
            None => {
                let parameters = header
                    .split_once(" count(")
                    .and_then(|(_, rest)| rest.split_once(')'));
                (parameters.map_or("", |(parameters, _)| parameters), body)
            }
        };
        let (body, _) = body.rsplit_once("\n}")?;
        let body = body
            .replace("iree_codegen.yield", "return")
            .replace("hal.return", "return");
        Some(Self(format!(
            "{aliases}func.func @count({parameters}) -> (index, index, index) {{\n{body}\n}}\n"
        )))
    }

    pub fn evaluate(&self, workload: &[u64]) -> Result<[u64; 3], String> {
        self.run(workload)
            .map_err(|cause| format!("the number of workgroups cannot be computed: {cause}"))
    }

    fn run(&self, workload: &[u64]) -> Result<[u64; 3], Box<dyn std::error::Error>> {
        let module = ParseOptions::default()
            .with_any_release()
            .parse(self.0.clone())?;
        let program = Program::new(module, Target::default())?;
        let function = program.entry(None)?;
        let parameters = Program::signature(function).map(|signature| signature.parameters);
        let mut workload = workload.iter();
        let mut arguments = Vec::new();
        for parameter in parameters.unwrap_or_default() {
            arguments.push(match parameter.kind() {
                TypeKind::Index => {
                    Value::index(*workload.next().ok_or("the workload is not known")? as i64)
                }
                // This is the device, which the region of a CPU does not ask about.
                _ => Value::from_opaque(()),
            });
        }
        let mut options = Options::default();
        options.max_steps = MAX_STEPS;
        let mut machine = Machine::new(&program, options);
        machine.start(function, arguments);
        let Ending::Returned(counts) = machine.run_to_end()? else {
            return Err("its region does not return".into());
        };
        let count = |dimension: usize| counts[dimension].to_u64("the count");
        Ok([count(0)?, count(1)?, count(2)?])
    }
}
