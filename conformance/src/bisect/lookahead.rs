//! Reading and running later stages on the other cores, while the walk is busy with one.
//!
//! Nothing here judges. It only leaves runs that the walk would make anyway among the known runs of
//! their stages, so the verdict is the same on any number of cores.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use mliri_interp::Target;

use super::chain::Chain;
use super::loaded::Loaded;
use super::{DEFAULT_INPUTS, Gap};
use crate::dump_log::Stage;
use crate::refinement::Settings;

/// A walk that ends sooner starts no thread.
const SHORT_WALK: Duration = Duration::from_millis(100);

/// A stage, which is read by the first thread that needs it.
struct Pending<'s> {
    stage: &'s Stage,
    index: usize,
    target: Target,
    loaded: OnceLock<Result<Arc<Loaded>, Gap>>,
}

impl Pending<'_> {
    fn load(&self, settings: &Settings) -> &Result<Arc<Loaded>, Gap> {
        let load = || Loaded::new(self.stage, self.index, self.target, settings);
        self.loaded.get_or_init(load)
    }
}

pub(super) struct Lookahead<'scope, 's> {
    scope: &'scope Scope<'scope, 's>,
    stages: &'s [Stage],
    target: Target,
    settings: &'s Settings,
    /// By index, from the stage before that of the walk on.
    pending: BTreeMap<usize, Arc<Pending<'s>>>,
    /// The stages before this one have had a worker, or need none.
    unassigned: usize,
    workers: Vec<ScopedJoinHandle<'scope, ()>>,
    /// Ends the runs of the workers. It is made for the first of them, since it is never freed.
    cancel: Option<&'static AtomicBool>,
    /// Of any run so far.
    most_steps: u64,
    started: Instant,
}

impl<'scope, 's> Lookahead<'scope, 's> {
    pub fn new(
        scope: &'scope Scope<'scope, 's>,
        stages: &'s [Stage],
        target: Target,
        settings: &'s Settings,
    ) -> Self {
        Self {
            scope,
            stages,
            target,
            settings,
            pending: BTreeMap::new(),
            unassigned: 0,
            workers: Vec::new(),
            cancel: None,
            most_steps: 0,
            started: Instant::now(),
        }
    }

    /// Gives the stage that the walk has come to, and starts on those after it.
    pub fn load(&mut self, index: usize, chain: Option<&Chain>) -> Result<Arc<Loaded>, Gap> {
        self.pending.retain(|&kept, _| kept + 1 >= index);
        if let Some(Ok(previous)) = self.pending.values().next().and_then(|it| it.loaded.get()) {
            self.most_steps = self.most_steps.max(previous.known_runs.most_steps());
        }
        // A caller on a thread of rayon's has other work for the cores. Its thread must not wait
        // for a worker either, whose kernel may need that very thread.
        let is_alone = rayon::current_thread_index().is_none();
        if let Some(chain) = chain.filter(|_| is_alone && self.started.elapsed() > SHORT_WALK) {
            self.start_workers(index, chain);
        }
        self.stage(index).load(self.settings).clone()
    }

    fn stage(&mut self, index: usize) -> Arc<Pending<'s>> {
        let pending = self.pending.entry(index).or_insert_with(|| {
            Arc::new(Pending {
                stage: &self.stages[index],
                index,
                target: self.target,
                loaded: OnceLock::new(),
            })
        });
        Arc::clone(pending)
    }

    fn start_workers(&mut self, current: usize, chain: &Chain) {
        let cores = rayon::current_num_threads();
        let end = self.stages.len().min(current + cores);
        self.workers.retain(|worker| !worker.is_finished());
        self.unassigned = self.unassigned.max(current + 1);
        while self.unassigned < end && self.workers.len() < cores {
            self.start_worker(self.unassigned, chain);
            self.unassigned += 1;
        }
    }

    fn start_worker(&mut self, index: usize, chain: &Chain) {
        let cancel = *self.cancel.get_or_insert_with(|| Box::leak(Box::default()));
        let mut options = self.settings.options();
        options.cancel = Some(cancel);
        let settings = self.settings.clone().with_options(options);
        let settings = settings.with_inputs(self.settings.inputs.unwrap_or(DEFAULT_INPUTS));
        let [before, after] = [index - 1, index].map(|index| self.stage(index));
        let origin = Arc::clone(chain.origin());
        let functions: Vec<_> = chain.functions().map(str::to_owned).collect();
        let most_steps = self.most_steps;
        self.workers.push(self.scope.spawn(move || {
            let (Ok(after), Ok(before)) = (after.load(&settings), before.load(&settings)) else {
                return;
            };
            let transformation = after.since(before, &origin);
            for name in functions {
                if !cancel.load(Ordering::Relaxed) && transformation.concerns(&name) {
                    transformation.run_ahead(&name, &settings, most_steps);
                }
            }
        }));
    }
}

impl Drop for Lookahead<'_, '_> {
    fn drop(&mut self) {
        if let Some(cancel) = self.cancel {
            cancel.store(true, Ordering::Relaxed);
        }
    }
}
