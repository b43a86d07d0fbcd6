//! Matrix products of a warpgroup.

use mliri_ir::Type;
use mliri_kit::shape::element_type;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext};
use mliri_semantics::{Env, Number};

use super::reference::{MAX_ELEMENTS, MemRefOperand};
use super::warpgroup::{Barriers, Uniform, define_once, share};
use crate::accumulators;
use crate::hardware::factors::{Factors, ScaleValues};
use crate::hardware::groups::{self, Accesses, Queue};
use crate::hardware::matrix::{Entry, Product};
use crate::hardware::sparsity::Steps;
use crate::hardware::{proxy, require_shared};

/// One instruction takes this many bits of each row of A, and rounds its sums.
const STEP_BITS: u32 = 256;
/// A matrix descriptor drops the low four bits of an address.
const DESCRIPTOR_ALIGNMENT: u64 = 16;

pub(super) fn register(ops: &mut Ops) {
    define_once(
        ops,
        "mosaic_gpu.wgmma",
        Barriers::None,
        Multiply::prepare,
        Multiply::asynchronously,
        |cx, (sums, accesses)| {
            groups::add(cx, Queue::Wgmma, accesses);
            Flow::result(sums.clone())
        },
    )
    .monitored_by(&accumulators::MONITOR);
    define_once(
        ops,
        "mosaic_gpu.mma",
        Barriers::None,
        Multiply::prepare,
        Multiply::in_registers,
        share,
    );
}

pub(super) fn entry(matrix: &Type) -> Result<Entry> {
    let entry = Entry::of(element_type(matrix)?).filter(|entry| entry.width().is_power_of_two());
    entry.ok_or_else(|| Stop::unsupported(format!("a product of a {matrix}")))
}

/// A matrix that is either a vector or a memref in shared memory.
struct Factor {
    matrix: MemRefOperand,
    entry: Entry,
}

impl Factor {
    fn prepare(op: OpView<'_>, name: &str) -> Result<Self> {
        let matrix = MemRefOperand::prepare(op, name)?;
        let entry = entry(op.type_of(matrix.operand))?.as_factor();
        Ok(Self { matrix, entry })
    }

    fn read(&self, cx: &mut OpContext<'_>, operands: Uniform<'_>) -> Result<Tensor> {
        if let Value::Tensor(registers) = &operands[self.matrix.operand] {
            return Ok(Tensor::clone(registers));
        }
        let shared = self.matrix.among(cx, operands)?;
        require_shared(
            cx,
            shared.start(),
            DESCRIPTOR_ALIGNMENT,
            "the address of a factor",
        )?;
        shared.read(cx)
    }
}

/// `sums + a × b`.
struct Multiply {
    a: Factor,
    b: Factor,
    sums: Operand,
    sum_entry: Entry,
}

impl Multiply {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let sums = op.named("sums")?;
        Ok(Self {
            a: Factor::prepare(op, "a")?,
            b: Factor::prepare(op, "b")?,
            sums,
            sum_entry: entry(op.type_of(sums))?,
        })
    }

    fn read_factors(&self, cx: &mut OpContext<'_>, operands: Uniform<'_>) -> Result<[Tensor; 2]> {
        Ok([self.a.read(cx, operands)?, self.b.read(cx, operands)?])
    }

    /// `wgmma` reads shared memory through the async proxy.
    fn asynchronously(
        &self,
        cx: &mut OpContext<'_>,
        operands: Uniform<'_>,
    ) -> Result<(Value, Accesses)> {
        let (factors, reads) = proxy::asynchronously(cx, |cx| self.read_factors(cx, operands))?;
        let sums = self.compute(operands[self.sums].tensor()?, &factors, &mut cx.env)?;
        Ok((sums, Accesses::reading(reads)))
    }

    fn in_registers(&self, cx: &mut OpContext<'_>, operands: Uniform<'_>) -> Result<Value> {
        let factors = self.read_factors(cx, operands)?;
        self.compute(operands[self.sums].tensor()?, &factors, &mut cx.env)
    }

    fn compute(&self, sums: &Tensor, [a, b]: &[Tensor; 2], env: &mut Env) -> Result<Value> {
        let entries = [self.a.entry, self.b.entry, self.sum_entry];
        accumulate(entries, [a, b, sums], &Companions::default(), env).map(Value::from)
    }
}

