//! What a kernel holds only while it is being lowered to LLVM: `nvg` ops, and casts to the types
//! that it had.

use mliri_ir::{Type, TypeKind};
use mliri_kit::conversion::convert;
use mliri_kit::grid::define_coordinate;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Atomic, Coordinate};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::atomics::atomic;
use crate::accumulators;
use crate::attributes::setting;
use crate::hardware::groups::{self, Queue};
use crate::hardware::matrix::{Entry, Product, pack, unpack};
use crate::hardware::wgmma::{self, Descriptor, Left};
use crate::operands::{optional_unsigned, pointer, unsigned};

pub(super) fn register(ops: &mut Ops) {
    // Despite its name, this is the block's rank in its cluster.
    define_coordinate(ops, "nvg.cluster_id", Coordinate::Rank, |_| Some(0));
    for name in ["nvg.warp_id", "ttg.warp_id"] {
        define_coordinate(ops, name, Coordinate::Warp, |_| Some(0));
    }
    ops.define("nvg.wgmma", Wgmma::prepare, Wgmma::run)
        .monitored_by(&accumulators::MONITOR);
    ops.define(
        "nvg.wgmma_wait_group",
        |op| {
            Ok((
                op.named("input")?,
                setting(op, "pendings").unwrap_or(0) as u64,
            ))
        },
        |&(input, pending), cx| {
            groups::wait(cx, Queue::Wgmma, pending);
            Flow::result(cx.consume(input)?)
        },
    );
    ops.define("nvg.ld_acquire", AtomicLoad::prepare, AtomicLoad::run);
}

/// An atomic load, whose result is undefined if its mask is false.
struct AtomicLoad {
    address: Operand,
    mask: Option<Operand>,
    atomic: Atomic,
}

impl AtomicLoad {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            address: op.named("addr")?,
            mask: op.optional("mask")?,
            atomic: atomic(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let ty = cx.result_type(0);
        if optional_unsigned(cx, self.mask, "the mask")? == Some(0) {
            return Flow::result(Value::filled(ty, Fill::Undef, cx.layout())?);
        }
        Flow::result(cx.atomic_load(pointer(cx, self.address)?, ty, self.atomic)?)
    }
}

/// `wgmma.mma_async`, where A is either a descriptor or registers.
struct Wgmma {
    product: Product,
    a: Operand,
    b: Operand,
    uses_c: Operand,
    c: Option<Operand>,
    is_a_transposed: bool,
    is_b_transposed: bool,
}

impl Wgmma {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        /// The cases of `WGMMAEltType` and of `WGMMALayout`, by number.
        const TYPES: [&str; 8] = ["s8", "s32", "e4m3", "e5m2", "f16", "bf16", "tf32", "f32"];
        const BY_ROWS: usize = 0;
        const BY_COLUMNS: usize = 1;
        let number = |name| setting(op, name).unwrap_or(0).clamp(0, 1 << 16) as usize;
        let entry = |name| {
            Entry::from_name(TYPES[number(name)])
                .ok_or_else(|| Stop::invalid("an unknown element type"))
        };
        let shape = ["m", "n", "k"].map(number);
        let product = Product::new(
            shape,
            entry("eltTypeA")?,
            entry("eltTypeB")?,
            entry("eltTypeC")?,
        );
        let can_transpose = product.a.width() == 16;
        let [a, b, uses_c] = op.all_named(["opA", "opB", "useC"])?;
        Ok(Self {
            product,
            a,
            b,
            uses_c,
            c: op.optional("opC")?,
            is_a_transposed: can_transpose && number("layoutA") != BY_ROWS,
            is_b_transposed: can_transpose && number("layoutB") != BY_COLUMNS,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let a = match cx.read(self.a)? {
            bits @ Value::Number(_) => {
                let bits = bits.to_u64("the descriptor")?;
                Left::Shared(Descriptor::decode(cx, bits, self.is_a_transposed)?)
            }
            registers => Left::Registers(unpack(&[registers], self.product.a.width())?),
        };
        let b = unsigned(cx, self.b, "the descriptor")?;
        let b = Descriptor::decode(cx, b, self.is_b_transposed)?;
        let uses_c = cx.read(self.uses_c)?.to_bool("whether to add")?;
        let sums = match self.c {
            Some(c) if uses_c => Some(unpack(&[cx.read(c)?], self.product.c.width())?),
            _ => None,
        };
        wgmma::multiply(cx, self.product, a, b, sums, |cx, sums: Vec<_>| {
            Flow::result(pack(&sums, cx.result_type(0))?)
        })
    }
}

/// One thread's part of a value whose type is Triton's.
struct Part(Value);

fn is_of_triton(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Tensor {
            encoding: Some(layout),
            ..
        } => layout
            .as_dialect()
            .is_some_and(|attr| attr.name.starts_with("ttg.")),
        TypeKind::Dialect(item) => item.name.starts_with("ttg.") || item.name.starts_with("tt."),
        _ => false,
    }
}

/// Whether just one of the two types is Triton's.
fn is_lowering(from: &Type, to: &Type) -> bool {
    is_of_triton(from) != is_of_triton(to)
}

/// Runs the `unrealized_conversion_cast`, if it is between such types.
pub(crate) fn claim_cast(cx: &mut OpContext<'_>) -> Option<Step> {
    match cx.prepared(|op| Ok(LoweringCast::prepare(op))) {
        Ok(cast) => Some(cast.as_ref()?.run(cx)),
        Err(stop) => Some(Err(stop)),
    }
}

/// Casts each operand to the result at its position.
struct LoweringCast {
    inputs: Operands,
}

impl LoweringCast {
    fn prepare(op: OpView<'_>) -> Option<Self> {
        let inputs = op.all_operands();
        let mut pairs = op.operands().zip(op.results());
        let lowers = pairs.any(|(from, to)| is_lowering(from.ty(), to.ty()));
        (lowers && inputs.len() == op.results().len()).then_some(Self { inputs })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut results = Values::new();
        for (input, result) in self.inputs.iter().zip(cx.op().results()) {
            let value = cx.read(input)?;
            let from = cx.type_of(input);
            let to = result.ty();
            let converted = if is_lowering(from, to) {
                cast(&value, from, to)
            } else {
                convert(cx, &value, from, to)?
            };
            let unknown = || Stop::unsupported(format!("a conversion from ({from}) to ({to})"));
            results.push(converted.ok_or_else(unknown)?);
        }
        Ok(Flow::Next(results))
    }
}

/// A part can only be cast back.
fn cast(value: &Value, from: &Type, to: &Type) -> Option<Value> {
    if from.is_address() && to.is_address() {
        Some(value.clone())
    } else if is_of_triton(to) {
        Some(Value::from_opaque(Part(value.clone())))
    } else {
        value.opaque::<Part>().ok().map(|part| part.0.clone())
    }
}
