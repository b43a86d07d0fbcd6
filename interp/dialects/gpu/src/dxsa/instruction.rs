//! From an op's name and operands to what it does.

use mliri_ir::dxsa::{self, Operand};
use mliri_ir::{Attr, Op};
use mliri_machine::stop::{Reason, Result, Stop};
use mliri_semantics::direct3d::{self, Class, Function};

use super::compute::{Compute, Dot};
use super::declarations::{Declarations, Layout, SHARED_FENCE, UAV_FENCE};
use super::memory::Address;
use super::registers::{Destination, IN_ORDER, Memory, Source, literal_index};

/// Holds if the first lane has a bit set, or under `if_zero` if it has none.
pub(super) struct Condition {
    pub source: Source,
    pub if_zero: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Sync {
    pub threads: bool,
    pub shared: bool,
    pub uavs: bool,
    /// It reaches other groups.
    pub is_global: bool,
}

impl Sync {
    /// The registers that take the barrier's time.
    pub fn fences(self) -> impl Iterator<Item = usize> {
        [
            self.shared.then_some(SHARED_FENCE),
            self.uavs.then_some(UAV_FENCE),
        ]
        .into_iter()
        .flatten()
    }
}

/// Control goes on after the op at a position.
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
    Count {
        destination: Destination,
        memory: Memory,
        step: i32,
    },
    Size {
        destination: Destination,
        memory: Memory,
    },
    Sync(Sync),
    Jump {
        condition: Option<Condition>,
        after: u32,
    },
    /// The cases are sorted.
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

fn atomic_function(name: &str) -> Option<Function> {
    direct3d::atomic(
        name.strip_prefix("imm_")
            .unwrap_or(name)
            .strip_prefix("atomic_")?,
    )
}

/// How many operands the instruction has, if it can run.
fn arity(name: &str) -> Option<usize> {
    let plain = name.strip_suffix("_sat").unwrap_or(name);
    if let Some(rule) = direct3d::rule(plain) {
        return Some(rule.functions.len() + rule.sources.len());
    } else if atomic_function(name).is_some() {
        return Some(
            3 + usize::from(name.starts_with("imm_")) + usize::from(name.contains("cmp_")),
        );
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

    fn decode(op: Op<'_>, all: &mut Declarations) -> Result<Self> {
        let name = mnemonic(op);
        let is_token_form = op.name() == "dxsa.instruction";
        if name.starts_with("dcl_") {
            return Ok(Self::Nothing);
        } else if super::is_token(name) && !is_token_form {
            return Ok(Self::Token);
        }
        // The token form of `sync` has lost its flags.
        let arity = arity(name)
            .filter(|_| op.unknown_property().is_none() && !(is_token_form && name == "sync"));
        let arity = arity
            .ok_or_else(|| Stop::unsupported(format!("the instruction `{name}` in this form")))?;
        let operands = dxsa::operands(op).filter(|operands| operands.len() == arity);
        let operands = operands
            .ok_or_else(|| Stop::invalid(format!("`{name}` needs {arity} well-formed operands")))?;
        let (plain, saturates) = name
            .strip_suffix("_sat")
            .map_or((name, false), |plain| (plain, true));
        if let Some(rule) = direct3d::rule(plain) {
            return Compute::new(rule, direct3d::shortcut(plain), saturates, &operands, all)
                .map(Self::Compute);
        }
        let stem = name.strip_suffix("_z").or(name.strip_suffix("_nz"));
        let condition = |if_zero| {
            Ok::<_, Stop>(Condition {
                source: all.source(&operands[0], Class::Integer)?,
                if_zero,
            })
        };
        // An `if` jumps when its condition fails.
        let condition = stem
            .map(|stem| condition(name.ends_with("_z") != (stem == "if")))
            .transpose()?;
        Ok(match (stem.unwrap_or(plain), &operands[..]) {
            ("dp2" | "dp3" | "dp4", [destination, a, b]) => Self::Dot(Dot {
                destination: all.destination(destination)?,
                sources: [all.source(a, Class::Float)?, all.source(b, Class::Float)?],
                len: usize::from(name.as_bytes()[2] - b'0'),
                saturates,
            }),
            ("if" | "else" | "endloop" | "break" | "breakc" | "continue" | "continuec", _) => {
                Self::Jump {
                    condition,
                    after: 0,
                }
            }
            ("endif" | "loop" | "case" | "default" | "endswitch" | "nop" | "debug_break", _) => {
                Self::Nothing
            }
            ("switch", [source]) => Self::Switch {
                source: all.source(source, Class::Integer)?,
                cases: Vec::new(),
                default: 0,
            },
            ("call" | "callc", [.., label]) => Self::Call {
                condition,
                after: label_number(label)?,
            },
            ("ret" | "retc" | "label", _) => Self::Return(condition),
            ("abort", _) => Self::Stop(Stop::trap("the shader ran `abort`")),
            ("sync", _) => {
                let has = |flag| {
                    op.attr("flags")
                        .is_some_and(|flags| flags.keywords().any(|keyword| keyword == flag))
                };
                let is_global =
                    has("uav_global") && all.resources.iter().any(|resource| resource.is_coherent);
                let uavs = has("uav_global") || has("uav_group");
                Self::Sync(Sync {
                    threads: has("threads"),
                    shared: has("tgsm"),
                    uavs,
                    is_global,
                })
            }
            _ => Self::access(name, &operands, all)?,
        })
    }

    fn access(name: &str, operands: &[Operand], all: &mut Declarations) -> Result<Self> {
        const WRITABLE: &[&str] = &["u", "g"];
        Ok(match (name, operands) {
            ("bufinfo", [destination, memory]) => Self::Size {
                destination: all.destination(destination)?,
                memory: all.memory(memory, &["t", "u"])?,
            },
            ("imm_atomic_alloc" | "imm_atomic_consume", [destination, memory]) => {
                let memory = all.memory(memory, &["u"])?;
                let step = if name == "imm_atomic_alloc" { 1 } else { -1 };
                let resource = &mut all.resources[memory.resource];
                if !matches!(resource.layout, Layout::Structured { .. }) {
                    return Err(Stop::invalid("only a structured UAV has a counter"));
                } else if resource.counter_step.replace(step) == Some(-step) {
                    return Err(Stop::invalid(
                        "a shader cannot both allocate from and consume one UAV's counter",
                    ));
                }
                Self::Count {
                    destination: all.destination(destination)?,
                    memory,
                    step,
                }
            }
            (_, [destination, place @ .., memory]) if name.starts_with("ld") => {
                let kinds = match name {
                    "ld" => &["t"][..],
                    "ld_uav_typed" => &["u"],
                    _ => &["t", "u", "g"],
                };
                let address = Address::new(name, all.memory(memory, kinds)?, place, all)?;
                let swizzle = memory.swizzle.unwrap_or(IN_ORDER);
                Self::Load {
                    destination: all.destination(destination)?,
                    address,
                    swizzle,
                }
            }
            (_, [memory, place @ .., value]) if name.starts_with("store") => {
                let address = Address::new(name, all.memory(memory, WRITABLE)?, place, all)?;
                // §22.4.11.
                let mask = memory.mask.unwrap_or(0xF);
                if !matches!(mask, 1 | 3 | 7 | 0xF) || name == "store_uav_typed" && mask != 0xF {
                    return Err(Stop::invalid(
                        "the mask of a store must be x, xy, xyz or xyzw; of a typed one, xyzw",
                    ));
                }
                Self::Store {
                    address,
                    value: all.source(value, Class::Moved)?,
                    words: mask.count_ones() as usize,
                }
            }
            _ => {
                let function =
                    atomic_function(name).ok_or_else(|| Stop::unsupported(format!("`{name}`")))?;
                let (destination, rest) = operands.split_at(name.starts_with("imm_").into());
                let memory = all.memory(&rest[0], WRITABLE)?;
                all.resources[memory.resource].has_atomics = true;
                Self::Atomic {
                    destination: destination
                        .first()
                        .map(|operand| all.destination(operand))
                        .transpose()?,
                    address: Address::new(name, memory, &rest[1..2], all)?,
                    sources: rest[2..]
                        .iter()
                        .map(|operand| all.source(operand, Class::Integer))
                        .collect::<Result<_>>()?,
                    function,
                }
            }
        })
    }
}
