//! Random nests of loops of every form, on three buffers. Most iterations are independent, and a
//! few changes to the addresses give dependences, races and accesses out of bounds. Some elements
//! are poison or uninitialised, and some arithmetic overflows or divides by zero.

use fastrand::Rng;

use super::{Text, one_in, pick};

const LEN: i64 = 320;
const MEMREF: &str = "memref<320xi32>";
const BUFFERS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    For,
    Affine,
    Parallel,
    While,
    /// Blocks, with the test before the body.
    TestFirst,
    /// Blocks, with the test after the body.
    TestLast,
}

/// A loop around the code that is being written.
#[derive(Clone)]
struct Axis {
    index: String,
    /// What a step of the index adds to the address of an element that is its own.
    stride: i64,
}

/// The values that the code may use.
#[derive(Clone, Default)]
struct Scope {
    axes: Vec<Axis>,
    numbers: Vec<String>,
    /// A region has one block, so a loop in it cannot be made of blocks.
    is_in_region: bool,
}

struct Generator<'r> {
    rng: &'r mut Rng,
    text: Text,
    /// The iterations and the stride of the loops at each depth.
    levels: Vec<(i64, i64)>,
}

pub fn generate(rng: &mut Rng) -> String {
    let counts = pick(
        rng,
        &[
            &[150][..],
            &[5, 40],
            &[24, 9],
            &[3, 6, 14],
            &[16, 4, 3],
            &[2, 1, 33, 3],
        ],
    );
    let mut order: Vec<_> = (0..counts.len()).rev().collect();
    if one_in(rng, 3) {
        rng.shuffle(&mut order);
    }
    let mut levels = vec![(0, 0); counts.len()];
    let mut stride = 1;
    for depth in order {
        levels[depth] = (counts[depth], stride);
        stride *= counts[depth];
    }
    let mut generator = Generator {
        rng,
        text: Text::default(),
        levels,
    };
    for buffer in 0..BUFFERS {
        generator.buffer(buffer);
    }
    let seven = generator.text.value("arith.constant 7 : i32");
    let mut scope = Scope {
        numbers: vec![seven],
        ..Scope::default()
    };
    for _ in 0..generator.rng.u8(1..3) {
        generator.the_loop(&mut scope);
    }
    let mut text = generator.text;
    let zero = text.index(0);
    let load = |buffer| {
        text.value(format!(
            "vector.load %m{buffer}[{zero}] : {MEMREF}, vector<{LEN}xi32>"
        ))
    };
    let contents = (0..BUFFERS).map(load).collect::<Vec<_>>().join(", ");
    let types = format!("{}i32", format!("vector<{LEN}xi32>, ").repeat(BUFFERS));
    let last = scope.numbers.last().unwrap();
    format!(
        "func.func @main() -> ({types}) {{\n{}return {contents}, {last} : {types}\n}}",
        text.lines
    )
}

