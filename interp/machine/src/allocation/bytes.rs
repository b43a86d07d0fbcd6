//! Numbers in bytes, with lengths that the compiler knows.

/// At most 8 bytes, as a little-endian number. Arrays, unlike slices, are copied with no call even
/// before inlining.
#[inline(always)]
pub fn word_of<const N: usize>(bytes: &[u8; N]) -> u64 {
    let mut word = [0; 8];
    if let Some(low) = word.first_chunk_mut() {
        *low = *bytes;
    }
    u64::from_le_bytes(word)
}

#[inline(always)]
pub fn bytes_of<const N: usize>(word: u64) -> [u8; N] {
    word.to_le_bytes().first_chunk().map_or([0; N], |low| *low)
}

#[inline(always)]
pub(crate) fn chunk<const N: usize, T>(plane: &[T], at: usize) -> Option<&[T; N]> {
    plane.get(at..at + N)?.first_chunk()
}

#[inline(always)]
pub(crate) fn chunk_mut<const N: usize, T>(plane: &mut [T], at: usize) -> Option<&mut [T; N]> {
    plane.get_mut(at..at + N)?.first_chunk_mut()
}
