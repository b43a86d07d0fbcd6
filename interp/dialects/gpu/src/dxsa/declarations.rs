//! What a shader declares, where its registers lie, and what a dispatch must bind.

use std::ops::RangeInclusive;

use mliri_ir::{Attr, Op, OpId, Type, TypeKind, dxsa};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Binding, Interface};
use rustc_hash::FxHashMap;

use super::instruction::{has_flag, is_declaration, is_in_token_form, mnemonic};
use super::registers::literal_index;

/// Those that a compute shader may have.
#[rustfmt::skip]
pub(super) const NAMES: [&str; 16] = [
    "dcl_global_flags", "dcl_temps", "dcl_indexable_temp", "dcl_thread_group", "dcl_tgsm_raw", "dcl_tgsm_structured",
    "dcl_resource_raw", "dcl_resource_structured", "dcl_resource", "dcl_uav_raw", "dcl_uav_structured", "dcl_uav_typed",
    "dcl_constant_buffer", "dcl_immediate_constant_buffer", "dcl_sampler", "dcl_input",
];

/// The first registers of a thread.
pub(super) const INPUTS: [&str; 4] = [
    "vThreadID",
    "vThreadGroupID",
    "vThreadIDInGroup",
    "vThreadIDInGroupFlattened",
];
/// The words that follow them: the times of the last barriers that fenced `g` and `u`, and the
/// depth of calls.
pub(super) const SHARED_FENCE: usize = 4 * INPUTS.len();
pub(super) const UAV_FENCE: usize = SHARED_FENCE + 1;
pub(super) const CALL_DEPTH: usize = UAV_FENCE + 1;
/// Then come the positions of the calls, if there are subroutines, and then `r` and `x`.
pub(super) const CALLS: usize = CALL_DEPTH + 1;
pub(super) const MAX_CALL_DEPTH: usize = 32;

const MAX_SHARED_BYTES: u64 = 32768;
const MAX_TEMPORARIES: u32 = 4096;
/// How many registers of a range can be bound. A range may be unbounded.
const MAX_RANGE: u32 = 128;
const MAX_VIEWS: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Raw,
    Structured {
        stride: u32,
    },
    /// A buffer whose elements have components of 32 bits.
    Typed {
        is_float: bool,
    },
    /// A texture, or a buffer of normalised numbers.
    Opaque,
}

impl Layout {
    fn declared_by(op: Op<'_>) -> Self {
        let stride = number(op, "struct_byte_stride");
        if stride > 0 {
            return Self::Structured { stride };
        }
        let dimension = op.attr("dim").and_then(Attr::keyword);
        let first_component = op.attr("x").and_then(Attr::keyword);
        match (dimension, first_component) {
            (None, _) => Self::Raw,
            (Some("buffer"), Some("float")) => Self::Typed { is_float: true },
            (Some("buffer"), Some("sint" | "uint")) => Self::Typed { is_float: false },
            _ => Self::Opaque,
        }
    }
}

/// A range of `cb`, `t` or `u` registers, or one `g`.
pub(super) struct Resource {
    pub op: OpId,
    pub kind: &'static str,
    pub layout: Layout,
    pub numbers: RangeInclusive<u32>,
    /// Operands give its id and then a register's number, as in model 5.1.
    pub is_ranged: bool,
    space: u32,
    /// Of a `g`.
    pub bytes: u64,
    pub is_coherent: bool,
    pub has_atomics: bool,
    /// What the shader adds to its counter, if it uses that.
    pub counter_step: Option<i32>,
    /// The position of its first register among all that are bound.
    pub first_view: usize,
}

impl Resource {
    /// The numbers of the registers that can be bound.
    pub fn bindable(&self) -> impl Iterator<Item = u32> + Clone {
        let most = if self.kind == "g" { 0 } else { MAX_RANGE };
        self.numbers.clone().take(most as usize)
    }

    pub fn name(&self, number: u32) -> String {
        match self.space {
            0 => format!("{}{number}", self.kind),
            space => format!("{}{number}.space{space}", self.kind),
        }
    }
}

/// `r`, or one `x`.
#[derive(Clone, Copy, Default)]
pub(super) struct Array {
    pub first: u32,
    pub len: u32,
    pub components: u8,
}

