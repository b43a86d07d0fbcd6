//! Run-time type information (Itanium ABI 2.9): the library's type infos, and reading a program's.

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
/// The part of a `type_info` that inline code reads: its virtual table, and its name.
const SIZE: u64 = 16;

/// The offsets of the fields of `type_info` and of the classes that derive from it.
const NAME: i64 = 8;
const ONLY_BASE: i64 = 16;
const BASE_COUNT: i64 = 20;
const BASE_LIST: i64 = 24;
const POINTER_FLAGS: i64 = 16;
const POINTEE: i64 = 24;
/// Each entry of the list of bases is a pointer to a type info, then an offset above these flags.
const BASE_ENTRY_SIZE: i64 = 16;
const BASE_IS_VIRTUAL: i64 = 1;
const BASE_IS_PUBLIC: i64 = 2;
const BASE_OFFSET_SHIFT: u32 = 8;
/// The flags of a pointer type that qualify its pointee: `const`, `volatile` and `restrict`.
const QUALIFIERS: u64 = 7;
pub(super) const CONST: u64 = 1;

/// The mangled names of the types whose type info the library has, with that of `T*` and
/// `const T*`.
const FUNDAMENTAL: &str = "v b c a h w s t i j l m x y n o f d e g Dn Ds Di Du DF16_";
/// The classes of type infos. A program's type info starts with a pointer into the virtual table of
/// one.
const CLASSES: &str =
    "class si_class vmi_class pointer pointer_to_member function enum array fundamental";

pub(super) fn register(library: &mut Library) {
    for name in FUNDAMENTAL.split(' ') {
        for prefix in ["", "P", "PK"] {
            library.add_data(&format!("_ZTI{prefix}{name}"), SIZE, set_up_declared);
        }
    }
    for name in standard::names() {
        library.add_data(&format!("_ZTI{name}"), SIZE, set_up_declared);
    }
    for class in CLASSES.split(' ') {
        let class = format!("__{class}_type_info");
        let table = format!("_ZTVN10__cxxabiv1{}{class}E", class.len());
        library.add_data(&table, 2 * SIZE, |_, _| Err(no_methods()));
    }
    for name in ["__cxa_pure_virtual", "__cxa_deleted_virtual"] {
        library.define(name, |_, ()| {
            Err::<(), _>(Stop::trap("a call of a pure or deleted virtual function"))
        });
    }
}

fn no_methods() -> Stop {
    Stop::unsupported("a virtual function of `std::type_info`")
}

/// The names of the library's type infos, by their addresses.
#[derive(Clone, Default)]
struct LibraryTypes(FxHashMap<u64, String>);

/// The running op is the program's declaration of the type info.
fn set_up_declared(cx: &mut OpContext<'_>, type_info: Pointer) -> Result<()> {
    let symbol = cx.op().symbol_name().unwrap_or_default();
    set_up(cx, type_info, symbol.trim_start_matches("_ZTI"))
}

fn set_up(cx: &mut OpContext<'_>, type_info: Pointer, name: &str) -> Result<()> {
    let table = cx.memory.allocate(Request::new(Kind::External, 0, 8))?;
    if let Some(allocation) = table.allocation() {
        cx.memory.make_unavailable(allocation, no_methods());
    }
    let text = constant_string(cx, name.as_bytes())?;
    let LibraryTypes(names) = cx.state();
    names.insert(type_info.address(), name.into());
    cx.memory.store_pointer(type_info, 8, table)?;
    cx.memory.store_pointer(type_info.offset(NAME), 8, text)
}

/// The type info of a type of the library, which the program need not have declared.
pub(super) fn library_info(cx: &mut OpContext<'_>, name: &str) -> Result<Pointer> {
    let symbol = format!("_ZTI{name}");
    constant(cx, symbol.as_bytes(), SIZE, |cx, info| {
        set_up(cx, info, name)
    })
}

#[derive(Clone)]
pub(super) struct Type {
    /// The name is mangled.
    pub name: String,
    /// A type of the library has none.
    info: Option<Pointer>,
}

/// Types are the same if their names are, but those with internal linkage may share a name. Theirs
/// start with `*`.
impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        let address = |ty: &Self| ty.info.map(Pointer::address);
        self.name == other.name && (!self.name.starts_with('*') || address(self) == address(other))
    }
}

/// A direct base of a class.
pub(super) struct Base {
    pub ty: Type,
    /// For a virtual base, this says where in the virtual table its offset is.
    pub offset: i64,
    pub is_virtual: bool,
    pub is_public: bool,
}

