//! Run-time type information (Itanium ABI 2.9): which handler takes which exception, and
//! `dynamic_cast`.

use mliri_machine::OpContext;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use rustc_hash::FxHashMap;

use super::standard;
use crate::runtime::c::{constant, constant_string, load_integer};
use crate::runtime::native::Define;

const TYPE_INFO: &str = "the type info";
/// The most bases of a class, and the most levels of a pointer type.
const MAX_PARTS: usize = 1 << 16;
/// The part of a `type_info` that inline code reads: its virtual table, and its name.
const SIZE: u64 = 16;
const CONST: u64 = 1;
const QUALIFIERS: u64 = 7;

/// The mangled names of the types whose type info the library has, with that of `T*` and
/// `const T*`.
const FUNDAMENTAL: &str = "v b c a h w s t i j l m x y n o f d e g Dn Ds Di Du DF16_";
/// The classes of type infos. A program's type info starts with a pointer into the virtual table of
/// one.
const CLASSES: &str =
    "class si_class vmi_class pointer pointer_to_member function enum array fundamental";

pub(super) fn register(library: &mut Library) {
    let pointers = FUNDAMENTAL
        .split(' ')
        .flat_map(|name| ["", "P", "PK"].map(|prefix| [prefix, name].concat()));
    for name in pointers.chain(standard::names().map(String::from)) {
        library.add_data(&format!("_ZTI{name}"), SIZE, |cx, global| {
            fill(
                cx,
                global,
                cx.op()
                    .symbol_name()
                    .unwrap_or_default()
                    .trim_start_matches("_ZTI"),
            )
        });
    }
    for class in CLASSES
        .split(' ')
        .map(|class| format!("__{class}_type_info"))
    {
        library.add_data(
            &format!("_ZTVN10__cxxabiv1{}{class}E", class.len()),
            2 * SIZE,
            |_, _| Err(no_methods()),
        );
    }
    library.define("__dynamic_cast", dynamic_cast);
    for name in ["__cxa_pure_virtual", "__cxa_deleted_virtual"] {
        library.define(name, |_, ()| {
            Err::<(), _>(Stop::trap("a call of a pure or deleted virtual function"))
        });
    }
}

fn no_methods() -> Stop {
    Stop::unsupported("a virtual function of `std::type_info`")
}

/// The names of the library's type infos, by address.
#[derive(Clone, Default)]
struct Known(FxHashMap<u64, String>);

fn fill(cx: &mut OpContext<'_>, type_info: Pointer, name: &str) -> Result<()> {
    let table = cx.memory.allocate(Request::new(Kind::External, 0, 8))?;
    table
        .allocation()
        .into_iter()
        .for_each(|id| cx.memory.make_unavailable(id, no_methods()));
    let text = constant_string(cx, name.as_bytes())?;
    cx.state::<Known>()
        .0
        .insert(type_info.address(), name.into());
    cx.memory.store_pointer(type_info, 8, table)?;
    cx.memory.store_pointer(type_info.offset(8), 8, text)
}

/// The type info of a type of the library, which the program need not have declared.
pub(super) fn library_info(cx: &mut OpContext<'_>, name: &str) -> Result<Pointer> {
    constant(
        cx,
        format!("_ZTI{name}").as_bytes(),
        SIZE,
        |cx, type_info| fill(cx, type_info, name),
    )
}

#[derive(Clone)]
pub(super) struct Type {
    /// Mangled.
    pub name: String,
    /// `None` for a type of the library.
    info: Option<Pointer>,
}

/// Types are the same if their names are, but those with internal linkage may share a name.
impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        let address = |ty: &Self| ty.info.map(Pointer::address);
        self.name == other.name && (!self.name.starts_with('*') || address(self) == address(other))
    }
}

struct Base {
    ty: Type,
    /// For a virtual base, where in the virtual table its offset is.
    offset: i64,
    is_virtual: bool,
    is_public: bool,
}

enum Shape {
    /// Any type that is not one of the others counts as a class with no bases.
    Class(Vec<Base>),
    Pointer {
        qualifiers: u64,
        pointee: Type,
    },
    Function,
}

/// An object, or one of its bases.
#[derive(Clone)]
struct Part {
    ty: Type,
    pointer: Pointer,
    is_public: bool,
    /// The innermost virtual base that holds it and its offset there, which identify it even under
    /// a null pointer.
    place: (Option<Type>, i64),
}

