//! `mliri ops`.

use std::collections::BTreeMap;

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
        let current = mliri_ir::known_ops().map(|name| (name, name));
        let names: BTreeMap<&str, &str> = current
            .chain(mliri_ir::RENAMED_OPS.iter().copied())
            .collect();
        let lines = names
            .into_iter()
            .map(|(name, read_as)| match mliri_interp::support(read_as) {
                Support::Runs => format!("{name}\truns\n"),
                Support::Partial(_) => format!("{name}\tpartial\n"),
                _ => format!("{name}\tparses\n"),
            });
        files::print(lines.collect::<String>().as_bytes())?;
        Ok(Report::new(Outcome::Ok))
    }
}
