//! What a declared function may do, after LangRef's "Function Attributes" and "Parameter
//! Attributes". Where attributes leave a doubt it does less, which can only hide a fault.

use std::sync::Arc;

use mliri_interp::{Program, Signature};
use mliri_ir::{Attr, Op};

use super::log::Familiarity;

/// Functions of C and POSIX that LLVM knows by name, and that mliri's library may lack. It also
/// knows many whose names begin with two underscores, and those of `math.h` in all precisions.
const KNOWN_TO_LLVM: &str = "abs access acos acosh aligned_alloc asin asinh atan atan2 atanh atof \
    atoi atol atoll bcmp bcopy bzero cabs cbrt ceil copysign cos cosh erf exp exp10 exp2 expm1 \
    fabs fclose fdim fflush ffs ffsl ffsll fgetc fgets fiprintf floor fls flsl flsll fmax fmaximum \
    fmin fminimum fmod fopen fprintf fputc fputs fread frexp fwrite getc getchar getenv htonl \
    htons hypot ilogb iprintf isascii isdigit labs ldexp llabs log log10 log1p log2 logb memalign \
    memccpy memchr mempcpy memrchr memset_pattern16 modf nan nearbyint nextafter ntohl ntohs \
    posix_memalign pow putc reallocf remainder remquo rint round roundeven scalbn sin sincos sinh \
    siprintf snprintf sprintf sqrt stpcpy stpncpy strcasecmp strcat strcspn strdup strlcat \
    strlcpy strncasecmp strncat strndup strnlen strpbrk strrchr strspn strstr strtod strtof \
    strtol strtold strtoll strtoul strtoull tan tanh tgamma toascii trunc valloc vfprintf \
    vprintf vsnprintf vsprintf wcslen";

/// What may be done to some memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Rights {
    pub reads: bool,
    pub writes: bool,
}

impl Rights {
    pub const ALL: Self = Self {
        reads: true,
        writes: true,
    };
    pub const NONE: Self = Self {
        reads: false,
        writes: false,
    };

    fn intersection(self, other: Self) -> Self {
        Self {
            reads: self.reads && other.reads,
            writes: self.writes && other.writes,
        }
    }
}

/// LangRef's `memory(...)`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Effects {
    arguments: Rights,
    /// The state that the function keeps for itself.
    pub inaccessible: Rights,
    pub other: Rights,
}

impl Effects {
    const ALL: Self = Self {
        arguments: Rights::ALL,
        inaccessible: Rights::ALL,
        other: Rights::ALL,
    };
    const NONE: Self = Self {
        arguments: Rights::NONE,
        inaccessible: Rights::NONE,
        other: Rights::NONE,
    };

    /// `op` is a function or a call.
    fn of(op: Op<'_>) -> Self {
        let effects = op.attr("memory_effects");
        let rights = |location| match effects.and_then(|all| all.get(location)?.keyword()) {
            _ if has_attribute(op, "llvm.readnone") => Rights::NONE,
            Some(word) => Rights {
                reads: word.starts_with("read"),
                writes: word.ends_with("write"),
            },
            None => Rights::ALL,
        };
        Self {
            arguments: rights("argMem"),
            inaccessible: rights("inaccessibleMem"),
            other: rights("other"),
        }
    }

    fn intersection(self, other: Self) -> Self {
        Self {
            arguments: self.arguments.intersection(other.arguments),
            inaccessible: self.inaccessible.intersection(other.inaccessible),
            other: self.other.intersection(other.other),
        }
    }

    pub fn writes(self) -> bool {
        self.arguments.writes || self.inaccessible.writes || self.other.writes
    }
}

/// What a callee may do with one of its arguments.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub rights: Rights,
    /// It does not keep the pointer, so the compiler may pass a copy of the memory in its place.
    pub is_borrowed: bool,
    /// It gets a copy of this many bytes.
    pub copied: Option<u64>,
    /// It returns a value of this many bytes there.
    pub filled: Option<u64>,
    pub may_free: bool,
}

impl Usage {
    /// Of an argument that no attribute describes, and that is not freed.
    pub const fn with_rights(rights: Rights) -> Self {
        Self {
            rights,
            is_borrowed: false,
            copied: None,
            filled: None,
            may_free: false,
        }
    }
}

