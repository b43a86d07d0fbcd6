//! Shaders, whose arguments have names.

use crate::{Folder, floats, pair};

const SAXPY: &str = include_str!("../../docs/saxpy-shader.mlir");

fn saxpy() -> Folder {
    let folder = Folder::with(SAXPY);
    folder.write("x.npy", floats(&[2.0, 4.0]));
    folder.write("y.npy", floats(&[1.0, 1.0]));
    folder
}

#[test]
fn bindings_come_in_any_order() {
    let folder = saxpy();
    folder
        .mliri("run a.mlir --grid 1 --arg u0=@y.npy --arg t0=@x.npy --out-dir out")
        .results();
    assert_eq!(
        std::fs::read(folder.path("out/u0.npy")).unwrap(),
        floats(&[6.0, 11.0])
    );
}

#[test]
fn a_wrong_binding_is_refused_and_a_missing_one_is_a_warning() {
    for (flags, words) in [
        ("--arg u1=@y.npy", "bindings are: t0, u0"),
        ("--arg @y.npy", "needs a name"),
        ("--arg u0=@y.npy --arg u0=@x.npy", "repeats a name"),
        ("--block 3", "only --grid"),
    ] {
        saxpy()
            .mliri(&format!("run a.mlir {flags}"))
            .assert_failure(2, "invalid", words);
    }
    let finished = saxpy().mliri("run a.mlir --arg u0=@y.npy");
    assert!(
        finished.status == 0 && finished.stderr.contains("nothing is bound to t0"),
        "{}",
        finished.stderr
    );
}

#[test]
fn diff_compares_shaders() {
    let folder = saxpy();
    for (change, outcome) in [
        ("dxsa.imul null, r<0, <x>>, vThreadID<<x>>, l(4)", "ok"),
        ("dxsa.ret", "mismatch"),
    ] {
        let after = SAXPY.replace("dxsa.ishl r<0, <x>>, vThreadID<<x>>, l(2)", change);
        folder.write("b.mlir", after);
        for flags in [
            "--arg u0=@y.npy --arg t0=@x.npy",
            "--inputs 20 --out-dir found",
        ] {
            let finished = folder.mliri(&format!("diff a.mlir b.mlir {flags}"));
            assert_eq!(finished.report["outcome"], outcome, "{}", finished.stderr);
        }
    }
}

#[test]
fn a_trace_shows_registers() {
    let trace = saxpy()
        .mliri("run a.mlir --arg u0=@y.npy --arg t0=@x.npy --trace --trace-thread 1")
        .stderr;
    assert!(
        trace.contains(
            "@main:8 dxsa.ishl(vThreadID = [1, 0, 0, undef]) -> r0 = [4, undef, undef, undef]"
        ),
        "{trace}"
    );
}

/// Stores `function(x) + error`, for the `x` in u0.
fn approximating(function: &str, error: f32) -> String {
    format!(
        "dxsa.module compute_shader 5 0 {{
           dxsa.dcl_uav_raw <id = 0>
           dxsa.dcl_temps 1
           dxsa.dcl_thread_group <x = 1, y = 1, z = 1>
           dxsa.ld_raw r<0, <x>>, l(0), u<0, <x>>
           dxsa.{function}, r<0, <x>>
           dxsa.add r<0, <x>>, r<0, <x>>, l({:#010X})
           dxsa.store_raw u<0, <x>>, l(0), r<0, <x>>
           dxsa.ret
         }}",
        error.to_bits()
    )
}

#[test]
fn an_error_that_direct3d_allows_is_no_mismatch() {
    let sine = "sincos r<0, <x>>, null";
    let cosine = "sincos null, r<0, <x>>";
    let log = "log r<0, <x>>";
    let exp = "exp r<0, <x>>";
    for (function, x, allowed, wrong) in [
        (sine, 0.0, 0.0007, Some(0.5)),
        (sine, 1000.0, -1.0, None),
        (cosine, 0.5, -0.0007, Some(0.5)),
        (log, 1.0, 4e-7, Some(0.001)),
        (log, 1024.0, 4e-6, Some(0.01)),
        (exp, 0.0, 4e-7, Some(0.001)),
    ] {
        let status = |error| {
            let folder = pair(
                &approximating(function, 0.0),
                &approximating(function, error),
            );
            folder.write("x.npy", floats(&[x]));
            folder.mliri("diff a.mlir b.mlir --arg u0=@x.npy").status
        };
        assert!(matches!(status(allowed), 0 | 7), "{function} {x}");
        assert!(
            wrong.is_none_or(|wrong| status(wrong) == 1),
            "{function} {x}"
        );
    }
}
