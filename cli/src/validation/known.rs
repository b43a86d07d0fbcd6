//! The mismatches that a team has accepted.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

#[derive(Default)]
pub(crate) struct Known {
    /// Each is a test and a function.
    entries: Vec<(PathBuf, String)>,
}

impl Known {
    /// Reads lines of `TEST @FUNCTION`, or a report. The error is the number of a bad line.
    pub(crate) fn parse(text: &str) -> Result<Self, usize> {
        if text.trim_start().starts_with('{') {
            let report: Json = serde_json::from_str(text).map_err(|error| error.line())?;
            let verdicts = report["verdicts"].as_array().into_iter().flatten();
            let mismatches = verdicts.filter(|verdict| verdict["outcome"] == "mismatch");
            let entry = |verdict: &Json| {
                Some((
                    verdict["file"].as_str()?.into(),
                    verdict["function"].as_str()?.into(),
                ))
            };
            let entries = mismatches.filter_map(entry).collect();
            return Ok(Self { entries });
        }
        let mut entries = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            let line = line.split(" #").next().unwrap_or_default().trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (test, function) = line.rsplit_once([' ', '\t', ':']).ok_or(number as usize)?;
            let test = test.trim_end_matches([' ', '\t', ':']);
            entries.push((test.into(), function.trim_start_matches('@').to_owned()));
        }
        Ok(Self { entries })
    }

    /// Either path may leave out leading folders, so that a list works from any folder.
    pub(crate) fn accepts(&self, test: &Path, function: &str) -> bool {
        let plain = |path| Path::strip_prefix(path, ".").unwrap_or(path);
        self.entries.iter().any(|(known, name)| {
            let [known, test] = [plain(known), plain(test)];
            name == function && (test.ends_with(known) || known.ends_with(test))
        })
    }
}
