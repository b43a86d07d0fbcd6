//! The part of a pass's change that is worth showing.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

/// The unchanged lines that are shown on each side of a change.
const CONTEXT: usize = 2;
/// How many removed lines, and how many added ones, are shown in a row.
const MOST_IN_A_ROW: usize = 12;
const MOST_LINES: usize = 40;
const LONGEST_LINE: usize = 160;
/// After this long, the search for the shortest diff settles for a longer one.
const PATIENCE: Duration = Duration::from_secs(1);

/// A unified diff of the hunk nearest to `line` of the new text, or else of the first hunk.
pub(crate) fn excerpt_of_change(old: &str, new: &str, line: Option<usize>) -> String {
    let old: Vec<_> = old.lines().collect();
    let new: Vec<_> = new.lines().collect();
    let mut hunks = find_hunks(&old, &new, without_names);
    if hunks.is_empty() {
        hunks = find_hunks(&old, &new, |line| line.trim().to_owned());
    }
    let focus = line.map_or(0, |line| line - 1);
    let distance = |op: &DiffOp| {
        let lines = op.new_range();
        lines
            .start
            .saturating_sub(focus)
            .max(focus.saturating_sub(lines.end))
    };
    let Some(hunk) = hunks
        .iter()
        .min_by_key(|hunk| hunk.iter().map(distance).min())
    else {
        return "the pass changed only white space".into();
    };

    let mut shown = Vec::new();
    let mut shown_before_focus = 0;
    for op in hunk {
        let (tag, removed, added) = op.as_tag_tuple();
        if added.start <= focus {
            shown_before_focus = shown.len();
        }
        // Of many new lines, those around the focus are shown.
        let to_centre = focus.saturating_sub(added.start + MOST_IN_A_ROW / 2);
        let skipped = to_centre.min(added.len().saturating_sub(MOST_IN_A_ROW));
        if tag == DiffTag::Equal {
            show_run(&mut shown, ' ', &new[added], skipped);
        } else {
            show_run(&mut shown, '-', &old[removed], 0);
            show_run(&mut shown, '+', &new[added], skipped);
        }
    }

    let is_all = hunks.len() == 1 && shown.len() <= MOST_LINES;
    let subject = if is_all {
        "the change"
    } else {
        "part of the change"
    };
    let latest_start = shown.len().saturating_sub(MOST_LINES);
    let start = shown_before_focus
        .saturating_sub(MOST_LINES / 4)
        .min(latest_start);
    let end = shown.len().min(start + MOST_LINES);
    format!("{subject} of the pass\n{}", shown[start..end].join("\n"))
}

/// MLIR numbers its values anew after each pass, so lines are matched without those numbers, or
/// their indentation.
pub(crate) fn without_names(line: &str) -> String {
    let is_in_name = |next: char| next.is_alphanumeric() || "_-".contains(next);
    let mut pieces = line.trim().split(['%', '^']);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text.push('%');
        text += piece.trim_start_matches(is_in_name);
    }
    text
}

/// Two lines count as equal if they have the same `key`.
pub(crate) fn match_lines(old: &[&str], new: &[&str], key: fn(&str) -> String) -> Vec<DiffOp> {
    let keys = |lines: &[&str]| lines.iter().copied().map(key).collect::<Vec<_>>();
    let deadline = Some(Instant::now() + PATIENCE);
    similar::capture_diff_slices_deadline(Algorithm::Patience, &keys(old), &keys(new), deadline)
}

fn find_hunks(old: &[&str], new: &[&str], key: fn(&str) -> String) -> Vec<Vec<DiffOp>> {
    similar::group_diff_ops(match_lines(old, new, key), CONTEXT)
}

/// Adds lines that have the same sign to `shown`, without the first `skipped`.
fn show_run(shown: &mut Vec<String>, sign: char, lines: &[&str], skipped: usize) {
    if skipped > 0 {
        shown.push(format!("{sign} ..."));
    }
    for line in lines.iter().skip(skipped).take(MOST_IN_A_ROW) {
        shown.push(format!("{sign}{line:.LONGEST_LINE$}"));
    }
    if lines.len() > skipped + MOST_IN_A_ROW {
        shown.push(format!("{sign} ..."));
    }
}
