//! Which lane holds which entry, by the formulas of the PTX ISA's "Matrix Fragments" sections.

use mliri_interp::Reason;

use super::{kernel, list};
use crate::support::{assert_returns, assert_stops};

/// From a lane and the number of its entry to a row and a column.
type Place = fn(usize, usize) -> (usize, usize);

/// The type of the entries, how many each lane has, and where they lie.
#[derive(Clone, Copy)]
struct Fragment(&'static str, usize, Place);

impl Fragment {
    /// The width of an entry, and the type of a register.
    fn storage(self) -> (usize, &'static str) {
        match self.0 {
            "b1" => (1, "i32"),
            "s4" => (4, "i32"),
            "e4m3" => (8, "i32"),
            "f16" => (16, "vector<2xf16>"),
            "f32" => (32, "f32"),
            _ => (32, "i32"),
        }
    }

    fn bits(self, value: usize) -> u32 {
        let single = (value as f32).to_bits();
        match self.0 {
            _ if value == 0 => 0,
            "e4m3" => (single >> 20) - (120 << 3),
            "f16" => (single >> 13) - (112 << 10),
            "f32" => single,
            _ => value as u32,
        }
    }

    /// Each register in all 32 lanes, given the matrix as each lane sees it.
    fn registers(self, matrix: impl Fn(usize, (usize, usize)) -> usize) -> Vec<Vec<i64>> {
        let Self(_, count, place) = self;
        let width = self.storage().0;
        let word = |lane, first| {
            let entry = |step| self.bits(matrix(lane, place(lane, first + step))) << (step * width);
            i64::from((0..32 / width).map(entry).sum::<u32>() as i32)
        };
        (0..count)
            .step_by(32 / width)
            .map(|first| (0..32).map(|lane| word(lane, first)).collect())
            .collect()
    }
}

#[track_caller]
fn assert_multiplies(name: &str, k: usize, [a, b, c, d]: [Fragment; 4]) {
    let is_xor = name.starts_with("xor");
    let limit = if a.0 == "b1" { 2 } else { 7 };
    // Each pair of quads has matrices of its own in `m8n8k4`.
    let scattered = |salt: usize, lane: usize, (row, column): (usize, usize)| {
        let seed = salt + if k == 4 { lane / 4 % 4 } else { 0 };
        (seed + 31 * row + 7 * column + 3).pow(2) % 251 % limit
    };
    let [left, right, initial] =
        [0, 50, 100].map(|salt| move |lane, place| scattered(salt, lane, place));
    let expected = d.registers(|lane, (row, column)| {
        let pairs = (0..k).map(|step| (left(lane, (row, step)), right(lane, (step, column))));
        initial(lane, (row, column))
            + pairs
                .map(|(x, y)| if is_xor { x ^ y } else { x * y })
                .sum::<usize>()
    });
    let mut body = String::new();
    let mut names = Vec::new();
    let mut types = Vec::new();
    for (fragment, matrix) in [(a, left), (b, right), (c, initial)] {
        for lanes in fragment.registers(matrix) {
            let at = names.len();
            let ty = fragment.storage().1;
            body += &format!(
                "%all{at} = arith.constant dense<{lanes:?}> : vector<32xi32>
                %own{at} = vector.extract %all{at}[%t] : i32 from vector<32xi32>
                %r{at} = llvm.bitcast %own{at} : i32 to {ty}\n"
            );
            names.push(format!("%r{at}"));
            types.push(ty);
        }
    }
    let names = names.join(", ");
    let types = types.join(", ");
    let ty = d.storage().1;
    let sums = format!("!llvm.struct<({})>", vec![ty; expected.len()].join(", "));
    body += &format!(
        "%d = llvm.call_intrinsic \"llvm.nvvm.mma.{name}\"({names}) : ({types}) -> {sums}\n"
    );
    for at in 0..expected.len() {
        body += &format!(
            "%d{at} = llvm.extractvalue %d[{at}] : {sums}
            %p{at} = llvm.getelementptr %op[{at}, %ti] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, !llvm.array<32 x i32>
            llvm.store %d{at}, %p{at} : {ty}, !llvm.ptr<1>\n"
        );
    }
    assert_returns(
        &kernel(32, 32 * expected.len() as u32, "", &body),
        &list(expected.concat()),
    );
}

#[test]
fn pairs_of_quads_multiply_in_every_layout() {
    let along: Place = |lane, i| (lane % 4 + lane / 16 * 4, i);
    let lefts: [(&str, Place); 2] = [
        ("row", along),
        ("col", |lane, i| (i + lane / 16 * 4, lane % 4)),
    ];
    let rights: [(&str, Place); 2] = [
        ("row", |lane, i| (lane % 4, i + lane / 16 * 4)),
        ("col", |lane, i| (i, lane % 4 + lane / 16 * 4)),
    ];
    let half = Fragment("f16", 8, along);
    let single = Fragment("f32", 8, |lane, i| {
        (
            (lane & 1) + (i & 2) + lane / 16 * 4,
            (i & 4) + (lane & 2) + (i & 1),
        )
    });
    for ((first, a), (second, b)) in lefts
        .into_iter()
        .flat_map(|left| rights.map(|right| (left, right)))
    {
        for (d, c) in [(half, half), (single, half), (single, single)] {
            let name = format!("m8n8k4.{first}.{second}.{}.{}", d.0, c.0);
            assert_multiplies(
                &name,
                4,
                [Fragment("f16", 4, a), Fragment("f16", 4, b), c, d],
            );
        }
    }
}

#[test]
fn narrow_entries_fill_their_registers() {
    let sums = |ty, count| {
        Fragment(ty, count, |lane, i| {
            (lane / 4 + i / 2 * 8, lane % 4 * 2 + (i & 1))
        })
    };
    let a = Fragment("s4", 32, |lane, i| {
        (lane / 4 + (i & 8), lane % 4 * 8 + (i & 7) + i / 16 * 32)
    });
    let b = Fragment("s4", 16, |lane, i| {
        (lane % 4 * 8 + (i & 7) + i / 8 * 32, lane / 4)
    });
    assert_multiplies(
        "m16n8k64.row.col.satfinite.s4",
        64,
        [a, b, sums("s32", 4), sums("s32", 4)],
    );
    let a = Fragment("e4m3", 8, |lane, i| {
        (lane / 4 + i / 4 * 8, lane % 4 * 4 + (i & 3))
    });
    let b = Fragment("e4m3", 4, |lane, i| (lane % 4 * 4 + i, lane / 4));
    assert_multiplies(
        "m16n8k16.row.col.f32.e4m3.e4m3.f32",
        16,
        [a, b, sums("f32", 4), sums("f32", 4)],
    );
    let a = Fragment("b1", 32, |lane, i| (lane / 4, lane % 4 * 32 + i));
    let b = Fragment("b1", 32, |lane, i| (lane % 4 * 32 + i, lane / 4));
    for op in ["and", "xor"] {
        assert_multiplies(
            &format!("{op}.popc.m8n8k128.row.col.b1"),
            128,
            [a, b, sums("s32", 2), sums("s32", 2)],
        );
    }
}

#[test]
fn wmma_by_name_has_a_default_stride() {
    let body = r#"%number = arith.uitofp %ti : i32 to f64
        %own = llvm.getelementptr %sp[%ti] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f64
        llvm.store %number, %own : f64, !llvm.ptr<3>
        gpu.barrier
        %a = llvm.call_intrinsic "llvm.nvvm.wmma.m8n8k4.load.a.row.f64"(%sp) : (!llvm.ptr<3>) -> f64
        %b = llvm.call_intrinsic "llvm.nvvm.wmma.m8n8k4.load.b.col.stride.f64.p3"(%sp, %i4) : (!llvm.ptr<3>, i32) -> f64
        %z = arith.constant 0.0 : f64
        %d = llvm.call_intrinsic "llvm.nvvm.wmma.m8n8k4.mma.row.col.$f64"(%a, %b, %z, %z) // here
            : (f64, f64, f64, f64) -> !llvm.struct<(f64, f64)>
        %d0 = llvm.extractvalue %d[0] : !llvm.struct<(f64, f64)>
        %d1 = llvm.extractvalue %d[1] : !llvm.struct<(f64, f64)>
        llvm.call_intrinsic "llvm.nvvm.wmma.m8n8k4.store.d.row.f64"(%sp, %d0, %d1) : (!llvm.ptr<3>, f64, f64) -> ()
        gpu.barrier
        %sum = llvm.load %own : !llvm.ptr<3> -> f64
        %r = arith.fptosi %sum : f64 to i32
        memref.store %r, %out[%t] : memref<1024xi32>"#;
    let entry = |at: i64| (0..4).map(|k| (at / 8 * 4 + k) * (at % 8 * 4 + k)).sum();
    assert_returns(
        &kernel(32, 32, "", &body.replace('$', "")),
        &list((0..32).map(entry)),
    );
    assert_stops(
        &kernel(32, 32, "", &body.replace('$', "rz.")),
        Reason::Unsupported,
    );
}
