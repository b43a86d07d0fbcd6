//! The memory of a host's tensors, as the library takes it and as `storage(…)` spells it.

use mliri::{Buffer, ErrorKind, Module};
use mliri_interp::invocation::npy::{Array, Dtype, Kind};

use crate::{Folder, floats};

const INCREMENT: &str = "llvm.func @f(%from: !llvm.ptr, %to: !llvm.ptr) {
  %one = llvm.mlir.constant(1.0 : f32) : f32
  %x = llvm.load %from : !llvm.ptr -> f32
  %y = llvm.fadd %x, %one : f32
  llvm.store %y, %to : f32, !llvm.ptr
  llvm.return
}";

const READ_AT: &str = "llvm.func @f(%unused: !llvm.ptr, %address: i64) -> f32 {
  %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
  %x = llvm.load %pointer : !llvm.ptr -> f32
  llvm.return %x : f32
}";

/// A mask of the bytes of two floats.
const SECOND_FLOAT: [bool; 8] = [false, false, false, false, true, true, true, true];

fn with_two_floats(program: &str) -> Folder {
    let folder = Folder::with(program);
    folder.write("x.npy", floats(&[1.0, 2.0]));
    let mask = Array {
        dtype: Dtype::new(Kind::Bool, 1),
        shape: vec![8],
        data: SECOND_FLOAT.map(u8::from).into(),
    };
    folder.write("second.npy", mask.encode());
    folder
}

#[test]
fn a_gap_is_out_of_bounds() {
    let folder = with_two_floats(INCREMENT);
    let line = "run a.mlir --arg x=storage(@x.npy,gaps=@second.npy) --arg";
    folder.mliri(&format!("{line} %x")).results();
    let strayed = folder.mliri(&format!("{line} view(%x,offset=1)"));
    assert_eq!(strayed.report["kind"], "out-of-bounds");
    assert!(strayed.stderr.contains("strays from the view `x`"));
}

#[test]
fn a_mask_must_have_the_size_of_its_storage() {
    let folder = with_two_floats(INCREMENT);
    folder.write("x.npy", floats(&[1.0]));
    let finished = folder.mliri("run a.mlir --arg storage(@x.npy,undef=@second.npy) --arg %arg0");
    finished.assert_failure(2, "invalid", "each of the storage's 4 bytes");
    assert!(Buffer::new("x", [0; 4]).with_gaps(SECOND_FLOAT).is_err());
}

#[test]
fn an_address_leads_to_a_storage_that_is_no_argument() {
    let folder = with_two_floats(READ_AT);
    let address = 1u64 << 44;
    let first = format!("storage(@x.npy,reaches=[storage(@x.npy,address={address})])");
    let read_at = |offset: u64| {
        let address = address + offset;
        folder.mliri(&format!("run a.mlir --arg {first} --arg {address}"))
    };
    assert_eq!(read_at(4).results()[0], "0x40000000");
    assert_eq!(read_at(8).status, 3);
}

#[test]
fn storing_what_was_computed_from_unwritten_memory_is_a_fault_on_request() {
    let module = Module::parse(INCREMENT).unwrap();
    let x = Buffer::new("x", [0; 8]);
    let x = x.with_undefined(SECOND_FLOAT).unwrap();
    let increment = |from, to| module.call("f").args([x.view(from), x.view(to)]);

    let initialised = increment(0, 4).check_stores().run().unwrap();
    let bytes = initialised.contents(&x).unwrap().to_vec::<u8>().unwrap();
    assert_eq!(bytes[4..], 1f32.to_le_bytes());

    assert!(increment(4, 0).run().is_ok());
    let fault = increment(4, 0).check_stores().run().unwrap_err();
    assert_eq!(fault.kind(), ErrorKind::Undefined);
    assert_eq!(fault.line(), Some(3), "the load is blamed");
}