impl Type {
    pub fn of_library(name: &str) -> Self {
        Self {
            name: name.into(),
            info: None,
        }
    }

    pub fn at(cx: &mut OpContext<'_>, info: Pointer) -> Result<Self> {
        if let Some(name) = cx
            .state::<Known>()
            .0
            .get(&info.defined(TYPE_INFO)?.address())
        {
            return Ok(Self::of_library(name));
        }
        let name = cx.memory.load_pointer(info.offset(8), 8)?;
        Ok(Self {
            name: String::from_utf8_lossy(cx.memory.read_c_string(name)?).into_owned(),
            info: Some(info),
        })
    }

    fn stored_at(cx: &mut OpContext<'_>, field: Pointer) -> Result<Self> {
        let info = cx.memory.load_pointer(field, 8)?;
        Self::at(cx, info)
    }

    fn shape(&self, cx: &mut OpContext<'_>) -> Result<Shape> {
        let only_base = |ty| Base {
            ty,
            offset: 0,
            is_virtual: false,
            is_public: true,
        };
        let Some(info) = self.info else {
            let pointer = |qualifiers, name| Shape::Pointer {
                qualifiers,
                pointee: Self::of_library(name),
            };
            return Ok(
                match (self.name.strip_prefix("PK"), self.name.strip_prefix('P')) {
                    (Some(name), _) => pointer(CONST, name),
                    (None, Some(name)) => pointer(0, name),
                    _ => Shape::Class(
                        standard::base_of(&self.name)
                            .map(Self::of_library)
                            .map(only_base)
                            .into_iter()
                            .collect(),
                    ),
                },
            );
        };
        let table = cx.memory.load_pointer(info, 8)?;
        let table = cx.memory.resolve(table);
        let symbol = cx
            .memory
            .extent(table)
            .and_then(|extent| cx.program().module().op(extent.origin?).symbol_name());
        let class = symbol.and_then(|name| name.strip_suffix("_type_infoE")?.rsplit_once("__"));
        Ok(
            match class
                .ok_or_else(|| Stop::ub(Ub::Precondition, "the pointer is not a type info"))?
                .1
            {
                "si_class" => Shape::Class(vec![only_base(Self::stored_at(cx, info.offset(16))?)]),
                "vmi_class" => {
                    let count = load_integer(cx, info.offset(20), 32, TYPE_INFO)? as i64;
                    let base = |entry: Pointer| {
                        let ty = Self::stored_at(cx, entry)?;
                        let word = load_integer(cx, entry.offset(8), 64, TYPE_INFO)? as i64;
                        Ok(Base {
                            ty,
                            offset: word >> 8,
                            is_virtual: word & 1 != 0,
                            is_public: word & 2 != 0,
                        })
                    };
                    Shape::Class(
                        (0..count)
                            .map(|index| info.offset(24 + 16 * index))
                            .map(base)
                            .collect::<Result<_>>()?,
                    )
                }
                "pointer" => {
                    let qualifiers = load_integer(cx, info.offset(16), 32, TYPE_INFO)? & QUALIFIERS;
                    Shape::Pointer {
                        qualifiers,
                        pointee: Self::stored_at(cx, info.offset(24))?,
                    }
                }
                "function" => Shape::Function,
                _ => Shape::Class(Vec::new()),
            },
        )
    }

    /// The parts of an object of this type that have the type `wanted`. One is public if any path
    /// to it is.
    fn find_parts(
        &self,
        cx: &mut OpContext<'_>,
        object: Pointer,
        wanted: &Self,
    ) -> Result<Vec<Part>> {
        let mut pending = vec![Part {
            ty: self.clone(),
            pointer: object,
            is_public: true,
            place: (None, 0),
        }];
        let mut found: Vec<Part> = Vec::new();
        for _ in 0..MAX_PARTS {
            let Some(part) = pending.pop() else {
                return Ok(found);
            };
            if part.ty == *wanted {
                match found.iter_mut().find(|known| known.place == part.place) {
                    Some(same) => same.is_public |= part.is_public,
                    None => found.push(part),
                }
            } else if let Shape::Class(bases) = part.ty.shape(cx)? {
                for base in bases {
                    pending.push(part.base(cx, base)?);
                }
            }
        }
        Err(too_complex())
    }

