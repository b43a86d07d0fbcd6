//! Arguments that refer to buffers, and the arrays that `--out-dir` writes.

use mliri_interp::invocation::npy::Array;
use serde_json::json;

use crate::{Folder, floats, identity};

/// Holds the numbers from 0 to 11 as `x.npy`.
fn with_numbers(folder: Folder) -> Folder {
    let numbers: Vec<f32> = (0..12u8).map(f32::from).collect();
    folder.write("x.npy", floats(&numbers));
    folder
}

fn written(folder: &Folder, name: &str) -> Array {
    Array::decode(std::fs::read(folder.path(name)).unwrap()).unwrap()
}

fn written_floats(folder: &Folder, name: &str) -> Vec<f32> {
    let data = written(folder, name).data;
    data.as_chunks()
        .0
        .iter()
        .map(|&bytes| f32::from_le_bytes(bytes))
        .collect()
}

/// Copies a float, and promises `attributes` of its source.
fn copier(attributes: &str) -> Folder {
    with_numbers(Folder::with(format!(
        "llvm.func @f(%from: !llvm.ptr {{{attributes}}}, %to: !llvm.ptr) {{
           %x = llvm.load %from : !llvm.ptr -> f32
           llvm.store %x, %to : f32, !llvm.ptr
           llvm.return
         }}"
    )))
}

#[test]
fn one_buffer_can_be_passed_twice() {
    let folder = copier("llvm.noalias");
    folder
        .mliri("run a.mlir --arg @x.npy --arg @x.npy")
        .results();
    for arguments in ["--arg @x.npy --arg %arg0", "--arg x=@x.npy --arg %x"] {
        let finished = folder.mliri(&format!("run a.mlir {arguments}"));
        assert_eq!(finished.report["kind"], "noalias", "{}", finished.stderr);
    }
}

#[test]
fn a_pointer_can_start_inside_a_buffer() {
    let folder = copier("");
    let line = "run a.mlir --out-dir out --arg view(x=@x.npy,offset=7) --arg view(%x,offset=1)";
    folder.mliri(line).results();
    assert_eq!(written_floats(&folder, "out/x.npy")[..3], [0.0, 7.0, 2.0]);
    let past_the_end = folder.mliri("run a.mlir --arg view(@x.npy,offset=12) --arg %arg0");
    assert_eq!(past_the_end.report["kind"], "out-of-bounds");
}

#[test]
fn a_memref_can_be_a_view() {
    let open = "memref<?x?xf32, strided<[?, ?], offset: ?>>";
    for (ty, view, expected) in [
        (
            open,
            "offset=1,sizes=[2,2],strides=[1,4]",
            vec![1.0, 5.0, 2.0, 6.0],
        ),
        (
            open,
            "offset=11,sizes=[1,2],strides=[0,-3]",
            vec![11.0, 8.0],
        ),
        ("memref<2x2xf32>", "offset=8", vec![8.0, 9.0, 10.0, 11.0]),
        ("memref<?xf32>", "offset=10", vec![10.0, 11.0]),
        (
            "memref<2xf32, strided<[5], offset: 3>>",
            "offset=1",
            vec![1.0, 6.0],
        ),
    ] {
        let folder = with_numbers(returner(ty));
        folder
            .mliri(&format!(
                "run a.mlir --out-dir out --arg view(@x.npy,{view})"
            ))
            .results();
        assert_eq!(written_floats(&folder, "out/result0.npy"), expected, "{ty}");
        assert_eq!(written(&folder, "out/arg0.npy").shape, [12]);
    }
}

fn returner(ty: &str) -> Folder {
    Folder::with(format!(
        "func.func @f(%x: {ty}) -> {ty} {{\n  return %x : {ty}\n}}"
    ))
}

