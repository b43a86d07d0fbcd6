//! An operand, and the two ways in which a module holds one: as a dictionary, or as the ops of the
//! token form.

use crate::module::{Op, Value};
use crate::uniqued::{Attr, AttrKind, Interner};

/// The current and the old name of each kind, by its number in the token form.
#[rustfmt::skip]
pub(super) const KINDS: [(&str, &str); 43] = [
    ("r", "temp"), ("v", "input"), ("o", "output"), ("x", "indexable_temp"), ("l", "immediate32"), ("d", "immediate64"),
    ("s", "sampler"), ("t", "resource"), ("cb", "constant_buffer"), ("icb", "immediate_constant_buffer"),
    ("label", "label"), ("vPrim", "input_primitive_id"), ("oDepth", "output_depth"), ("null", "null"),
    ("rasterizer", "rasterizer"), ("oMask", "output_coverage_mask"), ("m", "stream"), ("fb", "function_body"),
    ("ft", "function_table"), ("fp", "interface"), ("funcInput", "function_input"), ("funcOutput", "function_output"),
    ("vOutputControlPointID", "output_control_point_id"), ("vForkInstanceID", "input_fork_instance_id"),
    ("vJoinInstanceID", "input_join_instance_id"), ("vicp", "input_control_point"), ("vocp", "output_control_point"),
    ("vpc", "input_patch_constant"), ("vDomain", "input_domain_point"), ("thisPtr", "this_pointer"), ("u", "uav"),
    ("g", "thread_group_shared_memory"), ("vThreadID", "input_thread_id"), ("vThreadGroupID", "input_thread_group_id"),
    ("vThreadIDInGroup", "input_thread_id_in_group"), ("vCoverage", "input_coverage_mask"),
    ("vThreadIDInGroupFlattened", "input_thread_id_in_group_flattened"), ("vGSInstanceID", "input_gs_instance_id"),
    ("oDepthGE", "output_depth_ge"), ("oDepthLE", "output_depth_le"), ("cycleCounter", "cycle_counter"),
    ("oStencilRef", "output_stencil_ref"), ("vInnerCoverage", "inner_coverage"),
];

/// Of registers within the indices of registers. Direct3D allows 2.
pub(super) const MAX_DEPTH: u32 = 6;
/// The bytecode has two bits for their number.
const MAX_INDICES: usize = 3;

/// A register or an immediate. Its component count and minimum precision are left out, since they
/// mean nothing to a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operand {
    /// As the current syntax spells it: `r`, `cb`, `vThreadID`, `l`.
    pub kind: &'static str,
    pub indices: Vec<Index>,
    /// A bit for each lane, from x.
    pub mask: Option<u8>,
    pub swizzle: Option<[u8; 4]>,
    pub is_negated: bool,
    pub is_absolute: bool,
    /// The lanes of an immediate.
    pub words: [u32; 4],
}

/// A literal, plus one lane of a register.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Index {
    pub offset: i64,
    pub register: Option<Operand>,
}

/// The operands of an instruction or declaration in order. `None` if they are malformed or nested
/// too deeply.
pub fn operands(op: Op<'_>) -> Option<Vec<Operand>> {
    match op.attr("operands") {
        Some(list) => list
            .as_array()?
            .iter()
            .map(|attr| Operand::of_attr(attr, 0))
            .collect(),
        None => op
            .operands()
            .map(|value| Operand::of_token(value, 0))
            .collect(),
    }
}

fn dictionary(make: &mut Interner, mut entries: Vec<(&str, Attr)>) -> Attr {
    entries.sort_by_key(|&(key, _)| key);
    let entries = entries
        .into_iter()
        .map(|(key, value)| (make.name(key), value))
        .collect();
    make.attr(AttrKind::Dictionary(entries))
}

fn four_words(attr: &Attr) -> Option<[u32; 4]> {
    let words = <[i64; 4]>::try_from(attr.as_dense_array()?).ok()?;
    Some(words.map(|word| word as u32))
}

/// The 32-bit words of a dense vector, repeated to fill four lanes.
fn dense_words(attr: &Attr) -> Option<[u32; 4]> {
    let AttrKind::Dense(dense) = attr.kind() else {
        return None;
    };
    let words = dense.bytes.as_chunks().0;
    let fits =
        matches!(dense.ty.element()?.bit_width()?, 32 | 64) && matches!(words.len(), 1 | 2 | 4);
    fits.then(|| std::array::from_fn(|lane| u32::from_le_bytes(words[lane % words.len()])))
}

fn swizzle_of(numbers: [u32; 4]) -> Option<[u8; 4]> {
    let are_lanes = numbers.iter().all(|&number| number < 4);
    are_lanes.then(|| numbers.map(|number| number as u8))
}

impl Index {
    fn to_attr(&self, make: &mut Interner) -> Attr {
        let mut entries = vec![("offset", make.integer(64, self.offset))];
        if let Some(register) = &self.register {
            entries.push(("register", register.to_attr(make)));
        }
        dictionary(make, entries)
    }

