//! Turning dumps into stages: which pass made each change, and what the whole module then was.

use rustc_hash::FxHashMap;

use super::dumps::Dump;
use super::ending::{self, Breakdown, BreakdownKind};
use super::rounds::Rounds;
use super::splice::Outline;
use super::{Author, Link, Log, Part, Stage};

/// The one pass of MLIR that runs pipelines of its own, and changes functions between them.
const INLINER: &str = "inline";

/// Which dumps a log has of each pass.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    BeforeOnly,
    /// Perhaps with dumps before too.
    After,
}

struct Reader<'a> {
    log: Log,
    style: Style,
    /// The passes that have begun and not ended, outermost first.
    open: Vec<&'a Dump<'a>>,
    /// The last dump of the whole module.
    last_whole: Option<&'a Dump<'a>>,
    /// The last dump of each function since then.
    last_of: FxHashMap<&'a str, &'a Dump<'a>>,
    /// Whether a compilation has begun of which no stage is known yet.
    lacks_module: bool,
}

/// `links` has an entry for each dump.
pub(super) fn read(preamble: &str, dumps: &[Dump<'_>], links: &[Link], input: Option<&str>) -> Log {
    let is_cut_at_start = ending::starts_inside_dump(preamble);
    // Passes that the log does not show may lie between the input and the first dump.
    let input = input.filter(|_| !is_cut_at_start);
    let is_before_only = dumps.iter().all(Dump::is_before);
    let mut reader = Reader {
        log: Log::default(),
        style: if is_before_only {
            Style::BeforeOnly
        } else {
            Style::After
        },
        open: Vec::new(),
        last_whole: None,
        last_of: FxHashMap::default(),
        lacks_module: input.is_none(),
    };
    let first = input.map(|text| Stage {
        text: text.to_owned(),
        ..Stage::default()
    });
    reader.log.stages.extend(first);

    let failed = dumps.iter().position(|dump| dump.header.has_failed);
    let is_cut_at_end = dumps.last().is_some_and(|last| !last.is_complete);
    let usable = failed.unwrap_or(dumps.len() - usize::from(is_cut_at_end));
    let mut next = 0;
    while next < usable {
        next += reader.take(&dumps[next..usable], &links[next..usable]);
    }

    let running = reader.running_pass();
    reader.log.breakdown = match failed {
        Some(0) => Some(Breakdown::of_failure(&dumps[0], preamble)),
        Some(index) => Some(Breakdown::of_failure(
            &dumps[index],
            dumps[index - 1].aftermath,
        )),
        None => ending::of_earlier_compilation(dumps, links)
            .or_else(|| Breakdown::at_end(dumps.last()?, running)),
    };
    if is_cut_at_start && reader.log.breakdown.is_none() {
        reader.log.breakdown = Some(Breakdown::new(BreakdownKind::CutAtStart, None, None));
    }
    if dumps.last().is_some_and(Dump::is_before) {
        reader.log.last_passes = reader.latest_passes();
    }
    reader.log
}

impl<'a> Reader<'a> {
    /// Takes the first dump, and those after it that belong with it. Gives their number.
    fn take(&mut self, dumps: &'a [Dump<'a>], links: &[Link]) -> usize {
        let first = &dumps[0];
        if links[0] == Link::Restarts {
            self.lacks_module = true;
            self.open.clear();
        }
        let first_new = self.log.stages.len();
        let outline = self.outline_around(first);
        let is_nested_module =
            |symbol| matches!(&outline, Some(Ok(outline)) if outline.defines(symbol));
        let is_partial = first
            .symbol()
            .is_some_and(|symbol| !first.is_module() || is_nested_module(symbol));
        let taken = if is_partial {
            let followers = dumps.iter().zip(links).skip(1);
            let is_sibling = |(dump, link): &(&Dump<'_>, &Link)| {
                **link == Link::Continues && are_siblings(first, dump)
            };
            let count = 1 + followers.take_while(is_sibling).count();
            self.take_partial(&dumps[..count], dumps.get(count), outline);
            count
        } else {
            self.take_whole(dumps);
            1
        };
        if let Some(stage) = self
            .log
            .stages
            .get_mut(first_new)
            .filter(|_| links[0] != Link::Continues)
        {
            stage.link = links[0];
        }
        self.lacks_module = false;
        taken
    }

    /// The outline of the last stage, or why it has none, if the dump may be a part of that stage.
    fn outline_around(&self, dump: &Dump<'_>) -> Option<Result<Outline, String>> {
        let symbol = dump.symbol().filter(|_| !self.lacks_module)?;
        if dump.is_module() && self.last_whole.and_then(Dump::symbol) == Some(symbol) {
            return None;
        }
        let stage = self.log.stages.last()?;
        if let Some(defect) = &stage.defect {
            return Some(Err(defect.clone()));
        }
        Some(
            Outline::parse(&stage.text)
                .map_err(|error| format!("the module around it cannot be read: {error}")),
        )
    }

    /// The dump whose pass made what this dump shows.
    fn author_of(&self, dump: &'a Dump<'a>, symbol: Option<&str>) -> Option<&'a Dump<'a>> {
        if !dump.is_before() {
            return Some(dump);
        }
        let latest_partial = || {
            self.last_of
                .values()
                .copied()
                .max_by_key(|dump| dump.number)
        };
        match (self.style, symbol) {
            (Style::BeforeOnly, Some(symbol)) => {
                self.last_of.get(symbol).copied().or(self.last_whole)
            }
            (Style::BeforeOnly, None) => latest_partial().or(self.last_whole),
            (Style::After, Some(_)) => self.open.last().copied(),
            // A nested pass may have changed the module around its function.
            (Style::After, None) => self.open.last().copied().or_else(latest_partial),
        }
    }

    fn track_nesting(&mut self, dump: &'a Dump<'a>) {
        if dump.is_before() {
            self.open.push(dump);
        } else if let Some(begun) = self
            .open
            .iter()
            .rposition(|open| open.header.pass == dump.header.pass)
        {
            self.open.truncate(begun);
        }
    }

    /// The pass that lacks its dump after, in a log where every other pass has one.
    fn running_pass(&self) -> Option<&'a Dump<'a>> {
        let (innermost, outer) = self.open.split_last()?;
        let is_paired =
            self.style == Style::After && outer.iter().all(|dump| dump.header.pass == INLINER);
        is_paired.then_some(innermost)
    }

    /// The passes of the last dump of each function, or else that of the last whole dump.
    fn latest_passes(&self) -> Vec<String> {
        let mut latest: Vec<_> = self.last_of.values().copied().collect();
        latest.extend(self.last_whole.filter(|_| latest.is_empty()));
        let mut passes: Vec<_> = latest
            .iter()
            .map(|dump| dump.header.pass.to_owned())
            .collect();
        passes.sort_unstable();
        passes.dedup();
        passes
    }

    /// Takes the first of `dumps`, which shows the whole module.
    fn take_whole(&mut self, dumps: &'a [Dump<'a>]) {
        let dump = &dumps[0];
        let author = self.author_of(dump, None);
        let mut other_passes = Vec::new();
        if dump.is_before() {
            other_passes = self.latest_passes();
            other_passes.retain(|pass| author.is_some_and(|author| author.header.pass != pass));
            other_passes.retain(|_| !self.last_of.is_empty());
        }
        self.track_nesting(dump);
        self.last_whole = Some(dump);
        self.last_of.clear();

        let previous = self.log.stages.last().filter(|_| !self.lacks_module);
        if previous.is_some_and(|previous| previous.text.trim() == dump.text) {
            self.log.idle_dumps += usize::from(author.is_some());
            return;
        }
        let target = author.and_then(|author| author.header.target);
        let is_same_nested_pass =
            |next: &&Dump<'_>| next.header.pass == dump.header.pass && next.header.target.is_some();
        let within = target.and_then(|_| {
            self.hidden_inliner(dumps.iter().find(|next| !is_same_nested_pass(next)))
        });
        self.log.stages.push(Stage {
            author: author.map_or(Author::Input, |author| {
                Author::Pass(author.header.pass.to_owned())
            }),
            other_passes,
            target: target.map(str::to_owned),
            within,
            dump: Some(dump.number),
            is_dump_before: dump.is_before(),
            text: dump.text.to_owned(),
            // With no pass in between, it shows the stage before again, unless it is another
            // program.
            link: if author.is_none() && previous.is_some() {
                Link::MayRestart
            } else {
                Link::Continues
            },
            ..Stage::default()
        });
    }

    /// In a log of dumps after, the inliner's own dump follows those of the passes that it runs.
    fn hidden_inliner(&self, next: Option<&Dump<'_>>) -> Option<String> {
        let next = next.filter(|next| next.header.pass == INLINER && !next.is_before());
        next.filter(|_| self.open.is_empty())
            .map(|_| INLINER.to_owned())
    }

    /// Takes dumps of functions that lie side by side. `next` is the dump after them.
    fn take_partial(
        &mut self,
        dumps: &'a [Dump<'a>],
        next: Option<&Dump<'_>>,
        outline: Option<Result<Outline, String>>,
    ) {
        let within = self.hidden_inliner(next);
        let enclosing = match self.style {
            Style::BeforeOnly => self.last_whole,
            Style::After => self.open.last().copied(),
        };
        // The inliner copies one function into another, so under it the order of the log must stay.
        let keeps_order =
            within.is_some() || enclosing.is_some_and(|dump| dump.header.pass == INLINER);
        let mut rounds = Rounds::new(keeps_order);
        let mut first_views = Vec::new();
        let mut first_author = None;
        for dump in dumps {
            let symbol = dump.symbol().unwrap_or_default();
            let author = self.author_of(dump, Some(symbol));
            let previous = self.last_of.insert(symbol, dump);
            let previous = previous.filter(|previous| previous.number >= dumps[0].number);
            self.track_nesting(dump);
            // With no module, the first dump of each function stands for it. In a log of dumps
            // before, that dump shows what the last pass on the whole module did.
            let shows_module = outline.is_none() || self.style == Style::BeforeOnly && !keeps_order;
            if previous.is_none() && shows_module {
                first_views.push((symbol, dump.text));
                first_author = first_author.or(author);
            } else if previous.is_some_and(|previous| previous.text == dump.text) {
                self.log.idle_dumps += usize::from(author.is_some());
            } else if let Some(author) = author {
                rounds.add(Part {
                    pass: author.header.pass.to_owned(),
                    within: within.clone(),
                    dump: dump.number,
                    is_dump_before: dump.is_before(),
                    symbol: symbol.to_owned(),
                    text: dump.text.to_owned(),
                });
            }
        }
        let first_stage = Stage {
            author: first_author.map_or(Author::Input, |author| {
                Author::Pass(author.header.pass.to_owned())
            }),
            dump: Some(dumps[0].number),
            is_dump_before: dumps[0].is_before(),
            ..Stage::default()
        };
        let mut outline = match outline {
            None => self.start_from(&first_views, first_stage),
            Some(mut outline) => {
                if first_author.is_some() {
                    self.push_spliced(&mut outline, first_views, first_stage);
                }
                outline
            }
        };
        for parts in rounds.rounds {
            let texts = parts
                .iter()
                .map(|part| (part.symbol.as_str(), part.text.as_str()));
            self.push_spliced(&mut outline, texts, Stage::of_parts(&parts, String::new()));
        }
    }

    /// Makes a first stage of these functions, and gives its outline.
    fn start_from(&mut self, functions: &[(&str, &str)], stage: Stage) -> Result<Outline, String> {
        let texts: Vec<_> = functions.iter().map(|&(_, text)| text).collect();
        let text = texts.join("\n");
        let outline = Outline::parse(&text);
        self.log.stages.push(Stage { text, ..stage });
        outline.map_err(|error| {
            format!("the log shows no module around it, so name that with --input: {error}")
        })
    }

    /// Adds a stage in which these symbols have these texts.
    fn push_spliced<'t>(
        &mut self,
        outline: &mut Result<Outline, String>,
        texts: impl IntoIterator<Item = (&'t str, &'t str)>,
        mut stage: Stage,
    ) {
        if let Ok(known) = outline
            && let Err(defect) = texts
                .into_iter()
                .try_for_each(|(symbol, text)| known.replace(symbol, text))
        {
            *outline = Err(defect);
        }
        match outline {
            Ok(outline) => stage.text = outline.text(),
            Err(defect) => stage.defect = Some(defect.clone()),
        }
        self.log.stages.push(stage);
    }
}

/// Whether neither dump can show a part of what the other shows.
fn are_siblings(one: &Dump<'_>, other: &Dump<'_>) -> bool {
    let is_function = |dump: &Dump<'_>| dump.op_name().ends_with("func");
    let are_alike = one.op_name() == other.op_name() || is_function(one) && is_function(other);
    // A module may be the outermost, which only a look at the last stage can tell.
    are_alike && other.symbol().is_some() && !other.is_module()
}