#[test]
fn a_buffer_that_does_not_suit_its_parameter_is_refused() {
    for (ty, argument, fault) in [
        (
            "!llvm.ptr",
            "%x",
            "no earlier argument has a buffer called `x`",
        ),
        (
            "!llvm.ptr",
            "view(@x.npy,offset=13)",
            "the buffer has 0..12",
        ),
        (
            "!llvm.ptr",
            "view(@x.npy,offset=-9223372036854775808)",
            "the buffer has 0..12",
        ),
        ("!llvm.ptr", "view(@x.npy,start=1)", "offset="),
        (
            "!llvm.ptr",
            "view(@x.npy,sizes=[2],strides=[1,1])",
            "a stride for each size",
        ),
        ("!llvm.ptr", "uninit", "needs a static shape"),
        ("!llvm.ptr", "tensormap(@x.npy)", "needs its box"),
        (
            "!llvm.ptr",
            "tensormap(@x.npy,box=[3])",
            "multiple of 16 bytes",
        ),
        (
            "!llvm.ptr",
            "tensormap(@x.npy,box=[4],type=f16)",
            "has 4 bytes",
        ),
        (
            "memref<4xf32>",
            "view(@x.npy,offset=9)",
            "spans the elements 9..13",
        ),
        (
            "memref<4xf32>",
            "view(@x.npy,strides=[2])",
            "strides [2] are not those",
        ),
        (
            "memref<4xf32>",
            "view(@x.npy,sizes=[3])",
            "shape [3] is not that",
        ),
        (
            "memref<4xi32>",
            "view(@x.npy)",
            "does not hold elements of type i32",
        ),
        (
            "memref<4xf32>",
            "uninit<5xf32>",
            "not those of the parameter",
        ),
        ("tensor<4xf32>", "uninit", "only a pointer or a memref"),
    ] {
        let finished = with_numbers(returner(ty)).mliri(&format!("run a.mlir --arg {argument}"));
        finished.assert_failure(2, "invalid", fault);
    }
}

#[test]
fn an_uninitialised_buffer_shows_what_was_never_written() {
    let folder = copier("");
    let line = "run a.mlir --out-dir out --arg view(@x.npy,offset=3) --arg y=uninit<2xf32>";
    let finished = folder.mliri(line);
    assert_eq!(finished.status, 0);
    assert!(
        finished.stderr.contains("`y` is uninitialised"),
        "{}",
        finished.stderr
    );
    let [copied, untouched] = written_floats(&folder, "out/y.npy")[..] else {
        panic!("the shape was lost");
    };
    assert!(copied == 3.0 && untouched.is_nan());
    assert_eq!(written(&folder, "out/y.mask.npy").data, [0, 1]);

    // The mask does not outlive the elements that it is about.
    folder.mliri(&line.replace("2xf32", "1xf32")).results();
    assert!(!folder.path("out/y.mask.npy").exists());

    let memref = returner("memref<2xi8>").mliri("run a.mlir --arg uninit");
    assert_eq!(memref.results(), &json!([["undef", "undef"]]));
    assert_eq!(
        folder
            .mliri("diff a.mlir a.mlir --arg @x.npy --arg uninit<2xf32>")
            .status,
        0
    );
}

#[test]
fn a_struct_can_hold_pointers() {
    let ty = "!llvm.struct<(i32, array<2 x ptr>)>";
    let folder = with_numbers(Folder::with(format!(
        "llvm.func @f(%s: {ty}) {{
           %n = llvm.extractvalue %s[0] : {ty}
           %from = llvm.extractvalue %s[1, 0] : {ty}
           %to = llvm.extractvalue %s[1, 1] : {ty}
           %at = llvm.getelementptr %from[%n] : (!llvm.ptr, i32) -> !llvm.ptr, f32
           %x = llvm.load %at : !llvm.ptr -> f32
           llvm.store %x, %to : f32, !llvm.ptr
           llvm.return
         }}"
    )));
    let line = "run a.mlir --arg [5,[@x.npy,uninit<1xf32>]]";
    folder.mliri(&format!("{line} --out-dir out")).results();
    assert_eq!(written_floats(&folder, "out/arg0.1.1.npy"), [5.0]);
    let onto_input = folder.mliri(&format!("{line} --html x.npy"));
    onto_input.assert_failure(2, "invalid", "is the input");
}