#[derive(Default)]
pub(super) struct Declarations {
    pub group: Option<[u32; 3]>,
    pub inputs: Vec<&'static str>,
    pub temps: Array,
    pub arrays: FxHashMap<u32, Array>,
    /// The words of `icb`.
    pub constants: Option<Vec<u32>>,
    /// In the order in which they are bound.
    pub resources: Vec<Resource>,
    by_id: FxHashMap<(&'static str, u32), usize>,
    /// How many words a thread's registers take.
    pub words: u32,
    /// The elements of `r` and `x` so far, and the bytes of `g`, which have limits.
    temporaries: u32,
    shared_bytes: u64,
}

fn number(op: Op<'_>, name: &str) -> u32 {
    op.attr(name).and_then(Attr::as_u64).unwrap_or(0) as u32
}

fn declared(op: Op<'_>) -> Result<dxsa::Operand> {
    dxsa::operands(op)
        .and_then(|mut operands| operands.pop())
        .ok_or_else(|| Stop::invalid("no register is declared"))
}

impl Declarations {
    pub fn new<'p>(shader: Op<'p>, ops: &[Op<'p>]) -> Result<Self> {
        let has_subroutines = ops.iter().any(|&op| mnemonic(op) == "label");
        let call_stack = if has_subroutines { MAX_CALL_DEPTH } else { 0 };
        let mut declarations = Self {
            words: (CALLS + call_stack) as u32,
            ..Self::default()
        };
        let mut resources = Vec::new();
        for &op in ops.iter().filter(|&&op| is_declaration(op)) {
            let resource = declarations.declare(op).map_err(|stop| stop.at(op.id()))?;
            resources.extend(resource);
        }
        if declarations.group.is_none() {
            let stop = Stop::invalid("a compute shader needs a `dxsa.dcl_thread_group`");
            return Err(stop.at(shader.id()));
        }
        resources.sort_by_key(|(_, resource): &(u32, Resource)| {
            (resource.kind, resource.space, *resource.numbers.start())
        });
        for (id, resource) in resources {
            let op = resource.op;
            declarations
                .add_resource(id, resource)
                .map_err(|stop| stop.at(op))?;
        }
        Ok(declarations)
    }

    /// The resources must come in the order in which they are bound.
    fn add_resource(&mut self, id: u32, mut resource: Resource) -> Result<()> {
        let first_number = *resource.numbers.start();
        let mut overlaps = false;
        if let Some(last) = self.resources.last() {
            let is_alike = last.kind == resource.kind && last.space == resource.space;
            overlaps = is_alike && last.numbers.contains(&first_number);
            resource.first_view = last.first_view + last.bindable().count();
        }
        let with_same_id = self.by_id.insert((resource.kind, id), self.resources.len());
        if overlaps || with_same_id.is_some() {
            let name = resource.name(first_number);
            let message = format!("{name}, or its id {id}, is declared twice");
            return Err(Stop::invalid(message));
        }
        if resource.first_view + resource.bindable().count() > MAX_VIEWS {
            let message = format!("more than {MAX_VIEWS} registers to bind");
            return Err(Stop::limit(message));
        }
        self.resources.push(resource);
        Ok(())
    }

    /// Gives the resource with its id, if the op declares one.
    fn declare(&mut self, op: Op<'_>) -> Result<Option<(u32, Resource)>> {
        let name = mnemonic(op);
        if !NAMES.contains(&name) || is_in_token_form(op) || op.unknown_property().is_some() {
            return Err(Stop::unsupported(format!(
                "this form of `{name}` in a compute shader"
            )));
        }
        let is_repeated = match name {
            "dcl_global_flags" | "dcl_sampler" => false,
            "dcl_thread_group" => {
                let sizes = ["x", "y", "z"].map(|axis| number(op, axis));
                self.group.replace(sizes).is_some()
            }
            "dcl_input" => {
                self.inputs.push(declared(op)?.kind);
                false
            }
            "dcl_temps" => {
                let had_temps = self.temps.len > 0;
                self.temps = self.allocate(number(op, "count"), 4)?;
                had_temps
            }
            "dcl_indexable_temp" => {
                let array = self.allocate(number(op, "size"), number(op, "components") as u8)?;
                self.arrays.insert(number(op, "id"), array).is_some()
            }
            "dcl_immediate_constant_buffer" => {
                let values = op.attr("values").and_then(Attr::as_dense_array);
                let words = values.unwrap_or_default().iter().map(|&bits| bits as u32);
                self.constants.replace(words.collect()).is_some()
            }
            _ => return self.resource(op, name).map(Some),
        };
        if is_repeated {
            let message = format!("`{name}` repeats an earlier declaration");
            return Err(Stop::invalid(message));
        }
        Ok(None)
    }