    /// The address of the one public base of this type.
    fn upcast(
        &self,
        cx: &mut OpContext<'_>,
        object: Pointer,
        base: &Self,
    ) -> Result<Option<Pointer>> {
        Ok(match &self.find_parts(cx, object, base)?[..] {
            [only] if only.is_public => Some(only.pointer),
            _ => None,
        })
    }

    /// C++ [except.handle]. What a handler of the type `handler` gets of a thrown object of this
    /// type: its address, or the value of a pointer.
    pub fn caught_as(
        &self,
        cx: &mut OpContext<'_>,
        object: Pointer,
        handler: &Self,
    ) -> Result<Option<Pointer>> {
        if !matches!(handler.shape(cx)?, Shape::Pointer { .. }) {
            return self.upcast(cx, object, handler);
        }
        if self.name == "Dn" {
            return Ok(Some(Pointer::NULL));
        }
        let mut from = self.clone();
        let mut to = handler.clone();
        let mut may_qualify = true;
        for level in 0..MAX_PARTS {
            let (
                Shape::Pointer {
                    qualifiers: had,
                    pointee: source,
                },
                Shape::Pointer {
                    qualifiers,
                    pointee,
                },
            ) = (from.shape(cx)?, to.shape(cx)?)
            else {
                return Ok(None);
            };
            if had & !qualifiers != 0 || (had != qualifiers && !may_qualify) {
                return Ok(None);
            }
            let value = cx.memory.load_pointer(object, 8)?;
            if source == pointee
                || (level == 0
                    && pointee.name == "v"
                    && !matches!(source.shape(cx)?, Shape::Function))
            {
                return Ok(Some(value));
            }
            if level == 0 && matches!(source.shape(cx)?, Shape::Class(_)) {
                return source.upcast(cx, value, &pointee);
            }
            from = source;
            to = pointee;
            may_qualify = may_qualify && qualifiers & CONST != 0;
        }
        Err(too_complex())
    }

    /// A pointer to its type info.
    pub fn info(&self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        self.info.map_or_else(|| library_info(cx, &self.name), Ok)
    }
}

fn too_complex() -> Stop {
    Stop::limit(format!(
        "a type has more than the limit of {MAX_PARTS} parts"
    ))
}

impl Part {
    fn base(&self, cx: &mut OpContext<'_>, base: Base) -> Result<Self> {
        let offset = match base.is_virtual {
            _ if self.pointer.is_null() => 0,
            true => {
                let table = cx.memory.load_pointer(self.pointer, 8)?;
                load_integer(
                    cx,
                    table.offset(base.offset),
                    64,
                    "the offset of a virtual base",
                )? as i64
            }
            false => base.offset,
        };
        let place = match base.is_virtual {
            true => (Some(base.ty.clone()), 0),
            false => (self.place.0.clone(), self.place.1.wrapping_add(base.offset)),
        };
        Ok(Self {
            ty: base.ty,
            pointer: self.pointer.offset(offset),
            is_public: self.is_public && base.is_public,
            place,
        })
    }
}

/// C++ [expr.dynamic.cast]: first down to the one object of the target type that holds the source,
/// then across.
fn dynamic_cast(
    cx: &mut OpContext<'_>,
    (source, from, to): (Pointer, Pointer, Pointer),
) -> Result<Pointer> {
    let from = Type::at(cx, from)?;
    let to = Type::at(cx, to)?;
    let table = cx.memory.load_pointer(source, 8)?;
    let whole =
        source.offset(load_integer(cx, table.offset(-16), 64, "the offset to the top")? as i64);
    let whole_type = Type::stored_at(cx, table.offset(-8))?;
    // Whether the source is a public base of an object, if it is a base at all.
    let access = |cx: &mut OpContext<'_>, ty: &Type, object| -> Result<_> {
        let parts = ty.find_parts(cx, object, &from)?;
        Ok(parts
            .iter()
            .find(|part| part.pointer.address() == source.address())
            .map(|part| part.is_public))
    };
    let mut holders = Vec::new();
    for part in whole_type.find_parts(cx, whole, &to)? {
        holders.extend(access(cx, &to, part.pointer)?.map(|is_public| (part.pointer, is_public)));
    }
    match holders[..] {
        [(only, true)] => Ok(only),
        _ if access(cx, &whole_type, whole)? == Some(true) => {
            Ok(whole_type.upcast(cx, whole, &to)?.unwrap_or(Pointer::NULL))
        }
        _ => Ok(Pointer::NULL),
    }
}
