//! `mliri fuzz`.

use std::collections::BTreeSet;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use clap::Args;
use mliri_conformance::{Failure, Toolchain};
use mliri_hunt::{Campaign, Fault, Language, Observer, Signature, Statistics};

use crate::comparing::{Ticker, compiler, seconds, tool_report};
use crate::diagnostic::{Diagnostic, printable};
use crate::files::{self, Input};
use crate::findings::{Findings, digest};
use crate::interrupt::{self, WindUp};
use crate::report::{Conclusion, Outcome, Report};
use crate::syntax_flags::SyntaxFlags;
use crate::words::counted;

const EXAMPLES: &str = "\
Examples:
  mliri fuzz --seconds 600 --out findings
  mliri fuzz --seconds 600 --out findings --opt build/bin/my-opt -- --my-pass --canonicalize
  mliri fuzz --seconds 3600 --out findings --shard 3/8 tests/*.mlir";

/// How long a reduction that is under way may go on after the time is up.
const GRACE: Duration = Duration::from_secs(5);

/// Hunt for miscompilations with generated programs
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Fuzz {
    /// Programs to mutate, instead of generating any
    #[arg(value_name = "FILE")]
    corpus: Vec<PathBuf>,

    /// The pipeline [default: passes and options drawn from those that the compiler has]
    #[arg(last = true, value_name = "MLIR-OPT-FLAG")]
    pipeline: Vec<String>,

    /// A folder is made here for each distinct finding. A campaign resumes from what is here
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,

    /// Stop after N rounds of programs
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,

    /// The compiler: LLVM's opt, or any program that takes mlir-opt's flags [default: mlir-opt on
    /// PATH, else the newest mlir-opt-N]
    #[arg(long, value_name = "PATH", env = "MLIRI_OPT")]
    opt: Option<PathBuf>,

    /// Also compile some programs to native code, and run that
    #[arg(long)]
    native: bool,

    /// The seed of the programs and pipelines
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Do only share I of N, counting from 0 or from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (u32, u32),

    /// How many rounds run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// A run of the compiler or of native code that takes longer counts as a hang
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,

    #[command(flatten)]
    syntax: SyntaxFlags,
}

fn shard(text: &str) -> Result<(u32, u32), &'static str> {
    let parts = text
        .split_once('/')
        .and_then(|(index, count)| index.parse::<u32>().ok().zip(count.parse::<u32>().ok()));
    let parts = parts.filter(|&(index, count)| count > 0 && index <= count);
    parts
        .map(|(index, count)| (index % count, count))
        .ok_or("expected a share such as 2/8")
}

/// How far a campaign has come.
#[derive(Default)]
struct Record {
    /// Every round below this is finished.
    finished: u64,
    /// The later rounds that are finished too.
    ahead: BTreeSet<u64>,
    new_findings: Vec<String>,
    /// The faults whose folders could not be written.
    unsaved: Vec<Signature>,
    /// The first failure to write, which ends the campaign.
    error: Option<Report>,
}

impl Record {
    fn note_failure(&mut self, written: Result<(), Report>) {
        if self.error.is_none() {
            self.error = written.err();
        }
    }
}

/// What the threads of a campaign share.
struct Hunt {
    findings: Findings,
    deadline: Option<Instant>,
    wind_up: WindUp,
    ticker: Ticker,
    record: Mutex<Record>,
}

impl Hunt {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_over(&self, grace: Duration) -> bool {
        let is_due = self
            .deadline
            .is_some_and(|deadline| Instant::now().checked_duration_since(deadline) > Some(grace));
        is_due || self.wind_up.is_due() || self.record().error.is_some()
    }

    fn finish_round(&self, campaign: &str, round: u64) {
        let record = &mut *self.record();
        record.ahead.insert(round);
        while record.ahead.remove(&record.finished) {
            record.finished += 1;
        }
        record.note_failure(self.findings.save_progress(campaign, record.finished));
    }
}

impl Observer for Hunt {
    fn is_late(&self) -> bool {
        self.is_over(Duration::ZERO)
    }

    fn must_stop(&self) -> bool {
        self.is_over(GRACE)
    }

    fn found(&self, fault: &Fault) {
        let mut record = self.record();
        match self.findings.add(fault) {
            Ok(folder) => {
                let folder = folder.display().to_string();
                let size = counted(fault.op_count(), "op");
                let news = printable(&format!("found: {folder} ({}, {size})\n", fault.kind()));
                let told = self.ticker.make_way_for(|| files::print_news(news));
                record.note_failure(told);
                record.new_findings.push(folder);
            }
            Err(error) => {
                // Standard error is the only place left for the finding.
                let text = printable(&self.findings.text_of(fault));
                self.ticker.make_way_for(|| files::print_aside(text));
                record.unsaved.push(Signature {
                    pass: fault.pass.clone(),
                    is_failure: fault.mismatch().is_none(),
                    ops: fault.op_names(),
                });
                record.note_failure(Err(error));
            }
        }
    }
}

impl Fuzz {
    pub(super) fn execute(self) -> Conclusion {
        let deadline = self
            .seconds
            .and_then(|seconds| Instant::now().checked_add(seconds));
        let unusable = |failure: Failure| tool_report(Outcome::Invalid, &failure);
        let compiler = compiler(self.opt.as_deref(), self.timeout)?;
        self.syntax.follow(&compiler);
        let corpus = self
            .corpus
            .iter()
            .map(|path| Ok(Input::load(path, &self.syntax)?.module.source().to_owned()));
        let corpus = corpus.collect::<Result<Vec<_>, Report>>()?;
        let mut campaign = Campaign::new(compiler.clone(), self.pipeline.clone(), self.seed)
            .map_err(unusable)?
            .with_parse_options(self.syntax.options());
        if campaign.language() != Language::Mlir && (self.native || !corpus.is_empty()) {
            let message = "--native and programs to mutate need a compiler of MLIR's own dialects";
            return Err(Report::failure(
                Outcome::Unsupported,
                Diagnostic::new(message),
            ));
        }
        if self.native {
            campaign = campaign.with_native(Toolchain::find(compiler.clone()).map_err(unusable)?);
        }
        let findings = Findings::open(&self.out, &compiler)?;
        let settings = format!(
            "{} {:?} {} {}",
            self.seed,
            self.shard,
            self.native,
            compiler.path().display()
        );
        let name = digest([&settings].into_iter().chain(&self.pipeline).chain(&corpus));
        let campaign = campaign
            .with_corpus(corpus)
            .with_known(findings.signatures()?);
        let first = findings.progress(&name)?;
        let record = Mutex::new(Record {
            finished: first,
            ..Record::default()
        });
        let hunt = Hunt {
            findings,
            deadline,
            wind_up: WindUp::promise(),
            ticker: Ticker::new("the first round"),
            record,
        };

        self.run_rounds(&campaign, &name, &hunt);
        self.conclude(hunt, &campaign.statistics())
    }

    /// Runs rounds on several threads until the campaign is over. `name` is that of its progress.
    fn run_rounds(&self, campaign: &Campaign, name: &str, hunt: &Hunt) {
        let first_round = hunt.record().finished;
        let rounds_taken = AtomicU64::new(0);
        let (shard, shard_count) = self.shard;
        let tell = hunt.ticker.listener();
        let work = || loop {
            let taken = rounds_taken.fetch_add(1, Ordering::Relaxed);
            if hunt.is_late() || self.rounds.is_some_and(|rounds| taken >= rounds.into()) {
                break;
            }
            let round = first_round.wrapping_add(taken);
            let among_all_shards = round
                .wrapping_mul(shard_count.into())
                .wrapping_add(shard.into());
            // A round whose compiler was killed is run again when the campaign resumes.
            if campaign.run_round(among_all_shards, hunt) && !hunt.wind_up.is_due() {
                hunt.finish_round(name, round);
            }
            let programs = counted(campaign.statistics().programs, "program");
            let findings = counted(hunt.record().new_findings.len(), "new finding");
            tell(&format!("{programs}, {findings}"));
        };
        let jobs = self
            .jobs
            .or_else(|| std::thread::available_parallelism().ok());
        std::thread::scope(|scope| {
            for _ in 1..jobs.map_or(1, NonZeroUsize::get) {
                // With fewer threads than were asked for, the campaign is only slower.
                _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
    }

    fn conclude(&self, hunt: Hunt, statistics: &Statistics) -> Conclusion {
        let record = std::mem::take(&mut *hunt.record());
        drop(hunt.ticker);
        print_statistics(statistics);

        let saved = hunt.findings.signatures()?;
        let faults = saved.iter().chain(&record.unsaved);
        let crashes = faults.filter(|fault| fault.is_failure).count();
        let miscompilations = saved.len() + record.unsaved.len() - crashes;
        let faults = format!(
            "{} and {}",
            counted(miscompilations, "miscompilation"),
            counted(crashes, "crash")
        );
        let summary = match record.unsaved.len() {
            0 => format!(
                "{} holds {faults}; {} new",
                self.out.display(),
                record.new_findings.len()
            ),
            unsaved => format!("found {faults}; {unsaved} could not be saved"),
        };

        let report = if hunt.wind_up.is_due() {
            interrupt::report(Diagnostic::new(format!("interrupted; {summary}")))
        } else if miscompilations > 0 {
            Report::failure(Outcome::Mismatch, Diagnostic::new(summary))
        } else if judged_nothing(statistics) {
            let cause = "no program could be judged: the compiler refused it, it is undefined, or \
                         its output does not run";
            Report::failure(Outcome::Inconclusive, Diagnostic::new(cause))
        } else {
            Report::new(Outcome::Ok).with_note(format!("ok: {summary}"))
        };
        Ok(report
            .with("programs", statistics.programs)
            .with("defined", statistics.defined)
            .with("compilations", statistics.compilations)
            .with("refused", statistics.refused)
            .with("inconclusive", statistics.inconclusive)
            .with("duplicates", statistics.duplicates)
            .with("ops", Vec::from_iter(statistics.ops.clone()))
            .with("miscompilations", miscompilations)
            .with("crashes", crashes)
            .with("new_findings", record.new_findings)
            .after_writing(record.error.map_or(Ok(()), Err)))
    }
}

/// Whether there were programs, and each was undefined or gave no compilation that could be judged.
fn judged_nothing(statistics: &Statistics) -> bool {
    let unjudged = statistics.refused + statistics.inconclusive;
    let had_a_chance = statistics.defined == 0 || statistics.compilations > 0;
    statistics.programs > 0 && statistics.compilations == unjudged && had_a_chance
}

fn print_statistics(statistics: &Statistics) {
    let Statistics {
        refused,
        inconclusive,
        duplicates,
        ..
    } = statistics;
    let programs = counted(statistics.programs, "program");
    let percent_defined = (100 * statistics.defined)
        .checked_div(statistics.programs)
        .unwrap_or(0);
    let ops = statistics.ops.len();
    let compilations = counted(statistics.compilations, "compilation");
    files::print_aside(format!(
        "{programs}, {percent_defined}% of them defined, with {ops} distinct ops\n\
         {compilations}: {refused} refused, {inconclusive} inconclusive, \
         {duplicates} with a known fault\n"
    ));
}
