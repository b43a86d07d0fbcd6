//! The globals that code outside the module could read after a call.

use mliri_interp::{Program, Shape, static_shape};
use mliri_ir::{Attr, Op, Type, TypeKind};

use super::convention::Buffer;
use super::leaves::{self, Leaf};
use mliri_interp::invocation::types::{memref_at, memref_type};

/// Every run reads all of a global, so a larger one is not compared.
const MAX_SCALARS: usize = 1 << 20;

/// A global as an array, which is what lowering makes of a memref.
pub(crate) struct Global<'p> {
    pub name: &'p str,
    shape: Shape,
    /// The leaves of one element.
    pub pattern: Vec<Leaf>,
    pub buffer: Buffer,
}

impl<'p> Global<'p> {
    /// Those beside the function.
    pub fn all(program: &'p Program, function: Op<'p>) -> impl Iterator<Item = Self> {
        function
            .block()
            .into_iter()
            .flat_map(|block| block.ops())
            .filter_map(|op| Self::of(program, op))
    }

    /// What a pointer in a global points at may be laid out anew, so such a global is left out.
    fn of(program: &'p Program, op: Op<'p>) -> Option<Self> {
        let mut element = visible_type(op)?;
        let mut shape = Shape::new();
        while let TypeKind::MemRef { element: inner, .. } | TypeKind::Array { element: inner, .. } =
            element.kind()
        {
            shape.extend(static_shape(element, program.layout())?);
            element = inner;
        }
        let pattern = leaves::of_type(element, program.layout())
            .ok()
            .filter(|own| !own.contains(&Leaf::Pointer))?;
        let ty = memref_type(
            Some(shape.iter().map(|&extent| Some(extent as i64)).collect()),
            element.clone(),
        );
        let buffer = Buffer {
            memref: memref_at(program.address_of(op).ok()?, &shape),
            ty,
        };
        Some(Self {
            name: op.symbol_name()?,
            shape,
            pattern,
            buffer,
        })
        .filter(|global| (1..=MAX_SCALARS).contains(&global.scalar_count()))
    }

    pub fn scalar_count(&self) -> usize {
        leaves::count(&self.shape).saturating_mul(self.pattern.len())
    }

    /// Whether `later`, of a later stage, holds the same scalars in the same order.
    pub fn became(&self, later: &Self) -> bool {
        self.shape == later.shape && leaves::are_alike(&self.pattern, &later.pattern)
    }
}

/// The type of a variable that the op defines for other modules to see. A pass may do as it likes
/// with a private one, and one in another address space may be gone when a kernel ends.
fn visible_type(op: Op<'_>) -> Option<&Type> {
    let ty = match op.name() {
        "memref.global" if op.has_attr("initial_value") => {
            let is_plain = |ty: &&Type| {
                matches!(
                    ty.kind(),
                    TypeKind::MemRef {
                        layout: None,
                        space: None,
                        ..
                    }
                )
            };
            op.attr("type")?.as_type().filter(is_plain)
        }
        "llvm.mlir.global" if op.has_attr("value") || op.region(0).entry().is_some() => {
            let is_linked = matches!(
                op.attr("linkage").and_then(Attr::keyword),
                None | Some("external" | "common")
            );
            let is_plain = op.attr("addr_space").and_then(Attr::as_i64).unwrap_or(0) == 0
                && !op.has_attr("thread_local_");
            op.attr("global_type")?
                .as_type()
                .filter(|_| is_linked && is_plain)
        }
        _ => None,
    };
    ty.filter(|_| !op.has_attr("constant") && !super::is_private(op))
}
