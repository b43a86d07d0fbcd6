//! The types that an intrinsic takes and gives. MLIR checks few of them, and none for
//! `llvm.call_intrinsic`.
//!
//! A signature reads `parameters -> results`, with one letter for each. Several results are the
//! fields of a struct.
//!
//! | letter | type |
//! | --- | --- |
//! | `I`, `J` | an integer or a vector of them |
//! | `F`, `G` | a float or a vector of them |
//! | `P` | a pointer or a vector of them |
//! | `H` | as `I`, of a multiple of 16 bits |
//! | `K` | a vector of integers |
//! | `B` | `i1` or a vector of them |
//! | `M` | a vector of `i1` |
//! | `V` | any vector |
//! | `T` | anything |
//! | `W`, `X` | a vector of any length, with the lanes of the first capital |
//! | `e` | one lane of the first capital |
//! | `i`, `f`, `p` | one integer, float or pointer |
//! | `b`, `c`, `h`, `l` | `i1`, `i8`, `i16`, `i32` |
//! | `n` | one integer, or one for each lane of the first capital |
//! | `_` | anything |
//! | `#` | a constant integer, which an op has as an attribute instead |
//!
//! Each capital stands for one type throughout, and all but `W` and `X` have one shape. `?` after
//! the last parameter makes it optional, and `...` stands for any further ones. `|` separates
//! alternatives.

use mliri_ir::{Type, TypeKind};
use mliri_machine::plan::OpView;
use mliri_machine::stop::{Result, Stop};

use super::call::{Call, is_intrinsic_op};
use crate::dialect::attributes::constant_value;

/// A letter of a signature, and the type that stands in its place in one use of the intrinsic.
#[derive(Clone, Copy)]
struct Binding<'p> {
    letter: char,
    ty: &'p Type,
}

/// Fails unless the op's types fit one alternative of the signature.
pub(super) fn check(op: OpView<'_>, signature: &str) -> Result<()> {
    let call = Call::new(op)?;
    let fits = |alternative| {
        bind(call, alternative).is_some_and(|all| all.iter().all(|binding| binding.fits(&all)))
    };
    if signature.split('|').any(fits) {
        return Ok(());
    }
    let arguments = list(call.rest().iter().map(|argument| op.type_of(argument)));
    let results = list(op.results().map(|result| result.ty()));
    let hint = if signature.contains('#') && !is_intrinsic_op(*op) {
        ", or an immediate argument is not a constant"
    } else {
        ""
    };
    Err(Stop::invalid(format!(
        "the intrinsic cannot have the type ({arguments}) -> ({results}){hint}"
    )))
}

fn list<'p>(types: impl Iterator<Item = &'p Type>) -> String {
    let names: Vec<_> = types.map(Type::to_string).collect();
    names.join(", ")
}

/// Pairs each letter with a type. Gives `None` if the counts of arguments or results disagree, or
/// an immediate argument is not a constant.
fn bind<'p>(mut call: Call<'p>, signature: &str) -> Option<Vec<Binding<'p>>> {
    let (parameters, results) = signature.split_once("->")?;
    let mut bindings = Vec::new();
    for parameter in parameters.split_whitespace() {
        if parameter == "..." {
            call.several(usize::MAX);
            continue;
        }
        if parameter == "#" && is_intrinsic_op(call.op()) {
            continue;
        }
        let argument = match call.optional_argument() {
            Some(argument) => call.value_of(argument),
            None if parameter.ends_with('?') => continue,
            None => return None,
        };
        if parameter == "#" && constant_value(argument).is_none() {
            return None;
        }
        bindings.push(Binding {
            letter: parameter.chars().next()?,
            ty: argument.ty(),
        });
    }
    let letters: Vec<char> = results.split_whitespace().flat_map(str::chars).collect();
    let types = match call.result_type() {
        Err(_) => &[],
        Ok(only) if letters.len() == 1 => std::slice::from_ref(only),
        Ok(several) => several.fields()?,
    };
    if !call.rest().is_empty() || call.results().len() > 1 || types.len() != letters.len() {
        return None;
    }
    for (letter, ty) in letters.into_iter().zip(types) {
        bindings.push(Binding { letter, ty });
    }
    Some(bindings)
}

impl Binding<'_> {
    /// Whether the letter may stand for this type, given what all the letters stand for.
    fn fits(self, all: &[Binding<'_>]) -> bool {
        let Self { letter, ty } = self;
        let differs = |other: &Binding<'_>| other.letter == letter && other.ty != ty;
        if letter.is_uppercase() && all.iter().any(differs) {
            return false;
        }
        let sets_shape =
            |other: &&Binding<'_>| other.letter.is_uppercase() && !"WX".contains(other.letter);
        let first_capital = all.iter().find(sets_shape).map_or(ty, |first| first.ty);
        let has_shape = shape(ty) == shape(first_capital);
        let is_vector = shape(ty).is_some_and(|(extents, _)| extents.len() == 1);
        let lane = if is_vector { ty.lane() } else { ty };
        let has_byte_pairs = lane.bit_width().is_some_and(|width| width % 16 == 0);
        match letter {
            'I' | 'J' => has_shape && is_integer(lane),
            'F' | 'G' => has_shape && lane.float_format().is_some(),
            'P' => has_shape && lane.is_pointer(),
            'H' => has_shape && is_integer(lane) && has_byte_pairs,
            'K' => has_shape && is_vector && is_integer(lane),
            'B' => has_shape && is_integer_of(lane, 1),
            'M' => has_shape && is_vector && is_integer_of(lane, 1),
            'V' => has_shape && is_vector,
            'W' | 'X' => is_vector && lane == first_capital.lane(),
            'e' => ty != first_capital && ty == first_capital.lane(),
            'i' | '#' => is_integer(ty),
            'n' => is_integer(ty) || (has_shape && is_integer(lane)),
            'b' => is_integer_of(ty, 1),
            'c' => is_integer_of(ty, 8),
            'h' => is_integer_of(ty, 16),
            'l' => is_integer_of(ty, 32),
            'f' => ty.float_format().is_some(),
            'p' => ty.is_pointer(),
            _ => true,
        }
    }
}

/// The extents of a vector, and which of them are scalable.
fn shape(ty: &Type) -> Option<(&[u64], &[bool])> {
    match ty.kind() {
        TypeKind::Vector {
            shape, scalable, ..
        } => Some((shape, scalable)),
        _ => None,
    }
}

fn is_integer(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Integer { width: 1.., .. })
}

fn is_integer_of(ty: &Type, width: u32) -> bool {
    is_integer(ty) && ty.bit_width() == Some(width)
}
