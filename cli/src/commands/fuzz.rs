//! `mliri fuzz`.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use clap::Args;
use mliri_conformance::{Campaign, Failure, Fault, Observer, Signature, Statistics, Toolchain};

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

    /// The compiler: any program that takes mlir-opt's flags [default: mlir-opt on PATH, else the
    /// newest mlir-opt-N]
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

#[derive(Default)]
struct Record {
    /// Every round below this is finished.
    finished: u64,
    /// So are these.
    ahead: BTreeSet<u64>,
    new_findings: Vec<String>,
    /// The faults whose folders could not be written.
    unsaved: Vec<Signature>,
    /// The first failure to write, which ends the campaign.
    error: Option<Report>,
}

struct Hunt {
    findings: Findings,
    deadline: Option<Instant>,
    wind_up: WindUp,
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
        record.error = record
            .error
            .take()
            .or(self.findings.save_progress(campaign, record.finished).err());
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
                let erasure = if std::io::stderr().is_terminal() {
                    "\r\x1b[K"
                } else {
                    ""
                };
                let news = printable(&format!("found: {folder} ({}, {size})", fault.kind()));
                record.error = record
                    .error
                    .take()
                    .or(files::print_news(format!("{erasure}{news}\n")).err());
                record.new_findings.push(folder);
            }
            Err(error) => {
                // Standard error is the only place left for the finding.
                files::print_aside(printable(&self.findings.text_of(fault)));
                record.unsaved.push(Signature {
                    pass: fault.pass.clone(),
                    is_failure: fault.mismatch().is_none(),
                    ops: fault.op_names().into_iter().map(Into::into).collect(),
                });
                record.error = Some(error);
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
            record,
        };

        let ticker = Ticker::new("the first round");
        let next = AtomicU64::new(0);
        let tell = ticker.listener();
        let (index, count) = self.shard;
        let work = || {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for taken in taken.take_while(|&taken| {
                self.rounds.is_none_or(|most| taken < most.into()) && !hunt.is_late()
            }) {
                let round = first.wrapping_add(taken);
                let number = round.wrapping_mul(count.into()).wrapping_add(index.into());
                // A round whose compiler was killed is run again when the campaign resumes.
                if campaign.run_round(number, &hunt) && !hunt.wind_up.is_due() {
                    hunt.finish_round(&name, round);
                }
                let programs = campaign.statistics().programs;
                let found = hunt.record().new_findings.len();
                tell(&format!(
                    "{}, {}",
                    counted(programs, "program"),
                    counted(found, "new finding")
                ));
            }
        };
        let jobs = self
            .jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        std::thread::scope(|scope| {
            // With fewer threads than were asked for, the campaign is only slower.
            (1..jobs).for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, work));
            work();
        });
        drop(ticker);
        self.conclude(&hunt, &campaign.statistics())
    }

    fn conclude(&self, hunt: &Hunt, statistics: &Statistics) -> Conclusion {
        let Record {
            new_findings,
            unsaved,
            error,
            ..
        } = std::mem::take(&mut *hunt.record());

        let Statistics {
            programs,
            defined,
            ops,
            compilations,
            refused,
            inconclusive,
            duplicates,
            ..
        } = statistics;
        let mut all = hunt.findings.signatures()?;
        let unsaved_count = unsaved.len();
        all.extend(unsaved);
        let crashes = all.iter().filter(|signature| signature.is_failure).count();
        files::print_aside(format!(
            "{}, {}% of them defined, with {} distinct ops\n{}: {refused} refused, {inconclusive} inconclusive, {duplicates} with a known fault\n",
            counted(*programs, "program"),
            (100 * defined).checked_div(*programs).unwrap_or(0),
            ops.len(),
            counted(*compilations, "compilation"),
        ));
        let wrong = counted(all.len() - crashes, "miscompilation");
        let out = self.out.display();
        let crash_count = counted(crashes, "crash");
        let holdings = match unsaved_count {
            0 => format!(
                "{out} holds {wrong} and {crash_count}; {} new",
                new_findings.len()
            ),
            _ => format!("found {wrong} and {crash_count}; {unsaved_count} could not be saved"),
        };
        let report = if hunt.wind_up.is_due() {
            interrupt::report(Diagnostic::new(format!("interrupted; {holdings}")))
        } else if all.len() > crashes {
            Report::failure(Outcome::Mismatch, Diagnostic::new(holdings))
        } else if *programs > 0
            && *compilations == refused + inconclusive
            && (*defined == 0 || *compilations > 0)
        {
            let cause = "no program could be judged: the compiler refused it, it is undefined, or its output does not run";
            Report::failure(Outcome::Inconclusive, Diagnostic::new(cause))
        } else {
            Report::new(Outcome::Ok).with_note(format!("ok: {holdings}"))
        };
        let counts = [
            ("programs", programs),
            ("defined", defined),
            ("compilations", compilations),
            ("refused", refused),
        ];
        let counts = counts
            .into_iter()
            .chain([("inconclusive", inconclusive), ("duplicates", duplicates)]);
        let report = counts.fold(report, |report, (key, count)| report.with(key, *count));
        let report = report
            .with("ops", Vec::from_iter(ops.clone()))
            .with("miscompilations", all.len() - crashes);
        Ok(report
            .with("crashes", crashes)
            .with("new_findings", new_findings)
            .after_writing(error.map_or(Ok(()), Err)))
    }
}
