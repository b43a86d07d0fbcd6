//! Random DXSA shaders leave the same memory in lockstep, on the block tier, as thread by thread on
//! the reference tier.

use mliri_interp::{Binding, BuiltIn, Launch, Machine, Program, Stop, Value};
use mliri_semantics::Word;
use proptest::prelude::*;

use crate::inputs::Random;
use crate::kernel::{TIERS, load, options};
use crate::lockstep::{check_agreement, count_endings};
use crate::seeded;

/// Of each buffer: four for each thread of two groups.
const WORDS: u32 = 4 * 2 * 16;
const LANES: [&str; 4] = ["x", "y", "z", "w"];

/// `r0` and `r1` hold data, `r2` is scratch, and `r3` has the thread's number in the grid and in
/// its group, and 16 times each. `r4` counts the rounds of loops.
const PROLOGUE: &str = "dcl_resource_raw <id = 0>; dcl_uav_raw <id = 0>
    dcl_uav_structured <id = 1, struct_byte_stride = 16>; dcl_uav_raw <id = 2>
    dcl_uav_typed <id = 3, dim = buffer>, <x = uint, y = uint, z = uint, w = uint>
    dcl_constant_buffer <id = 0, size = 32>, <dynamicIndexed>; dcl_tgsm_raw g<0>, 256
    dcl_input vThreadID<<x, y>>; dcl_input vThreadGroupID<<x>>; dcl_input vThreadIDInGroupFlattened
    dcl_temps 5; dcl_indexable_temp x<0>[2]; dcl_thread_group <x = 8, y = 2, z = 1>
    mov r<3>, vThreadIDInGroupFlattened; imad r<3, <x>>, vThreadGroupID<<x>>, l(16), r<3, <y>>
    ishl r<3, <z, w>>, r<3, <x, x, x, y>>, l(4); ld_raw r<0>, r<3, <z>>, t<0>; mov r<1>, vThreadID<<x, y, x, y>>
    mov x<[0, 0]>, r<1>; mov x<[0, 1]>, l(3); store_raw g<0>, r<3, <w>>, r<0>; sync <tgsm|threads>";

struct Writer(Random);

impl Writer {
    fn swizzle(&mut self) -> String {
        [(); 4].map(|()| self.0.pick(&LANES)).join(", ")
    }

    fn destination(&mut self) -> String {
        let mask = self.0.pick(&["x", "y", "w", "x, y", "y, w", "x, y, z, w"]);
        format!(
            "{}, <{mask}>>",
            self.0.pick(&["r<0", "r<0", "r<1", "r<1", "x<[0, 1]"])
        )
    }

    fn source(&mut self) -> String {
        let register = match self.0.below(12) {
            0 => return format!("l({})", self.0.pick(&["0", "3", "-1", "0x3FC00000"])),
            1 => "cb<[0, 5]",
            2 => "cb<[0, r<3, <y>>]",
            3 => "x<[0, 1]",
            4 => "r<3",
            5 => "-r<0",
            other => ["r<0", "r<1"][other % 2],
        };
        format!("{register}, <{}>>", self.swizzle())
    }

    /// Sets `r2.x`.
    fn masked(&mut self, masks: &[u32]) -> String {
        format!(
            "and r<2, <x>>, {}, l({})",
            self.source(),
            self.0.pick(masks)
        )
    }

