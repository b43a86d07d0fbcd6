//! Which lines of two programs correspond.

use std::ops::Range;

use mliri_ir::Op;
use similar::{DiffOp, DiffTag};

use crate::excerpt_of_change::{match_lines, without_names};

/// What one line that is replaced adds to the size of a diff.
const ONE_REPLACEMENT: usize = 2;

/// Lines of the two programs correspond if they have the same class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    /// It is in both, and has this index before.
    Kept(usize),
    /// It lies in the change with this number.
    Changed(usize),
}

/// The classes of the lines of one program.
pub(super) struct Classes {
    /// The number of the first line that has one.
    first_line: usize,
    classes: Vec<Class>,
}

impl Classes {
    /// For the programs of two functions. A pair that lies in one file is compared by itself.
    pub fn of(functions: [Op<'_>; 2]) -> [Self; 2] {
        let [old_text, new_text] = functions.map(|function| function.module().source());
        let numbers = functions.map(|function| match old_text == new_text {
            true => line_numbers(function),
            false => 1..usize::MAX,
        });
        let old: Vec<_> = lines_at(old_text, &numbers[0]);
        let new: Vec<_> = lines_at(new_text, &numbers[1]);

        // A compiler numbers the values anew, but a person may have changed only an operand.
        let nameless = match_lines(&old, &new, without_names);
        let exact = match_lines(&old, &new, |line| line.trim().to_owned());
        let keeps_names = changed_lines(&exact) <= changed_lines(&nameless) + ONE_REPLACEMENT;
        let mut both = numbers.map(|numbers| Self {
            first_line: numbers.start,
            classes: Vec::new(),
        });
        let diff = if keeps_names { exact } else { nameless };
        for (number, op) in diff.iter().enumerate() {
            let (tag, removed, added) = op.as_tag_tuple();
            for (side, count) in both.iter_mut().zip([removed.len(), added.len()]) {
                side.classes.extend((0..count).map(|offset| match tag {
                    DiffTag::Equal => Class::Kept(removed.start + offset),
                    _ => Class::Changed(number),
                }));
            }
        }
        both
    }

    pub fn of_line(&self, number: u32) -> Class {
        let index = (number as usize).checked_sub(self.first_line);
        let class = index.and_then(|index| self.classes.get(index));
        // The rest of a file that holds a pair is the same for both.
        class.map_or(Class::Kept(usize::MAX - number as usize), |&class| class)
    }

    /// The numbers of the lines that the other program lacks.
    pub fn changed(&self) -> impl Iterator<Item = u32> {
        let numbered = self.classes.iter().zip(self.first_line as u32..);
        numbered.filter_map(|(class, number)| matches!(class, Class::Changed(_)).then_some(number))
    }
}

fn line_numbers(op: Op<'_>) -> Range<usize> {
    let last = op.module().position(op.span().end).line;
    op.position().line as usize..last as usize + 1
}

fn lines_at<'t>(text: &'t str, numbers: &Range<usize>) -> Vec<&'t str> {
    let from_first = text.lines().skip(numbers.start - 1);
    from_first.take(numbers.len()).collect()
}

fn changed_lines(diff: &[DiffOp]) -> usize {
    let changes = diff.iter().filter(|op| op.tag() != DiffTag::Equal);
    changes
        .map(|op| op.old_range().len() + op.new_range().len())
        .sum()
}
