//! A `gpu.module` with a data layout of its own.

use mliri_interp::Reason;

use crate::support::{assert_returns, assert_stops};

/// The host launches a kernel that stores `%result`, an `i64`, and returns that.
fn launching(attribute: &str, body: &str) -> String {
    format!(
        "module attributes {{gpu.container_module}} {{
          gpu.module @kernels attributes {{{attribute}}} {{
            gpu.func @kernel(%out: memref<i64>) kernel {{ // here
              {body}
              memref.store %result, %out[] : memref<i64>
              gpu.return
            }}
          }}
          func.func @main() -> (i64, index) {{
            %one = arith.constant 1 : index
            %out = gpu.alloc host_shared () : memref<i64>
            gpu.launch_func @kernels::@kernel blocks in (%one, %one, %one) threads in (%one, %one, %one)
              args(%out : memref<i64>)
            %result = memref.load %out[] : memref<i64>
            %width = index.sizeof
            return %result, %width : i64, index
          }}
        }}"
    )
}

#[test]
fn a_kernel_has_its_own_width_of_index() {
    let body = "%big = arith.constant 0x7FFFFFFF : index
      %twice = arith.addi %big, %big : index
      %result = arith.index_cast %twice : index to i64";
    let narrow = "dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>";
    assert_returns(&launching(narrow, body), "-2, 64");
    assert_returns(&launching("", body), "4294967294, 64");
}

#[test]
fn a_kernel_has_its_own_address_spaces_but_no_other_byte_order() {
    let body = "%null = llvm.mlir.zero : !llvm.ptr
      %end = llvm.getelementptr %null[1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr<3>
      %result = llvm.ptrtoint %end : !llvm.ptr to i64";
    let with_layout = |layout| launching(&format!("llvm.data_layout = \"{layout}\""), body);
    assert_returns(&with_layout("e-p3:32:32-i64:64"), "4, 64");
    assert_returns(&with_layout("e-i64:64"), "8, 64");
    assert_stops(&with_layout("E-i64:64"), Reason::Unsupported);
}
