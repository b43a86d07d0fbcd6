//! LangRef's "Function Attributes", on a function or on a call. Those for which the dialect has no
//! property go to the list `passthrough`, as in MLIR.

use std::rc::Rc;

use super::attributes::keyed;
use super::operation::{Attributes, Operation, set};
use super::{Reader, instructions};
use crate::builder::Built;
use crate::uniqued::{Attr, Interner, Name};

/// The attributes for which the dialect has properties.
#[rustfmt::skip]
const WITH_PROPERTIES: [&str; 7] = [
    "nounwind", "willreturn", "convergent", "vscale_range", "align", "denormal_fpenv", "memory",
];

/// The other attributes that promise something, or change what the function does.
#[rustfmt::skip]
const PASSED_THROUGH: [&str; 19] = [
    "allockind", "allocsize", "builtin", "coro_elide_safe", "coro_only_destroy_when_complete",
    "mustprogress", "naked", "nobuiltin", "nocallback", "nofree", "norecurse", "noreturn",
    "nosync", "null_pointer_is_valid", "presplitcoroutine", "returns_twice", "speculatable",
    "strictfp", "nocreateundeforpoison",
];

/// The attributes that only steer the optimiser, the code generator or a sanitiser.
#[rustfmt::skip]
const HINTS: [&str; 34] = [
    "alignstack", "alwaysinline", "cold", "disable_sanitizer_instrumentation", "flatten",
    "fn_ret_thunk_extern", "hot", "hybrid_patchable", "inlinehint", "jumptable", "minsize",
    "nocf_check", "nodivergencesource", "noduplicate", "noimplicitfloat", "noinline", "nomerge",
    "nonlazybind", "nooutline", "noprofile", "noredzone", "optdebug", "optforfuzzing", "optnone",
    "optsize", "safestack", "shadowcallstack", "skipprofile", "speculative_load_hardening", "ssp",
    "sspreq", "sspstrong", "uwtable", "noipa",
];

/// The keywords that may follow the attributes in the header of a function, or those of a call.
#[rustfmt::skip]
const FOLLOWERS: [&str; 8] = [
    "section", "partition", "comdat", "gc", "prefix", "prologue", "personality", "to",
];

/// The kinds of memory in `memory(…)`, each with its name in the dialect.
const LOCATIONS: [(&str, &str); 6] = [
    ("", "other"),
    ("argmem", "argMem"),
    ("inaccessiblemem", "inaccessibleMem"),
    ("errnomem", "errnoMem"),
    ("target_mem0", "targetMem0"),
    ("target_mem1", "targetMem1"),
];

/// The position of each is its bits: 1 to read, and 2 to write.
const ACCESSES: [&str; 4] = ["none", "read", "write", "readwrite"];

/// For each of [`LOCATIONS`], the position in [`ACCESSES`] of what may be done to it.
type Effects = [usize; LOCATIONS.len()];

/// What the attributes from before LLVM 16 say of memory.
fn former_effects(keyword: &str) -> Option<Effects> {
    Some(match keyword {
        "readnone" => [0; 6],
        "readonly" => [1; 6],
        "writeonly" => [2; 6],
        "argmemonly" => [0, 3, 0, 0, 0, 0],
        "inaccessiblememonly" => [0, 0, 3, 0, 3, 3],
        "inaccessiblemem_or_argmemonly" => [0, 3, 3, 0, 3, 3],
        _ => return None,
    })
}

/// The attributes of a function or a call, as its op has them.
#[derive(Default)]
pub(super) struct FunctionAttributes {
    properties: Attributes,
    passthrough: Vec<Attr>,
    effects: Option<Effects>,
    unsupported: Option<Name>,
}

impl FunctionAttributes {
    pub fn give_to(&self, operation: &mut Operation) {
        for (name, value) in &self.properties {
            operation.set(name, value.clone());
        }
        if let Some(cause) = &self.unsupported {
            operation.refuse(cause);
        }
    }

    /// Whether they promise more than LLVM knows of most intrinsics anyway.
    pub fn restrict_behaviour(&self) -> bool {
        let is_noreturn = |attribute: &Attr| attribute.as_str() == Some("noreturn");
        self.effects.is_some()
            || self.unsupported.is_some()
            || self.passthrough.iter().any(is_noreturn)
    }

    fn restrict_memory(&mut self, allowed: Effects) {
        let effects = self.effects.get_or_insert(allowed);
        for (access, allowed) in effects.iter_mut().zip(allowed) {
            *access &= allowed;
        }
    }

