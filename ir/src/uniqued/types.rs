//! Types. They compare by structure, also between modules.

use mliri_semantics::float::Format;

use super::attributes::{Attr, DialectItem, Name};
use super::quantized::QuantizedType;
use super::shared::{Hashed, Kind, Shared};

/// An extent, stride or offset; `None` is `?`.
pub type Dim = Option<i64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntegerSign {
    Signless,
    Signed,
    Unsigned,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    pub name: Option<Name>,
    /// `None` for an opaque struct.
    pub fields: Option<Vec<Type>>,
    pub packed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Integer {
        width: u32,
        sign: IntegerSign,
    },
    Index,
    Float(Format),
    None,
    Complex(Type),
    Tuple(Vec<Type>),
    Function {
        inputs: Vec<Type>,
        results: Vec<Type>,
    },
    /// An extent whose `scalable` flag is set is multiplied by vscale.
    Vector {
        shape: Vec<u64>,
        scalable: Vec<bool>,
        element: Type,
    },
    /// `shape` is `None` when the type is unranked.
    Tensor {
        shape: Option<Vec<Dim>>,
        element: Type,
        encoding: Option<Attr>,
    },
    /// `layout` is `None` for the identity, and `space` for the default memory space.
    MemRef {
        shape: Option<Vec<Dim>>,
        element: Type,
        layout: Option<Attr>,
        space: Option<Attr>,
    },
    /// `!llvm.ptr`.
    Pointer {
        space: u32,
    },
    /// `!llvm.array`.
    Array {
        len: u64,
        element: Type,
    },
    /// `!llvm.struct`.
    Struct(StructType),
    /// `!llvm.func`; `result` is `None` for `void`.
    LlvmFunction {
        parameters: Vec<Type>,
        result: Option<Type>,
        variadic: bool,
    },
    /// `!quant.uniform`.
    Quantized(Box<QuantizedType>),
    /// Any other dialect type, such as `!llvm.token` or `!gpu.async.token`.
    Dialect(DialectItem),
}

impl Kind for TypeKind {
    const LEAF: Self = Self::None;
}

impl TypeKind {
    fn deepest_part(&self) -> u32 {
        fn deepest<'a>(types: impl IntoIterator<Item = &'a Type>) -> u32 {
            types.into_iter().map(Type::depth).max().unwrap_or(0)
        }
        match self {
            Self::Integer { .. }
            | Self::Index
            | Self::Float(_)
            | Self::None
            | Self::Quantized(_)
            | Self::Pointer { .. } => 0,
            Self::Complex(element) | Self::Vector { element, .. } | Self::Array { element, .. } => {
                element.depth()
            }
            Self::Tuple(parts) => deepest(parts),
            Self::Function { inputs, results } => deepest(inputs.iter().chain(results)),
            Self::Tensor {
                element, encoding, ..
            } => encoding
                .iter()
                .map(Attr::depth)
                .fold(element.depth(), u32::max),
            Self::MemRef {
                element,
                layout,
                space,
                ..
            } => layout
                .iter()
                .chain(space)
                .map(Attr::depth)
                .fold(element.depth(), u32::max),
            Self::Struct(body) => deepest(body.fields.iter().flatten()),
            Self::LlvmFunction {
                parameters, result, ..
            } => deepest(parameters.iter().chain(result)),
            Self::Dialect(item) => item.deepest_part(),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Type(Shared<TypeKind>);

impl Type {
    pub fn new(kind: TypeKind) -> Self {
        Self::of_hashed(Hashed::new(kind))
    }

    pub(crate) fn of_hashed(hashed: Hashed<TypeKind>) -> Self {
        let depth = hashed.kind.deepest_part() + 1;
        Self(Shared::new(hashed, depth))
    }

    pub fn integer(width: u32) -> Self {
        Self::new(TypeKind::Integer {
            width,
            sign: IntegerSign::Signless,
        })
    }

    pub fn kind(&self) -> &TypeKind {
        self.0.kind()
    }

    /// How deeply types and attributes nest in this one, through aliases too.
    pub fn depth(&self) -> u32 {
        self.0.depth()
    }

    /// The element type of a vector, tensor, memref or array.
    pub fn element(&self) -> Option<&Type> {
        match self.kind() {
            TypeKind::Vector { element, .. }
            | TypeKind::Tensor { element, .. }
            | TypeKind::MemRef { element, .. }
            | TypeKind::Array { element, .. } => Some(element),
            _ => None,
        }
    }

    /// The extents of a ranked tensor or memref.
    #[inline]
    pub fn ranked_shape(&self) -> Option<&[Dim]> {
        match self.kind() {
            TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => shape.as_deref(),
            _ => None,
        }
    }

    /// What an elementwise op works on: the innermost element type, or this type if it has none.
    pub fn lane(&self) -> &Type {
        let mut lane = self;
        while let Some(element) = lane.element() {
            lane = element;
        }
        lane
    }

    /// The extents of a vector (at vscale 1), or of a tensor or memref that has no `?`.
    pub fn static_shape(&self) -> Option<Vec<u64>> {
        match self.kind() {
            TypeKind::Vector { shape, .. } => Some(shape.clone()),
            TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => shape
                .as_ref()?
                .iter()
                .map(|extent| u64::try_from((*extent)?).ok())
                .collect(),
            _ => None,
        }
    }

    /// The width of an integer or float, or of what a quantized type stores. `index` has 64 bits.
    pub fn bit_width(&self) -> Option<u32> {
        match self.kind() {
            TypeKind::Integer { width, .. } => Some(*width),
            TypeKind::Index => Some(64),
            TypeKind::Quantized(quantized) => Some(quantized.width),
            TypeKind::Float(format) => Some(format.width()),
            _ => None,
        }
    }

    pub fn float_format(&self) -> Option<Format> {
        match self.kind() {
            TypeKind::Float(format) => Some(*format),
            _ => None,
        }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind(), TypeKind::Pointer { .. })
    }

    /// The first parameter of the dialect type `!name`.
    pub(crate) fn first_parameter(&self, name: &str) -> Option<&Attr> {
        match self.kind() {
            TypeKind::Dialect(item) if *item.name == *name => Some(&item.parameters.first()?.value),
            _ => None,
        }
    }

    /// What a `!tt.ptr` points to: a scalar, or the tensor of a block pointer.
    pub fn pointee(&self) -> Option<&Type> {
        self.first_parameter("tt.ptr")?.as_type()
    }

    /// Whether a value of this type is one address: an `!llvm.ptr`, a `!tt.ptr` to a scalar, or a
    /// handle of the `async` dialect.
    pub fn is_address(&self) -> bool {
        self.is_pointer()
            || self
                .pointee()
                .is_some_and(|pointee| pointee.element().is_none())
            || [
                "async.token",
                "async.value",
                "async.group",
                "async.coro.handle",
            ]
            .iter()
            .any(|name| self.is_dialect(name))
    }

    /// Whether this is the dialect type `!name`, with any parameters.
    pub fn is_dialect(&self, name: &str) -> bool {
        matches!(self.kind(), TypeKind::Dialect(item) if *item.name == *name)
    }

    /// The fields of a struct that has a body.
    pub fn fields(&self) -> Option<&[Type]> {
        match self.kind() {
            TypeKind::Struct(body) => body.fields.as_deref(),
            _ => None,
        }
    }
}