/// What attributes say of a result.
#[derive(Clone, Copy, Default)]
pub(super) struct ResultPromises {
    pub is_defined: bool,
    /// It must be a pointer to memory of the callee's own.
    pub is_new_memory: bool,
    /// That memory has this many bytes at least.
    pub room: u64,
    /// The alignment that is promised of the pointer, or else 0.
    pub align: u64,
    pub bounds: Option<[f64; 2]>,
}

impl ResultPromises {
    fn of(dictionaries: &[Attr]) -> Self {
        let find = |name: &str| dictionaries.iter().find_map(|it| it.get(name));
        let sizes = [
            "llvm.dereferenceable",
            "llvm.dereferenceable_or_null",
            "llvm.align",
        ];
        let room = sizes.iter().filter_map(|name| find(name)?.as_u64()).max();
        // Of a range that wraps, only the lower bound is used.
        let lower = find("llvm.range").and_then(|range| range.get("lower")?.as_i64());
        let upper = find("llvm.range").and_then(|range| range.get("upper")?.as_i64());
        let bounds = lower
            .zip(upper)
            .map(|(lower, upper)| [lower, upper.saturating_sub(1).max(lower)]);
        Self {
            is_defined: find("llvm.noundef").is_some() || find("llvm.dereferenceable").is_some(),
            is_new_memory: room.is_some()
                || find("llvm.noalias").or(find("llvm.nonnull")).is_some(),
            room: room.unwrap_or(0),
            align: find("llvm.align").and_then(Attr::as_u64).unwrap_or(0),
            bounds: bounds.map(|bounds| bounds.map(|bound| bound as f64)),
        }
    }
}

pub(super) struct Callee {
    /// None for the functions of one signature that are called through foreign pointers.
    pub name: Option<Arc<str>>,
    /// As the first stage declares it. The pointer that is called counts as the first parameter.
    pub signature: Signature,
    pub effects: Effects,
    pub familiarity: Familiarity,
    pub never_returns: bool,
    pub will_return: bool,
    may_free: bool,
    /// The position of the parameter that is `returned`.
    pub returned: Option<usize>,
    pub result: ResultPromises,
    /// The attributes of each parameter, on the declaration and on each call.
    dictionaries: Vec<Vec<Attr>>,
}

fn has_attribute(op: Op<'_>, name: &str) -> bool {
    let passed_through = op.attr("passthrough").and_then(Attr::as_array);
    let is_it = |entry: &Attr| {
        let key = entry.as_array().and_then(<[Attr]>::first).unwrap_or(entry);
        key.as_str() == Some(name)
    };
    op.has_attr(name) || passed_through.unwrap_or_default().iter().any(is_it)
}

fn is_known_to_llvm(name: &str) -> bool {
    let name = name.strip_suffix("_unlocked").unwrap_or(name);
    let double = name.strip_suffix(['f', 'l']).unwrap_or(name);
    let mut known = KNOWN_TO_LLVM.split(' ');
    let is_operator = ["_Zn", "_Zd"].iter().any(|stem| name.starts_with(stem));
    name.starts_with("__") || is_operator || known.any(|known| known == name || known == double)
}