impl Base {
    /// The only base of a class with single, public and non-virtual inheritance.
    fn single(ty: Type) -> Self {
        Self {
            ty,
            offset: 0,
            is_virtual: false,
            is_public: true,
        }
    }

    fn read(cx: &mut OpContext<'_>, entry: Pointer) -> Result<Self> {
        let ty = Type::stored_at(cx, entry)?;
        let offset_and_flags = load_integer(cx, entry.offset(8), 64, TYPE_INFO)? as i64;
        Ok(Self {
            ty,
            offset: offset_and_flags >> BASE_OFFSET_SHIFT,
            is_virtual: offset_and_flags & BASE_IS_VIRTUAL != 0,
            is_public: offset_and_flags & BASE_IS_PUBLIC != 0,
        })
    }
}

pub(super) struct PointerType {
    pub qualifiers: u64,
    pub pointee: Type,
}

pub(super) enum Shape {
    /// Any type that is not one of the others counts as a class with no bases.
    Class(Vec<Base>),
    Pointer(PointerType),
    Function,
}

impl Shape {
    fn of_library_type(name: &str) -> Self {
        for (prefix, qualifiers) in [("PK", CONST), ("P", 0)] {
            if let Some(pointee) = name.strip_prefix(prefix) {
                return Self::Pointer(PointerType {
                    qualifiers,
                    pointee: Type::of_library(pointee),
                });
            }
        }
        let base = standard::base_of(name).map(Type::of_library);
        Self::Class(base.into_iter().map(Base::single).collect())
    }

    fn read(cx: &mut OpContext<'_>, info: Pointer) -> Result<Self> {
        Ok(match class_of(cx, info)? {
            "si_class" => {
                let base = Type::stored_at(cx, info.offset(ONLY_BASE))?;
                Self::Class(vec![Base::single(base)])
            }
            "vmi_class" => {
                let count = load_integer(cx, info.offset(BASE_COUNT), 32, TYPE_INFO)? as i64;
                let base = |index| Base::read(cx, info.offset(BASE_LIST + BASE_ENTRY_SIZE * index));
                Self::Class((0..count).map(base).collect::<Result<_>>()?)
            }
            "pointer" => {
                let flags = load_integer(cx, info.offset(POINTER_FLAGS), 32, TYPE_INFO)?;
                Self::Pointer(PointerType {
                    qualifiers: flags & QUALIFIERS,
                    pointee: Type::stored_at(cx, info.offset(POINTEE))?,
                })
            }
            "function" => Self::Function,
            _ => Self::Class(Vec::new()),
        })
    }
}

/// Which of [`CLASSES`] a type info belongs to, by the symbol of its virtual table.
fn class_of<'p>(cx: &mut OpContext<'p>, info: Pointer) -> Result<&'p str> {
    let table = cx.memory.load_pointer(info, 8)?;
    let table = cx.memory.resolve(table);
    let global = cx.memory.extent(table).and_then(|extent| extent.origin);
    let symbol = global.and_then(|global| cx.program().module().op(global).symbol_name());
    match symbol.and_then(|name| name.strip_suffix("_type_infoE")?.rsplit_once("__")) {
        Some((_, class)) => Ok(class),
        None => Err(Stop::ub(Ub::Precondition, "the pointer is not a type info")),
    }
}

impl Type {
    pub fn of_library(name: &str) -> Self {
        Self {
            name: name.into(),
            info: None,
        }
    }

    /// The type whose type info is at this address.
    pub fn at(cx: &mut OpContext<'_>, info: Pointer) -> Result<Self> {
        let address = info.defined(TYPE_INFO)?.address();
        if let Some(name) = cx.state::<LibraryTypes>().0.get(&address) {
            return Ok(Self::of_library(name));
        }
        let name = cx.memory.load_pointer(info.offset(NAME), 8)?;
        Ok(Self {
            name: String::from_utf8_lossy(cx.memory.read_c_string(name)?).into_owned(),
            info: Some(info),
        })
    }

    /// The type to whose type info this field points.
    pub fn stored_at(cx: &mut OpContext<'_>, field: Pointer) -> Result<Self> {
        let info = cx.memory.load_pointer(field, 8)?;
        Self::at(cx, info)
    }

    pub fn shape(&self, cx: &mut OpContext<'_>) -> Result<Shape> {
        match self.info {
            Some(info) => Shape::read(cx, info),
            None => Ok(Shape::of_library_type(&self.name)),
        }
    }

    /// A pointer to its type info.
    pub fn info(&self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        self.info.map_or_else(|| library_info(cx, &self.name), Ok)
    }
}
