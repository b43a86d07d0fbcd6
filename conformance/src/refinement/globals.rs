//! The globals that code outside the module could read after a call.

use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::invocation::types::{memref_at, memref_type};
use mliri_interp::{Program, Result, Shape, Stop, has_body, lane_count, static_shape};
use mliri_ir::{Attr, DataLayout, Op, Type, TypeKind};

use super::leaves::{self, Leaf, Pattern};
use super::symbols::{is_discardable, is_nested, linkage};

/// The numbers that NVVM and AMDGPU give to a block's and to a thread's memory.
const KERNEL_SPACES: [i64; 2] = [3, 5];

/// A global as an array, which is what lowering makes of a memref.
pub(crate) struct Global<'p> {
    pub name: &'p str,
    shape: Shape,
    element: Type,
    /// The leaves of one element.
    pub pattern: Pattern,
    pub is_variable: bool,
    /// The program only declares it.
    pub is_external: bool,
    is_interposable: bool,
}

impl<'p> Global<'p> {
    /// # Errors
    /// If its contents cannot be compared.
    pub fn new(op: Op<'p>, layout: &DataLayout) -> Result<Self> {
        let name = op.symbol_name().unwrap_or_default();
        let refusal = |reason: &str| {
            Stop::unsupported(format!("comparing the public global @{name}, {reason}"))
        };
        if op.has_attr("thread_local_") {
            return Err(refusal("which is thread-local"));
        }
        let declared = op.attr("global_type").or(op.attr("type"));
        let mut element = declared
            .and_then(Attr::as_type)
            .ok_or_else(|| refusal("which has no type"))?;
        let mut shape = Shape::new();
        while let TypeKind::MemRef { element: inner, .. } | TypeKind::Array { element: inner, .. } =
            element.kind()
        {
            if matches!(
                element.kind(),
                TypeKind::MemRef {
                    layout: Some(_),
                    ..
                }
            ) {
                return Err(refusal("which has a layout"));
            }
            let extents = static_shape(element, layout);
            shape.extend(extents.ok_or_else(|| refusal("which has no fixed shape"))?);
            element = inner;
        }
        let pattern = leaves::of_type(element, layout)
            .map_err(|_| refusal(&format!("whose elements have the type {element}")))?;
        Ok(Self {
            name,
            shape,
            element: element.clone(),
            pattern,
            is_variable: is_variable(op),
            is_external: !is_defined(op),
            is_interposable: is_interposable(op),
        })
    }

    /// Whether a call may find other contents than the initial ones.
    pub fn may_differ(&self) -> bool {
        self.is_variable || self.is_interposable
    }

    /// The memref type of its elements.
    pub fn ty(&self) -> Type {
        let extents = self.shape.iter().map(|&extent| Some(extent as i64));
        memref_type(Some(extents.collect()), self.element.clone())
    }

    pub fn element_count(&self) -> usize {
        lane_count(&self.shape)
    }

    pub fn scalar_count(&self) -> usize {
        self.element_count().saturating_mul(self.pattern.len())
    }

    pub fn holds_pointer(&self) -> bool {
        self.pattern.contains(&Leaf::Pointer)
    }

    /// The memory of this global in a program of any stage, where `op` has its name.
    ///
    /// # Errors
    /// Unless that is a public global with the same scalars in the same order.
    pub fn memory_in(&self, program: &Program, op: Option<Op<'_>>) -> Result<PlacedBuffer> {
        let refusal =
            |change: &str| Stop::unsupported(format!("the public global @{} {change}", self.name));
        let op = op.ok_or_else(|| refusal("is gone"))?;
        let is_still_external = self.is_external && !is_defined(op);
        if !is_public(op) && !is_still_external {
            return Err(refusal("is no longer public"));
        }
        let later = Global::new(op, program.layout())?;
        if self.shape != later.shape || !leaves::are_alike(&self.pattern, &later.pattern) {
            return Err(refusal("has another type"));
        }
        Ok(PlacedBuffer {
            memref: memref_at(program.address_of(op)?, &later.shape),
            ty: later.ty(),
        })
    }
}

/// Whether the op defines a global that other modules can read. A pass may do as it likes with a
/// private one, and the memory of a block or a thread is gone when its kernel ends.
pub(crate) fn is_public(op: Op<'_>) -> bool {
    let is_appending = linkage(op) == Some("appending");
    is_host_global(op) && is_defined(op) && !is_nested(op) && !is_appending && !is_discardable(op)
}

/// Whether the op declares a global that neither the program nor the runtime library defines, and
/// whose size is known.
pub(crate) fn is_external(op: Op<'_>, program: &Program) -> bool {
    let library = program.registry().library();
    is_host_global(op)
        && !is_defined(op)
        && matches!(linkage(op), None | Some("external"))
        && library
            .find_data(op.symbol_name().unwrap_or_default())
            .is_none()
        && Global::new(op, program.layout()).is_ok_and(|it| it.scalar_count() > 0)
}

fn is_defined(op: Op<'_>) -> bool {
    op.has_attr("initial_value") || op.has_attr("value") || has_body(op)
}

fn is_host_global(op: Op<'_>) -> bool {
    let space = match (
        op.name(),
        op.attr("type").and_then(Attr::as_type).map(Type::kind),
    ) {
        ("memref.global", Some(TypeKind::MemRef { space, .. })) => space.as_ref(),
        ("llvm.mlir.global", _) => op.attr("addr_space"),
        _ => return false,
    };
    !space.is_some_and(belongs_to_kernel)
}

/// Whether the op is a global that a call may change.
pub(crate) fn is_variable(op: Op<'_>) -> bool {
    matches!(op.name(), "memref.global" | "llvm.mlir.global") && !op.has_attr("constant")
}

/// LangRef, "Linkage Types": the linker may put another module's definition in its place.
pub(crate) fn is_interposable(op: Op<'_>) -> bool {
    op.name() == "llvm.mlir.global" && linkage(op) == Some("weak")
}

fn belongs_to_kernel(space: &Attr) -> bool {
    space
        .as_i64()
        .is_some_and(|number| KERNEL_SPACES.contains(&number))
        || matches!(space.keyword(), Some("workgroup" | "private"))
}
