//! Random kernels leave the same memory in lockstep, on the block tier, as thread by thread on the
//! reference tier.

use std::fmt::{Debug, Write};

use mliri_interp::{Launch, Machine, MemRef, Reason, Stop, Ub, Value};
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;

use crate::inputs::Random;
use crate::kernel::{TIERS, load, options};
use crate::seeded;

const BLOCKS: u32 = 2;
/// In elements, of each buffer. No grid has more threads.
const LENGTH: usize = 128;
const PRIVATE: &str = "memref<8xi32, #gpu.address_space<private>>";
const SHARED: &str = "memref<128xi32, #gpu.address_space<workgroup>>";

/// Functions that return at different places, call each other, read memory, leave lockstep in some
/// threads, and wait for the block.
const FUNCTIONS: &str = r#"
    func.func @twice(%x: i32, %in: memref<?xi32>) -> i32 {
      %y = arith.addi %x, %x : i32
      return %y : i32
    }
    func.func @branching(%x: i32, %in: memref<?xi32>) -> i32 {
      %is_odd = arith.trunci %x : i32 to i1
      cf.cond_br %is_odd, ^odd, ^even
    ^odd:
      %y = func.call @twice(%x, %in) : (i32, memref<?xi32>) -> i32
      return %y : i32
    ^even:
      %byte = arith.trunci %x : i32 to i7
      %at = arith.index_castui %byte : i7 to index
      %z = memref.load %in[%at] : memref<?xi32>
      return %z : i32
    }
    func.func @printing(%x: i32, %in: memref<?xi32>) -> i32 {
      %y = func.call @branching(%x, %in) : (i32, memref<?xi32>) -> i32
      %is_odd = arith.trunci %y : i32 to i1
      scf.if %is_odd { gpu.printf "%d ", %x : i32 }
      return %y : i32
    }
    func.func @waiting(%x: i32, %in: memref<?xi32>) -> i32 {
      gpu.barrier
      %y = func.call @branching(%x, %in) : (i32, memref<?xi32>) -> i32
      return %y : i32
    }"#;

/// Writes the body of a kernel that has `%in`, `%out`, `%shared`, and `%counts` and `%bins` for
/// atomics, and works on values of `i32`.
struct Writer {
    random: Random,
    body: String,
    /// What dominates the end of the body.
    values: Vec<String>,
    names: usize,
    has_whole_warps: bool,
    has_atomics: bool,
    /// Whether it has `%private` too.
    has_private: bool,
}

