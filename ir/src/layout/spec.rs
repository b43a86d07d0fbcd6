//! A target's alignment rules, from an LLVM data layout string or a `#dlti.dl_spec`.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::module::Op;
use crate::uniqued::{Attr, AttrKind, Parameter};

#[derive(Clone, Copy)]
pub(super) struct PointerSpec {
    pub width: u32,
    pub align: u64,
    pub index_width: u32,
}

/// Widths are in bits and alignments in bytes. Preferred alignments are left out: no program may
/// rely on them.
pub(super) struct Spec {
    integers: BTreeMap<u32, u64>,
    floats: BTreeMap<u32, u64>,
    vectors: BTreeMap<u128, u64>,
    default_pointer: PointerSpec,
    pointers: BTreeMap<u32, PointerSpec>,
    pub aggregate_align: u64,
}

impl Spec {
    /// What a data layout string overrides. The floats and vectors that LangRef lists are naturally
    /// aligned.
    fn llvm_default() -> Self {
        Self {
            integers: [(8, 1), (16, 2), (32, 4), (64, 4)].into(),
            floats: BTreeMap::new(),
            vectors: BTreeMap::new(),
            default_pointer: PointerSpec {
                width: 64,
                align: 8,
                index_width: 64,
            },
            pointers: BTreeMap::new(),
            aggregate_align: 1,
        }
    }

    pub(super) fn x86_64() -> Self {
        let mut spec = Self::llvm_default();
        let narrow = PointerSpec {
            width: 32,
            align: 4,
            index_width: 32,
        };
        spec.integers.extend([(64, 8), (128, 16)]);
        spec.pointers.extend([(270, narrow), (271, narrow)]);
        spec
    }

    /// `None` if `op` says nothing about how types lie in memory.
    pub(super) fn declared_by(op: Op<'_>) -> Result<Option<Self>, Error> {
        let from_dlti = op
            .attr("dlti.dl_spec")
            .map(dlti_specifications)
            .transpose()?
            .unwrap_or_default();
        // Translation to LLVM IR prefers the string too.
        let specifications: Vec<&str> = match op.attr("llvm.data_layout").and_then(Attr::as_str) {
            Some(text) if !text.is_empty() => text.split('-').collect(),
            _ => from_dlti.iter().map(String::as_str).collect(),
        };
        let mut spec = Self::llvm_default();
        for &specification in &specifications {
            if specification == "E" {
                return Err(big_endian());
            }
            let malformed = || {
                Error::invalid(format!(
                    "malformed data layout specification `{specification}`"
                ))
            };
            spec.apply(specification).ok_or_else(malformed)?;
        }
        Ok((!specifications.is_empty()).then_some(spec))
    }

    fn apply(&mut self, specification: &str) -> Option<()> {
        let (letter, rest) = specification.split_at_checked(1)?;
        let fields: Vec<&str> = rest.split(':').collect();
        let width = |field: usize| {
            fields
                .get(field)?
                .parse::<u32>()
                .ok()
                .filter(|bits| (1..1 << 24).contains(bits))
        };
        let align = |field: usize| {
            width(field)
                .filter(|&bits| bits >= 8 && bits.is_power_of_two())
                .map(|bits| u64::from(bits / 8))
        };
        match letter {
            "i" => _ = self.integers.insert(width(0)?, align(1)?),
            "f" => _ = self.floats.insert(width(0)?, align(1)?),
            "v" => _ = self.vectors.insert(width(0)?.into(), align(1)?),
            "a" => {
                self.aggregate_align = if fields.get(1) == Some(&"0") {
                    1
                } else {
                    align(1)?
                }
            }
            "p" => {
                let index_width = width(if fields.len() > 4 { 4 } else { 1 })?;
                let pointer = PointerSpec {
                    width: width(1)?,
                    align: align(2)?,
                    index_width,
                };
                if pointer.index_width > pointer.width {
                    return None;
                }
                match fields[0].trim_start_matches(['u', 'e']).split('(').next()? {
                    "" | "0" => self.default_pointer = pointer,
                    space => _ = self.pointers.insert(space.parse().ok()?, pointer),
                }
            }
            "e" | "m" | "n" | "s" | "A" | "F" | "G" | "P" | "S" => {}
            _ => return None,
        }
        Some(())
    }

