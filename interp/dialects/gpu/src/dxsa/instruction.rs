//! From an op's name and operands to what it does.

use mliri_ir::dxsa::{self, Operand};
use mliri_ir::{Attr, Op};
use mliri_machine::stop::{Reason, Result, Stop};
use mliri_semantics::direct3d::{self, Class, Function};

use super::compute::{Compute, Dot};
use super::declarations::{Declarations, Layout, SHARED_FENCE, UAV_FENCE};
use super::memory::Address;
use super::registers::{Destination, IN_ORDER, Memory, Source, literal_index};

/// The kinds of memory that a shader can write.
const WRITABLE: &[&str] = &["u", "g"];

/// Holds if the first lane has a bit set, or under `if_zero` if it has none.
pub(super) struct Condition {
    pub source: Source,
    pub if_zero: bool,
}

impl Condition {
    /// When a conditional instruction transfers control. An `if` does so when its test fails.
    fn of(name: &str, operands: &[Operand], declarations: &Declarations) -> Result<Option<Self>> {
        let Some(stem) = without_test(name) else {
            return Ok(None);
        };
        let tests_for_zero = name.ends_with("_z");
        let is_inverted = stem == "if";
        Ok(Some(Self {
            source: declarations.source(&operands[0], Class::Integer)?,
            if_zero: tests_for_zero != is_inverted,
        }))
    }
}

/// The flags of `sync` (§22.17.7).
#[derive(Clone, Copy)]
pub(super) struct Sync {
    /// The threads of the group wait for each other.
    pub is_barrier: bool,
    fences_shared: bool,
    fences_uavs: bool,
    /// The fence reaches other groups.
    pub is_global: bool,
}

impl Sync {
    fn of(op: Op<'_>, declarations: &Declarations) -> Self {
        let has = |flag| has_flag(op, flag);
        let mut resources = declarations.resources.iter();
        Self {
            is_barrier: has("threads"),
            fences_shared: has("tgsm"),
            fences_uavs: has("uav_global") || has("uav_group"),
            is_global: has("uav_global") && resources.any(|resource| resource.is_coherent),
        }
    }

    /// The registers that take the barrier's time.
    pub fn fences(self) -> impl Iterator<Item = usize> {
        let of_shared = self.fences_shared.then_some(SHARED_FENCE);
        let of_uavs = self.fences_uavs.then_some(UAV_FENCE);
        of_shared.into_iter().chain(of_uavs)
    }
}

/// What one op does. Each `after` is the position of the op after which control goes on.
pub(super) enum Instruction {
    /// The first declaration sets up the registers, and skips the others.
    Begin {
        after: u32,
    },
    Nothing,
    /// An operand or index of the token form. Its result is never read, since what uses it has been
    /// decoded.
    Token,
    Compute(Compute),
    Dot(Dot),
    Load {
        destination: Destination,
        address: Address,
        swizzle: [u8; 4],
    },
    Store {
        address: Address,
        value: Source,
        words: usize,
    },
    Atomic {
        destination: Option<Destination>,
        address: Address,
        sources: Vec<Source>,
        function: Function,
    },
    /// `imm_atomic_alloc` and `imm_atomic_consume`, which add `step` to the counter of a UAV.
    Count {
        destination: Destination,
        memory: Memory,
        step: i32,
    },
    /// `bufinfo`.
    Size {
        destination: Destination,
        memory: Memory,
    },
    Sync(Sync),
    Jump {
        condition: Option<Condition>,
        after: u32,
    },
    /// Each case is a value and a position, and they are sorted.
    Switch {
        source: Source,
        cases: Vec<(u32, u32)>,
        default: u32,
    },
    /// `after` is the label's number until the structure is known.
    Call {
        condition: Option<Condition>,
        after: u32,
    },
    Return(Option<Condition>),
    /// The run stops if it gets here.
    Stop(Stop),
}

/// The name of the instruction, in either form.
pub(super) fn mnemonic(op: Op<'_>) -> &str {
    match op.name() {
        "dxsa.instruction" => op
            .attr("mnemonic")
            .and_then(Attr::as_str)
            .unwrap_or_default(),
        name => name.strip_prefix("dxsa.").unwrap_or(name),
    }
}

pub(super) fn is_declaration(op: Op<'_>) -> bool {
    mnemonic(op).starts_with("dcl_")
}

pub(super) fn has_flag(op: Op<'_>, flag: &str) -> bool {
    let flags = op.attr("flags");
    flags.is_some_and(|flags| flags.keywords().any(|keyword| keyword == flag))
}

/// The name of a conditional instruction without its test: `if` for `if_z` and `if_nz`.
pub(super) fn without_test(name: &str) -> Option<&str> {
    name.strip_suffix("_z").or(name.strip_suffix("_nz"))
}

