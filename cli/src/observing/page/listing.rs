//! The source on a page: the lines that it keeps, its functions, and the user's own lines that the
//! ops were compiled from.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use mliri_diagnostics::SourcePlace;
use mliri_interp::has_body;
use mliri_ir::{Module, Op, OpId};
use serde_json::{Value as Json, json};

use super::super::Profile;
use super::table::Table;
use crate::bodies::Bodies;
use crate::files::Input;
use crate::report::UnreadText;
use crate::words::{clipped, counted};

/// A longer file keeps only the lines that the page has something to say about.
const WHOLE_FILE_LINES: usize = 2000;
/// How many lines are then kept on each side of such a line.
const CONTEXT: u32 = 2;
/// Up to so many functions are listed, and so many changed lines kept.
const MOST_FUNCTIONS: usize = 1000;
const MOST_CHANGED_LINES: usize = 1000;

pub(super) struct Listing<'p> {
    module: &'p Module,
    /// The numbers of the lines that are kept.
    kept: BTreeSet<u32>,
    line_count: usize,
    /// How many ops ran on each line that has an op that could run.
    counts: BTreeMap<u32, u64>,
    changed: BTreeSet<u32>,
    /// In the order of the file, each with how many of its ops ran.
    functions: Vec<(Op<'p>, u64)>,
}

impl<'p> Listing<'p> {
    /// `ops` are those that the page has something to say about.
    pub fn of_run(
        module: &'p Module,
        profile: &Profile<'p>,
        ops: impl Iterator<Item = OpId>,
        changed: BTreeSet<u32>,
    ) -> Self {
        // An op that runs as a whole may take no steps in its body.
        let bodies = Bodies::new(module);
        let unreached = profile.unreached().into_iter().flatten();
        let unreached = unreached.filter(|op| profile.runs(bodies.outermost(op.id())).count == 0);
        let mut counts: BTreeMap<_, _> = unreached.map(|op| (op.position().line, 0)).collect();
        counts.extend(
            profile
                .by_line()
                .into_iter()
                .map(|(number, it)| (number, it.count)),
        );
        let lines = ops.map(|op| module.op(op).position().line);
        let lines = lines.chain(changed.iter().copied().take(MOST_CHANGED_LINES));
        let listing = Self::new(module, lines.collect(), counts);
        Self { changed, ..listing }
    }

    fn new(module: &'p Module, wanted: BTreeSet<u32>, counts: BTreeMap<u32, u64>) -> Self {
        let is_function = |op: &Op<'_>| op.has_attr("function_type") && has_body(*op);
        let with_count = |op: Op<'p>| {
            let lines = op.position().line..=module.position(op.span().end).line;
            (op, counts.range(lines).map(|(_, count)| count).sum())
        };
        let mut functions: Vec<_> = module.ops().filter(is_function).map(with_count).collect();
        functions.sort_by_key(|&(_, count)| count == 0);
        functions.truncate(MOST_FUNCTIONS);
        functions.sort_by_key(|(op, _)| op.span().start);

        let line_count = module.source().lines().count();
        let mut kept = BTreeSet::new();
        if line_count <= WHOLE_FILE_LINES {
            kept.extend(1..=line_count as u32);
        } else {
            kept.extend(functions.iter().map(|(op, _)| op.position().line));
            let around = |line: u32| line.saturating_sub(CONTEXT)..=line + CONTEXT;
            kept.extend(wanted.into_iter().flat_map(around));
            kept.retain(|&line| (1..=line_count as u32).contains(&line));
        }
        let changed = BTreeSet::new();
        Self {
            module,
            kept,
            line_count,
            counts,
            changed,
            functions,
        }
    }

    /// A side with no run. `omissions` are about the rest of the side.
    pub fn to_json(&self, name: &str, mut omissions: Vec<String>) -> Json {
        if let unshown @ 1.. = self.line_count - self.kept.len() {
            omissions.push(format!("The source lacks {}.", counted(unshown, "line")));
        }
        let (origin_of_line, origins) = self.origins();
        let numbered = self.module.source().lines().zip(1..);
        let mut lines = Vec::new();
        for (text, number) in numbered.filter(|(_, number)| self.kept.contains(number)) {
            let mut line = json!({ "number": number, "text": clipped(text) });
            if let Some(&count) = self.counts.get(&number) {
                line["count"] = count.into();
            }
            if let Some(&origin) = origin_of_line.get(&number) {
                line["origin"] = origin.into();
            }
            if self.changed.contains(&number) {
                line["isChanged"] = true.into();
            }
            lines.push(line);
        }
        let function_json = |&(op, count): &(Op<'_>, u64)| {
            let name = clipped(op.symbol_name().unwrap_or_default());
            json!({ "name": name, "line": op.position().line, "count": count })
        };
        json!({
            "name": name,
            "lineCount": self.line_count,
            "lines": lines,
            "functions": Json::from_iter(self.functions.iter().map(function_json)),
            "origins": Json::from(origins),
            "omissions": omissions,
        })
    }

    /// For each kept line, the position in the table of the place that its first op came from.
    fn origins(&self) -> (HashMap<u32, usize>, Table) {
        let mut table = Table::default();
        let mut of_place = HashMap::new();
        let mut of_line = HashMap::new();
        for op in self.module.root().descendants() {
            let line = op.position().line;
            if op.location().is_none() || !self.kept.contains(&line) || of_line.contains_key(&line)
            {
                continue;
            }
            let Some(place) = own_place(op) else {
                continue;
            };
            let key = (place.file.clone(), place.position.line);
            let position = of_place.entry(key).or_insert_with(|| {
                let text = place.line().map(|text| clipped(text.trim()));
                let file = clipped(&place.file);
                table.add(json!({ "file": file, "line": place.position.line, "text": text }))
            });
            of_line.insert(line, *position);
        }
        (of_line, table)
    }
}

/// The innermost place in the user's own file that the op came from. That is the file of the
/// outermost call, since a library's functions are inlined into it.
fn own_place(op: Op<'_>) -> Option<SourcePlace> {
    let chain = SourcePlace::chain_of(op);
    let own_file = chain.last()?.file.clone();
    chain.into_iter().find(|place| place.file == own_file)
}

/// A file that has no run to show.
pub(super) fn without_run(input: &Input) -> Json {
    let first_lines = (1..=WHOLE_FILE_LINES as u32).collect();
    let listing = Listing::new(&input.module, first_lines, BTreeMap::new());
    listing.to_json(&input.name, vec!["No run is shown.".into()])
}

/// A file that could not be read as a program.
pub(super) fn of_unread(text: &UnreadText) -> Json {
    let numbered = text.lines.iter().zip(text.first_line..);
    let lines = numbered.map(|(line, number)| json!({ "number": number, "text": line }));
    json!({
        "name": text.name,
        "lineCount": text.line_count,
        "lines": Json::from_iter(lines),
        "functions": [],
        "origins": [],
        "omissions": [],
    })
}
