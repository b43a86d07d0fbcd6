//! `--arg` and `--out-dir`.

use mliri_interp::invocation::npy::{Array, Dtype, Kind};
use serde_json::json;

use crate::{Folder, identity};

#[test]
fn a_literal_comes_back_as_a_result() {
    for (ty, literal, expected) in [
        ("i8", "-128", json!("-128")),
        ("i8", "0xFF", json!("-1")),
        ("i1", "true", json!("1")),
        (
            "i128",
            "-0x80000000000000000000000000000000",
            json!(i128::MIN.to_string()),
        ),
        ("i32", "n=7:i32", json!("7")),
        ("f32", "1.5", json!("0x3FC00000")),
        ("f32", "0x7FC00001", json!("0x7FC00001")),
        ("f16", "-inf", json!("0xFC00")),
        ("f64", "0", json!("0x0000000000000000")),
        ("i32", "undef", json!("undef")),
        ("!llvm.ptr", "null", json!("0x0")),
        ("vector<2xi32>", "poison", json!(["poison", "poison"])),
        ("vector<2xi32>", "dense<[1,poison]>", json!(["1", "poison"])),
        ("vector<[1]xi8>", "dense<3>", json!(["3", "3"])),
        (
            "!llvm.array<2 x struct<(i8, array<1 x i8>)>>",
            "[[1,[2]],[3,[4]]]",
            json!([["1", ["2"]], ["3", ["4"]]]),
        ),
    ] {
        let finished = identity(ty).mliri(&format!("run a.mlir --vscale 2 --arg {literal}"));
        assert_eq!(finished.results(), &json!([expected]), "{literal}");
        assert_eq!(finished.stdout, "");
    }
    assert_eq!(
        identity("f32").mliri("run a.mlir --arg 0.1").stderr,
        "returned 0.1 : f32\n"
    );
}

#[test]
fn a_literal_that_does_not_suit_its_parameter_is_refused() {
    for (ty, arguments, fault) in [
        ("i8", "--arg 256", "does not fit in 8 bits"),
        ("i8", "--arg -129", "does not fit in 8 bits"),
        ("i8", "--arg --1", "not an integer"),
        ("i32", "--arg 1.0", "not an integer"),
        ("i32", "--arg 1:i8", "given as i8"),
        ("f32", "--arg 1,5", "expected a number"),
        ("!llvm.ptr", "--arg 4096", "@file.npy"),
        ("vector<2xi8>", "--arg dense<[1,2,3]>", "shape is [3]"),
        ("vector<2xi8>", "--arg dense<[1,2>", "expected a number"),
        (
            "i8",
            "",
            "1 parameter, and needs one --arg for each, but got 0",
        ),
        ("i8", "--arg 1 -- word", "main(argc, argv)"),
    ] {
        identity(ty)
            .mliri(&format!("run a.mlir {arguments}"))
            .assert_failure(2, "invalid", fault);
    }
}

fn save(folder: &Folder, kind: Kind, values: [i32; 2]) -> Array {
    let data = values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    let array = Array {
        dtype: Dtype {
            kind,
            size: 4,
            big_endian: true,
        },
        shape: vec![2],
        data,
    };
    folder.write("x.npy", array.encode());
    array
}

#[test]
fn a_buffer_is_written_back_as_it_came() {
    let folder = Folder::with(
        "llvm.func @f(%v: i32, %p: !llvm.ptr) { llvm.store %v, %p : i32, !llvm.ptr llvm.return }",
    );
    let written = |name| Array::decode(std::fs::read(folder.path(name)).unwrap()).unwrap();
    let original = save(&folder, Kind::Signed, [1, 2]);
    folder
        .mliri("run a.mlir --arg 9 --arg @x.npy --out-dir new/out")
        .results();
    assert_eq!(
        written("new/out/arg1.npy"),
        Array {
            data: vec![9, 0, 0, 0, 2, 0, 0, 0],
            ..original
        }
    );

    let poisoned = "run a.mlir --arg poison --arg y=@x.npy --out-dir .";
    folder
        .mliri(&format!("{poisoned} --strict"))
        .assert_failure(3, "ub", "`y` is poison");
    assert!(!folder.path("y.npy").exists());
    assert!(
        folder.mliri(poisoned).report["warnings"][0]["message"]
            .as_str()
            .unwrap()
            .contains("`y` is poison")
    );
    assert_eq!(written("y.npy").data, [0xFF, 0xFF, 0xFF, 0x7F, 2, 0, 0, 0]);
    assert_eq!(written("y.mask.npy").data, [1, 0]);
}