    /// Adds the properties that gather several attributes.
    fn finish(mut self, make: &mut Interner) -> Self {
        if let Some(effects) = self.effects {
            let entry = |((_, key), access): ((_, &'static str), usize)| {
                (key, make.keyword(ACCESSES[access]))
            };
            let entries: Vec<_> = LOCATIONS.into_iter().zip(effects).map(entry).collect();
            let effects = keyed(make, "llvm.memory_effects", entries);
            self.properties.push(("memory_effects", effects));
        }
        if !self.passthrough.is_empty() {
            let list = make.array(self.passthrough.clone());
            self.properties.push(("passthrough", list));
        }
        self
    }
}

impl Reader<'_> {
    /// The attributes and groups that come next, if there are any.
    pub(super) fn function_attributes(&mut self) -> Built<Option<Rc<FunctionAttributes>>> {
        if !self.sees_function_attribute() {
            return Ok(None);
        }
        // What LLVM prints has one group and nothing else, so that case is kept for later uses.
        let start = self.input;
        let group = self.input.eat(b'#').then(|| self.input.integer());
        let only_group = group
            .transpose()?
            .filter(|_| !self.sees_function_attribute());
        if let Some(known) = only_group.and_then(|group| self.attribute_groups.get(&group)) {
            return Ok(Some(Rc::clone(known)));
        }
        self.input = start;
        let mut attributes = FunctionAttributes::default();
        while self.sees_function_attribute() {
            if self.input.eat(b'#') {
                self.attribute_group(&mut attributes)?;
            } else {
                self.function_attribute(&mut attributes)?;
            }
        }
        let attributes = Rc::new(attributes.finish(self.make()));
        if let Some(group) = only_group {
            self.attribute_groups.insert(group, Rc::clone(&attributes));
        }
        Ok(Some(attributes))
    }

    fn sees_function_attribute(&self) -> bool {
        match (self.input.peek(), self.input.peek_word()) {
            (b'"', _) => true,
            (b'#', _) => !self.input.sees("#dbg_"),
            (_, word) if word.is_empty() || FOLLOWERS.contains(&word) => false,
            (_, word) if is_known(word) => true,
            // After a call, any other keyword may start the next instruction.
            (_, word) => self.input.is_on_same_line() && !instructions::is_opcode(word),
        }
    }

    /// The number after `#`. As in LLVM, a group that is not defined is empty.
    fn attribute_group(&mut self, attributes: &mut FunctionAttributes) -> Built<()> {
        let number = self.input.integer()?;
        let outline = Rc::clone(&self.outline);
        for &definition in outline.attribute_groups.get(&number).into_iter().flatten() {
            self.visit(definition, |reader| {
                reader.input.expect(b'{')?;
                while !reader.input.eat(b'}') {
                    reader.function_attribute(attributes)?;
                }
                reader.input.expect_end()
            })?;
        }
        Ok(())
    }

    fn function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Built<()> {
        if self.input.peek() == b'"' {
            return self.quoted_function_attribute(attributes);
        }
        let start = self.input;
        let keyword = self.input.word("an attribute")?;
        let (name, value) = match keyword {
            "nounwind" => ("no_unwind", self.make().unit()),
            "willreturn" => ("will_return", self.make().unit()),
            "convergent" => ("convergent", self.make().unit()),
            "vscale_range" => ("vscale_range", self.in_parentheses(Self::vscale_range)?),
            "align" => {
                self.input.eat(b'=');
                ("alignment", self.integer_attribute()?)
            }
            "denormal_fpenv" => return self.denormal_modes(attributes),
            "memory" => {
                attributes.restrict_memory(self.memory_effects()?);
                return Ok(());
            }
            _ if let Some(effects) = former_effects(keyword) => {
                attributes.restrict_memory(effects);
                return Ok(());
            }
            _ if PASSED_THROUGH.contains(&keyword) => {
                attributes.passthrough.push(self.passed_through(keyword)?);
                return Ok(());
            }
            _ if is_hint(keyword) => return self.attribute_text().map(drop),
            _ => {
                self.input = start;
                return self.unknown_attribute(&mut attributes.unsupported);
            }
        };
        set(&mut attributes.properties, name, value);
        Ok(())
    }

    /// The argument of an attribute as it is written: `(text)`, `=text` or nothing.
    fn attribute_text(&mut self) -> Built<Option<String>> {
        if !self.input.eat(b'=') && self.input.peek() != b'(' {
            return Ok(None);
        }
        let start = self.input.offset();
        self.input.skip()?;
        let text = &self.text[self.input.since(start).range()];
        Ok(Some(text.replace(['(', ')', '"', ' '], "")))
    }