#[test]
fn a_kernel_can_take_a_tensor_map_from_the_host() {
    let folder = with_numbers(Folder::with(include_str!("tensor-map.mlir")));
    let run = |options: &str| {
        let map = format!("tensormap(view(@x.npy,sizes=[3,4]),box=[2,4]{options})");
        let line = format!("run a.mlir --block 1 --out-dir out --arg {map} --arg uninit<8xf32>");
        folder.mliri(&line).results();
        written_floats(&folder, "out/arg1.npy")
    };
    assert_eq!(run(""), [8.0, 9.0, 10.0, 11.0, 0.0, 0.0, 0.0, 0.0]);
    assert!(run(",fill=nan")[4..].iter().all(|outside| outside.is_nan()));
}

#[test]
fn a_tensor_map_for_im2col_takes_a_run_of_pixels() {
    let copy = "box[%zero, %two] {isCTAOnly = true}";
    let im2col = "box[%zero, %one, %zero] im2col[%offset]
        {isCTAOnly = true, mode = #nvvm.tma_load_mode<im2col>}";
    let text = include_str!("tensor-map.mlir")
        .replace(copy, im2col)
        .replace(
            "  %bytes =",
            "%offset = llvm.mlir.constant(0 : i16) : i16 %bytes =",
        );
    let folder = with_numbers(Folder::with(text));
    let run = |bounds: &str| {
        let map = format!("tensormap(view(@x.npy,sizes=[1,3,4]),box=[2,4],{bounds})");
        let line = format!("run a.mlir --block 1 --out-dir out --arg {map} --arg uninit<8xf32>");
        folder.mliri(&line).results();
        written_floats(&folder, "out/arg1.npy")
    };
    let whole_row = run("lower=[0],upper=[0]");
    assert_eq!(whole_row, [4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0]);
    // The next pixel is then the first of an image that is not there.
    let short_row = run("lower=[0],upper=[-1]");
    assert_eq!(short_row, [4.0, 5.0, 6.0, 7.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_returned_array_has_the_dtype_of_its_elements() {
    for (ty, literal, dtype, bytes) in [
        ("tensor<2xi1>", "[true,false]", "bool", vec![1, 0]),
        ("vector<2xi4>", "[-1,poison]", "int8", vec![0xFF, 0x7F]),
        (
            "tensor<2xbf16>",
            "[1,undef]",
            "uint16",
            vec![0x80, 0x3F, 0xFF, 0x7F],
        ),
        ("memref<1xui16>", "[258]", "uint16", vec![2, 1]),
        (
            "tensor<1xcomplex<f32>>",
            "[(0,2)]",
            "complex64",
            vec![0, 0, 0, 0, 0, 0, 0, 0x40],
        ),
    ] {
        let folder = returner(ty);
        folder
            .mliri(&format!("run a.mlir --out-dir out --arg dense<{literal}>"))
            .results();
        let array = written(&folder, "out/result0.npy");
        assert_eq!(
            (&*array.dtype.to_string(), array.data),
            (dtype, bytes),
            "{ty}"
        );
    }
    let too_wide = identity("vector<1xi256>").mliri("run a.mlir --out-dir out --arg 1");
    assert_eq!(too_wide.status, 0);
    assert!(
        too_wide.stderr.contains("no dtype holds"),
        "{}",
        too_wide.stderr
    );
}

#[test]
fn the_folder_spares_inputs_and_other_outputs() {
    let folder = copier("");
    folder.write("arg1.npy", floats(&[5.0]));
    let line = "run a.mlir --arg @x.npy --arg @arg1.npy --out-dir";
    folder
        .mliri(&format!("{line} ."))
        .assert_failure(2, "invalid", "is the input");
    assert_eq!(written_floats(&folder, "arg1.npy"), [5.0]);
    let shared = folder.mliri(&format!("{line} out --html out/arg0.npy"));
    shared.assert_failure(2, "invalid", "would both write");
    let lost = folder.mliri(&format!("{line} a.mlir/out"));
    lost.assert_failure(2, "invalid", "cannot write");
    assert_eq!(lost.report["results"], json!([]));
}
