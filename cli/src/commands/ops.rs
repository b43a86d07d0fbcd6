//! `mliri ops`.

use std::collections::BTreeSet;

use clap::Args;
use mliri_interp::Support;

use crate::files;
use crate::report::{Conclusion, Outcome, Report};

/// List each known op with `runs`, `partial` or `parses`
#[derive(Args)]
#[command(after_help = "Example:\n  mliri ops | grep '^llvm.intr.vp'")]
pub(crate) struct Ops {}

impl Ops {
    pub(super) fn execute(self) -> Conclusion {
        // MLIR 19's name for `llvm.intr.stepvector`.
        let names: BTreeSet<&str> = mliri_ir::known_ops().chain(["llvm.intr.experimental.stepvector"]).collect();
        let lines = names.into_iter().map(|name| match mliri_interp::support(name) {
            Support::Runs => format!("{name}\truns\n"),
            Support::Partial(_) => format!("{name}\tpartial\n"),
            _ => format!("{name}\tparses\n"),
        });
        files::print(lines.collect::<String>().as_bytes())?;
        Ok(Report::new(Outcome::Ok))
    }
}
