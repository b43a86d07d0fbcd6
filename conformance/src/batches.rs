//! Many programs in one run of the compiler, which takes far longer to start than to compile one.

use mliri_ir::is_llvm_ir;

use crate::compiler::{Compiler, Failure, FailureKind};

const SEPARATOR: &str = "// -----\n";
/// `--dump-pass-pipeline` writes this before each program, so it tells which one a crash came in.
const PROGRAM_MARK: &str = "Pass Manager with ";

impl Compiler {
    /// As [`Self::run`] on each text. After so many crashes or hangs the rest are `None`, since
    /// each costs a process.
    pub fn run_many(
        &self,
        texts: &[&str],
        flags: &[String],
        mut accidents: usize,
    ) -> Vec<Option<Result<String, Failure>>> {
        let mut outputs = vec![None; texts.len()];
        // LLVM's `opt` cannot split its input.
        let mut waiting = match texts.first().is_some_and(|text| is_llvm_ir(text)) {
            true => Vec::from_iter((0..texts.len()).rev().map(|first| first..first + 1)),
            false => Vec::from_iter(Some(0..texts.len())),
        };
        while let Some(part) = waiting.pop().filter(|_| accidents > 0) {
            if part.len() == 1 {
                let output = self.run(texts[part.start], flags);
                accidents -= usize::from(
                    output
                        .as_ref()
                        .is_err_and(|failure| failure.kind != FailureKind::Refusal),
                );
                outputs[part.start] = Some(output.map(|text| text.trim().to_owned() + "\n"));
            } else if !part.is_empty() {
                match self.run_together(&texts[part.clone()], flags) {
                    Ok(together) => outputs[part]
                        .iter_mut()
                        .zip(together)
                        .for_each(|(slot, output)| *slot = Some(output)),
                    Err(suspect) => {
                        let suspect = (part.start + suspect).min(part.end - 1);
                        waiting.extend([
                            suspect + 1..part.end,
                            suspect..suspect + 1,
                            part.start..suspect,
                        ]);
                    }
                }
            }
        }
        outputs
    }

    /// The error is the position of the program that seems to have spoiled the run.
    fn run_together(
        &self,
        texts: &[&str],
        flags: &[String],
    ) -> Result<Vec<Result<String, Failure>>, usize> {
        let input = texts.join(&format!("\n{SEPARATOR}"));
        let more = [
            "--split-input-file",
            "--dump-pass-pipeline",
            "--mlir-disable-threading",
        ];
        let finished = match self.start(&input, flags, &more) {
            Ok(finished) => finished,
            Err(failure) => return Ok(vec![Err(failure); texts.len()]),
        };
        let failure = Failure::of(self.path(), &finished, self.time_limit());
        let stdout = String::from_utf8_lossy(&finished.stdout);
        let pieces: Vec<_> = stdout.split(SEPARATOR).collect();
        if pieces.len() != texts.len()
            || failure
                .as_ref()
                .is_some_and(|failure| failure.kind != FailureKind::Refusal)
        {
            return Err(finished
                .stderr
                .matches(PROGRAM_MARK)
                .count()
                .checked_sub(1)
                .unwrap_or(texts.len() / 2));
        }
        let refusal = |piece: &str| failure.clone().filter(|_| piece.trim().is_empty());
        Ok(pieces
            .into_iter()
            .map(|piece| refusal(piece).map_or_else(|| Ok(piece.trim().to_owned() + "\n"), Err))
            .collect())
    }
}
