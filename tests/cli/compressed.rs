//! Inputs that gzip has compressed.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::{Folder, floats, identity};

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_program_of_several_members_and_its_array_are_read() {
    let members = [
        gzip("func.func @f(%x: tensor<1xf32>) -> tensor<1xf32> {\n"),
        gzip("  return %x : tensor<1xf32>\n}\n"),
    ];
    let folder = Folder::with(members.concat());
    folder.write("x.npy.gz", gzip(floats(&[1.5])));
    let finished = folder.mliri("run a.mlir --arg @x.npy.gz");
    assert_eq!(finished.results(), &json!([["0x3FC00000"]]));
    assert_eq!(folder.mliri("diff a.mlir a.mlir --arg @x.npy.gz").status, 0);
}

#[test]
fn a_cut_or_damaged_file_says_so() {
    let mut bytes = gzip("module {}");
    let cut = Folder::with(&bytes[..bytes.len() - 1]);
    cut.mliri("verify a.mlir")
        .assert_failure(2, "invalid", "gzip data is truncated");
    let checksum = bytes.len() - 8;
    bytes[checksum] ^= 1;
    let damaged = Folder::with(bytes);
    damaged
        .mliri("verify a.mlir")
        .assert_failure(2, "invalid", "gzip data is damaged");
}

#[test]
fn the_limit_counts_the_uncompressed_bytes() {
    let folder = identity("!llvm.ptr");
    folder.write("x.npy", gzip(floats(&[0.0; 1 << 15])));
    let finished = folder.mliri("run a.mlir --arg @x.npy --max-memory 64K");
    finished.assert_failure(5, "limit", "more than 65536 bytes");
}
