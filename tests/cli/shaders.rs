//! Shaders, whose arguments have names.

use mliri_conformance::npy::{Array, Dtype, Kind};

use crate::Folder;

const SAXPY: &str = include_str!("../../docs/saxpy-shader.mlir");

fn floats(values: [f32; 2]) -> Vec<u8> {
    let dtype = Dtype { kind: Kind::Float, size: 4, big_endian: false };
    Array { dtype, shape: vec![2], data: values.map(f32::to_le_bytes).concat() }.encode()
}

fn saxpy() -> Folder {
    let folder = Folder::with(SAXPY);
    std::fs::write(folder.path("x.npy"), floats([2.0, 4.0])).unwrap();
    std::fs::write(folder.path("y.npy"), floats([1.0, 1.0])).unwrap();
    folder
}

#[test]
fn bindings_come_in_any_order() {
    let folder = saxpy();
    folder.mliri("run a.mlir --grid 1 --arg u0=@y.npy --arg t0=@x.npy --out-dir out").results();
    assert_eq!(std::fs::read(folder.path("out/u0.npy")).unwrap(), floats([6.0, 11.0]));
}

#[test]
fn a_wrong_binding_is_refused_and_a_missing_one_is_a_warning() {
    for (flags, words) in [
        ("--arg u1=@y.npy", "bindings are: t0, u0"),
        ("--arg @y.npy", "needs a name"),
        ("--arg u0=@y.npy --arg u0=@x.npy", "repeats a name"),
        ("--block 3", "only --grid"),
    ] {
        saxpy().mliri(&format!("run a.mlir {flags}")).assert_failure(2, "invalid", words);
    }
    let finished = saxpy().mliri("run a.mlir --arg u0=@y.npy");
    assert!(finished.status == 0 && finished.stderr.contains("nothing is bound to t0"), "{}", finished.stderr);
}

#[test]
fn diff_compares_shaders() {
    let folder = saxpy();
    for (change, outcome) in [("dxsa.imul null, r<0, <x>>, vThreadID<<x>>, l(4)", "ok"), ("dxsa.ret", "mismatch")] {
        let after = SAXPY.replace("dxsa.ishl r<0, <x>>, vThreadID<<x>>, l(2)", change);
        std::fs::write(folder.path("b.mlir"), after).unwrap();
        for flags in ["--arg u0=@y.npy --arg t0=@x.npy", "--inputs 20 --out-dir found"] {
            let finished = folder.mliri(&format!("diff a.mlir b.mlir {flags}"));
            assert_eq!(finished.report["outcome"], outcome, "{}", finished.stderr);
        }
    }
}

#[test]
fn a_trace_shows_registers() {
    let trace = saxpy().mliri("run a.mlir --arg u0=@y.npy --arg t0=@x.npy --trace --trace-thread 1").stderr;
    assert!(
        trace.contains("@main:8 dxsa.ishl(vThreadID = [1, 0, 0, undef]) -> r0 = [4, undef, undef, undef]"),
        "{trace}"
    );
}
