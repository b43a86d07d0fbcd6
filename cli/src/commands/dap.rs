//! `mliri dap`.

use clap::{Args, Parser};

use super::debug::Debug;
use crate::debugger::{Editor, Launch};
use crate::report::{Conclusion, Outcome, Report};
use crate::words::complaint;
use crate::{arguments, files};

const EXAMPLES: &str = "\
Example:
  mliri dap </dev/null

An editor starts it, and launches a program with the fields `program`, `args` (the flags of
`mliri debug`), `cwd` and `stopOnEntry`.";

/// Serve the debugger to an editor, by the Debug Adapter Protocol on standard input and output
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Dap {}

/// The command line that a launch stands for.
#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true)]
struct Launched {
    #[command(flatten)]
    debug: Debug,
}

impl Dap {
    pub(super) fn execute(self) -> Conclusion {
        let mut editor = Editor::connect()?;
        while let Some(launch) = editor.next_launch()? {
            match debug(&mut editor, &launch) {
                Ok(report) => return Ok(report),
                Err(failure) => editor.refuse_launch(failure)?,
            }
        }
        Ok(Report::new(Outcome::Ok))
    }
}

fn debug(editor: &mut Editor, launch: &Launch) -> Conclusion {
    if let Some(folder) = &launch.folder {
        std::env::set_current_dir(folder).map_err(|error| {
            Report::invalid(format!("cannot work in {}: {error}", folder.display()))
        })?;
    }
    let words = std::iter::once(&launch.program).chain(&launch.flags);
    let parsed = Launched::try_parse_from(words);
    let debug = parsed
        .map_err(|error| Report::invalid(complaint(&error)))?
        .debug;
    if debug.after.is_some() {
        return Err(Report::invalid("an editor debugs one program at a time"));
    }
    let arrays = debug.flags.run.arguments.iter();
    let arrays = arrays.flat_map(|text| arguments::files_named_by(text));
    files::reserve_inputs(arrays.chain([launch.program.clone().into()]));
    debug.debug_one(editor.screen(), |debugger| editor.serve(debugger, launch))
}
