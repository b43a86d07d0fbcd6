//! Random tiled products and sums, on tensors or on memrefs, as structured ops or as vectors. The
//! tiles need not divide the matrices, and some overlap, leave the matrix or meet poison or a NaN.

use fastrand::Rng;

use super::{Text, one_in, pick};

const PRODUCT_MAPS: &str = "[affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]";

/// The three loops: rows, columns and terms.
const AXES: [&str; 3] = ["%i", "%j", "%k"];
const LHS: [usize; 2] = [0, 2];
const RHS: [usize; 2] = [2, 1];
const OUT: [usize; 2] = [0, 1];

#[derive(Clone, Copy, PartialEq)]
enum Edges {
    /// The last tile may leave the matrix, which is undefined.
    Ignored,
    /// A slice gets smaller, and a transfer is padded.
    Clipped,
    Masked,
}

struct Generator<'r> {
    rng: &'r mut Rng,
    text: Text,
    element: &'static str,
    is_tensors: bool,
    extents: [i64; 3],
    tile: [i64; 3],
    edges: Edges,
}

pub fn generate(rng: &mut Rng) -> String {
    let tile = pick(rng, &[[2, 2, 2], [1, 4, 1], [2, 3, 1], [3, 1, 2]]);
    let edges = pick(
        rng,
        &[
            Edges::Ignored,
            Edges::Ignored,
            Edges::Clipped,
            Edges::Masked,
        ],
    );
    let mut extents = [
        tile[0] * rng.i64(3..6),
        tile[1] * rng.i64(3..6),
        tile[2] * rng.i64(1..4),
    ];
    if edges != Edges::Ignored || one_in(rng, 8) {
        extents[rng.usize(..3)] += 1;
    }
    let mut generator = Generator {
        element: pick(rng, &["f32", "f32", "i32", "i8", "f64"]),
        is_tensors: !one_in(rng, 3),
        rng,
        text: Text::default(),
        extents,
        tile,
        edges,
    };
    let [lhs, rhs, out] = [LHS, RHS, OUT].map(|axes| generator.matrix(axes));
    let mut result = generator.loops(&lhs, &rhs, &out);
    let ty = generator.shaped("tensor", OUT.map(|axis| extents[axis]));
    if !generator.is_tensors {
        let memref = generator.whole(OUT);
        result = generator.text.value(format!(
            "bufferization.to_tensor {out} restrict : {memref} to {ty}"
        ));
    }
    format!(
        "func.func @main() -> {ty} {{\n{}return {result} : {ty}\n}}",
        generator.text.lines
    )
}

