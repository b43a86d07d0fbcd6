//! The values of flags and commands that are more than one number: sizes, coordinates and bytes.

use mliri_interp::ThreadPlace;

/// One to three numbers with commas between them. Those that are left out are `default`.
fn three_axes(text: &str, default: u32) -> Option<[u32; 3]> {
    let mut axes = [default; 3];
    for (axis, number) in text.split(',').enumerate() {
        *axes.get_mut(axis)? = number.trim().parse().ok()?;
    }
    Some(axes)
}

/// `4`, `16,16` or `8,4,2`.
pub(crate) fn sizes(text: &str) -> Result<[u32; 3], &'static str> {
    three_axes(text, 1)
        .filter(|sizes| !sizes.contains(&0))
        .ok_or("expected one to three positive numbers, such as 4 or 16,16")
}

/// Where a thread or a block is.
#[derive(Clone, Copy)]
pub(crate) struct Coordinates {
    pub axes: [u32; 3],
    /// A single number counts the threads of a block in order, across all axes.
    is_single: bool,
}

impl Coordinates {
    /// Whether they are those of this thread, in whichever block.
    pub(crate) fn select(&self, thread: &ThreadPlace) -> bool {
        if self.is_single {
            self.axes[0] == thread.index
        } else {
            self.axes == thread.coordinates
        }
    }
}

/// `5`, `0,1` or `(0, 1, 2)`.
pub(crate) fn coordinates(text: &str) -> Result<Coordinates, &'static str> {
    let axes = three_axes(text.trim_matches(['(', ')']), 0);
    Ok(Coordinates {
        axes: axes.ok_or("expected one to three numbers, such as 5 or 0,1")?,
        is_single: !text.contains(','),
    })
}

/// `4096`, `64K`, `8GiB`: every suffix is a power of 1024.
pub(crate) fn byte_count(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "expected a size such as 1048576, 512M or 8G";
    let digits_end = text.find(|next: char| !next.is_ascii_digit());
    let (digits, unit) = text.split_at(digits_end.unwrap_or(text.len()));
    let unit_bytes: u64 = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => 1,
        "K" | "KB" | "KIB" => 1 << 10,
        "M" | "MB" | "MIB" => 1 << 20,
        "G" | "GB" | "GIB" => 1 << 30,
        "T" | "TB" | "TIB" => 1 << 40,
        _ => return Err(EXPECTED),
    };
    let count: u64 = digits.parse().map_err(|_| EXPECTED)?;
    count.checked_mul(unit_bytes).ok_or(EXPECTED)
}
