//! The box of elements that a vector covers in its base, and the strips in which they are accessed.

use mliri_kit::shape::{Indices, for_each_index};
use mliri_machine::stop::Result;
use mliri_machine::value::Shape;
use smallvec::SmallVec;

use super::base::Strip;
use super::masking::Enabled;

/// A dimension of the base along which the lanes move.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub axis: usize,
    pub len: usize,
    /// How many of its lanes are accessed; the rest lie past the end of the base.
    pub accessed: usize,
}

/// A box of the base. Its lanes are in the row-major order of its spans.
pub(super) struct Window {
    pub start: Indices,
    pub spans: SmallVec<[Span; 4]>,
    /// A lane that is not enabled takes up no element of its row.
    pub is_compressed: bool,
}

impl Window {
    pub fn shape(&self) -> Shape {
        self.spans.iter().map(|span| span.len).collect()
    }

    /// Visits each run of enabled lanes along the innermost span.
    pub fn for_each_strip(
        &self,
        enabled: &Enabled,
        mut visit: impl FnMut(&Strip<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some((row, outer)) = self.spans.split_last() else {
            let only = Strip {
                start: &self.start,
                axis: None,
                lanes: 0..1,
            };
            return if enabled.contains(0) {
                visit(&only)
            } else {
                Ok(())
            };
        };
        let mut start = self.start.clone();
        let rows: Indices = outer.iter().map(|span| span.accessed as i64).collect();
        for_each_index(&rows, |offsets| {
            let mut row_start = 0;
            for (span, &offset) in outer.iter().zip(offsets) {
                start[span.axis] = self.start[span.axis].saturating_add(offset);
                row_start = row_start * span.len + offset as usize;
            }
            row_start *= row.len;
            let mut next = row_start;
            let mut enabled_count = 0;
            while let Some(lanes) = enabled.next_run(next, row_start + row.accessed) {
                let offset = if self.is_compressed {
                    enabled_count
                } else {
                    lanes.start - row_start
                };
                start[row.axis] = self.start[row.axis].saturating_add(offset as i64);
                next = lanes.end;
                enabled_count += lanes.len();
                visit(&Strip {
                    start: &start,
                    axis: Some(row.axis),
                    lanes,
                })?;
            }
            Ok(())
        })
    }
}