    /// `"keyword"`, or `["keyword", "argument"]`.
    fn passed_through(&mut self, keyword: &str) -> Built<Attr> {
        let argument = self.attribute_text()?;
        let make = self.make();
        let key = make.string(keyword);
        Ok(match argument {
            Some(argument) => {
                let argument = make.string(argument);
                make.array(vec![key, argument])
            }
            None => key,
        })
    }

    fn quoted_function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Built<()> {
        let (key, value) = self.quoted_attribute()?;
        let Some(value) = value else {
            attributes.passthrough.push(key);
            return Ok(());
        };
        let make = self.make();
        let is_true = make.integer(1, (value.as_str() == Some("true")).into());
        let (name, value) = match key.as_str().unwrap_or_default() {
            "denormal-fp-math" => ("denormal_fp_math", value),
            "denormal-fp-math-f32" => ("denormal_fp_math_f32", value),
            "fp-contract" => ("fp_contract", value),
            "instrument-function-entry" => ("instrument_function_entry", value),
            "instrument-function-exit" => ("instrument_function_exit", value),
            "no-infs-fp-math" => ("no_infs_fp_math", is_true),
            "no-nans-fp-math" => ("no_nans_fp_math", is_true),
            "no-signed-zeros-fp-math" => ("no_signed_zeros_fp_math", is_true),
            _ => {
                attributes.passthrough.push(make.array(vec![key, value]));
                return Ok(());
            }
        };
        set(&mut attributes.properties, name, value);
        Ok(())
    }

    /// `(preservesign|ieee, float: dynamic)`, which LLVM 23 has for two strings.
    fn denormal_modes(&mut self, attributes: &mut FunctionAttributes) -> Built<()> {
        self.input.expect(b'(')?;
        self.list_until(b')', |reader| {
            let mut name = "denormal_fp_math";
            if reader.input.eat_word("float") {
                reader.input.expect(b':')?;
                name = "denormal_fp_math_f32";
            }
            let output = reader.denormal_mode()?;
            let has_input = reader.input.eat(b'|');
            let input = if has_input {
                reader.denormal_mode()?
            } else {
                output
            };
            let modes = reader.make().string(format!("{output},{input}"));
            set(&mut attributes.properties, name, modes);
            Ok(())
        })?;
        Ok(())
    }

    fn denormal_mode(&mut self) -> Built<&'static str> {
        match self
            .input
            .eat_any(&["ieee", "dynamic", "preservesign", "positivezero"])
        {
            Some("preservesign") => Ok("preserve-sign"),
            Some("positivezero") => Ok("positive-zero"),
            mode => mode.ok_or_else(|| self.input.unknown("denormal mode")),
        }
    }

    /// `1, 16`, or one number for both bounds.
    fn vscale_range(&mut self) -> Built<Attr> {
        let min = self.input.integer()?;
        let has_max = self.input.eat(b',');
        let max = if has_max { self.input.integer()? } else { min };
        let make = self.make();
        let bounds = [
            ("minRange", make.integer(32, min)),
            ("maxRange", make.integer(32, max)),
        ];
        Ok(keyed(make, "llvm.vscale_range", bounds))
    }

    /// `(read, argmem: readwrite)`. An access with no location holds for all of them.
    fn memory_effects(&mut self) -> Built<Effects> {
        let mut effects = Effects::default();
        self.input.expect(b'(')?;
        self.list_until(b')', |reader| {
            let word = reader.input.peek_word();
            let location = LOCATIONS.iter().position(|&(name, _)| name == word);
            if location.is_some() {
                reader.input.advance(word.len());
                reader.input.expect(b':')?;
            }
            let word = reader.input.peek_word();
            let Some(access) = ACCESSES.iter().position(|&name| name == word) else {
                return Err(reader.input.unknown("kind of memory or access"));
            };
            reader.input.advance(word.len());
            match location {
                Some(location) => effects[location] = access,
                None => effects.fill(access),
            }
            Ok(())
        })?;
        Ok(effects)
    }
}

fn is_known(keyword: &str) -> bool {
    WITH_PROPERTIES.contains(&keyword)
        || PASSED_THROUGH.contains(&keyword)
        || former_effects(keyword).is_some()
        || is_hint(keyword)
}

fn is_hint(keyword: &str) -> bool {
    HINTS.contains(&keyword) || keyword.trim_start_matches("no").starts_with("sanitize_")
}
