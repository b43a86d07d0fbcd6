//! Running a program that is LLVM IR. The driver is translated and linked to it, and `opt` and `lli`
//! do what `mlir-runner` does for MLIR.

use std::path::Path;
use std::process::Command;

use mliri_interp::{Program, Result, Stop};
use mliri_ir::{Attr, Module, Type};

use super::descent::optimisation_flags;
use super::{Toolchain, as_stop, driver};
use crate::process::Workshop;

impl Toolchain {
    /// The optimised LLVM IR of the program with its driver, which is in the LLVM dialect.
    pub(super) fn link(&self, program: &Program, driver: &str, level: &str) -> Result<String> {
        require_layout_of_host(program.module())?;
        let cannot_write = |error| Stop::unsupported(format!("cannot write the driver: {error}"));
        let workshop = Workshop::new().map_err(cannot_write)?;
        let driver = workshop.write("driver.ll", self.translate(driver)?);
        let inputs = [Path::new("-"), &driver.map_err(cannot_write)?].map(Path::to_owned);
        let linked = self
            .tool("llvm-link")?
            .run(program.module().source(), &inputs);
        let linked = linked.map_err(|failure| as_stop("linking", &failure))?;
        let opt = self.optimiser(program)?;
        let optimised = opt.run(&linked, &optimisation_flags(&opt, &linked, level)?);
        optimised.map_err(|failure| as_stop("optimising", &failure))
    }

    /// Runs the driver of a file that [`Self::link`] has made, whose name is still to be added.
    pub(super) fn lli(&self, level: &str) -> Result<Command> {
        let mut command = Command::new(self.tool("lli")?.path());
        command.args([level, &format!("-entry-function={}", driver::ENTRY)]);
        Ok(command)
    }
}

/// A module that names no target has LLVM's default layout here, and the host's in native code.
/// Those differ in where the fields of a struct lie.
fn require_layout_of_host(program: &Module) -> Result<()> {
    let has_struct = |ty| {
        let mut levels = std::iter::successors(Some(ty), |ty: &&Type| ty.element());
        levels.any(|ty| ty.fields().is_some())
    };
    let lays_out_struct = program.ops().any(|op| {
        let stated = op.attr("elem_type").or(op.attr("global_type"));
        stated.and_then(Attr::as_type).is_some_and(has_struct)
    });
    if lays_out_struct && !program.source().contains("target ") {
        return Err(Stop::unsupported(
            "native code for a file with structs and no target; give it a `target triple`",
        ));
    }
    Ok(())
}