fn atomic_function(name: &str) -> Option<Function> {
    let name = name.strip_prefix("imm_").unwrap_or(name);
    direct3d::atomic(name.strip_prefix("atomic_")?)
}

/// How many operands the instruction has, if it can run.
fn arity(name: &str) -> Option<usize> {
    let plain = name.strip_suffix("_sat").unwrap_or(name);
    if let Some(rule) = direct3d::rule(plain) {
        return Some(rule.functions.len() + rule.sources.len());
    }
    if atomic_function(name).is_some() {
        // Every atomic has a memory, an address and a value.
        let gives_old_value = name.starts_with("imm_");
        let compares = name.contains("cmp_");
        return Some(3 + usize::from(gives_old_value) + usize::from(compares));
    }
    Some(match plain {
        "else" | "endif" | "loop" | "endloop" | "break" | "continue" | "default" | "endswitch"
        | "ret" | "nop" | "abort" | "debug_break" | "sync" => 0,
        "switch" | "case" | "call" | "label" | "if_z" | "if_nz" | "breakc_z" | "breakc_nz"
        | "continuec_z" | "continuec_nz" | "retc_z" | "retc_nz" => 1,
        "callc_z" | "callc_nz" | "bufinfo" | "imm_atomic_alloc" | "imm_atomic_consume" => 2,
        "dp2" | "dp3" | "dp4" | "ld" | "ld_raw" | "store_raw" | "ld_uav_typed"
        | "store_uav_typed" => 3,
        "ld_structured" | "store_structured" => 4,
        _ => return None,
    })
}

pub(super) fn runs(name: &str) -> bool {
    arity(name).is_some()
}

pub(super) fn label_number(operand: &Operand) -> Result<u32> {
    literal_index(operand)
        .filter(|_| operand.kind == "label")
        .ok_or_else(|| Stop::invalid("expected a `label<N>`"))
}

impl Instruction {
    /// What we cannot run matters only if it is reached.
    pub fn new(op: Op<'_>, declarations: &mut Declarations) -> Result<Self> {
        match Self::decode(op, declarations) {
            Err(stop) if stop.reason() == Reason::Unsupported => Ok(Self::Stop(stop)),
            decoded => decoded,
        }
    }

    fn decode(op: Op<'_>, declarations: &mut Declarations) -> Result<Self> {
        let name = mnemonic(op);
        if is_declaration(op) {
            return Ok(Self::Nothing);
        }
        if super::is_token(name) && !is_in_token_form(op) {
            return Ok(Self::Token);
        }
        let operands = operands_of(op)?;
        let saturates = name.ends_with("_sat");
        let plain = name.strip_suffix("_sat").unwrap_or(name);
        if let Some(rule) = direct3d::rule(plain) {
            let shortcut = direct3d::shortcut(plain);
            let compute = Compute::new(rule, shortcut, saturates, &operands, declarations)?;
            return Ok(Self::Compute(compute));
        }
        let condition = Condition::of(name, &operands, declarations)?;
        Ok(match (without_test(name).unwrap_or(plain), &operands[..]) {
            ("dp2" | "dp3" | "dp4", [destination, left, right]) => Self::Dot(Dot {
                destination: declarations.destination(destination)?,
                sources: [
                    declarations.source(left, Class::Float)?,
                    declarations.source(right, Class::Float)?,
                ],
                len: match plain {
                    "dp2" => 2,
                    "dp3" => 3,
                    _ => 4,
                },
                saturates,
            }),
            // Jumps and switches get their targets when the structure is linked.
            ("if" | "else" | "endloop" | "break" | "breakc" | "continue" | "continuec", _) => {
                Self::Jump {
                    condition,
                    after: 0,
                }
            }
            ("switch", [source]) => Self::Switch {
                source: declarations.source(source, Class::Integer)?,
                cases: Vec::new(),
                default: 0,
            },
            ("endif" | "loop" | "case" | "default" | "endswitch" | "nop" | "debug_break", _) => {
                Self::Nothing
            }
            ("call" | "callc", [.., label]) => Self::Call {
                condition,
                after: label_number(label)?,
            },
            // Code that runs into the next subroutine has reached its own end.
            ("ret" | "retc" | "label", _) => Self::Return(condition),
            ("abort", _) => Self::Stop(Stop::trap("the shader ran `abort`")),
            ("sync", _) => Self::Sync(Sync::of(op, declarations)),
            _ => Self::access(name, &operands, declarations)?,
        })
    }

