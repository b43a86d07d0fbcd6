//! Numbers, alone and in bulk.

use dashu_int::UBig;
use dashu_int::ops::BitTest;

use super::Text;
use crate::uniqued::{Dense, IntegerSign, Type, TypeKind};

/// Elements that take more bytes than this are printed as one hexadecimal string.
const LIST_LIMIT: usize = 400;

impl Text {
    pub(super) fn number(&mut self, bits: &UBig, ty: &Type) {
        let width = ty.bit_width().unwrap_or(0) as usize;
        let is_negative = width > 0 && bits.bit(width - 1);
        match ty.kind() {
            TypeKind::Integer {
                width: 1,
                sign: IntegerSign::Signless,
            } => self.put(!bits.is_zero()),
            TypeKind::Integer {
                sign: IntegerSign::Unsigned,
                ..
            } => self.put(bits),
            TypeKind::Float(_) => self.float(bits, width),
            _ if is_negative => self.put(format_args!("-{}", (UBig::ONE << width) - bits)),
            _ => self.put(bits),
        }
    }

    fn float(&mut self, bits: &UBig, width: usize) {
        let word = u64::try_from(bits).ok();
        let digits = width.div_ceil(4);
        match word.and_then(|word| decimal_float(word, width)) {
            Some(decimal) => self.put(decimal),
            None => self.put(format_args!("0x{bits:0digits$X}")),
        }
    }

    pub(super) fn dense_array(&mut self, element: &Type, values: &[i64]) {
        self.put("array<");
        self.ty(element);
        let unused_bits = u64::BITS.saturating_sub(element.bit_width().unwrap_or(64));
        let mask = u64::MAX >> unused_bits.min(63);
        let open = if values.is_empty() { "" } else { ": " };
        self.list(open, values, ">", |text, &value| {
            text.number(&(value as u64 & mask).into(), element);
        });
    }

    pub(super) fn dense_elements(&mut self, dense: &Dense) {
        let element = dense.ty.element().unwrap_or(&dense.ty);
        // MLIR's hexadecimal form packs `i1` into bits.
        let is_boolean = element.bit_width() == Some(1);
        if dense.splat {
            self.nested_elements(&dense.bytes, &[], element);
        } else if dense.bytes.len() > LIST_LIMIT && !is_boolean {
            self.hex_string(&[&dense.bytes]);
        } else if !dense.bytes.is_empty() {
            self.nested_elements(
                &dense.bytes,
                &dense.ty.static_shape().unwrap_or_default(),
                element,
            );
        }
    }

    fn nested_elements(&mut self, bytes: &[u8], shape: &[u64], element: &Type) {
        let parts = |count: u64| bytes.chunks((bytes.len() / count.max(1) as usize).max(1));
        match (shape.split_first(), element.kind()) {
            (Some((&extent, inner)), _) => {
                self.list("[", parts(extent), "]", |text, part| {
                    text.nested_elements(part, inner, element)
                });
            }
            (None, TypeKind::Complex(ty)) => self.list("(", parts(2), ")", |text, part| {
                text.nested_elements(part, &[], ty)
            }),
            (None, _) => self.number(&UBig::from_le_bytes(bytes), element),
        }
    }

    pub(super) fn hex_string(&mut self, parts: &[&[u8]]) {
        const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
        self.put("\"0x");
        for byte in parts.iter().copied().flatten().take(self.limit) {
            for digit in [byte >> 4, byte & 15] {
                self.out.push(DIGITS[usize::from(digit)].into());
            }
        }
        self.put('"');
    }
}

/// A finite `f32` or `f64` in decimal, if MLIR, which reads every float as an `f64` first, gets the
/// same bits back.
fn decimal_float(bits: u64, width: usize) -> Option<String> {
    let single = f32::from_bits(bits as u32);
    let double = f64::from_bits(bits);
    let decimal = match width {
        32 if single.is_finite() => format!("{single:?}"),
        64 if double.is_finite() => format!("{double:?}"),
        _ => return None,
    };
    let reads_back = width == 64 || decimal.parse::<f64>().ok()? as f32 == single;
    reads_back.then(|| {
        if decimal.contains('.') {
            decimal
        } else {
            decimal.replace('e', ".0e")
        }
    })
}
