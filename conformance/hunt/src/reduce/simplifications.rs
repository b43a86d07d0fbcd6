//! The edits that keep a program's ops, and simplify its shapes, types and affine maps. Each
//! changes all places at once, since they have to agree. As for any edit, the parser judges the
//! result.

use std::collections::BTreeSet;
use std::ops::Range;

use mliri_ir::{Module, Type};

use crate::rewriting::splice;

/// The types that a reader has to think about, and the plain ones that may do as well.
const PLAINER_TYPES: [(&str, &str); 7] = [
    ("i8", "i32"),
    ("i16", "i32"),
    ("i64", "i32"),
    ("i128", "i32"),
    ("f16", "f32"),
    ("bf16", "f32"),
    ("f64", "f32"),
];
const AFFINE_OPERATORS: [&str; 6] = [" + ", " - ", " * ", " floordiv ", " ceildiv ", " mod "];

/// Each simplification makes this less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Intricacy {
    /// The sum of the static extents of all values.
    extents: u64,
    affine_terms: usize,
    listed_constants: usize,
    unusual_types: usize,
}

impl Intricacy {
    pub fn of(module: &Module) -> Self {
        let source = module.source();
        let extents = types_of(module).flat_map(static_extents);
        let unusual = PLAINER_TYPES
            .iter()
            .flat_map(|(name, _)| words(source, name));
        Self {
            extents: extents.fold(0, u64::saturating_add),
            affine_terms: affine_terms(source).count(),
            listed_constants: listed_constants(source).count(),
            unusual_types: unusual.count(),
        }
    }
}

/// The texts that result, with those that promise most first.
pub(super) fn simplifications(module: &Module) -> Vec<String> {
    let source = module.source();
    let mut texts = Vec::new();
    let extents: BTreeSet<_> = types_of(module).flat_map(static_extents).collect();
    for &old in extents.iter().rev() {
        let smaller = BTreeSet::from([1, 2, old / 2, old.saturating_sub(1)]);
        for new in smaller.into_iter().filter(|new| (1..old).contains(new)) {
            let resized = with_extent(module, old, new);
            // The bounds of loops and the sizes of slices often repeat an extent.
            let recounted = replace_word(&resized, &old.to_string(), &new.to_string());
            texts.extend([resized, recounted]);
        }
    }
    let terms = affine_terms(source).map(|term| (term, String::new()));
    let splats = listed_constants(source).map(|list| as_splat(source, list));
    texts.extend(
        terms
            .chain(splats)
            .map(|change| splice(source, vec![change])),
    );
    texts.extend(PLAINER_TYPES.map(|(old, new)| replace_word(source, old, new)));
    texts
}

fn types_of(module: &Module) -> impl Iterator<Item = &Type> {
    let blocks = module
        .ops()
        .flat_map(|op| op.regions())
        .flat_map(|it| it.blocks());
    let results = module.ops().flat_map(|op| op.results());
    let values = results.chain(blocks.flat_map(|block| block.arguments()));
    values.map(|value| value.ty())
}

fn static_extents(ty: &Type) -> impl Iterator<Item = u64> {
    let spelled = ty.to_string();
    let dimensions = spelled.split_once('<').map_or("", |(_, rest)| rest);
    let extents = dimensions.split('x');
    Vec::from_iter(extents.filter_map(|extent| extent.parse().ok())).into_iter()
}

/// The text in which every dimension of one extent has another. A constant of such a shape becomes
/// a splat, since its list would no longer fit.
fn with_extent(module: &Module, old: u64, new: u64) -> String {
    let source = module.source();
    let old = format!("{old}x");
    let is_extent = |&(at, _): &(usize, &str)| source[..at].ends_with(['<', 'x']);
    let extents = source.match_indices(&old).filter(is_extent);
    let mut changes: Vec<_> = extents
        .map(|(at, _)| (at..at + old.len(), format!("{new}x")))
        .collect();
    let is_resized = |list: &Range<usize>| {
        let ty = source[list.end..].lines().next().unwrap_or_default();
        changes
            .iter()
            .any(|(at, _)| (list.end..list.end + ty.len()).contains(&at.start))
    };
    let lists: Vec<_> = listed_constants(source).filter(is_resized).collect();
    changes.extend(lists.into_iter().map(|list| as_splat(source, list)));
    splice(source, changes)
}

/// The `[…]` of each `dense<[…]>`.
fn listed_constants(source: &str) -> impl Iterator<Item = Range<usize>> {
    source.match_indices("dense<[").filter_map(|(at, _)| {
        let start = at + "dense<".len();
        Some(start..start + source[start..].find('>')?)
    })
}

/// Puts the first element of a list in its place.
fn as_splat(source: &str, list: Range<usize>) -> (Range<usize>, String) {
    let elements = source[list.clone()].trim_start_matches('[');
    let first = elements.split([',', ']']).next().unwrap_or_default();
    (list, first.to_owned())
}

/// Each operator of an affine expression with the name or number after it, such as ` floordiv 2`.
/// Nothing else in a program has such operators between spaces.
fn affine_terms(source: &str) -> impl Iterator<Item = Range<usize>> {
    let operators = AFFINE_OPERATORS
        .iter()
        .flat_map(|operator| source.match_indices(operator));
    operators.filter_map(|(at, operator)| {
        let operand = &source[at + operator.len()..];
        let length = operand
            .find([' ', ',', '(', ')', ']'])
            .filter(|&length| length > 0)?;
        Some(at..at + operator.len() + length)
    })
}

/// Where a number or a type stands by itself, or as the element type after a shape.
fn words<'s>(source: &'s str, word: &'s str) -> impl Iterator<Item = Range<usize>> {
    let is_in_name = |next: char| next.is_alphanumeric() || "_.%#^@".contains(next);
    let places = source
        .match_indices(word)
        .map(move |(at, _)| at..at + word.len());
    places.filter(move |place| {
        let before = &source[..place.start];
        let is_element = word.starts_with(char::is_alphabetic) && before.ends_with('x');
        (is_element || !before.ends_with(is_in_name))
            && !source[place.end..].starts_with(is_in_name)
    })
}

fn replace_word(source: &str, old: &str, new: &str) -> String {
    let changes = words(source, old).map(|place| (place, new.to_owned()));
    splice(source, changes.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_term_of_a_map_can_go_and_a_resized_list_becomes_a_splat() {
        let text = "func.func @f(%i: index) -> (index, vector<3xi32>) {
              %j = affine.apply affine_map<(d0) -> (d0 mod 5 + 1)>(%i)
              %v = arith.constant dense<[7, 8, 9]> : vector<3xi32>
              return %j, %v : index, vector<3xi32>
            }";
        let texts = simplifications(&mliri_ir::parse(text.to_owned()).unwrap());
        for wanted in ["(d0 mod 5)", "(d0 + 1)", "dense<7> : vector<2xi32>"] {
            assert!(texts.iter().any(|text| text.contains(wanted)), "{wanted}");
        }
    }
}
