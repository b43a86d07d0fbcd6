//! A target's alignment rules, from an LLVM data layout string or a `#dlti.dl_spec`.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::module::Op;
use crate::uniqued::{Attr, AttrKind, Parameter};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PointerSpec {
    pub width: u32,
    pub align: u64,
    pub index_width: u32,
}

/// Widths are in bits and alignments in bytes. Preferred alignments are left out: no program may
/// rely on them.
#[derive(PartialEq, Eq)]
pub(super) struct Spec {
    integers: BTreeMap<u32, u64>,
    floats: BTreeMap<u32, u64>,
    vectors: BTreeMap<u128, u64>,
    default_pointer: PointerSpec,
    pointers: BTreeMap<u32, PointerSpec>,
    pub aggregate_align: u64,
    pub is_big_endian: bool,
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
            is_big_endian: false,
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
            spec.apply(specification).map_err(|Malformed| {
                Error::invalid(format!(
                    "malformed data layout specification `{specification}`"
                ))
            })?;
        }
        if !matches!(spec.default_pointer.width, 32 | 64) {
            let width = spec.default_pointer.width;
            let message = format!("the module's pointers have {width} bits, and not 32 or 64");
            return Err(Error::unsupported(message));
        }
        Ok((!specifications.is_empty()).then_some(spec))
    }

    /// Applies one specification of a data layout string, such as `i64:64`.
    fn apply(&mut self, specification: &str) -> Result<(), Malformed> {
        let (letter, rest) = specification.split_at_checked(1).ok_or(Malformed)?;
        let fields = Fields(rest.split(':').collect());
        match letter {
            "i" => _ = self.integers.insert(fields.width(0)?, fields.align(1)?),
            "f" => _ = self.floats.insert(fields.width(0)?, fields.align(1)?),
            "v" => {
                _ = self
                    .vectors
                    .insert(fields.width(0)?.into(), fields.align(1)?)
            }
            "a" if fields.0.get(1) == Some(&"0") => self.aggregate_align = 1,
            "a" => self.aggregate_align = fields.align(1)?,
            "p" => self.apply_pointer(&fields)?,
            "E" => self.is_big_endian = true,
            "e" | "m" | "n" | "s" | "A" | "F" | "G" | "P" | "S" => {}
            _ => return Err(Malformed),
        }
        Ok(())
    }

    /// Applies `p[flags][space][(name)]:width:align[:preferred[:index_width]]`.
    fn apply_pointer(&mut self, fields: &Fields<'_>) -> Result<(), Malformed> {
        let width = fields.width(1)?;
        let has_index_width = fields.0.len() > 4;
        let pointer = PointerSpec {
            width,
            align: fields.align(2)?,
            index_width: if has_index_width {
                fields.width(4)?
            } else {
                width
            },
        };
        if pointer.index_width > pointer.width {
            return Err(Malformed);
        }
        let named_space = fields.0[0].trim_start_matches(['u', 'e']);
        match named_space.split('(').next().unwrap_or_default() {
            "" | "0" => self.default_pointer = pointer,
            space => {
                let space = space.parse().map_err(|_| Malformed)?;
                self.pointers.insert(space, pointer);
            }
        }
        Ok(())
    }

    /// Takes from a device the pointers of each address space that the host says nothing of.
    pub(super) fn adopt_address_spaces(&mut self, device: &Self) {
        for (&space, &pointer) in &device.pointers {
            self.pointers.entry(space).or_insert(pointer);
        }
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

/// A specification of a data layout string is not as LangRef describes it.
struct Malformed;

/// What a specification has after its letter, split at the colons.
struct Fields<'a>(Vec<&'a str>);

impl Fields<'_> {
    fn width(&self, position: usize) -> Result<u32, Malformed> {
        match self.0.get(position).map(|field| field.parse()) {
            Some(Ok(bits)) if (1..1 << 24).contains(&bits) => Ok(bits),
            _ => Err(Malformed),
        }
    }

    /// The field is in bits, and the result in bytes.
    fn align(&self, position: usize) -> Result<u64, Malformed> {
        let bits = self.width(position)?;
        if bits < 8 || !bits.is_power_of_two() {
            return Err(Malformed);
        }
        Ok(u64::from(bits / 8))
    }
}

fn natural_align(bits: u128) -> u64 {
    u64::try_from(bits.div_ceil(8).next_power_of_two()).unwrap_or(1 << 63)
}

/// The width that the op's `#dlti.dl_spec` gives to `index`, if it gives one.
pub(super) fn index_type_width(op: Op<'_>) -> Result<Option<u32>, Error> {
    let spec = op.attr("dlti.dl_spec").and_then(Attr::as_dialect);
    let mut entries = spec
        .into_iter()
        .flat_map(|it| &it.parameters)
        .filter_map(dlti_entry);
    let Some((_, value)) = entries.find(|(key, _)| key == "index") else {
        return Ok(None);
    };
    match value.as_u64() {
        Some(width @ (32 | 64)) => Ok(Some(width as u32)),
        _ => Err(Error::unsupported(format!(
            "the module sets `index = {value}`, and only 32 and 64 bits are supported"
        ))),
    }
}

/// The entries of a `#dlti.dl_spec` that concern types, spelled as in a data layout string.
fn dlti_specifications(spec: &Attr) -> Result<Vec<String>, Error> {
    let malformed = || Error::invalid(format!("malformed data layout `{spec}`"));
    let mut specifications = Vec::new();
    for parameter in &spec.as_dialect().ok_or_else(malformed)?.parameters {
        let (key, value) = dlti_entry(parameter).ok_or_else(malformed)?;
        if key == "dlti.endianness" && value.as_str() == Some("big") {
            specifications.push("E".into());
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
    const MAX_FIELDS: u64 = 4;
    let AttrKind::Dense(dense) = value.kind() else {
        return None;
    };
    let count = dense
        .ty
        .static_shape()?
        .into_iter()
        .try_fold(1, u64::checked_mul)?;
    let size = dense.ty.lane().bit_width()?.div_ceil(8) as usize;
    if count > MAX_FIELDS || size == 0 {
        return None;
    }
    let little_endian = |bytes: &[u8]| {
        bytes
            .iter()
            .rfold(0, |field, &byte| field << 8 | u64::from(byte))
    };
    // A splat holds one element for all.
    let fields = dense.bytes.chunks(size).map(little_endian).cycle();
    Some(fields.take(count as usize).collect())
}