    fn of_attr(attr: &Attr, depth: u32) -> Option<Self> {
        let offset = attr.get("offset")?.as_i64()?;
        let register = match attr.get("register") {
            Some(register) => Some(Operand::of_attr(register, depth + 1)?),
            None => None,
        };
        Some(Self { offset, register })
    }

    fn of_token(value: Value<'_>, depth: u32) -> Option<Self> {
        let op = value.defining_op()?;
        let is_sum = op
            .attr("op")
            .is_none_or(|operator| operator.as_str() == Some("add"));
        if !is_sum || !op.name().starts_with("dxsa.index.") {
            return None;
        }
        let offset = op.attr("imm").map_or(Some(0), Attr::as_i64)?;
        let register = match op.operands().next() {
            Some(register) => Some(Operand::of_token(register, depth + 1)?),
            None => None,
        };
        Some(Self { offset, register })
    }
}

impl Operand {
    pub fn is_immediate(&self) -> bool {
        matches!(self.kind, "l" | "d")
    }

    pub(super) fn to_attr(&self, make: &mut Interner) -> Attr {
        let mut entries = vec![("kind", make.string(self.kind))];
        if !self.indices.is_empty() {
            let indices = self
                .indices
                .iter()
                .map(|index| index.to_attr(make))
                .collect();
            entries.push(("indices", make.array(indices)));
        }
        if let Some(mask) = self.mask {
            entries.push(("mask", make.integer(32, mask.into())));
        }
        if let Some(lanes) = self.swizzle {
            entries.push(("swizzle", make.dense_array(32, &lanes.map(i64::from))));
        }
        if self.is_negated {
            entries.push(("negated", make.unit()));
        }
        if self.is_absolute {
            entries.push(("absolute", make.unit()));
        }
        if self.is_immediate() {
            entries.push(("words", make.dense_array(64, &self.words.map(i64::from))));
        }
        dictionary(make, entries)
    }

    /// `depth` counts the indices that this operand is within.
    fn of_attr(attr: &Attr, depth: u32) -> Option<Self> {
        let name = attr.get("kind")?.as_str()?;
        let &(kind, _) = KINDS.iter().find(|(current, _)| *current == name)?;
        let mut operand = Self {
            kind,
            is_negated: attr.get("negated").is_some(),
            is_absolute: attr.get("absolute").is_some(),
            ..Self::default()
        };
        if let Some(indices) = attr.get("indices") {
            let indices = indices.as_array()?;
            if indices.len() > MAX_INDICES || depth > MAX_DEPTH {
                return None;
            }
            for index in indices {
                operand.indices.push(Index::of_attr(index, depth)?);
            }
        }
        if let Some(mask) = attr.get("mask") {
            operand.mask = Some(mask.as_u64().filter(|&mask| mask < 16)? as u8);
        }
        if let Some(lanes) = attr.get("swizzle") {
            operand.swizzle = Some(swizzle_of(four_words(lanes)?)?);
        }
        if let Some(words) = attr.get("words") {
            operand.words = four_words(words)?;
        }
        Some(operand)
    }

    fn of_token(value: Value<'_>, depth: u32) -> Option<Self> {
        let op = value.defining_op()?;
        if op.operands().len() > MAX_INDICES || depth > MAX_DEPTH {
            return None;
        }
        let mut operand = Self::default();
        if op.name() == "dxsa.operand.imm" {
            operand.kind = "l";
            operand.words = dense_words(op.attr("imm")?)?;
            return Some(operand);
        }
        let number = usize::try_from(op.attr("type")?.as_u64()?).ok()?;
        (operand.kind, _) = *KINDS.get(number)?;
        if op.name() != "dxsa.operand" || operand.is_immediate() {
            return None;
        }
        for index in op.operands() {
            operand.indices.push(Index::of_token(index, depth)?);
        }
        if let Some(only_lane) = op.attr("one") {
            let lane = only_lane.as_u64().filter(|&lane| lane < 4)? as u8;
            operand.mask = Some(1 << lane);
            operand.swizzle = Some([lane; 4]);
        }
        if let Some(mask) = op.attr("mask") {
            // The token form keeps the mask where the bytecode has it, in bits 4 to 7.
            let bits = mask.as_u64().filter(|bits| bits & !0xF0 == 0)?;
            operand.mask = Some((bits >> 4) as u8);
        }
        if let Some(lanes) = op.attr("swizzle") {
            operand.swizzle = Some(swizzle_of(dense_words(lanes)?)?);
        }
        if let Some(modifier) = op.attr("modifier") {
            let bits = modifier.as_u64().filter(|&bits| bits < 4)?;
            operand.is_negated = bits & 1 != 0;
            operand.is_absolute = bits & 2 != 0;
        }
        Some(operand)
    }
}