    fn access(name: &str, operands: &[Operand], declarations: &mut Declarations) -> Result<Self> {
        match (name, operands) {
            ("bufinfo", [destination, memory]) => Ok(Self::Size {
                destination: declarations.destination(destination)?,
                memory: declarations.memory(memory, &["t", "u"])?,
            }),
            ("imm_atomic_alloc", [destination, memory]) => {
                Self::count(destination, memory, 1, declarations)
            }
            ("imm_atomic_consume", [destination, memory]) => {
                Self::count(destination, memory, -1, declarations)
            }
            (_, [destination, place @ .., memory]) if name.starts_with("ld") => {
                Self::load(name, destination, place, memory, declarations)
            }
            (_, [memory, place @ .., value]) if name.starts_with("store") => {
                Self::store(name, memory, place, value, declarations)
            }
            _ => Self::atomic(name, operands, declarations),
        }
    }

    fn count(
        destination: &Operand,
        memory: &Operand,
        step: i32,
        declarations: &mut Declarations,
    ) -> Result<Self> {
        let memory = declarations.memory(memory, &["u"])?;
        let resource = &mut declarations.resources[memory.resource];
        if !matches!(resource.layout, Layout::Structured { .. }) {
            return Err(Stop::invalid("only a structured UAV has a counter"));
        }
        if resource.counter_step == Some(-step) {
            return Err(Stop::invalid(
                "a shader cannot both allocate from and consume one UAV's counter",
            ));
        }
        resource.counter_step = Some(step);
        Ok(Self::Count {
            destination: declarations.destination(destination)?,
            memory,
            step,
        })
    }

    fn load(
        name: &str,
        destination: &Operand,
        place: &[Operand],
        memory: &Operand,
        declarations: &Declarations,
    ) -> Result<Self> {
        let kinds: &[&str] = match name {
            "ld" => &["t"],
            "ld_uav_typed" => &["u"],
            _ => &["t", "u", "g"],
        };
        let swizzle = memory.swizzle.unwrap_or(IN_ORDER);
        let memory = declarations.memory(memory, kinds)?;
        Ok(Self::Load {
            address: Address::new(name, memory, place, declarations)?,
            destination: declarations.destination(destination)?,
            swizzle,
        })
    }

    fn store(
        name: &str,
        memory: &Operand,
        place: &[Operand],
        value: &Operand,
        declarations: &Declarations,
    ) -> Result<Self> {
        let mask = memory.mask.unwrap_or(0b1111);
        let memory = declarations.memory(memory, WRITABLE)?;
        let address = Address::new(name, memory, place, declarations)?;
        // §22.4.11.
        let is_allowed = match name {
            "store_uav_typed" => mask == 0b1111,
            _ => matches!(mask, 0b0001 | 0b0011 | 0b0111 | 0b1111),
        };
        if !is_allowed {
            return Err(Stop::invalid(
                "the mask of a store must be x, xy, xyz or xyzw; of a typed one, xyzw",
            ));
        }
        Ok(Self::Store {
            address,
            value: declarations.source(value, Class::Moved)?,
            words: mask.count_ones() as usize,
        })
    }

    /// The operands are a destination if the name starts with `imm_`, the memory, the address, and
    /// one or two values.
    fn atomic(name: &str, operands: &[Operand], declarations: &mut Declarations) -> Result<Self> {
        let (written, read) = operands.split_at(usize::from(name.starts_with("imm_")));
        let (Some(function), [memory, place, values @ ..]) = (atomic_function(name), read) else {
            return Err(Stop::unsupported(format!("`{name}`")));
        };
        let memory = declarations.memory(memory, WRITABLE)?;
        declarations.resources[memory.resource].has_atomics = true;
        let destination = written.first().map(|old| declarations.destination(old));
        let sources = values
            .iter()
            .map(|value| declarations.source(value, Class::Integer));
        Ok(Self::Atomic {
            destination: destination.transpose()?,
            address: Address::new(name, memory, std::slice::from_ref(place), declarations)?,
            sources: sources.collect::<Result<_>>()?,
            function,
        })
    }
}

/// Whether the op is a `dxsa.instruction`, which has its mnemonic as an attribute.
pub(super) fn is_in_token_form(op: Op<'_>) -> bool {
    op.name() == "dxsa.instruction"
}

/// As many as the instruction needs.
fn operands_of(op: Op<'_>) -> Result<Vec<Operand>> {
    let name = mnemonic(op);
    let has_lost_its_flags = is_in_token_form(op) && name == "sync";
    let is_understood = op.unknown_property().is_none() && !has_lost_its_flags;
    let Some(arity) = arity(name).filter(|_| is_understood) else {
        let message = format!("the instruction `{name}` in this form");
        return Err(Stop::unsupported(message));
    };
    match dxsa::operands(op) {
        Some(operands) if operands.len() == arity => Ok(operands),
        _ => Err(Stop::invalid(format!(
            "`{name}` needs {arity} well-formed operands"
        ))),
    }
}
