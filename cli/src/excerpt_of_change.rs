//! The part of a pass's change that is worth showing.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

const CONTEXT: usize = 2;
/// Of removed lines, and of added ones, in a row.
const MOST_IN_A_ROW: usize = 12;
const MOST_LINES: usize = 40;
const LONGEST_LINE: usize = 160;
const PATIENCE: Duration = Duration::from_secs(1);

/// MLIR numbers its values anew after each pass, so lines are matched without those numbers, or
/// their indentation.
fn without_names(line: &str) -> String {
    let mut pieces = line.trim().split(['%', '^']);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        text + "%"
            + piece.trim_start_matches(|next: char| next.is_alphanumeric() || "_-".contains(next))
    })
}

/// A unified diff of the hunk nearest to `line` of the new text, or else of the first hunk.
pub(crate) fn excerpt_of_change(old: &str, new: &str, line: Option<usize>) -> String {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let hunks_by = |key: fn(&str) -> String| {
        let [old, new] =
            [&old, &new].map(|lines| lines.iter().map(|line| key(line)).collect::<Vec<_>>());
        let ops = similar::capture_diff_slices_deadline(
            Algorithm::Patience,
            &old,
            &new,
            Some(Instant::now() + PATIENCE),
        );
        Some(similar::group_diff_ops(ops, CONTEXT)).filter(|hunks| !hunks.is_empty())
    };
    let hunks = hunks_by(without_names)
        .or_else(|| hunks_by(|line| line.trim().to_owned()))
        .unwrap_or_default();
    let focus = line.map_or(0, |line| line - 1);
    let distance = |op: &DiffOp| {
        op.new_range()
            .start
            .saturating_sub(focus)
            .max(focus.saturating_sub(op.new_range().end))
    };
    let Some(hunk) = hunks
        .iter()
        .min_by_key(|hunk| hunk.iter().map(distance).min())
    else {
        return "the pass changed only white space".into();
    };
    let mut shown = Vec::new();
    let mut focused = 0;
    for op in hunk {
        let (tag, old_lines, new_lines) = op.as_tag_tuple();
        if new_lines.start <= focus {
            focused = shown.len();
        }
        let signs = if tag == DiffTag::Equal {
            [None, Some(' ')]
        } else {
            [Some('-'), Some('+')]
        };
        let skipped = focus
            .saturating_sub(new_lines.start + MOST_IN_A_ROW / 2)
            .min(new_lines.len().saturating_sub(MOST_IN_A_ROW));
        for (sign, lines, skipped) in [
            (signs[0], &old[old_lines], 0),
            (signs[1], &new[new_lines], skipped),
        ] {
            let Some(sign) = sign else { continue };
            shown.extend((skipped > 0).then(|| format!("{sign} ...")));
            shown.extend(
                lines
                    .iter()
                    .skip(skipped)
                    .take(MOST_IN_A_ROW)
                    .map(|line| format!("{sign}{line:.LONGEST_LINE$}")),
            );
            shown.extend((lines.len() > skipped + MOST_IN_A_ROW).then(|| format!("{sign} ...")));
        }
    }
    let first = focused
        .saturating_sub(MOST_LINES / 4)
        .min(shown.len().saturating_sub(MOST_LINES));
    let is_all = hunks.len() == 1 && shown.len() <= MOST_LINES;
    let shown: Vec<_> = shown.into_iter().skip(first).take(MOST_LINES).collect();
    format!(
        "{} of the pass\n{}",
        if is_all {
            "the change"
        } else {
            "part of the change"
        },
        shown.join("\n")
    )
}