/// What a product on Blackwell may have beside its factors, for all its instructions together.
#[derive(Default)]
pub(super) struct Companions {
    pub scales: Option<ScaleValues>,
    /// The metadata of a sparse `a`, in row-major order.
    pub codes: Option<Vec<Number>>,
}

/// `sums + a × b`, whose entries have these types.
pub(super) fn accumulate(
    [of_a, of_b, of_sums]: [Entry; 3],
    [a, b, sums]: [&Tensor; 3],
    companions: &Companions,
    env: &mut Env,
) -> Result<Tensor> {
    if [sums, a, b]
        .iter()
        .any(|matrix| matrix.len() > MAX_ELEMENTS as usize)
    {
        return Err(Stop::limit(format!(
            "a matrix of more than {MAX_ELEMENTS} elements"
        )));
    }
    let (&[rows, depth], &[_, columns]) = (a.shape(), b.shape()) else {
        return Err(Stop::invalid("the factors of a product must be matrices"));
    };
    // Each stored entry of a sparse factor stands for two.
    let spread = if companions.codes.is_some() { 2 } else { 1 };
    if b.shape()[0] != spread * depth || sums.shape() != [rows, columns] {
        return Err(Stop::invalid(
            "the shapes of the factors and the sums disagree",
        ));
    }
    let mut entries = numbers(sums, 0..sums.len())?;
    let terms_per_step = (STEP_BITS / of_a.width()) as usize;
    let step_count = depth.div_ceil(terms_per_step);
    for step in 0..step_count {
        let terms = step * terms_per_step..depth.min((step + 1) * terms_per_step);
        let terms_of_b = spread * terms.start..spread * terms.end;
        let row = |row: usize| terms.clone().map(move |k| row * depth + k);
        let column = |column: usize| terms_of_b.clone().map(move |k| k * columns + column);
        let product = Product::new([rows, columns, terms_of_b.len()], of_a, of_b, of_sums);
        let share = |all: &[Number], lines: usize| share_of_step(all, lines, step, step_count);
        let scales = match &companions.scales {
            Some(all) => Some(ScaleValues {
                of_a: share(&all.of_a, rows)?,
                of_b: share(&all.of_b, columns)?,
                format: all.format,
            }),
            None => None,
        };
        let steps = match &companions.codes {
            Some(all) => Some(Steps::decode(
                &share(all, rows)?,
                of_a.width(),
                product.k,
                false,
            )?),
            None => None,
        };
        let factors = Factors {
            a: &numbers(a, (0..rows).flat_map(row))?,
            b: &numbers(b, (0..columns).flat_map(column))?,
            scales,
            steps,
        };
        entries = factors.multiply(product, Some(&entries), env);
    }
    let entry_at = |position: usize| Ok(entries[position].clone().into());
    Tensor::from_fn(sums.shape(), entry_at)
}

/// The part of each line of scales or codes that one instruction takes.
fn share_of_step(all: &[Number], lines: usize, step: usize, count: usize) -> Result<Vec<Number>> {
    if all.is_empty() || !all.len().is_multiple_of(lines * count) {
        return Err(Stop::invalid(
            "the scales or the metadata do not suit the factors",
        ));
    }
    let shares = all.chunks(all.len() / lines / count);
    Ok(shares
        .skip(step)
        .step_by(count)
        .flatten()
        .cloned()
        .collect())
}

fn numbers(matrix: &Tensor, positions: impl Iterator<Item = usize>) -> Result<Vec<Number>> {
    positions
        .map(|position| matrix.get(position).number().cloned())
        .collect()
}
