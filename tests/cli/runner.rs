//! The expected text is what `mlir-runner` 22 prints.

use crate::{Folder, identity};

#[test]
fn the_result_is_printed_as_mlir_runner_prints_it() {
    for (ty, value, printed) in [
        ("i32", "-3", "-3\n"),
        ("i64", "5000000000", "5000000000\n"),
        ("f32", "1.5", "1.500000e+00\n"),
        ("f32", "-1e-30", "-1.000000e-30\n"),
        ("f32", "-inf", "-INF\n"),
        ("f32", "nan", "nan\n"),
    ] {
        let finished = identity(ty).mliri(&format!(
            "run a.mlir --arg {value} -entry-point-result={ty}"
        ));
        assert_eq!((&*finished.stdout, &*finished.stderr), (printed, ""));
    }
    identity("i32")
        .mliri("run a.mlir --arg 1 --entry-point-result i64")
        .assert_failure(2, "invalid", "returns (i32)");
}

#[test]
fn a_lit_line_works_unchanged() {
    let folder = Folder::with(
        "llvm.func @go() -> f32 { %0 = llvm.mlir.constant(2.0 : f32) : f32 llvm.return %0 : f32 }",
    );
    let line = "run --e=go -O3 --O0 -shared-libs=a.so,b.so --shared-libs=c.so -march=x86-64 -mattr=-avx -dump-object-file";
    let output = folder
        .command(line.split(' '))
        .stdin(std::fs::File::open(folder.path("a.mlir")).unwrap())
        .output();
    assert_eq!(folder.collect(output.unwrap()).stdout, "2.000000e+00\n");
}

#[test]
fn printing_poison_is_undefined_only_when_strict() {
    let folder = identity("i32");
    let line = "run a.mlir --arg poison -entry-point-result=i32";
    let finished = folder.mliri(line);
    assert_eq!((finished.status, &*finished.stdout), (0, "poison\n"));
    assert!(finished.stderr.starts_with("warning: "));
    folder
        .mliri(&format!("{line} --strict"))
        .assert_failure(3, "ub", "poison");
}

#[test]
fn the_host_supports_jit_whatever_the_input() {
    let folder = Folder::with("no MLIR");
    for line in ["run a.mlir --host-supports-jit", "run -host-supports-jit"] {
        let finished = folder.mliri(line);
        assert_eq!((finished.status, &*finished.stdout), (0, "true\n"));
    }
    assert_eq!(folder.mliri("run a.mlir -host-supports-jit=0").status, 2);
}
