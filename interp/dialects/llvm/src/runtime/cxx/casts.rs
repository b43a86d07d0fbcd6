//! The conversions that C++ decides at run time: which handler takes an exception, and
//! `dynamic_cast`.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;

use super::types::{Base, CONST, Shape, Type};
use crate::runtime::c::load_integer;
use crate::runtime::native::Define;

/// The most bases of a class, and the most levels of a pointer type.
const MAX_PARTS: usize = 1 << 16;
/// The offsets of two entries of a virtual table, from the address that an object holds.
const OFFSET_TO_TOP: i64 = -16;
const DYNAMIC_TYPE: i64 = -8;
/// The mangled names of `std::nullptr_t` and `void`.
const NULLPTR: &str = "Dn";
const VOID: &str = "v";

pub(super) fn register(library: &mut Library) {
    library.define("__dynamic_cast", dynamic_cast);
}

fn too_complex() -> Stop {
    Stop::limit(format!(
        "a type has more than the limit of {MAX_PARTS} parts"
    ))
}

/// Identifies a subobject even under a null pointer.
#[derive(Clone, Default, PartialEq)]
struct Place {
    /// The innermost virtual base that holds the subobject.
    virtual_base: Option<Type>,
    /// Its offset in that base, or else in the whole object.
    offset: i64,
}

/// An object, or one of its bases.
struct Subobject {
    ty: Type,
    pointer: Pointer,
    is_public: bool,
    place: Place,
}

impl Subobject {
    fn base(&self, cx: &mut OpContext<'_>, base: Base) -> Result<Self> {
        let offset = if self.pointer.is_null() {
            0
        } else if base.is_virtual {
            let table = cx.memory.load_pointer(self.pointer, 8)?;
            let entry = table.offset(base.offset);
            load_integer(cx, entry, 64, "the offset of a virtual base")? as i64
        } else {
            base.offset
        };
        let place = if base.is_virtual {
            Place {
                virtual_base: Some(base.ty.clone()),
                offset: 0,
            }
        } else {
            Place {
                virtual_base: self.place.virtual_base.clone(),
                offset: self.place.offset.wrapping_add(base.offset),
            }
        };
        Ok(Self {
            ty: base.ty,
            pointer: self.pointer.offset(offset),
            is_public: self.is_public && base.is_public,
            place,
        })
    }
}

impl Type {
    /// The subobjects of an object of this type that have the type `wanted`. One is public if any
    /// path to it is.
    fn subobjects(
        &self,
        cx: &mut OpContext<'_>,
        object: Pointer,
        wanted: &Self,
    ) -> Result<Vec<Subobject>> {
        let mut pending = vec![Subobject {
            ty: self.clone(),
            pointer: object,
            is_public: true,
            place: Place::default(),
        }];
        let mut found: Vec<Subobject> = Vec::new();
        for _ in 0..MAX_PARTS {
            let Some(next) = pending.pop() else {
                return Ok(found);
            };
            if next.ty == *wanted {
                match found.iter_mut().find(|known| known.place == next.place) {
                    Some(same) => same.is_public |= next.is_public,
                    None => found.push(next),
                }
            } else if let Shape::Class(bases) = next.ty.shape(cx)? {
                for base in bases {
                    pending.push(next.base(cx, base)?);
                }
            }
        }
        Err(too_complex())
    }

    /// The address of the object's base of the type `base`, if that is unambiguous and public.
    fn upcast(
        &self,
        cx: &mut OpContext<'_>,
        object: Pointer,
        base: &Self,
    ) -> Result<Option<Pointer>> {
        Ok(match &self.subobjects(cx, object, base)?[..] {
            [only] if only.is_public => Some(only.pointer),
            _ => None,
        })
    }

    /// C++ [except.handle]. What a handler of the type `handler` gets of a thrown object of this
    /// type: its address, or the value of a pointer.
    pub(super) fn caught_as(
        &self,
        cx: &mut OpContext<'_>,
        object: Pointer,
        handler: &Self,
    ) -> Result<Option<Pointer>> {
        match handler.shape(cx)? {
            Shape::Pointer(_) if self.name == NULLPTR => Ok(Some(Pointer::NULL)),
            Shape::Pointer(_) => self.convert_pointer(cx, object, handler),
            _ => self.upcast(cx, object, handler),
        }
    }

    /// C++ [conv.ptr] and [conv.qual]. Qualifiers may be added at a level if all the levels before
    /// it are `const`. Only the outermost level converts to `void` or to a base.
    fn convert_pointer(
        &self,
        cx: &mut OpContext<'_>,
        object: Pointer,
        target: &Self,
    ) -> Result<Option<Pointer>> {
        let mut source = self.clone();
        let mut target = target.clone();
        let mut may_qualify = true;
        for level in 0..MAX_PARTS {
            let (Shape::Pointer(from), Shape::Pointer(to)) = (source.shape(cx)?, target.shape(cx)?)
            else {
                return Ok(None);
            };
            let drops_qualifiers = from.qualifiers & !to.qualifiers != 0;
            if drops_qualifiers || (from.qualifiers != to.qualifiers && !may_qualify) {
                return Ok(None);
            }
            let value = cx.memory.load_pointer(object, 8)?;
            if from.pointee == to.pointee {
                return Ok(Some(value));
            }
            if level == 0 {
                match from.pointee.shape(cx)? {
                    Shape::Function => {}
                    _ if to.pointee.name == VOID => return Ok(Some(value)),
                    Shape::Class(_) => return from.pointee.upcast(cx, value, &to.pointee),
                    Shape::Pointer(_) => {}
                }
            }
            may_qualify &= to.qualifiers & CONST != 0;
            source = from.pointee;
            target = to.pointee;
        }
        Err(too_complex())
    }
}

/// C++ [expr.dynamic.cast]: first down to the one object of the target type that holds the source,
/// then across to a base of the whole object.
fn dynamic_cast(
    cx: &mut OpContext<'_>,
    (source, from, to): (Pointer, Pointer, Pointer),
) -> Result<Pointer> {
    let from = Type::at(cx, from)?;
    let to = Type::at(cx, to)?;
    let table = cx.memory.load_pointer(source, 8)?;
    let to_top = load_integer(cx, table.offset(OFFSET_TO_TOP), 64, "the offset to the top")?;
    let whole = source.offset(to_top as i64);
    let whole_type = Type::stored_at(cx, table.offset(DYNAMIC_TYPE))?;
    let source_in = |cx: &mut OpContext<'_>, ty: &Type, object| -> Result<Option<Subobject>> {
        let mut candidates = ty.subobjects(cx, object, &from)?.into_iter();
        Ok(candidates.find(|base| base.pointer.address() == source.address()))
    };

    let mut holders = Vec::new();
    for holder in whole_type.subobjects(cx, whole, &to)? {
        if let Some(source) = source_in(cx, &to, holder.pointer)? {
            holders.push((holder, source));
        }
    }
    if let [(holder, source)] = &holders[..]
        && source.is_public
    {
        return Ok(holder.pointer);
    }
    if !source_in(cx, &whole_type, whole)?.is_some_and(|source| source.is_public) {
        return Ok(Pointer::NULL);
    }
    Ok(whole_type.upcast(cx, whole, &to)?.unwrap_or(Pointer::NULL))
}