    fn arithmetic(&mut self) -> String {
        let by_sources: [&[&str]; 3] = [
            &["mov", "mov_sat", "utof", "ftoi", "sqrt", "countbits"],
            &[
                "iadd", "xor", "ishl", "umax", "ult", "add", "mul_sat", "ge", "dp2", "dp3_sat",
                "udiv", "imul",
            ],
            &["mad", "imad", "movc", "ubfe"],
        ];
        let more = self.0.pick(&[0, 1, 1, 1, 2]);
        let name = self.0.pick(by_sources[more]);
        let first = self.destination();
        let second = if matches!(name, "udiv" | "imul") {
            self.0.pick(&[", null", ", r<1, <z>>"])
        } else {
            ""
        };
        format!(
            "{name} {first}{second}, {}",
            (0..=more)
                .map(|_| self.source())
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    /// A few stray, or race.
    fn access(&mut self) -> String {
        let to = self.destination();
        let value = self.source();
        let swizzle = self.swizzle();
        let mask = self.0.pick(&["x", "x, y", "x, y, z, w"]);
        match self.0.below(24) {
            0 => format!(
                "{}; store_raw u<0, <x>>, r<2, <x>>, {value}",
                self.masked(&[0, 2, 252])
            ),
            1 => format!(
                "{}; ld_structured {to}, r<3, <x>>, r<2, <x>>, u<1, <{swizzle}>>",
                self.masked(&[4, 12])
            ),
            2 => format!("{}; mov {to}, x<[0, r<2, <x>>]>", self.masked(&[1, 1, 2])),
            3 => format!("atomic_iadd u<2>, l(8), {value}"),
            4..=7 => format!(
                "{}; ld_raw {to}, r<2, <x>>, t<0, <{swizzle}>>",
                self.masked(&[0, 252, 252, 1020, 6])
            ),
            8..=9 => format!("ld_raw {to}, r<3, <z>>, u<0, <{swizzle}>>"),
            10..=11 => format!("ld_structured {to}, r<3, <x>>, l(0), u<1, <{swizzle}>>"),
            12..=13 => format!(
                "ld_uav_typed {to}, r<3, <x>>, u<3, <{}>>",
                self.0.pick(&["y, x, x, y", &*swizzle])
            ),
            14..=15 => format!("store_uav_typed u<3>, r<3, <x>>, {value}"),
            16..=19 => format!("store_raw u<0, <{mask}>>, r<3, <z>>, {value}"),
            _ => format!(
                "store_structured u<1, <{mask}>>, r<3, <x>>, l({}), {value}",
                self.0.pick(&[0, 0, 0, 4])
            ),
        }
    }

    /// A barrier sometimes fences the wrong memory.
    fn exchange(&mut self) -> String {
        let (memory, own, fence) = self.0.pick(&[("g", "w", "tgsm"), ("u", "z", "uav_group")]);
        let [before, after] = [(); 2].map(|()| match self.0.below(6) {
            0 => self.0.pick(&["tgsm", "uav_group"]),
            _ => fence,
        });
        format!(
            "store_raw {memory}<0, <x, y>>, r<3, <{own}>>, {}; sync <{before}|threads>
             xor r<2, <x>>, r<3, <{own}>>, l(48); ld_raw {}, r<2, <x>>, {memory}<0>; sync <{after}|threads>",
            self.source(),
            self.destination()
        )
    }

    fn structure(&mut self, depth: usize) -> String {
        let condition = self.masked(&[0, 1, 1, 3]);
        let counter = format!("r<4, <{}>>", LANES[depth]);
        // A few barriers diverge.
        let has_barriers = self.0.below(12) == 0;
        let [first, second] = [(); 2].map(|()| self.statements(2, depth + 1, has_barriers));
        match self.0.below(10) {
            0 => format!("{condition}; retc_nz r<2, <x>>"),
            1 => format!("{condition}; if_nz r<2, <x>>; {first}; ret; endif"),
            2..=5 => format!("{condition}; if_z r<2, <x>>; {first}; else; {second}; endif"),
            _ => format!(
                "{condition}; mov {counter}, r<2, <x>>; loop; breakc_z {counter}; iadd {counter}, {counter}, l(-1)
                 {first}; {}; continuec_nz r<2, <x>>; {second}; endloop",
                self.masked(&[0, 1])
            ),
        }
    }

    fn statements(&mut self, count: usize, depth: usize, is_uniform: bool) -> String {
        let statement = |_| match self.0.below(if depth < 2 { 12 } else { 10 }) {
            0..=1 if is_uniform => self.exchange(),
            0..=5 => self.arithmetic(),
            6..=9 => self.access(),
            _ => self.structure(depth),
        };
        (0..count).map(statement).collect::<Vec<_>>().join(";")
    }
}

fn random_shader(seed: u64, statements: usize) -> String {
    let mut writer = Writer(Random::new(seed));
    let body = writer.statements(statements, 0, true);
    let end = writer.0.pick(&["ret", "ret", "nop"]);
    let epilogue = "xor r<0>, r<0>, r<1>; iadd r<0>, r<0>, x<[0, 1]>; ld_structured r<1>, r<3, <x>>, l(0), u<1>
        iadd r<0>, r<0>, r<1>; store_structured u<1>, r<3, <x>>, l(0), r<0>";
    let lines = [PROLOGUE, &body, epilogue, end]
        .into_iter()
        .flat_map(|part| part.split([';', '\n']));
    let lines: String = lines
        .map(|line| format!("dxsa.{}\n", line.trim()))
        .collect();
    format!("dxsa.module compute_shader 5 0 {{\n{lines}}}")
}

/// The steps, and the words of all buffers. The block tier pauses often, which must change nothing.
fn results(text: &str) -> [Result<(u64, Vec<Word>), Stop>; 2] {
    TIERS.map(|tier| {
        let program = load(text, tier);
        let mut machine = Machine::new(&program, options(0));
        let entry = program.entry(None).unwrap();
        let word = |index: u32| {
            if index.is_multiple_of(3) {
                (index as f32 / 7.0).to_bits()
            } else {
                index * index % 61
            }
        };
        let bytes: Vec<u8> = (0..WORDS).map(word).flat_map(u32::to_le_bytes).collect();
        let argument = |binding: &Binding| match binding.ty.is_pointer() {
            true => machine.buffer(&bytes).unwrap().into(),
            false => Value::int(32, 2),
        };
        let arguments: Vec<_> = Program::bindings(entry)
            .unwrap()
            .unwrap()
            .iter()
            .map(argument)
            .collect();
        machine.start_kernel(entry, arguments.clone(), Launch::new([2, 1, 1], [1; 3]));
        while machine.run(100)?.is_none() {}
        let buffers = arguments
            .iter()
            .filter_map(|argument| argument.pointer().ok());
        let places = buffers
            .flat_map(|buffer| (0..WORDS).map(move |index| buffer.offset(4 * i64::from(index))));
        Ok((
            machine.steps(),
            places
                .map(|place| machine.memory().load_word(place, 32, 4).unwrap())
                .collect(),
        ))
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_tiers_agree_on_shaders(statements in 1..10usize, seed: u64) {
        let text = random_shader(seed, statements);
        check_agreement(&text, results(&text))?;
    }
}

#[test]
fn the_random_shaders_reach_every_kind_of_ending() {
    let counts = count_endings((1..=80).map(|seed| results(&random_shader(seed, 9))));
    assert!(
        counts[0] >= 30 && counts[1] >= 4 && counts[2] >= 4,
        "defined, another fault, a race: {counts:?}"
    );
}