#[test]
fn an_array_must_match_a_typed_parameter() {
    let run = |ty, kind| {
        let folder = identity(ty);
        save(&folder, kind, [-1, 2]);
        folder.mliri("run a.mlir --arg @x.npy")
    };
    assert_eq!(
        run("vector<2xi32>", Kind::Signed).results(),
        &json!([["-1", "2"]])
    );
    run("vector<2xi32>", Kind::Float).assert_failure(
        2,
        "invalid",
        "float32 does not hold elements of type i32",
    );
    run("vector<4xi32>", Kind::Signed).assert_failure(2, "invalid", "shape is [2]");
    identity("!llvm.ptr")
        .mliri("run a.mlir --arg @a.mlir")
        .assert_failure(2, "invalid", "not a .npy file");
}

#[test]
fn main_gets_the_words_after_the_dashes() {
    let folder = Folder::with(
        "llvm.func @main(%argc: i32, %argv: !llvm.ptr) -> i8 {
           %end = llvm.getelementptr %argv[%argc] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.ptr
           %last = llvm.getelementptr %end[-1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
           %word = llvm.load %last : !llvm.ptr -> !llvm.ptr
           %second = llvm.getelementptr %word[1] : (!llvm.ptr) -> !llvm.ptr, i8
           %byte = llvm.load %second : !llvm.ptr -> i8
           llvm.return %byte : i8
         }",
    );
    assert_eq!(
        folder.mliri("run a.mlir").results(),
        &json!([b'.'.to_string()])
    );
    assert_eq!(
        folder.mliri("run a.mlir -- x -march").results(),
        &json!([b'm'.to_string()])
    );
}

#[test]
fn a_memref_takes_the_layout_of_its_type() {
    for layout in [
        "",
        ", strided<[-3], offset: 4>",
        ", affine_map<(i) -> (i mod 2, i floordiv 2)>",
    ] {
        let ty = format!("memref<?xi32{layout}>");
        let folder = Folder::with(format!(
            "func.func @f(%m: {ty}, %v: i32) -> {ty} {{
               %1 = arith.constant 1 : index
               memref.store %v, %m[%1] : {ty}
               return %m : {ty}
             }}"
        ));
        let original = save(&folder, Kind::Signed, [1, 2]);
        for argument in ["dense<[1,2]>", "@x.npy"] {
            let finished =
                folder.mliri(&format!("run a.mlir --arg {argument} --arg 9 --out-dir ."));
            assert_eq!(finished.results(), &json!([["1", "9"]]), "{ty}");
        }
        let written = Array::decode(std::fs::read(folder.path("arg0.npy")).unwrap()).unwrap();
        assert_eq!(
            written,
            Array {
                data: vec![1, 0, 0, 0, 9, 0, 0, 0],
                ..original
            }
        );
    }
}

#[test]
fn a_returned_buffer_and_that_of_a_tensor_do_not_leak() {
    let folder = Folder::with(
        "func.func @f(%t: tensor<?xi32>) -> (memref<?xi32>, tensor<?xi32>) {
           %buffer = bufferization.to_buffer %t : tensor<?xi32> to memref<?xi32>
           %returned = bufferization.clone %buffer : memref<?xi32> to memref<?xi32>
           %lost = memref.alloc() : memref<3xi8>
           return %returned, %t : memref<?xi32>, tensor<?xi32>
         }",
    );
    save(&folder, Kind::Signed, [1, 2]);
    let finished = folder.mliri("run a.mlir --arg @x.npy --leaks");
    assert_eq!(finished.results(), &json!([["1", "2"], ["1", "2"]]));
    assert_eq!(finished.report["leaked_bytes"], 3);
}
