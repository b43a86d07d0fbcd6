//! Laying out a compiler's generic form so that each op is on the line that it had in the user's
//! file. Reports and breakpoints then count the file's own lines.

use mliri_ir::{AttrKind, Location, Module, Op};

/// What MLIR calls the text that it reads from standard input.
const INPUT_NAME: &str = "<stdin>";

/// What is known of one line of the generic form.
#[derive(Clone, Default)]
struct Line {
    /// The line of the user's file on which the op that starts here was.
    original: Option<u32>,
    /// Where the location of an op that ends here starts. It only repeats the op's line.
    location: Option<usize>,
}

/// `None` if an op has a location of its own, which hides the line that it was on.
pub(super) fn on_original_lines(generic: &Module) -> Option<String> {
    let text = generic.source();
    let mut lines = vec![Line::default(); text.lines().count()];
    for op in generic.ops().filter(|op| op.location().is_some()) {
        let original = original_line(op)?;
        let end = generic.position(op.span().end);
        lines[op.position().line as usize - 1].original = (original > 0).then_some(original);
        lines[end.line as usize - 1].location = Some(end.column as usize - 1);
    }
    Some(lay_out(text, &lines))
}

/// It is 0 for an op that the file leaves implicit.
fn original_line(op: Op<'_>) -> Option<u32> {
    match op.location()?.kind() {
        AttrKind::Location(Location::File { file, line, .. }) if &**file == INPUT_NAME => {
            Some(*line)
        }
        AttrKind::Location(Location::Unknown) if is_inside_linalg_op(op) => Some(0),
        _ => None,
    }
}

/// The body of a named `linalg` op is made by the compiler.
fn is_inside_linalg_op(op: Op<'_>) -> bool {
    op.parent()
        .is_some_and(|parent| parent.name().starts_with("linalg."))
}

/// A line that starts no op gets a line of its own only where the file leaves one free.
fn lay_out(text: &str, lines: &[Line]) -> String {
    let mut next_originals = vec![u32::MAX; lines.len() + 1];
    for (index, line) in lines.iter().enumerate().rev() {
        next_originals[index] = line.original.unwrap_or(next_originals[index + 1]);
    }
    let mut laid_out = String::with_capacity(text.len());
    let mut current = 0;
    for ((text, line), next_original) in text.lines().zip(lines).zip(next_originals) {
        let text = without_comment(&text[..line.location.unwrap_or(text.len())]);
        let spare = (current + 1).min(next_original - 1);
        let wanted = line.original.unwrap_or(spare).max(1);
        if wanted > current {
            let breaks = wanted - current.max(1);
            laid_out.extend(std::iter::repeat_n('\n', breaks as usize));
            laid_out.push_str(text);
            current = wanted;
        } else {
            laid_out.push(' ');
            laid_out.push_str(text.trim_start());
        }
    }
    laid_out + "\n"
}

/// MLIR lists a block's predecessors after its label, which would hide what joins the line.
fn without_comment(line: &str) -> &str {
    let is_label = line.trim_start().starts_with('^');
    match line.rsplit_once("  // ") {
        Some((label, _)) if is_label => label,
        _ => line,
    }
}
