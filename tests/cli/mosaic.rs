//! `--launcher mosaic`, on the two forms of the example.

use mliri_interp::invocation::npy::{Array, Dtype, Kind};

use super::Folder;

const DIALECT: &str = include_str!("../../examples/mosaic/matmul.mlir");
const LOWERED: &str = include_str!("../../examples/mosaic/matmul.lowered.mlir");
const ARGUMENTS: &str = "--launcher mosaic --arg @factor.npy --arg @factor.npy --arg @zeros.npy";

fn entry(row: usize, column: usize) -> usize {
    (row * row + 3 * column) % 7 % 3
}

/// Holds the dialect form as `a.mlir`, and `after` as `b.mlir`. Only the first block runs.
fn folder(after: &str) -> Folder {
    let one_block = |text: &str| text.replace("%nx = %c4, %ny = %c4", "%nx = %c1, %ny = %c1");
    let folder = Folder::with(one_block(DIALECT));
    let save = |name, size, data| {
        let array = Array {
            dtype: Dtype {
                kind: Kind::Float,
                size,
                big_endian: false,
            },
            shape: vec![256, 256],
            data,
        };
        folder.write(name, array.encode());
    };
    save(
        "factor.npy",
        2,
        (0..1 << 16)
            .flat_map(|at| [0, [0, 0x3C, 0x40][entry(at / 256, at % 256)]])
            .collect(),
    );
    save("zeros.npy", 4, vec![0; 4 << 16]);
    folder.write("b.mlir", one_block(after));
    folder
}

#[test]
fn both_forms_compute_the_product_on_both_tiers() {
    let folder = folder(LOWERED);
    let sum = |row, column| {
        (0..256)
            .map(|k| entry(row, k) * entry(k, column))
            .sum::<usize>() as f32
    };
    let corner = (0..1 << 16).map(|at| {
        if at / 256 < 64 && at % 256 < 64 {
            sum(at / 256, at % 256)
        } else {
            0.0
        }
    });
    let expected: Vec<_> = corner.flat_map(f32::to_le_bytes).collect();
    for (file, tier) in [
        ("a", "block"),
        ("a", "reference"),
        ("b", "block"),
        ("b", "reference"),
    ] {
        folder
            .mliri(&format!(
                "run {file}.mlir {ARGUMENTS} --tier {tier} --out-dir out"
            ))
            .results();
        assert!(
            Array::decode(std::fs::read(folder.path("out/arg2.npy")).unwrap())
                .unwrap()
                .data
                == expected,
            "{file} {tier}"
        );
    }
}

#[test]
fn diff_accepts_the_lowered_form_and_finds_a_wrong_swizzle() {
    let wrong = LOWERED.replace("0x4000004000010000", "0x8000004000010000");
    let status = |after, arguments| {
        folder(after)
            .mliri(&format!("diff a.mlir b.mlir {arguments}"))
            .status
    };
    assert_eq!(status(LOWERED, ARGUMENTS), 0);
    assert_eq!(status(LOWERED, "--launcher mosaic --inputs 2"), 0);
    assert_eq!(status(&wrong, ARGUMENTS), 1);
}

#[test]
fn the_launcher_needs_a_mosaic_entry_point() {
    super::identity("i32")
        .mliri("run a.mlir --launcher mosaic")
        .assert_failure(2, "invalid", "takes two pointers");
}