    /// Takes the next words of a thread's registers for an array (§7.3).
    fn allocate(&mut self, len: u32, components: u8) -> Result<Array> {
        self.temporaries += len;
        if self.temporaries > MAX_TEMPORARIES {
            let total = self.temporaries;
            return Err(Stop::invalid(format!(
                "r and x may have {MAX_TEMPORARIES} elements in total, not {total}"
            )));
        }
        let first = self.words;
        self.words += 4 * len;
        Ok(Array {
            first,
            len,
            components,
        })
    }

    /// Counts so many bytes of group-shared memory (§22.3.45), and gives the number of their `g`.
    fn allocate_shared(&mut self, op: Op<'_>, bytes: u64) -> Result<u32> {
        let register = declared(op)?;
        let ("g", Some(number)) = (register.kind, literal_index(&register)) else {
            return Err(Stop::invalid("group-shared memory is declared as `g<N>`"));
        };
        self.shared_bytes += bytes;
        if self.shared_bytes > MAX_SHARED_BYTES {
            let total = self.shared_bytes;
            return Err(Stop::invalid(format!(
                "group-shared memory may have {MAX_SHARED_BYTES} bytes in total, not {total}"
            )));
        }
        Ok(number)
    }

    fn resource(&mut self, op: Op<'_>, name: &str) -> Result<(u32, Resource)> {
        let kind = match name {
            _ if name.starts_with("dcl_tgsm") => "g",
            _ if name.starts_with("dcl_uav") => "u",
            _ if name.starts_with("dcl_resource") => "t",
            _ => "cb",
        };
        // Raw memory has a number of bytes, and structured memory a stride and a count.
        let in_structures = number(op, "struct_byte_stride") * number(op, "count");
        let bytes = u64::from(number(op, "bytes") + in_structures);
        let id = match kind {
            "g" => self.allocate_shared(op, bytes)?,
            _ => number(op, "id"),
        };
        let is_ranged = op.has_attr("lbound");
        let resource = Resource {
            op: op.id(),
            kind,
            layout: Layout::declared_by(op),
            numbers: if is_ranged {
                number(op, "lbound")..=number(op, "ubound")
            } else {
                id..=id
            },
            is_ranged,
            space: number(op, "space"),
            bytes,
            is_coherent: has_flag(op, "globallyCoherent"),
            has_atomics: false,
            counter_step: None,
            first_view: 0,
        };
        Ok((id, resource))
    }

    /// The position in [`Self::resources`].
    pub fn find(&self, kind: &'static str, id: u32) -> Option<usize> {
        self.by_id.get(&(kind, id)).copied()
    }

    /// Each register that can be bound, in order.
    pub fn views(&self) -> impl Iterator<Item = (&Resource, u32)> + Clone {
        self.resources
            .iter()
            .flat_map(|resource| resource.bindable().map(move |number| (resource, number)))
    }

    /// A pointer for each view; then a setting for each that has one. The results are the counters.
    pub fn interface(&self) -> Interface {
        let pointers = self.views().map(|(resource, number)| Binding {
            name: resource.name(number),
            ty: Type::new(TypeKind::Pointer { space: 0 }),
            default: "null",
        });
        let settings = self.views().filter_map(|(resource, number)| {
            let (suffix, default) = match resource.layout {
                Layout::Typed { .. } => ("components", "1"),
                _ if resource.counter_step.is_some() => ("counter", "0"),
                _ => return None,
            };
            let name = format!("{}.{suffix}", resource.name(number));
            Some(Binding {
                name,
                ty: Type::integer(32),
                default,
            })
        });
        let counters = self
            .views()
            .filter(|(resource, _)| resource.counter_step.is_some());
        Interface {
            bindings: pointers.chain(settings).collect(),
            results: counters.map(|_| Type::integer(32)).collect(),
        }
    }
}