impl Generator<'_> {
    fn shaped(&self, kind: &str, [rows, columns]: [impl std::fmt::Display; 2]) -> String {
        format!("{kind}<{rows}x{columns}x{}>", self.element)
    }

    fn whole(&self, axes: [usize; 2]) -> String {
        let kind = if self.is_tensors { "tensor" } else { "memref" };
        self.shaped(kind, axes.map(|axis| self.extents[axis]))
    }

    fn is_float(&self) -> bool {
        self.element.starts_with('f')
    }

    fn matrix(&mut self, axes: [usize; 2]) -> String {
        let [rows, columns] = axes.map(|axis| self.extents[axis]);
        let ty = self.shaped("tensor", [rows, columns]);
        let mut lines = Vec::new();
        for _ in 0..rows {
            let number = |_| match (self.element, self.rng.u16(..800)) {
                ("f32", 0) => "0x7FC00001".to_string(),
                ("f32", 1) => "0x7F800000".to_string(),
                ("f32" | "f64", 2..50) => "-0.0".to_string(),
                ("f32" | "f64", _) => format!("{:.3}", 4.0 * self.rng.f32() - 2.0),
                _ => self.rng.i8(..).to_string(),
            };
            lines.push(format!(
                "[{}]",
                (0..columns).map(number).collect::<Vec<_>>().join(", ")
            ));
        }
        let mut tensor = self.text.value(format!(
            "arith.constant dense<[{}]> : {ty}",
            lines.join(", ")
        ));
        match self.rng.u8(..20) {
            0 => {
                let poison = self.text.value(format!("ub.poison : {}", self.element));
                let [row, column] = [rows, columns].map(|extent| self.text.index(extent - 1));
                tensor = self.text.value(format!(
                    "tensor.insert {poison} into {tensor}[{row}, {column}] : {ty}"
                ));
            }
            1 | 2 if axes == OUT => tensor = self.text.value(format!("tensor.empty() : {ty}")),
            _ => {}
        }
        match self.is_tensors {
            true => tensor,
            false => self.text.value(format!(
                "bufferization.to_buffer {tensor} : {ty} to {}",
                self.whole(axes)
            )),
        }
    }

    /// Gives the tensor that the loops make.
    fn loops(&mut self, lhs: &str, rhs: &str, out: &str) -> String {
        let mut steps = self.tile;
        if one_in(self.rng, 6) {
            steps[self.rng.usize(..2)] = pick(self.rng, &[1, 5]);
        }
        let mut order = [0, 1, 2];
        if one_in(self.rng, 3) {
            self.rng.shuffle(&mut order);
        }
        let is_forall = order == [0, 1, 2] && one_in(self.rng, 3);
        let ty = self.whole(OUT);
        let mut carried = out.to_string();
        let mut results = Vec::new();
        if is_forall {
            let range = format!(
                "(%i, %j) = (0, 0) to ({}, {}) step ({}, {})",
                self.extents[0], self.extents[1], steps[0], steps[1]
            );
            match self.is_tensors {
                true => results.push(self.text.value(format!(
                    "scf.forall {range} shared_outs(%shared = {out}) -> ({ty}) {{"
                ))),
                false => self.text.line(format!("scf.forall {range} {{")),
            }
            self.text.line("%k = arith.constant 0 : index");
            carried = if self.is_tensors {
                "%shared".into()
            } else {
                carried
            };
        }
        for axis in order.into_iter().filter(|_| !is_forall) {
            let [lower, upper, step] =
                [0, self.extents[axis], steps[axis]].map(|value| self.text.index(value));
            let head = format!("scf.for {} = {lower} to {upper} step {step}", AXES[axis]);
            if self.is_tensors {
                let argument = self.text.name('%');
                results.push(self.text.value(format!(
                    "{head} iter_args({argument} = {carried}) -> {ty} {{"
                )));
                carried = argument;
            } else {
                self.text.line(format!("{head} {{"));
            }
        }
        // Reading the tensor from before the loops must not see what they have written since.
        let source = if one_in(self.rng, 8) { out } else { &carried };
        let is_parallel_insert = is_forall && self.is_tensors;
        let mut updated = match is_parallel_insert || self.rng.bool() {
            true => self.structured([lhs, rhs, source], &carried, is_parallel_insert),
            false => self.vectors([lhs, rhs, source], &carried),
        };
        if !self.is_tensors {
            self.text.line("}".repeat(if is_forall { 1 } else { 3 }));
        }
        for result in results.into_iter().rev() {
            if !is_forall {
                self.text.line(format!("scf.yield {updated} : {ty}"));
            }
            self.text.line("}");
            updated = result;
        }
        updated
    }

    /// How many elements of a tile lie within the matrix, along one axis.
    fn clipped(&mut self, axis: usize) -> String {
        let map = format!("(i) -> ({}, {} - i)", self.tile[axis], self.extents[axis]);
        self.text
            .value(format!("affine.min affine_map<{map}>({})", AXES[axis]))
    }

    /// The offsets, sizes and strides of a tile, and its type.
    fn slice(&mut self, axes: [usize; 2]) -> (String, String) {
        let (sizes, shape) = match self.edges {
            Edges::Ignored => {
                let sizes = axes.map(|axis| self.tile[axis].to_string());
                (sizes.clone(), sizes)
            }
            Edges::Clipped | Edges::Masked => (
                axes.map(|axis| self.clipped(axis)),
                ["?", "?"].map(String::from),
            ),
        };
        let lists = format!(
            "[{}] [{}] [1, 1]",
            axes.map(|axis| AXES[axis]).join(", "),
            sizes.join(", ")
        );
        let layout = format!(", strided<[{}, 1], offset: ?>>", self.extents[axes[1]]);
        let ty = match self.is_tensors {
            true => self.shaped("tensor", shape),
            false => self.shaped("memref", shape).replace('>', &layout),
        };
        (lists, ty)
    }

    fn structured(&mut self, matrices: [&str; 3], dest: &str, is_parallel_insert: bool) -> String {
        let extract = if self.is_tensors {
            "tensor.extract_slice"
        } else {
            "memref.subview"
        };
        let mut tiles = Vec::new();
        for (matrix, axes) in matrices.into_iter().zip([LHS, RHS, OUT]) {
            let (lists, ty) = self.slice(axes);
            let tile = self.text.value(format!(
                "{extract} {matrix}{lists} : {} to {ty}",
                self.whole(axes)
            ));
            tiles.push((tile, ty));
        }
        let [(lhs, lhs_type), (rhs, rhs_type), (out, ty)] = &tiles[..] else {
            unreachable!()
        };
        let element = self.element;
        let (multiply, combine) = match self.is_float() {
            true => (
                "mulf",
                pick(self.rng, &["addf", "addf", "maximumf", "subf"]),
            ),
            false => ("muli", pick(self.rng, &["addi", "maxsi", "subi"])),
        };
        let last = match self.rng.u8(..5) {
            0 => format!("%r = arith.{combine} %p, %a : {element}"),
            1 if !self.is_float() => format!(
                "%n = linalg.index 1 : index\n%r = arith.index_cast %n : index to {element}"
            ),
            _ => format!("%r = arith.{combine} %c, %p : {element}"),
        };
        let op = format!(
            r#"linalg.generic {{indexing_maps = {PRODUCT_MAPS}, iterator_types = ["parallel", "parallel", "reduction"]}}
                ins({lhs}, {rhs} : {lhs_type}, {rhs_type}) outs({out} : {ty}) {{
              ^bb0(%a: {element}, %b: {element}, %c: {element}):
                %p = arith.{multiply} %a, %b : {element}
                {last}
                linalg.yield %r : {element}
              }}"#
        );
        if !self.is_tensors {
            self.text.line(op);
            return String::new();
        }
        let result = self.text.value(format!("{op} -> {ty}"));
        let (lists, _) = self.slice(OUT);
        let insertion = format!(
            "insert_slice {result} into {dest}{lists} : {ty} into {}",
            self.whole(OUT)
        );
        if !is_parallel_insert {
            return self.text.value(format!("tensor.{insertion}"));
        }
        self.text.line(format!(
            "scf.forall.in_parallel {{ tensor.parallel_{insertion} }}"
        ));
        String::new()
    }

    fn vector(&self, axes: [usize; 2]) -> String {
        self.shaped("vector", axes.map(|axis| self.tile[axis]))
    }

    /// What follows the indices of a transfer: its mask, if it has one, and its attributes.
    fn promises(&mut self, axes: [usize; 2], attributes: &str) -> String {
        let mut mask = String::new();
        if self.edges == Edges::Masked {
            let bounds = axes.map(|axis| self.clipped(axis)).join(", ");
            let ty = self.vector(axes).replace(self.element, "i1");
            mask = format!(
                ", {}",
                self.text
                    .value(format!("vector.create_mask {bounds} : {ty}"))
            );
        }
        let in_bounds = self.edges != Edges::Clipped;
        format!("{mask} {{in_bounds = [{in_bounds}, {in_bounds}]{attributes}}}")
    }

    fn read(&mut self, matrix: &str, axes: [usize; 2]) -> String {
        let one = if self.is_float() { "1.0" } else { "1" };
        let padding = self
            .text
            .value(format!("arith.constant {one} : {}", self.element));
        let head = format!(
            "vector.transfer_read {matrix}[{}], {padding}",
            axes.map(|axis| AXES[axis]).join(", ")
        );
        let [whole, vector] = [self.whole(axes), self.vector(axes)];
        if !one_in(self.rng, 4) {
            let promises = self.promises(axes, "");
            return self
                .text
                .value(format!("{head}{promises} : {whole}, {vector}"));
        }
        let promises = self.promises(axes, ", permutation_map = affine_map<(a, b) -> (b, a)>");
        let flipped = self.vector([axes[1], axes[0]]);
        let read = self
            .text
            .value(format!("{head}{promises} : {whole}, {flipped}"));
        self.text.value(format!(
            "vector.transpose {read}, [1, 0] : {flipped} to {vector}"
        ))
    }

    fn vectors(&mut self, [lhs, rhs, out]: [&str; 3], dest: &str) -> String {
        let [lhs, rhs, out] =
            [(lhs, LHS), (rhs, RHS), (out, OUT)].map(|(matrix, axes)| self.read(matrix, axes));
        let [lhs_type, rhs_type, ty] = [LHS, RHS, OUT].map(|axes| self.vector(axes));
        let element = self.element;
        let [column, row, terms] = self.tile.map(|len| format!("vector<{len}x{element}>"));
        let greatest = if self.is_float() { "maximumf" } else { "maxsi" };
        let kind = pick(self.rng, &["add", "add", "mul", greatest]);
        let text = &mut self.text;
        let first_row = text.value(format!("vector.extract {rhs}[0] : {row} from {rhs_type}"));
        let result = match self.rng.u8(..5) {
            0 | 1 => text.value(format!(
                r#"vector.contract {{indexing_maps = {PRODUCT_MAPS}, iterator_types = ["parallel", "parallel", "reduction"],
                   kind = #vector.kind<{kind}>}} {lhs}, {rhs}, {out} : {lhs_type}, {rhs_type} into {ty}"#
            )),
            2 => {
                let totals = text.value(format!("vector.multi_reduction <{kind}>, {rhs}, {first_row} [0] : {rhs_type} to {row}"));
                text.value(format!("vector.broadcast {totals} : {row} to {ty}"))
            }
            3 => {
                let some = text.value(format!("vector.extract {lhs}[0] : {terms} from {lhs_type}"));
                let total = text.value(format!("vector.reduction <{kind}>, {some} : {terms} into {element}"));
                let first_column = text.value(format!("vector.broadcast {total} : {element} to {column}"));
                text.value(format!("vector.outerproduct {first_column}, {first_row}, {out} {{kind = #vector.kind<{kind}>}} : {column}, {row}"))
            }
            _ => {
                let changed = text.value(format!("vector.insert {first_row}, {out}[0] : {row} into {ty}"));
                text.value(format!("arith.{greatest} {changed}, {out} : {ty}"))
            }
        };
        let promises = self.promises(OUT, "");
        let write = format!(
            "vector.transfer_write {result}, {dest}[%i, %j]{promises} : {ty}, {}",
            self.whole(OUT)
        );
        if self.is_tensors {
            return self.text.value(write);
        }
        self.text.line(write);
        String::new()
    }
}
