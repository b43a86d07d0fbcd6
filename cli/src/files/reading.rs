//! Reading a whole input, which may be compressed, within a limit on its size.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::{display_name, held};
use crate::diagnostic::Diagnostic;
use crate::report::{Outcome, Report};

const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];

/// The contents of a file, of at most `limit` bytes; `-` is standard input.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Report> {
    let name = display_name(path);
    let (outcome, message) = match read_within(path, limit) {
        Ok(Some(bytes)) => return Ok(bytes),
        Ok(None) => (
            Outcome::Limit,
            format!("{name} has more than {limit} bytes"),
        ),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            (Outcome::Limit, format!("cannot read {name}: {error}"))
        }
        Err(error) => (Outcome::Invalid, format!("cannot read {name}: {error}")),
    };
    Err(Report::failure(outcome, Diagnostic::new(message)))
}

/// As [`read`], but gives `None` if there are more than `limit` bytes.
pub(crate) fn read_within(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let stored = if path == "-" {
        collect(io::stdin(), 0, limit)?
    } else if let Some(bytes) = held::contents(path) {
        (bytes.len() as u64 <= limit).then_some(bytes)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        collect(file, size, limit)?
    };
    match stored {
        Some(bytes) if bytes.starts_with(&GZIP_MAGIC) => decompress(&bytes, limit),
        plain => Ok(plain),
    }
}

fn decompress(compressed: &[u8], limit: u64) -> io::Result<Option<Vec<u8>>> {
    // A first pass only counts, so that a small file cannot take much memory and then be refused.
    let mut counted = MultiGzDecoder::new(compressed).take(limit.saturating_add(1));
    let size = io::copy(&mut counted, &mut io::sink()).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => io::Error::other("its gzip data is truncated"),
        _ => io::Error::other(format!("its gzip data is damaged ({error})")),
    })?;
    collect(MultiGzDecoder::new(compressed), size, limit)
}

/// Reads to the end, or gives `None` past `limit`. A pipe holds more than its `known_size`.
fn collect(reader: impl Read, known_size: u64, limit: u64) -> io::Result<Option<Vec<u8>>> {
    if known_size > limit {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(known_size as usize)?;
    let mut within_limit = reader.take(limit);
    within_limit.read_to_end(&mut bytes)?;
    let has_more = within_limit.limit() == 0 && within_limit.into_inner().read(&mut [0])? > 0;
    Ok((!has_more).then_some(bytes))
}