impl Generator<'_> {
    /// Defines a memref `%mN`, and a pointer `%pN` to it.
    fn buffer(&mut self, buffer: usize) {
        let text = &mut self.text;
        text.line(format!("%m{buffer} = memref.alloc() : {MEMREF}"));
        let address = text.value(format!(
            "memref.extract_aligned_pointer_as_index %m{buffer} : {MEMREF} -> index"
        ));
        let address = text.value(format!("arith.index_cast {address} : index to i64"));
        text.line(format!(
            "%p{buffer} = llvm.inttoptr {address} : i64 to !llvm.ptr"
        ));
        let defined = if one_in(self.rng, 8) {
            self.rng.i64(100..LEN)
        } else {
            LEN
        };
        let number = |_| match self.rng.u16(..2000) {
            0 => 0,
            1 => i32::MAX,
            _ => self.rng.i32(1..200),
        };
        let numbers: Vec<_> = (0..defined).map(number).collect();
        let vector = text.value(format!(
            "arith.constant dense<{numbers:?}> : vector<{defined}xi32>"
        ));
        let zero = text.index(0);
        text.line(format!(
            "vector.store {vector}, %m{buffer}[{zero}] : {MEMREF}, vector<{defined}xi32>"
        ));
        if one_in(self.rng, 8) {
            let poison = text.value("ub.poison : i32");
            let late = text.index(self.rng.i64(100..200));
            text.line(format!(
                "memref.store {poison}, %m{buffer}[{late}] : {MEMREF}"
            ));
        }
    }

    /// Writes a loop, which may carry a number. That is then added to the scope.
    fn the_loop(&mut self, scope: &mut Scope) {
        use Form::{Affine, For, Parallel, TestFirst, TestLast, While};
        let forms = [
            For, For, Affine, Parallel, While, TestFirst, TestLast, TestLast,
        ];
        let form = pick(self.rng, &forms[..if scope.is_in_region { 5 } else { 8 }]);
        let (count, stride) = self.levels[scope.axes.len()];
        let (first, step) = pick(self.rng, &[(0, 1), (0, 1), (0, 1), (1, 1), (0, 2), (-1, 1)]);
        let [lower, mut upper, by] = [first, count, step].map(|value| self.text.index(value));
        if let Some(outer) = scope.axes.last().filter(|_| one_in(self.rng, 8)) {
            let map = format!("(i) -> ({count}, {} - i)", count + self.rng.i64(0..6));
            upper = self
                .text
                .value(format!("affine.min affine_map<{map}>({})", outer.index));
        }
        let carries = one_in(self.rng, 5);
        let initial = pick(self.rng, &scope.numbers);
        let [index, carried, result] = [(); 3].map(|()| self.text.name('%'));
        let [header, body, exit] = [(); 3].map(|()| self.text.name('^'));
        let mut inner = scope.clone();
        inner.is_in_region |= !matches!(form, TestFirst | TestLast);
        inner.axes.push(Axis {
            index: index.clone(),
            stride,
        });
        inner
            .numbers
            .extend((carries && form != Parallel).then(|| carried.clone()));

        // Each form has parts that are there only if the loop carries a number.
        let part = |text: String| if carries { text } else { String::new() };
        let defines = part(format!("{result} = "));
        let iter_args = part(format!("iter_args({carried} = {initial}) -> i32"));
        let and_type = part(", i32".into());
        let arguments = format!("{index}: index{}", part(format!(", {carried}: i32")));
        let passing = |index: &str, number: &str| {
            format!("{index}{} : index{and_type}", part(format!(", {number}")))
        };
        let test = format!("{index}.test = arith.cmpi slt, {index}, {upper} : index");
        self.text.line(match form {
            For => format!("{defines}scf.for {index} = {lower} to {upper} step {by} {iter_args} {{"),
            Affine => format!("{defines}affine.for {index} = {first} to {count} step {step} {iter_args} {{"),
            Parallel => {
                let init = part(format!("init({initial}) -> i32"));
                format!("{defines}scf.parallel ({index}) = ({lower}) to ({upper}) step ({by}) {init} {{")
            }
            While => format!(
                "{result}.index{} = scf.while ({index} = {lower}{}) : (index{and_type}) -> (index{and_type}) {{
                 {test}\nscf.condition({index}.test) {}\n}} do {{\n{body}({arguments}):",
                part(format!(", {result}")),
                part(format!(", {carried} = {initial}")),
                passing(&index, &carried),
            ),
            TestFirst => format!(
                "cf.br {header}({})\n{header}({arguments}):\n{test}\ncf.cond_br {index}.test, {body}, {exit}\n{body}:",
                passing(&lower, &initial)
            ),
            TestLast => format!("cf.br {header}({})\n{header}({arguments}):", passing(&lower, &initial)),
        });
        self.body(&mut inner);
        let next = inner.numbers.last().unwrap().clone();
        let advance = format!("{index}.next = arith.addi {index}, {by} : index");
        let again = passing(&format!("{index}.next"), &next);
        self.text.line(match form {
            For => format!("scf.yield {}\n}}", part(format!("{next} : i32"))),
            Affine => format!("affine.yield {}\n}}", part(format!("{next} : i32"))),
            Parallel => format!(
                "scf.reduce{}\n}}",
                part(format!(
                    "({next} : i32) {{\n^bb0(%a: i32, %b: i32):\n%sum = arith.addi %a, %b : i32\nscf.reduce.return %sum : i32\n}}"
                ))
            ),
            While => format!("{advance}\nscf.yield {again}\n}}"),
            TestFirst => format!("{advance}\ncf.br {header}({again})\n{exit}:"),
            TestLast => format!(
                "{advance}\n{index}.test = arith.cmpi slt, {index}.next, {upper} : index
                 cf.cond_br {index}.test, {header}({again}), {exit}\n{exit}:"
            ),
        });
        match form {
            // The body of such a loop dominates what follows it.
            TestLast if one_in(self.rng, 2) => scope.numbers.push(pick(self.rng, &inner.numbers)),
            TestFirst | TestLast if carries => scope.numbers.push(carried),
            _ if carries => scope.numbers.push(result),
            _ => {}
        }
    }

    fn body(&mut self, scope: &mut Scope) {
        if scope.axes.len() == self.levels.len() {
            return self.statements(scope);
        }
        if one_in(self.rng, 4) {
            self.load(scope);
        }
        self.the_loop(scope);
        match self.rng.u8(..8) {
            0 => self.the_loop(scope),
            1 => self.store(scope),
            _ => {}
        }
    }

    fn statements(&mut self, scope: &mut Scope) {
        for _ in 0..self.rng.u8(1..3) {
            self.load(scope);
            self.compute(scope);
        }
        if !one_in(self.rng, 6) {
            return self.store(scope);
        }
        let predicate = pick(self.rng, &["slt", "sge", "eq", "ne", "ule", "ugt"]);
        let limit = self.text.index(self.rng.i64(0..20));
        let index = match self.rng.u8(..4) {
            0 => self.address(scope),
            _ => pick(self.rng, &scope.axes).index,
        };
        let condition = self
            .text
            .value(format!("arith.cmpi {predicate}, {index}, {limit} : index"));
        self.text.line(format!("scf.if {condition} {{"));
        self.store(scope);
        self.text.line("}");
    }

    /// Mostly that of an element which no other iteration has.
    fn address(&mut self, scope: &Scope) -> String {
        let mut strides: Vec<_> = scope.axes.iter().map(|axis| axis.stride).collect();
        let mut offset = 70;
        let changed = self.rng.usize(..strides.len());
        match self.rng.u8(..24) {
            0..3 => strides[changed] = 0,
            3 => offset += strides[changed],
            4 => offset -= self.rng.i64(1..4),
            5 => strides[changed] = (strides[changed] - 1).max(1),
            6 if one_in(self.rng, 2) => offset += self.rng.i64(0..120),
            7 => {
                strides.iter_mut().for_each(|stride| *stride = -*stride);
                offset = 250;
            }
            _ => {}
        }
        let mut address = self.text.index(offset);
        for (axis, stride) in scope.axes.iter().zip(strides) {
            let stride = self.text.index(stride);
            let term = self.text.value(format!(
                "arith.muli {}, {stride} overflow<nsw> : index",
                axis.index
            ));
            address = self
                .text
                .value(format!("arith.addi {address}, {term} : index"));
        }
        address
    }

    /// Gives a pointer to an element, or else the operands of a `memref.load`.
    fn element(&mut self, buffer: usize, address: &str) -> Result<String, String> {
        if self.rng.bool() {
            return Err(format!("%m{buffer}[{address}] : {MEMREF}"));
        }
        let flags = pick(self.rng, &["", "inbounds", "inbounds|nuw"]);
        let ty = pick(self.rng, &["i64", "i32"]);
        let index = self
            .text
            .value(format!("arith.index_cast {address} : index to {ty}"));
        Ok(self.text.value(format!(
            "llvm.getelementptr {flags} %p{buffer}[{index}] : (!llvm.ptr, {ty}) -> !llvm.ptr, i32"
        )))
    }

    fn load(&mut self, scope: &mut Scope) {
        let address = match self.rng.u8(..10) {
            0 => {
                let number = pick(self.rng, &scope.numbers);
                self.text
                    .value(format!("arith.index_cast {number} : i32 to index"))
            }
            _ => self.address(scope),
        };
        let buffer = self.rng.usize(..BUFFERS);
        let load = match self.element(buffer, &address) {
            Ok(pointer) => format!("llvm.load {pointer} : !llvm.ptr -> i32"),
            Err(operands) => format!("memref.load {operands}"),
        };
        scope.numbers.push(self.text.value(load));
    }

    fn store(&mut self, scope: &Scope) {
        let address = self.address(scope);
        let value = scope.numbers.last().unwrap();
        let buffer = pick(self.rng, &[0, 0, 0, 1]);
        let store = match self.element(buffer, &address) {
            Ok(pointer) => format!("llvm.store {value}, {pointer} : i32, !llvm.ptr"),
            Err(operands) => format!("memref.store {value}, {operands}"),
        };
        self.text.line(store);
    }

    fn compute(&mut self, scope: &mut Scope) {
        let a = scope.numbers.last().unwrap().clone();
        let mut b = pick(self.rng, &scope.numbers);
        let text = &mut self.text;
        if one_in(self.rng, 4) {
            let index = pick(self.rng, &scope.axes).index;
            b = text.value(format!("arith.index_cast {index} : index to i32"));
            let factor = pick(self.rng, &[3, -2, 20_000_000, 1 << 19]);
            let factor = text.value(format!("arith.constant {factor} : i32"));
            let op = pick(self.rng, &["muli", "addi", "subi", "minsi", "ori"]);
            b = text.value(format!("arith.{op} {b}, {factor} : i32"));
        }
        let result = match self.rng.u8(..8) {
            0 => text.value(format!("arith.addi {a}, {b} overflow<nsw> : i32")),
            1 => {
                let condition = text.value(format!("arith.cmpi slt, {a}, {b} : i32"));
                text.value(format!("arith.select {condition}, {b}, {a} : i32"))
            }
            2 => {
                let [a, b] =
                    [a, b].map(|number| text.value(format!("arith.sitofp {number} : i32 to f32")));
                let ratio = text.value(format!("arith.divf {a}, {b} : f32"));
                let function = pick(
                    self.rng,
                    &["math.sqrt", "math.exp", "math.log", "arith.negf"],
                );
                let result = text.value(format!("{function} {ratio} : f32"));
                text.value(format!("arith.bitcast {result} : f32 to i32"))
            }
            3 => {
                let [a, b] =
                    [a, b].map(|number| text.value(format!("arith.extsi {number} : i32 to i64")));
                let product = text.value(format!("arith.muli {a}, {b} : i64"));
                let byte = text.value(format!("arith.trunci {product} : i64 to i8"));
                text.value(format!("arith.extui {byte} : i8 to i32"))
            }
            _ => {
                let op = pick(
                    self.rng,
                    &["addi", "subi", "muli", "xori", "maxsi", "divsi"],
                );
                text.value(format!("arith.{op} {a}, {b} : i32"))
            }
        };
        scope.numbers.push(result);
    }
}