    pub(super) fn pointer(&self, space: u32) -> PointerSpec {
        *self.pointers.get(&space).unwrap_or(&self.default_pointer)
    }

    /// That of the narrowest listed integer that is wide enough, else of the widest.
    pub(super) fn integer_align(&self, width: u32) -> u64 {
        self.integers
            .range(width..)
            .next()
            .or_else(|| self.integers.last_key_value())
            .map_or(1, |(_, &align)| align)
    }

    pub(super) fn float_align(&self, width: u32) -> u64 {
        self.floats
            .get(&width)
            .copied()
            .unwrap_or_else(|| natural_align(width.into()))
    }

    pub(super) fn vector_align(&self, bits: u128) -> u64 {
        self.vectors
            .get(&bits)
            .copied()
            .unwrap_or_else(|| natural_align(bits))
    }
}

fn natural_align(bits: u128) -> u64 {
    u64::try_from(bits.div_ceil(8).next_power_of_two()).unwrap_or(1 << 63)
}

fn big_endian() -> Error {
    Error::unsupported(
        "the module's data layout is big-endian, and only little-endian targets are supported",
    )
}

/// The entries of a `#dlti.dl_spec` that concern types, spelled as in a data layout string.
fn dlti_specifications(spec: &Attr) -> Result<Vec<String>, Error> {
    let malformed = || Error::invalid(format!("malformed data layout `{spec}`"));
    let mut specifications = Vec::new();
    for parameter in &spec.as_dialect().ok_or_else(malformed)?.parameters {
        let (key, value) = dlti_entry(parameter).ok_or_else(malformed)?;
        if key == "dlti.endianness" && value.as_str() == Some("big") {
            return Err(big_endian());
        }
        if key == "index" && value.as_u64() != Some(64) {
            return Err(Error::unsupported(format!(
                "the module sets `index = {value}`, and only 64 bits are supported"
            )));
        }
        if let Some(head) = specification_head(&key) {
            let fields = dense_fields(value).ok_or_else(malformed)?;
            specifications.push(
                fields
                    .iter()
                    .fold(head, |text, field| format!("{text}:{field}")),
            );
        }
    }
    Ok(specifications)
}

/// `key = value`, or `#dlti.dl_entry<key, value>` as MLIR 19 has it.
fn dlti_entry(parameter: &Parameter) -> Option<(String, &Attr)> {
    if let Some(key) = &parameter.key {
        return Some((key.trim_matches('"').to_owned(), &parameter.value));
    }
    let [key, value] = &parameter.value.as_dialect()?.parameters[..] else {
        return None;
    };
    Some((
        key.value
            .as_str()
            .map_or_else(|| key.value.to_string(), str::to_owned),
        &value.value,
    ))
}

/// `i64` for `i64`, `f16` for `bf16`, `p3` for `!llvm.ptr<3>`; `None` for a key that LLVM has no
/// letter for.
fn specification_head(key: &str) -> Option<String> {
    if let Some(space) = key.strip_prefix("!llvm.ptr") {
        return Some(format!("p{}", space.trim_matches(['<', '>'])));
    }
    let scalar = key.strip_prefix(['s', 'u', 'b']).unwrap_or(key);
    scalar
        .strip_prefix(['i', 'f'])?
        .parse::<u32>()
        .is_ok()
        .then(|| scalar.to_owned())
}

fn dense_fields(value: &Attr) -> Option<Vec<u64>> {
    let AttrKind::Dense(dense) = value.kind() else {
        return None;
    };
    let count = dense
        .ty
        .static_shape()?
        .iter()
        .try_fold(1u64, |count, &extent| count.checked_mul(extent))?;
    let size = dense.ty.lane().bit_width()?.div_ceil(8) as usize;
    let field = |bytes: &[u8]| {
        bytes
            .iter()
            .rev()
            .fold(0, |field, &byte| field << 8 | u64::from(byte))
    };
    (count <= 4 && size > 0).then(|| {
        dense
            .bytes
            .chunks(size)
            .map(field)
            .cycle()
            .take(count as usize)
            .collect()
    })
}
