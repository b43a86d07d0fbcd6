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

fn dictionary(
    make: &mut Interner,
    entries: impl IntoIterator<Item = (&'static str, Option<Attr>)>,
) -> Attr {
    let mut entries: Vec<_> = entries
        .into_iter()
        .filter_map(|(key, value)| Some((make.name(key), value?)))
        .collect();
    entries.sort_by(|one, other| one.0.cmp(&other.0));
    make.attr(AttrKind::Dictionary(entries))
}

/// `Some(None)` for an attribute that is absent, and `None` for one that `read` refuses.
fn optional<T>(attr: Option<&Attr>, read: impl FnOnce(&Attr) -> Option<T>) -> Option<Option<T>> {
    attr.map_or(Some(None), |attr| read(attr).map(Some))
}

fn lane(number: u64) -> Option<u8> {
    (number < 4).then_some(number as u8)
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
    numbers
        .iter()
        .all(|&number| number < 4)
        .then(|| numbers.map(|number| number as u8))
}

impl Operand {
    pub fn is_immediate(&self) -> bool {
        matches!(self.kind, "l" | "d")
    }

    pub(super) fn to_attr(&self, make: &mut Interner) -> Attr {
        let index = |index: &Index| {
            let register = index
                .register
                .as_ref()
                .map(|register| register.to_attr(make));
            let entries = [
                ("offset", Some(make.integer(64, index.offset))),
                ("register", register),
            ];
            dictionary(make, entries)
        };
        let indices: Vec<_> = self.indices.iter().map(index).collect();
        let entries = [
            ("kind", Some(make.string(self.kind))),
            (
                "indices",
                (!indices.is_empty()).then(|| make.array(indices)),
            ),
            ("mask", self.mask.map(|mask| make.integer(32, mask.into()))),
            (
                "swizzle",
                self.swizzle
                    .map(|lanes| make.dense_array(32, &lanes.map(i64::from))),
            ),
            ("negated", self.is_negated.then(|| make.unit())),
            ("absolute", self.is_absolute.then(|| make.unit())),
            (
                "words",
                self.is_immediate()
                    .then(|| make.dense_array(64, &self.words.map(i64::from))),
            ),
        ];
        dictionary(make, entries)
    }

    fn of_attr(attr: &Attr, depth: u32) -> Option<Self> {
        let indices = optional(attr.get("indices"), |list| {
            let list = list
                .as_array()
                .filter(|list| list.len() <= MAX_INDICES && depth <= MAX_DEPTH)?;
            let index = |index: &Attr| {
                let register = optional(index.get("register"), |register| {
                    Self::of_attr(register, depth + 1)
                })?;
                Some(Index {
                    offset: index.get("offset")?.as_i64()?,
                    register,
                })
            };
            list.iter().map(index).collect()
        })?;
        let four = |attr: &Attr| {
            Some(
                <[i64; 4]>::try_from(attr.as_dense_array()?)
                    .ok()?
                    .map(|word| word as u32),
            )
        };
        let name = attr.get("kind")?.as_str()?;
        Some(Self {
            kind: KINDS.iter().find(|kind| kind.0 == name)?.0,
            indices: indices.unwrap_or_default(),
            mask: optional(attr.get("mask"), |mask| {
                mask.as_u64()
                    .filter(|&mask| mask < 16)
                    .map(|mask| mask as u8)
            })?,
            swizzle: optional(attr.get("swizzle"), |lanes| swizzle_of(four(lanes)?))?,
            is_negated: attr.get("negated").is_some(),
            is_absolute: attr.get("absolute").is_some(),
            words: optional(attr.get("words"), four)?.unwrap_or_default(),
        })
    }

    fn of_token(value: Value<'_>, depth: u32) -> Option<Self> {
        let op = value
            .defining_op()
            .filter(|op| op.operands().len() <= MAX_INDICES && depth <= MAX_DEPTH)?;
        if op.name() == "dxsa.operand.imm" {
            return Some(Self {
                kind: "l",
                words: dense_words(op.attr("imm")?)?,
                ..Self::default()
            });
        }
        let index = |value: Value<'_>| {
            let op = value.defining_op()?;
            let is_sum = op
                .attr("op")
                .is_none_or(|operator| operator.as_str() == Some("add"));
            (is_sum && op.name().starts_with("dxsa.index.")).then_some(())?;
            let register = op
                .operands()
                .next()
                .map_or(Some(None), |own| Self::of_token(own, depth + 1).map(Some))?;
            Some(Index {
                offset: optional(op.attr("imm"), Attr::as_i64)?.unwrap_or(0),
                register,
            })
        };
        let one = optional(op.attr("one"), |one| lane(one.as_u64()?))?;
        let mask = optional(op.attr("mask"), |mask| {
            mask.as_u64().filter(|mask| mask & !0xF0 == 0)
        })?;
        let swizzle = optional(op.attr("swizzle"), |lanes| swizzle_of(dense_words(lanes)?))?;
        let modifier = optional(op.attr("modifier"), |bits| {
            bits.as_u64().filter(|&bits| bits < 4)
        })?
        .unwrap_or(0);
        let operand = Self {
            kind: KINDS
                .get(usize::try_from(op.attr("type")?.as_u64()?).ok()?)?
                .0,
            indices: op.operands().map(index).collect::<Option<_>>()?,
            mask: mask
                .map(|mask| (mask >> 4) as u8)
                .or(one.map(|lane| 1 << lane)),
            swizzle: swizzle.or(one.map(|lane| [lane; 4])),
            is_negated: modifier & 1 != 0,
            is_absolute: modifier & 2 != 0,
            words: [0; 4],
        };
        (op.name() == "dxsa.operand" && !operand.is_immediate()).then_some(operand)
    }
}