impl Writer {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("%n{}", self.names)
    }

    fn line(&mut self, text: impl AsRef<str>) {
        writeln!(self.body, "{}", text.as_ref()).unwrap();
    }

    fn define(&mut self, text: String) -> String {
        let name = self.name();
        self.line(format!("{name} = {text}"));
        name
    }

    fn keep(&mut self, text: String) {
        let name = self.define(text);
        self.values.push(name);
    }

    fn constant(&mut self, value: usize) -> String {
        self.define(format!("arith.constant {value} : i32"))
    }

    fn operand(&mut self) -> String {
        match self.random.below(12) {
            0 => self.random.pick(&["%thread", "%row", "%block"]).into(),
            small @ 1..=2 => {
                let value = self.random.below(20 * small);
                self.constant(value)
            }
            back => self.values[self.values.len() - 1 - (back - 3) % self.values.len()].clone(),
        }
    }

    fn masked(&mut self, mask: usize) -> String {
        let value = self.operand();
        let mask = self.constant(mask);
        self.define(format!("arith.andi {value}, {mask} : i32"))
    }

    fn index(&mut self, value: &str) -> String {
        self.define(format!("arith.index_castui {value} : i32 to index"))
    }

    fn condition(&mut self) -> String {
        let mask = self.random.pick(&[1, 7, 63]);
        let a = self.masked(mask);
        let b = self.masked(mask);
        let predicate = self.random.pick(&["eq", "ne", "slt", "uge"]);
        self.define(format!("arith.cmpi {predicate}, {a}, {b} : i32"))
    }

    fn arithmetic(&mut self) {
        let a = self.operand();
        let b = self.operand();
        let text = match self.random.below(24) {
            // Poison in some threads, which a `select` may drop.
            0 => format!("arith.shli {a}, {} : i32", self.masked(35)),
            1..=4 => format!("arith.select {}, {a}, {b} : i32", self.condition()),
            5..=6 => {
                let small = self.masked(255);
                let float = self.define(format!("arith.sitofp {small} : i32 to f32"));
                let root = self.define(format!("math.sqrt {float} : f32"));
                format!(
                    "arith.fptosi {} : f32 to i32",
                    self.define(format!("arith.mulf {root}, {float} : f32"))
                )
            }
            _ => {
                format!(
                    "arith.{} {a}, {b} : i32",
                    self.random
                        .pick(&["addi", "subi", "muli", "xori", "maxsi", "ori"])
                )
            }
        };
        self.keep(text);
    }

    /// A few are out of bounds, or race.
    fn access(&mut self) {
        let choice = self.random.below(40);
        let value = self.operand();
        let any = self.masked(if choice == 0 { 255 } else { LENGTH - 1 });
        let any = self.index(&any);
        match choice {
            0..=19 => self.keep(format!("memref.load %in[{any}] : memref<?xi32>")),
            20 => self.line(format!("memref.store {value}, %out[{any}] : memref<?xi32>")),
            21..=28 => self.keep("memref.load %out[%own] : memref<?xi32>".into()),
            _ => self.line(format!("memref.store {value}, %out[%own] : memref<?xi32>")),
        }
    }

    fn call(&mut self, callee: &str) {
        let value = self.operand();
        self.keep(format!(
            "func.call @{callee}({value}, %in) : (i32, memref<?xi32>) -> i32"
        ));
    }

    /// A few are out of bounds, or read what the thread has not written.
    fn private_access(&mut self) {
        let value = self.operand();
        let mask = self.random.pick(&[3, 3, 3, 3, 3, 3, 3, 7, 7, 11]);
        let at = self.masked(mask);
        let at = self.index(&at);
        match self.random.below(2) {
            0 => self.line(format!("memref.store {value}, %private[{at}] : {PRIVATE}")),
            _ => self.keep(format!("memref.load %private[{at}] : {PRIVATE}")),
        }
    }

    /// Ops that threads cannot run in lockstep.
    fn interruption(&mut self) {
        let value = self.operand();
        match self.random.below(3) {
            0 => self.line(format!(r#"gpu.printf "%d ", {value} : i32"#)),
            1 => self.call("printing"),
            _ => drop(self.define(format!("arith.extui {value} : i32 to i128"))),
        }
    }

    /// Its result may name a thread whose output is then read, which only a chain of updates can
    /// order.
    fn update(&mut self) {
        let value = self.operand();
        let mask = self.random.pick(&[0, 3, 15]);
        let bin = self.masked(mask);
        let kind = self
            .random
            .pick(&["addi", "addi", "addi", "maxu", "assign"]);
        let bin = self.index(&bin);
        let (memref, ty) = self
            .random
            .pick(&[("%counts", "memref<?xi32>"), ("%bins", SHARED)]);
        let update = |kind, value| {
            format!("memref.atomic_rmw {kind} {value}, {memref}[{bin}] : (i32, {ty}) -> i32")
        };
        match self.random.below(6) {
            0..=2 => drop(self.define(update(kind, &*value))),
            3..=4 => self.keep(update(kind, &value)),
            _ => {
                self.keep(update("assign", "%thread"));
                let before = self.values[self.values.len() - 1].clone();
                let mask = self.constant(LENGTH - 1);
                let other = self.define(format!("arith.andi {before}, {mask} : i32"));
                let other = self.index(&other);
                self.keep(format!("memref.load %out[{other}] : memref<?xi32>"));
            }
        }
    }

    /// It may be all that orders the reading of another thread's output.
    fn shuffle(&mut self) {
        let value = self.operand();
        let offset = self.masked(31);
        let width = self.constant(32);
        let results = self.name();
        let mode = self.random.pick(&["xor", "xor", "xor", "idx", "down"]);
        self.line(format!(
            "{results}:2 = gpu.shuffle {mode} {value}, {offset}, {width} : i32"
        ));
        self.values.push(format!("{results}#0"));
        if self.random.below(2) == 0 {
            let distance = self.random.pick(&[1, 16, 16, 32]);
            let distance = self.define(format!("arith.constant {distance} : index"));
            let other = self.define(format!("arith.xori %own, {distance} : index"));
            self.keep(format!("memref.load %out[{other}] : memref<?xi32>"));
            self.line("gpu.barrier");
        }
    }

    /// A barrier is sometimes missing.
    fn exchange(&mut self) {
        let value = self.operand();
        let other = self.masked(15);
        let missing = self.random.below(24);
        let other = self.index(&other);
        self.line(format!("memref.store {value}, %shared[%place] : {SHARED}"));
        self.line(if missing == 0 { "" } else { "gpu.barrier" });
        self.keep(format!("memref.load %shared[{other}] : {SHARED}"));
        self.line(if missing == 1 { "" } else { "gpu.barrier" });
    }

    fn region(&mut self, arguments: &[&String], depth: usize, is_uniform: bool) -> [String; 2] {
        let visible = self.values.len();
        self.values
            .extend(arguments.iter().map(|&argument| argument.clone()));
        self.statements(3, depth + 1, is_uniform);
        let results = [self.operand(), self.operand()];
        self.values.truncate(visible);
        results
    }

    fn structure(&mut self, depth: usize, is_uniform: bool) {
        let [first, second] = [(); 2].map(|()| self.operand());
        let [result, counter, a, b] = [(); 4].map(|()| self.name());
        let choice = self.random.below(6);
        let [zero, one] = [0, 1].map(|value| self.constant(value));
        let bound = if choice == 3 {
            self.constant(2)
        } else {
            self.masked(3)
        };
        if choice < 3 {
            let condition = self.condition();
            self.line(format!("{result}:2 = scf.if {condition} -> (i32, i32) {{"));
            for end in ["} else {", "}"] {
                // A few barriers diverge.
                let has_barriers = self.random.below(30) == 0;
                let [a, b] = self.region(&[], depth, has_barriers);
                self.line(format!("scf.yield {a}, {b} : i32, i32\n{end}"));
            }
        } else if choice < 5 {
            let carried = format!("iter_args({a} = {first}, {b} = {second}) -> (i32, i32)");
            self.line(format!(
                "{result}:2 = scf.for {counter} = {zero} to {bound} step {one} {carried} : i32 {{"
            ));
            let [a, b] = self.region(&[&counter, &a, &b], depth, is_uniform && choice == 3);
            self.line(format!("scf.yield {a}, {b} : i32, i32\n}}"));
        } else {
            self.line(format!(
                "{result}:2 = scf.while ({counter} = {bound}, {a} = {first}) : (i32, i32) -> (i32, i32) {{"
            ));
            let more = self.define(format!("arith.cmpi sgt, {counter}, {zero} : i32"));
            let left = self.name();
            self.line(format!(
                "scf.condition({more}) {counter}, {a} : i32, i32\n}} do {{\n^bb0({left}: i32, {b}: i32):"
            ));
            let [value, _] = self.region(&[&left, &b], depth, false);
            let next = self.define(format!("arith.subi {left}, {one} : i32"));
            self.line(format!("scf.yield {next}, {value} : i32, i32\n}}"));
        }
        self.values
            .extend([format!("{result}#0"), format!("{result}#1")]);
    }

    fn statements(&mut self, count: usize, depth: usize, is_uniform: bool) {
        for _ in 0..count {
            match self.random.below(if depth < 2 { 36 } else { 30 }) {
                0 => self.interruption(),
                1..=3 if is_uniform => self.exchange(),
                4..=5 if is_uniform && self.has_whole_warps => self.shuffle(),
                6..=8 if self.has_atomics => self.update(),
                1..=15 => self.arithmetic(),
                16..=23 => self.access(),
                24 if is_uniform => self.call("waiting"),
                24..=25 => self.call("branching"),
                26..=29 if self.has_private => self.private_access(),
                26..=29 => self.call("twice"),
                _ => self.structure(depth, is_uniform),
            }
        }
    }
}

/// The launch is `None` if `@main` runs on the host, and has a `gpu.launch`.
fn random_kernel(seed: u64, statements: usize) -> (String, Option<Launch>) {
    let values = vec!["%block".into(), "%thread".into(), "%given".into()];
    let mut random = Random::new(seed);
    let block = random.pick(&[[16, 1, 1], [9, 4, 1], [32, 2, 1]]);
    let has_atomics = random.below(2) == 0;
    let has_private = random.below(2) == 0;
    let mut writer = Writer {
        random,
        body: String::new(),
        values,
        names: 0,
        has_whole_warps: block[0] == 32,
        has_atomics,
        has_private,
    };
    let mut attributions = format!("workgroup(%shared: {SHARED}, %bins: {SHARED})");
    if has_private {
        match writer.random.below(2) {
            0 => attributions += &format!(" private(%private: {PRIVATE})"),
            _ => writer.line(format!("%private = memref.alloca() : {PRIVATE}")),
        }
        for element in 0..4 {
            let value = writer.operand();
            let at = writer.define(format!("arith.constant {element} : index"));
            writer.line(format!("memref.store {value}, %private[{at}] : {PRIVATE}"));
        }
    }
    writer.statements(statements, 0, true);
    let last = &writer.values[writer.values.len() - 1];
    let body = format!(
        "%width = gpu.block_dim x
         %start = arith.muli %y, %width : index
         %place = arith.addi %start, %x : index
         %own = affine.apply affine_map<(b, t) -> (64 * b + t)>(%b, %place)
         %thread = arith.index_cast %place : index to i32
         %row = arith.index_cast %y : index to i32
         %block = arith.index_cast %b : index to i32
         %given = memref.load %in[%own] : memref<?xi32>
         memref.store %given, %bins[%place] : {SHARED}
         gpu.barrier
         memref.store %thread, %out[%own] : memref<?xi32>
         {}
         gpu.barrier
         %before = memref.load %out[%own] : memref<?xi32>
         %bin = memref.load %bins[%place] : {SHARED}
         %both = arith.xori %before, %bin : i32
         %after = arith.addi %both, {last} : i32
         memref.store %after, %out[%own] : memref<?xi32>",
        writer.body
    );
    let parameters = "%in: memref<?xi32>, %out: memref<?xi32>, %counts: memref<?xi32>";
    if writer.random.below(3) == 0 {
        let [width, height, _] = block;
        let text = format!(
            "{FUNCTIONS}
             func.func @main({parameters}) {{
               %one = arith.constant 1 : index
               %blocks = arith.constant {BLOCKS} : index
               %columns = arith.constant {width} : index
               %rows = arith.constant {height} : index
               gpu.launch blocks(%b, %by, %bz) in (%gx = %blocks, %gy = %one, %gz = %one)
                   threads(%x, %y, %z) in (%sx = %columns, %sy = %rows, %sz = %one) {attributions} {{
                 {body}
                 gpu.terminator
               }}
               return
             }}"
        );
        return (text, None);
    }
    let text = format!(
        "gpu.module @kernels {{
           {FUNCTIONS}
           gpu.func @main({parameters}) {attributions} kernel {{
             %x = gpu.thread_id x
             %y = gpu.thread_id y
             %b = gpu.block_id x
             {body}
             gpu.return
           }}
         }}"
    );
    (text, Some(Launch::new([BLOCKS, 1, 1], block)))
}