impl Callee {
    /// Without a declaration, these are calls through pointers.
    pub fn new(declaration: Option<Op<'_>>, signature: Signature, calls: &[Op<'_>]) -> Self {
        let name = declaration.and_then(Op::symbol_name);
        let everywhere = || calls.iter().copied().chain(declaration);
        let anywhere = |attribute| everywhere().any(|op| has_attribute(op, attribute));
        let declared = declaration.map_or(Effects::ALL, Effects::of);
        let of_calls = || {
            calls
                .iter()
                .map(|&call| Effects::of(call).intersection(declared))
        };
        let least = of_calls().fold(declared, Effects::intersection);
        let do_calls_agree = of_calls().all(|effects| effects == least);
        let is_unordered = calls.iter().any(|&call| super::is_unordered(call));
        let is_on_numbers = signature
            .parameters
            .iter()
            .all(|ty| ty.lane().bit_width().is_some());
        // A function of numbers that parallel iterations call had better be one of those alone.
        let is_pure = is_unordered && is_on_numbers && !signature.results.is_empty();
        let effects = match (is_pure, do_calls_agree) {
            (true, _) => Effects::NONE,
            (false, true) => least,
            (false, false) => declared,
        };
        let will_return = anywhere("will_return") || anywhere("willreturn");
        // A call that returns, and writes only what it is given, goes if nothing reads that.
        let may_be_removed = will_return && !effects.inaccessible.writes && !effects.other.writes;
        // So does one that repeats a write of the function's own state, which it never reads.
        let is_repeatable = effects.inaccessible.writes && !effects.inaccessible.reads;
        let is_familiar =
            name.is_some_and(is_known_to_llvm) || anywhere("allockind") || !do_calls_agree;
        let familiarity = match (is_familiar, may_be_removed || is_repeatable) {
            _ if is_unordered && !is_pure => Familiarity::Unordered,
            (true, _) => Familiarity::Known,
            (false, true) => Familiarity::Movable,
            (false, false) => Familiarity::Opaque,
        };

        let mut dictionaries: Vec<Vec<Attr>> = Vec::new();
        for listed in everywhere().filter_map(|op| op.attr("arg_attrs")?.as_array()) {
            dictionaries.resize(dictionaries.len().max(listed.len()), Vec::new());
            for (all, dictionary) in dictionaries.iter_mut().zip(listed) {
                all.push(dictionary.clone());
            }
        }
        if declaration.is_none() {
            dictionaries.insert(0, Vec::new());
        }
        let is_returned = |all: &Vec<Attr>| all.iter().any(|it| it.get("llvm.returned").is_some());
        let result_dictionary = |op: Op<'_>| op.attr("res_attrs")?.as_array()?.first().cloned();
        let result_dictionaries: Vec<_> = everywhere().filter_map(result_dictionary).collect();
        let mut result = ResultPromises::of(&result_dictionaries);
        result.is_defined |= anywhere("allocsize");
        Self {
            name: name.map(Arc::from),
            signature,
            effects,
            familiarity,
            never_returns: anywhere("noreturn"),
            will_return,
            may_free: familiarity == Familiarity::Opaque && !anywhere("nofree"),
            returned: dictionaries.iter().position(is_returned),
            result,
            dictionaries,
        }
    }

    /// What messages call it, such as "@f".
    pub fn noun(&self) -> String {
        match &self.name {
            Some(name) => format!("@{name}"),
            None => "a function pointer".into(),
        }
    }

    /// What it may do to the memory that it is not given.
    pub fn rights_elsewhere(&self) -> Rights {
        self.effects.other.intersection(self.safe_rights())
    }

    /// The compiler may know which memory a familiar function leaves alone, so it writes none.
    fn safe_rights(&self) -> Rights {
        Rights {
            reads: true,
            writes: self.familiarity != Familiarity::Known,
        }
    }

    pub fn usage(&self, position: usize, program: &Program) -> Usage {
        if self.name.is_none() && position == 0 {
            return Usage::with_rights(Rights::NONE);
        }
        let dictionaries = self
            .dictionaries
            .get(position)
            .map_or(&[][..], Vec::as_slice);
        let find = |name| dictionaries.iter().find_map(|it| it.get(name));
        let has_any = |names: &[&'static str]| names.iter().any(|name| find(name).is_some());
        let size_of = |name| Some(program.layout().layout(find(name)?.as_type()?)?.size);
        let copied = size_of("llvm.byval");
        let allowed = Rights {
            reads: !has_any(&[
                "llvm.readnone",
                "llvm.writeonly",
                "llvm.sret",
                "llvm.initializes",
            ]),
            writes: !has_any(&["llvm.readnone", "llvm.readonly", "llvm.byval"]),
        };
        let is_marked = has_any(&["llvm.nocapture", "llvm.captures", "llvm.byval", "llvm.sret"]);
        let is_unrestricted = allowed == Rights::ALL && self.effects == Effects::ALL;
        let rights = allowed.intersection(self.effects.arguments);
        Usage {
            rights: rights.intersection(self.safe_rights()),
            is_borrowed: is_marked || !self.effects.writes(),
            may_free: self.may_free && is_unrestricted && !is_marked && !has_any(&["llvm.nofree"]),
            copied,
            filled: size_of("llvm.sret"),
        }
    }
}
