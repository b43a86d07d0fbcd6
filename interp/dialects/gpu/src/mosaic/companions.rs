//! The scales and the sparsity metadata of a `tcgen05_mma`, and the copies that bring them to
//! tensor memory. Each kind has one layout there, which the hardware fixes.

use mliri_kit::shape::element_type;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use super::blackwell::{Issuer, extents_of, read_shared};
use super::products::Companions;
use super::reference::{MemRefOperand, element_width};
use crate::hardware::factors::ScaleValues;
use crate::hardware::sparsity::chunk_length;
use crate::hardware::tcgen05::memory::{Cell, LANES};
use crate::hardware::tcgen05::{self, mma};

/// A copy moves tiles, of which each row fills so many columns.
const TILE_COLUMNS: usize = 4;
const SCALES_PER_CELL: usize = 4;
/// The rows of a tile of scales. Each warp's lanes get a copy.
const SCALE_ROWS: usize = 32;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "mosaic_gpu.async_store_scales_smem_to_tmem",
        |op| CopyOfTiles::prepare(op, [SCALE_ROWS, 16], 8),
        CopyOfTiles::run,
    )
    .partial("tiles of other than 32 rows");
    ops.define(
        "mosaic_gpu.async_store_sparse_metadata_smem_to_tmem",
        |op| CopyOfTiles::prepare(op, [LANES as usize, 64], 2),
        CopyOfTiles::run,
    );
}

fn first_cell(cx: &OpContext<'_>, operand: Operand, rank: u32) -> Result<Cell> {
    let view = cx.read(operand)?;
    let memref = view.memref()?;
    if memref.offset != 0 {
        return Err(Stop::unsupported("a part of the scales or of the metadata"));
    }
    Ok(Cell::at(rank, memref.base.address()))
}

/// Copies a grid of tiles, by lines and by depth. In tensor memory the lines run fastest.
struct CopyOfTiles {
    source: MemRefOperand,
    target: Operand,
    issuer: Issuer,
}

impl CopyOfTiles {
    fn prepare(op: OpView<'_>, tile: [usize; 2], width: u32) -> Result<Self> {
        let source = MemRefOperand::prepare(op, "source")?;
        let ty = op.type_of(source.operand);
        if extents_of(ty).get(2..) != Some(&tile) || element_width(ty)? != width {
            return Err(Stop::unsupported(format!("`{}` of a {ty}", op.name())));
        }
        Ok(Self {
            source,
            target: op.named("target")?,
            issuer: Issuer::prepare(op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if self.issuer.is_running(cx)? {
            let mut ranks = self.issuer.blocks.ranks(cx)?;
            tcgen05::issue(cx, tcgen05::Class::Copy, |cx| {
                ranks.try_for_each(|rank| self.copy(cx, rank))
            })?;
        }
        Flow::done()
    }

    fn copy(&self, cx: &mut OpContext<'_>, rank: u32) -> Result<()> {
        let first = first_cell(cx, self.target, rank)?;
        let elements = read_shared(cx, &self.source, rank)?;
        let &[by_lines, by_depth, rows, row_length] = elements.shape() else {
            return Err(Stop::invalid("the source is no grid of tiles"));
        };
        let per_cell = row_length / TILE_COLUMNS;
        for tile in 0..by_lines * by_depth {
            let column = TILE_COLUMNS * (tile % by_depth * by_lines + tile / by_depth);
            for lane in 0..LANES as usize {
                let start = (tile * rows + lane % rows) * row_length;
                let mut cells = vec![Number::zero(0); TILE_COLUMNS];
                for index in 0..row_length {
                    let cell = &mut cells[index / per_cell];
                    *cell = cell.concat(elements.get(start + index).number()?);
                }
                first.moved(lane, column).store(cx, &cells)?;
            }
        }
        Ok(())
    }
}

/// The operands of a product that hold its [`Companions`].
pub(super) struct CompanionOperands {
    scales: Option<([Operand; 2], Format)>,
    metadata: Option<Operand>,
    /// The extents of the stored A.
    a: [usize; 2],
    width_of_a: u32,
}

impl CompanionOperands {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let type_of_a = op.type_of(op.named("a")?);
        let width_of_a = element_width(type_of_a)?;
        let Ok(a) = <[usize; 2]>::try_from(extents_of(type_of_a)) else {
            return Err(Stop::invalid("the factors of a product must be matrices"));
        };
        let metadata = op.optional("metadata")?;
        let scales = match [op.optional("a_scale")?, op.optional("b_scale")?] {
            [Some(of_a), Some(of_b)] => match element_type(op.type_of(of_a))?.float_format() {
                Some(format) if format.width() == 8 => Some(([of_a, of_b], format)),
                _ => return Err(Stop::invalid("scales must be floats of 8 bits")),
            },
            [None, None] => None,
            _ => return Err(Stop::invalid("a product needs both scales or neither")),
        };
        let has_any = scales.is_some() || metadata.is_some();
        if (has_any && a[0] != LANES as usize) || (metadata.is_some() && width_of_a > 16) {
            return Err(Stop::unsupported(
                "a `tcgen05_mma` that is sparse on tf32, or scaled or sparse with other than 128 rows",
            ));
        }
        Ok(Self {
            scales,
            metadata,
            a,
            width_of_a,
        })
    }

    /// Those of the block `rank`, where B has so many columns.
    pub fn read(&self, cx: &mut OpContext<'_>, rank: u32, columns: usize) -> Result<Companions> {
        let [rows, stored_depth] = self.a;
        let mut companions = Companions::default();
        if let Some(([of_a, of_b], format)) = self.scales {
            companions.scales = Some(ScaleValues {
                of_a: read_scales(cx, of_a, rank, rows)?,
                of_b: read_scales(cx, of_b, rank, columns)?,
                format,
            });
        }
        if let Some(metadata) = self.metadata {
            let first = first_cell(cx, metadata, rank)?;
            let chunks = 2 * stored_depth / chunk_length(self.width_of_a);
            companions.codes = Some(mma::read_metadata(cx, first, chunks, self.width_of_a)?);
        }
        Ok(companions)
    }
}

/// The scales of the first lines of a factor, in row-major order.
fn read_scales(
    cx: &mut OpContext<'_>,
    operand: Operand,
    rank: u32,
    lines: usize,
) -> Result<Vec<Number>> {
    let first = first_cell(cx, operand, rank)?;
    let [padded_lines, per_line] = extents_of(cx.type_of(operand))[..] else {
        return Err(Stop::invalid("scales must be a matrix"));
    };
    let mut scales = Vec::new();
    for line in 0..lines {
        for index in 0..per_line {
            let column = index / SCALES_PER_CELL * (padded_lines / SCALE_ROWS) + line / SCALE_ROWS;
            let cells = first.moved(line % SCALE_ROWS, column).load(cx, 1)?;
            scales.push(cells[0].extract(8 * (index % SCALES_PER_CELL) as u32, 8));
        }
    }
    Ok(scales)
}