/// What was printed, the steps, and the buffers that are written.
type Outcome = Result<(Vec<u8>, u64, Vec<Value>), Stop>;

/// The block tier pauses often, which must change nothing.
fn results(text: &str, launch: Option<Launch>) -> [Outcome; 2] {
    TIERS.map(|tier| {
        let program = load(text, tier);
        let mut options = options(0);
        options.strict = true;
        let mut machine = Machine::new(&program, options);
        let bytes: Vec<u8> = (0..LENGTH as u32)
            .flat_map(|index| (index * index % 61).to_le_bytes())
            .collect();
        let buffers = [(); 3].map(|()| machine.buffer(&bytes).unwrap());
        let memref = |base| MemRef {
            allocated: base,
            base,
            offset: 0,
            sizes: [LENGTH as i64][..].into(),
            strides: [1][..].into(),
        };
        let entry = program.entry(None).unwrap();
        let arguments = buffers.map(|base| memref(base).into()).into();
        match launch {
            Some(launch) => machine.start_kernel(entry, arguments, launch),
            None => machine.start(entry, arguments),
        }
        while machine.run(500)?.is_none() {}
        let load = |index: usize| {
            machine.memory().load(
                buffers[1 + index / LENGTH].offset(4 * (index % LENGTH) as i64),
                &crate::kernel::parse_type("i32"),
                4,
                program.layout(),
            )
        };
        let output = (0..2 * LENGTH).map(load).collect::<Result<_, _>>()?;
        Ok((machine.take_output().stdout, machine.steps(), output))
    })
}

