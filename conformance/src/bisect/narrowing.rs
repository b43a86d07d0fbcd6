//! Finding the guilty dump, in a stage that joins the dumps of several functions.

use std::sync::Arc;

use mliri_interp::Target;

use super::loaded::Loaded;
use super::{Bisection, Culprit};
use crate::dump_log::{Outline, Part, Stage};
use crate::refinement::{Mismatch, Settings, Verdict};

/// Splits the culprit's stage in two, so that the second has only the guilty dump. The stages
/// after it are dropped. If no one dump can be shown guilty, the stage stays as it is.
pub(super) fn narrow(bisection: &mut Bisection, target: Target, settings: &Settings) {
    let stages = &mut bisection.stages;
    let Some(culprit) = &mut bisection.culprit else {
        return;
    };
    let Some(split) = Split::find(stages, culprit, target, settings) else {
        return;
    };
    stages.truncate(culprit.after);
    stages.extend(split.innocent);
    stages.push(split.guilty);
    *culprit = Culprit {
        before: stages.len() - 2,
        after: stages.len() - 1,
        ..split.culprit
    };
}

/// What replaces a joined stage.
struct Split {
    /// The stage that the dumps before the guilty one make, if there are any.
    innocent: Option<Stage>,
    guilty: Stage,
    culprit: Culprit,
}

impl Split {
    fn find(
        stages: &[Stage],
        culprit: &Culprit,
        target: Target,
        settings: &Settings,
    ) -> Option<Self> {
        if stages[culprit.after].parts.is_empty() || culprit.before + 1 != culprit.after {
            return None;
        }
        let load = |index: usize| Loaded::new(&stages[index], index, target, settings).ok();
        let search = Search {
            origin: load(culprit.origin)?,
            base: load(culprit.before)?,
            parts: &stages[culprit.after].parts,
            function: &culprit.mismatch.function,
            target,
            settings,
        };
        let part = search.first_guilty_part()?;
        let innocent = (part > 0).then(|| search.stage_with(part)).flatten();
        let before = match &innocent {
            Some(stage) => search.load(stage)?,
            None => Arc::clone(&search.base),
        };
        let text = search.stage_with(part + 1)?.text;
        let guilty = Stage::of_parts(&search.parts[part..=part], text);
        let after = search.load(&guilty)?;
        let mismatch = search.mismatch(&before, &after)?;
        Some(Self {
            innocent,
            guilty,
            culprit: Culprit::new([&search.origin, &before, &after], mismatch),
        })
    }
}

struct Search<'a> {
    origin: Arc<Loaded>,
    /// The stage before the joined one.
    base: Arc<Loaded>,
    parts: &'a [Part],
    function: &'a str,
    target: Target,
    settings: &'a Settings,
}

impl Search<'_> {
    /// The stage that the first `count` parts make.
    fn stage_with(&self, count: usize) -> Option<Stage> {
        let parts = &self.parts[..count];
        let mut outline = Outline::of(&self.base.module);
        for part in parts {
            outline.replace(&part.symbol, &part.text).ok()?;
        }
        Some(Stage::of_parts(parts, outline.text()))
    }

    fn load(&self, stage: &Stage) -> Option<Arc<Loaded>> {
        Loaded::new(stage, self.base.index + 1, self.target, self.settings).ok()
    }

    fn mismatch(&self, before: &Loaded, after: &Loaded) -> Option<Mismatch> {
        let mut transformation = after.since(before, &self.origin);
        if !transformation.concerns(self.function) {
            return None;
        }
        match transformation
            .compare(self.function, self.settings)
            .ok()?
            .verdict
        {
            Verdict::Mismatch(mismatch) => Some(*mismatch),
            _ => None,
        }
    }

    /// A part with which the function is broken, and without which it is not.
    fn first_guilty_part(&self) -> Option<usize> {
        let mut innocent_count = 0;
        let mut guilty_count = self.parts.len();
        while guilty_count - innocent_count > 1 {
            let count = innocent_count.midpoint(guilty_count);
            let stage = self.load(&self.stage_with(count)?)?;
            match self.mismatch(&self.base, &stage) {
                Some(_) => guilty_count = count,
                None => innocent_count = count,
            }
        }
        Some(innocent_count)
    }
}
