//! The stages of each dispatch. A stage is a module with the function of the dispatch, and with a
//! launcher that calls it on tensors.

use super::super::dumps::Dump;
use super::super::{Author, Link, Stage};
use super::interface::Interface;
use super::text::{Printed, is_kernel, split_aliases};
use super::workgroups::Count;

/// It only runs other passes. A change that its dump is the first to show is that of the pass
/// around it, whose own dump comes next.
const ADAPTOR: &str = "iree-op-pipeline-adaptor";
const FUNCTIONS: &[&str] = &["func.func ", "llvm.func "];

/// The name of the function that launches a dispatch in each of its stages.
pub(crate) fn launcher_of(dispatch: &str) -> String {
    format!("launch_{dispatch}")
}

/// What lies around the function of a dispatch. A dump of the function alone leaves it as it was.
#[derive(Clone, PartialEq)]
struct Surroundings {
    aliases: String,
    /// The first line of the module.
    header: String,
    /// The constants and the helper functions of the module.
    symbols: String,
}

impl Surroundings {
    fn none() -> Self {
        Self {
            aliases: String::new(),
            header: "module {".into(),
            symbols: String::new(),
        }
    }

    fn of(module: &Printed<'_>, aliases: &str) -> Self {
        let is_count = |op: &Printed<'_>| op.first_line().starts_with(Count::CONFIG);
        let texts = module
            .children()
            .filter(|op| !is_count(op))
            .map(|op| op.text("  "));
        Self {
            aliases: aliases.to_owned(),
            header: module
                .first_line()
                .trim_start_matches("builtin.")
                .to_owned(),
            symbols: texts.filter(|text| !is_kernel(text)).collect(),
        }
    }
}

/// A dispatch after one pass that changed it.
struct Version {
    author: Author,
    dump: usize,
    is_dump_before: bool,
    function: String,
    surroundings: Surroundings,
    /// How many workgroups it has, once code generation has worked that out.
    count: Option<Count>,
}

impl Version {
    fn text(&self, launcher: &str) -> String {
        let Surroundings {
            aliases,
            header,
            symbols,
        } = &self.surroundings;
        format!(
            "{aliases}{header}\n{symbols}{}{launcher}}}\n",
            self.function
        )
    }

    /// Whether each call of the function does the work of just one workgroup.
    fn is_distributed(&self) -> bool {
        self.function.contains("hal.interface.workgroup.")
            || self.function.trim_start().starts_with("llvm.func")
    }
}

struct Dispatch {
    name: String,
    versions: Vec<Version>,
    /// The pass of the last dump that showed it.
    last_pass: String,
}

#[derive(Default)]
pub(super) struct Dispatches(Vec<Dispatch>);

impl Dispatches {
    /// Takes note of each dispatch that the dump shows.
    pub fn take(&mut self, dump: &Dump<'_>) {
        if !is_kernel(dump.text) {
            return;
        }
        let (aliases, op) = split_aliases(dump.text);
        let lines: Vec<_> = op.lines().collect();
        for function in Printed::all(&lines, FUNCTIONS) {
            let text = function.text("  ");
            let Some(name) = function.symbol().filter(|_| is_kernel(&text)) else {
                continue;
            };
            let dispatch = self.named(name);
            let last = dispatch.versions.last();
            let surroundings = match function.parent() {
                Some(module) => Surroundings::of(&module, aliases),
                None => last.map_or_else(Surroundings::none, |last| last.surroundings.clone()),
            };
            let count = Count::find(&lines, name, aliases).or_else(|| last?.count.clone());
            dispatch.add(dump, text, surroundings, count);
        }
    }

    fn named(&mut self, name: &str) -> &mut Dispatch {
        let known = self.0.iter().position(|dispatch| dispatch.name == name);
        let position = known.unwrap_or_else(|| {
            self.0.push(Dispatch {
                name: name.to_owned(),
                versions: Vec::new(),
                last_pass: String::new(),
            });
            self.0.len() - 1
        });
        &mut self.0[position]
    }

    /// The stages of one dispatch after those of another. `other_target` is the backend that they
    /// were compiled for, if that is not the one for CPUs.
    pub fn into_stages(self, other_target: Option<&str>) -> impl Iterator<Item = Stage> {
        self.0
            .into_iter()
            .flat_map(move |dispatch| dispatch.stages(other_target))
    }
}

impl Dispatch {
    fn add(
        &mut self,
        dump: &Dump<'_>,
        function: String,
        surroundings: Surroundings,
        count: Option<Count>,
    ) {
        let previous_pass = std::mem::replace(&mut self.last_pass, dump.header.pass.to_owned());
        if let Some(last) = self.versions.last_mut()
            && last.author == Author::Pass(ADAPTOR.into())
            && !dump.is_before()
        {
            last.author = Author::Pass(self.last_pass.clone());
        }
        let author = match self.versions.last() {
            None => Author::Input,
            Some(last)
                if (&last.function, &last.surroundings, &last.count)
                    == (&function, &surroundings, &count) =>
            {
                return;
            }
            Some(_) if dump.is_before() => Author::Pass(previous_pass),
            Some(_) => Author::Pass(self.last_pass.clone()),
        };
        self.versions.push(Version {
            author,
            dump: dump.number,
            is_dump_before: dump.is_before(),
            function,
            surroundings,
            count,
        });
    }

    /// The interface is that of the first version that has one which can be laid out. Each version
    /// before it gets the reason why it has none.
    fn stages(&self, other_target: Option<&str>) -> Vec<Stage> {
        let mut interface = Err(String::new());
        let mut stages = Vec::new();
        for (position, version) in self.versions.iter().enumerate() {
            if let Some(target) = other_target {
                interface = Err(format!(
                    "only the code generation for `llvm-cpu` is judged, and this is for `{target}`"
                ));
            } else if interface.is_err() {
                interface = Interface::of(version.text(""), &self.name);
            }
            let text = interface
                .as_ref()
                .map_err(String::clone)
                .and_then(|interface| {
                    let workgroups = self.workgroups(position, interface)?;
                    Ok(version.text(&interface.launcher(&self.name, workgroups)))
                });
            stages.push(Stage {
                author: version.author.clone(),
                target: Some(self.name.clone()),
                dispatch: Some(self.name.clone()),
                dump: Some(version.dump),
                is_dump_before: version.is_dump_before,
                link: if position == 0 {
                    Link::Restarts
                } else {
                    Link::Continues
                },
                defect: text.as_ref().err().cloned(),
                text: text.unwrap_or_default(),
                ..Stage::default()
            });
        }
        stages
    }

    /// The pass that divides the work comes before the one that writes down the count.
    fn workgroups(&self, position: usize, interface: &Interface) -> Result<[u64; 3], String> {
        let version = &self.versions[position];
        if version.count.is_none() && !version.is_distributed() {
            return Ok([1; 3]);
        }
        let count = self.versions[position..]
            .iter()
            .find_map(|later| later.count.as_ref());
        let count = count.ok_or("the log does not show how many workgroups the dispatch has")?;
        count.evaluate(&interface.workload)
    }
}