fn is_race<T>(result: &Result<T, Stop>) -> bool {
    result
        .as_ref()
        .is_err_and(|stop| stop.reason() == Reason::Undefined(Ub::DataRace))
}

/// Another schedule may meet a race from its other end, or before another fault.
pub fn check_agreement<T: PartialEq + Debug>(
    text: &str,
    [reference, block]: [Result<T, Stop>; 2],
) -> TestCaseResult {
    if is_race(&reference) || is_race(&block) {
        prop_assert!(
            reference.is_err() && block.is_err(),
            "\n{}\n{:?}\n{:?}",
            text,
            reference,
            block
        );
    } else {
        prop_assert_eq!(&reference, &block, "\n{}", text);
    }
    Ok(())
}

/// On the block tier: how many runs are defined, have another fault, and race.
pub fn count_endings<T>(runs: impl Iterator<Item = [Result<T, Stop>; 2]>) -> [usize; 3] {
    let mut counts = [0; 3];
    runs.for_each(|[_, block]| {
        counts[usize::from(block.is_err()) + usize::from(is_race(&block))] += 1
    });
    counts
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_tiers_agree_on_kernels(statements in 1..12usize, seed: u64) {
        let (text, launch) = random_kernel(seed, statements);
        check_agreement(&text, results(&text, launch))?;
    }
}

#[test]
fn the_random_kernels_reach_every_kind_of_ending() {
    let kernels = (1..=80).map(|seed| random_kernel(seed, 11));
    let counts = count_endings(kernels.map(|(text, launch)| results(&text, launch)));
    assert!(
        counts[0] >= 30 && counts[1] >= 4 && counts[2] >= 4,
        "defined, another fault, a race: {counts:?}"
    );
}
