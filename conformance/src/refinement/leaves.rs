//! Values as flat lists of scalars. Lowering changes how scalars are grouped, but not their order
//! or their bits.

use mliri_interp::{Result, Shape, Stop, Tensor, Value, lane_count, static_shape};
use mliri_ir::{DataLayout, Type, TypeKind};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};
use smallvec::SmallVec;

use mliri_interp::invocation::types::field_types;

/// In one value that is no tensor or memref, or in one element of those.
const MAX_LEAVES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Leaf {
    Integer(u32),
    Float(Format),
    /// Once observed, a number of 128 bits: the offset, and above it which object.
    Pointer,
}

/// The leaves of a value, or those that repeat in a tensor or a buffer.
pub(crate) type Pattern = SmallVec<[Leaf; 2]>;

impl Leaf {
    /// What an observed pointer has above its offset. The caller's buffer `n` is
    /// `FIRST_BUFFER + n`.
    pub const NO_OBJECT: u64 = 0;
    pub const OWN_OBJECT: u64 = 1;
    pub const FIRST_BUFFER: u64 = 2;
    /// The symbol at position `n` among those of the interface is `FIRST_SYMBOL + n`.
    pub const FIRST_SYMBOL: u64 = 1 << 20;

    pub fn width(self) -> u32 {
        match self {
            Self::Integer(width) => width,
            Self::Float(format) => format.width(),
            Self::Pointer => 128,
        }
    }

    /// `name_of` gives the words for a buffer or a symbol, by its number as an object.
    pub fn spell(self, number: &Number, name_of: impl Fn(u64) -> String) -> String {
        let Some(signed) = number.to_bigint() else {
            let (bits, undef) = number.to_masked();
            return match number.as_poison() {
                Some(_) => "poison".into(),
                None if undef.count_ones() == number.width() as usize => "undef".into(),
                None => format!("{bits:#x} with the bits {undef:#x} undef"),
            };
        };
        let bits = number.to_u128().unwrap_or_default();
        match self {
            Self::Integer(1) => bits.to_string(),
            Self::Integer(_) => signed.to_string(),
            Self::Float(format) => {
                let value = float::to_f64(format, number).unwrap_or(f64::NAN);
                let decimal = if format.width() <= 32 {
                    format!("{:?}", value as f32)
                } else {
                    format!("{value:?}")
                };
                format!(
                    "{decimal} (0x{bits:0digits$X})",
                    digits = format.width().div_ceil(4) as usize
                )
            }
            Self::Pointer => match ((bits >> 64) as u64, bits as i64) {
                (Self::NO_OBJECT, address) => format!("the address {address:#x}"),
                (Self::OWN_OBJECT, offset) => {
                    format!("offset {offset} of the program's own memory")
                }
                (object, offset) => format!("offset {offset} of {}", name_of(object)),
            },
        }
    }
}

/// A value of a function type is a pointer too.
pub(crate) fn is_pointer(ty: &Type) -> bool {
    ty.is_pointer() || ty.is_dialect("tt.ptr") || matches!(ty.kind(), TypeKind::Function { .. })
}

/// It only orders effects, and holds nothing.
fn is_token(ty: &Type) -> bool {
    ty.is_dialect("stablehlo.token")
}

pub(crate) fn is_memref(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::MemRef { .. })
}

/// A tensor or a memref.
pub(crate) fn is_shaped(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Tensor { .. } | TypeKind::MemRef { .. })
}

fn not_comparable(ty: &Type) -> Stop {
    Stop::unsupported(format!("comparing values of type {ty}"))
}

/// The leaves of a value; of a tensor or memref, those of one element.
pub(crate) fn of_type(ty: &Type, layout: &DataLayout) -> Result<Pattern> {
    let mut leaves = Pattern::new();
    let mut visits = 0;
    let mut pending = vec![ty.element().filter(|_| is_shaped(ty)).unwrap_or(ty).clone()];
    while let Some(part) = pending.pop() {
        match (
            part.float_format(),
            part.bit_width(),
            field_types(&part),
            part.element(),
        ) {
            (Some(format), ..) => leaves.push(Leaf::Float(format)),
            (_, Some(width), ..) => leaves.push(Leaf::Integer(width)),
            (_, _, Some(fields), _) => pending.extend(fields.into_iter().rev().cloned()),
            (.., Some(element)) if !is_memref(&part) => {
                let count =
                    static_shape(&part, layout).map_or(usize::MAX, |shape| lane_count(&shape));
                pending.extend(std::iter::repeat_n(
                    element.clone(),
                    count.min(MAX_LEAVES + 1),
                ));
            }
            _ if is_token(&part) => {}
            _ if is_pointer(&part) => leaves.push(Leaf::Pointer),
            _ => return Err(not_comparable(ty)),
        }
        visits += 1;
        if leaves.len() + pending.len() > MAX_LEAVES || visits > 4 * MAX_LEAVES {
            return Err(Stop::limit(format!(
                "a value of type {ty} has over {MAX_LEAVES} scalars to compare"
            )));
        }
    }
    Ok(leaves)
}

/// Whether the two hold the same bits in the same places. Small floats are lowered to integers.
pub(crate) fn are_alike(one: &[Leaf], other: &[Leaf]) -> bool {
    let alike = |(one, other): (&Leaf, &Leaf)| match (one, other) {
        (Leaf::Float(format), Leaf::Integer(width)) => format.width() == *width,
        _ => one == other,
    };
    one.len() == other.len() && one.iter().zip(other).all(alike)
}

pub(crate) fn flatten(value: &Value, visit: &mut impl FnMut(&Value)) {
    match value {
        Value::Fields(fields) => fields.iter().for_each(|field| flatten(field, visit)),
        Value::Tensor(lanes) => lanes.iter().for_each(|lane| flatten(&lane, visit)),
        leaf => visit(leaf),
    }
}

/// A value of the type `ty`, from its leaves in order. `shape` is that of a tensor or memref.
pub(crate) fn build(
    ty: &Type,
    shape: Option<Shape>,
    layout: &DataLayout,
    next: &mut dyn FnMut() -> Result<Value>,
) -> Result<Value> {
    if let Some(element) = ty.element() {
        let shape = shape
            .or_else(|| static_shape(ty, layout))
            .ok_or_else(|| not_comparable(ty))?;
        return Ok(Tensor::from_fn(&shape, |_| build(element, None, layout, next))?.into());
    }
    let Some(fields) = field_types(ty).or_else(|| is_token(ty).then(Vec::new)) else {
        return next();
    };
    fields
        .iter()
        .map(|field| build(field, None, layout, next))
        .collect::<Result<_>>()
        .map(Value::from_fields)
}

/// The same leaves, grouped as `ty` groups them.
pub(crate) fn regroup(value: &Value, ty: &Type, layout: &DataLayout) -> Result<Value> {
    let mut leaves = Vec::new();
    flatten(value, &mut |leaf| leaves.push(leaf.clone()));
    from_list(leaves, value, ty, layout)
}

/// A value of the type `ty` from a list of leaves. A tensor takes its shape from `model`.
pub(crate) fn from_list(
    leaves: Vec<Value>,
    model: &Value,
    ty: &Type,
    layout: &DataLayout,
) -> Result<Value> {
    let shape = model
        .tensor()
        .ok()
        .filter(|_| is_shaped(ty))
        .map(|tensor| tensor.shape().into());
    let mut leaves = leaves.into_iter();
    build(ty, shape, layout, &mut || {
        leaves.next().ok_or_else(|| not_comparable(ty))
    })
}
