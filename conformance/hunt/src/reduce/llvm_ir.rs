//! The ways to make LLVM IR smaller. It has one instruction on each line, so they work on lines. As
//! for any edit, the parser judges the result.

use std::ops::Range;

use crate::rewriting::{Renames, rename, splice};

/// Flags and attributes that only promise something. One that ends in `(` goes on to its `)`.
const PROMISES: &str = "nuw nsw exact disjoint nneg samesign inbounds nusw nnan ninf nsz noundef \
                        noalias nonnull readonly range( nofpclass( dereferenceable(";
/// Those of the wrong type do not parse.
const CONSTANTS: [&str; 5] = ["0", "1", "true", "0.0", "zeroinitializer"];

/// The texts that result from changing the line that starts at `start`, with those that promise
/// most first. Each has fewer lines, fewer uses of registers, or fewer bytes.
pub(super) fn edits_of_line(text: &str, start: usize) -> Vec<String> {
    let line = text[start..]
        .split_inclusive('\n')
        .next()
        .unwrap_or_default();
    let place = start..start + line.len();
    let without = |range: Range<usize>| splice(text, vec![(range, String::new())]);
    let mut texts = Vec::new();
    if line.starts_with("define ") {
        let function = text[start..]
            .find("\n}")
            .map(|end| start..start + end + "\n}".len());
        texts.extend(function.map(without));
        texts.extend(parameters(line).map(|it| without(start + it.start..start + it.end)));
    } else {
        texts.push(without(place.clone()));
    }

    let assignment = line
        .trim_start()
        .split_once(" = ")
        .filter(|(it, _)| it.starts_with('%'));
    if let Some((result, instruction)) = assignment {
        // Another function may have a register of the same name.
        let first = text[..start].rfind("\ndefine ").unwrap_or(0);
        let last = text[start..]
            .find("\n}")
            .map_or(text.len(), |end| start + end);
        let rest = [&text[first..start], &text[place.end.min(last)..last]].concat();
        let operands = registers(instruction).map(|it| &instruction[it]);
        for other in operands.filter(|&it| it != result).chain(CONSTANTS) {
            let renames = Renames::from([(result.to_owned(), other.to_owned())]);
            texts.push(splice(text, vec![(first..last, rename(&rest, &renames))]));
        }
    }
    if line.starts_with(' ') {
        let uses = registers(line).skip(usize::from(assignment.is_some()));
        for operand in uses {
            let operand = start + operand.start..start + operand.end;
            texts.extend(CONSTANTS.map(|it| splice(text, vec![(operand.clone(), it.into())])));
        }
    }
    texts.extend(promises(line).map(|it| without(start + it.start..start + it.end)));
    texts
}

fn registers(line: &str) -> impl Iterator<Item = Range<usize>> {
    line.match_indices('%').map(|(at, _)| {
        let is_in_name = |next: &u8| next.is_ascii_alphanumeric() || b"_$.-".contains(next);
        at..at + 1 + line[at + 1..].bytes().take_while(is_in_name).count()
    })
}

/// Of a function's head, each with one of the commas beside it.
fn parameters(head: &str) -> impl Iterator<Item = Range<usize>> {
    let name = head.find('@').unwrap_or(0);
    let mut start = head[name..].find('(').map_or(0, |at| name + at + 1);
    let first = start;
    registers(head)
        .filter(move |it| it.start >= first)
        .map(move |register| {
            let comma = if start == first && head[register.end..].starts_with(", ") {
                2
            } else {
                0
            };
            let parameter = start..register.end + comma;
            start = register.end;
            parameter
        })
}

/// Each with the space before it.
fn promises(line: &str) -> impl Iterator<Item = Range<usize>> {
    line.match_indices(' ').filter_map(|(at, _)| {
        let rest = &line[at + 1..];
        let word = rest.split_inclusive([' ', '(']).next()?.trim_end();
        PROMISES
            .split_whitespace()
            .find(|&promise| promise == word)?;
        let length = if word.ends_with('(') {
            rest.find(')')? + 1
        } else {
            word.len()
        };
        Some(at..at + 1 + length)
    })
}

#[cfg(test)]
mod tests {
    use super::edits_of_line;

    const TEXT: &str = "define i8 @f(i8 range(i8 0, 4) %x, i8 %y) {
  %sum = add nsw i8 %x, %y
  ret i8 %sum
}
";

    #[test]
    fn an_instruction_gives_way_to_an_operand_or_loses_a_flag() {
        let texts = edits_of_line(TEXT, TEXT.find("  %sum").unwrap());
        for wanted in ["{\n  ret i8 %y\n}", "add i8 %x, %y", "add nsw i8 1, %y"] {
            assert!(texts.iter().any(|text| text.contains(wanted)), "{wanted}");
        }
    }

    #[test]
    fn a_head_loses_a_parameter_or_a_promise() {
        let texts = edits_of_line(TEXT, 0);
        for wanted in ["@f(i8 %y)", "@f(i8 range(i8 0, 4) %x)", "@f(i8 %x, i8 %y)"] {
            assert!(texts.iter().any(|text| text.contains(wanted)), "{wanted}");
        }
    }
}
