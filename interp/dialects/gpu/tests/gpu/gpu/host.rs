//! Launches, device memory, printing and the sparse library.

use mliri_interp::Ub;

use super::kernel;
use crate::support::{assert_returns, assert_twins, run};

fn launching(kernel: &str, end: &str) -> String {
    format!(
        "module attributes {{gpu.container_module}} {{
          gpu.module @kernels {{ {kernel} }}
          func.func @main() -> i32 {{
            %c1 = arith.constant 1 : index
            %seven = arith.constant 7 : i32
            %t0 = gpu.wait async
            %cell, %t1 = gpu.alloc async [%t0] host_shared () : memref<i32>
            %t2 = gpu.launch_func async [%t1] @kernels::@set blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
                args(%cell : memref<i32>, %seven : i32)
            gpu.wait [%t2]
            {end}
            return %r : i32
          }}
        }}"
    )
}

const READ: &str = "%r = memref.load %cell[] : memref<i32>";
const SET: &str = "{ memref.store %value, %cell[] : memref<i32>\ngpu.return }";

#[test]
fn device_memory_lasts_until_it_is_freed() {
    let kernel = format!("gpu.func @set(%cell: memref<i32>, %value: i32) kernel {SET}");
    let text = launching(&kernel, &format!("$\n{READ} // here"));
    assert_twins(
        &text,
        ("gpu.dealloc %cell : memref<i32>", Ub::UseAfterFree),
        ("", "7"),
    );
}

#[test]
fn a_launch_has_the_sizes_that_its_kernel_knows() {
    let kernel = format!(
        "gpu.func @set(%cell: memref<i32>, %value: i32) kernel attributes {{known_block_size = array<i32: $, 1, 1>}} // here
        {SET}"
    );
    assert_twins(&launching(&kernel, READ), ("2", Ub::Attribute), ("1", "7"));
}

#[test]
fn a_lowered_kernel_takes_a_vector_as_an_array_of_rows() {
    let kernel = "llvm.func @set(%p: !llvm.ptr, %rows: !llvm.array<2 x vector<1xi32>>) attributes {gpu.kernel} {
        %row = llvm.extractvalue %rows[1] : !llvm.array<2 x vector<1xi32>>
        llvm.store %row, %p : vector<1xi32>, !llvm.ptr
        llvm.return
    }";
    let text = launching(kernel, READ).replace("constant 7", "constant dense<[[6], [7]]>");
    assert_returns(
        &text
            .replace("]]> : i32", "]]> : vector<2x1xi32>")
            .replace("%seven : i32", "%seven : vector<2x1xi32>"),
        "7",
    );
}

#[test]
fn a_lowered_kernel_takes_pointers_or_descriptors() {
    for parameters in [
        "%p: !llvm.ptr",
        "%allocated: !llvm.ptr, %p: !llvm.ptr, %offset: i64",
    ] {
        let body = "llvm.store %value, %p : i32, !llvm.ptr\nllvm.return";
        let kernel = format!(
            "llvm.func @set({parameters}, %value: i32) attributes {{gpu.kernel}} {{ {body} }}"
        );
        assert_returns(&launching(&kernel, READ), "7");
    }
}

#[test]
fn threads_print_in_order() {
    let body = "%half = arith.constant 0.5 : f16\ngpu.printf \"%d %.2f;\", %t, %half : index, f16";
    assert_eq!(run(&kernel(2, 1, "", body)).stdout, "0 0.50;1 0.50;");
    let text = kernel(1, 1, "", "gpu.printf \"$\", %ti : i32 // here");
    assert_twins(&text, ("%f", Ub::CallMismatch), ("%d", "[0]"));
}

/// `%a` is [[1, 2], [0, 3]] in CSR, with `$` as its last column. `%x` is [10, 1], and `%y` is a
/// buffer of four 100s.
fn sparse(body: &str) -> String {
    let buffers = [
        ("starts", "0, 2, 3"),
        ("columns", "0, 1, $"),
        ("values", "1, 2, 3"),
        ("x", "10, 1"),
        ("y", "100, 100, 100, 100"),
    ];
    let buffers = buffers.map(|(name, items)| {
        let count = items.split(',').count();
        format!(
            "%{name} = memref.alloc(%c4) : memref<?xi32>
            %{name}_items = arith.constant dense<[{items}]> : vector<{count}xi32>
            vector.store %{name}_items, %{name}[%c0] : memref<?xi32>, vector<{count}xi32>\n"
        )
    });
    let constants: String = (0..5)
        .map(|n| format!("%c{n} = arith.constant {n} : index\n"))
        .collect();
    format!(
        "!b = memref<?xi32>
        func.func @main() -> vector<4xi32> {{
          {constants} {}
          %a = gpu.create_csr %c2, %c2, %c3, %starts, %columns, %values : !b, !b, !b
          %dx = gpu.create_dn_tensor %x, %c2 : index into !b
          %dy = gpu.create_dn_tensor %y, %c2 : index into !b
          {body}
          %r = vector.load %y[%c0] : !b, vector<4xi32>
          return %r : vector<4xi32>
        }}",
        buffers.concat()
    )
}

#[test]
fn spmv_adds_to_its_result_and_checks_its_indices() {
    let text = sparse("gpu.spmv %a, %dx, %dy, %x : !b into i32 // here");
    assert_twins(&text, ("2", Ub::OutOfBounds), ("1", "[112, 103, 100, 100]"));
    assert_returns(
        &sparse("gpu.spmv %a{TRANSPOSE}, %dx, %dy, %x : !b into i32").replace('$', "1"),
        "[110, 123, 100, 100]",
    );
}

#[test]
fn a_handle_lasts_until_it_is_destroyed() {
    let text = sparse("DESTROY\ngpu.spmv %a, %dx, %dy, %x : !b into i32 // here")
        .replace('$', "1")
        .replace("DESTROY", "$");
    assert_twins(
        &text,
        ("gpu.destroy_sp_mat %a", Ub::UseAfterFree),
        ("", "[112, 103, 100, 100]"),
    );
}

#[test]
fn sddmm_changes_only_the_entries_that_are_stored() {
    let body = "%column = gpu.create_dn_tensor %x, %c2, %c1 : index, index into !b
        %c = gpu.create_csr %c2, %c2, %c3, %starts, %columns, %y : !b, !b, !b
        gpu.sddmm %column, %column{TRANSPOSE}, %c, %x : !b into i32";
    assert_returns(&sparse(body).replace('$', "1"), "[200, 110, 101, 100]");
}

#[test]
fn spgemm_sizes_and_fills_its_result() {
    let body = "%c = gpu.create_csr %c2, %c2, %c0, %x, %x, %x : !b, !b, !b
        %job = gpu.spgemm_create_descr
        %size = gpu.spgemm_work_estimation_or_compute {COMPUTE} %a, %a, %c, %job, %c0, %x : i32 into !b
        %rows, %width, %count = gpu.spmat_get_size %c
        %minor = memref.alloc(%count) : !b
        gpu.set_csr_pointers %c, %x, %minor, %y : !b, !b, !b
        gpu.spgemm_copy %a, %a, %c, %job : i32";
    assert_returns(&sparse(body).replace('$', "1"), "[1, 8, 9, 100]");
}

#[test]
fn every_scheme_finds_its_entries() {
    let schemes = [
        // The rows are [0, 1, 0], and so are the columns.
        (
            "coo %c2, %c2, %c3, %columns, %columns, %values : !b, !b, !b",
            "[140, 102, 100, 100]",
        ),
        // One pair: row 0, column 1.
        (
            "coo_aos %c2, %c2, %c1, %columns, %values : !b, !b",
            "[101, 100, 100, 100]",
        ),
        // [[1, 3], [2, 0]].
        (
            "csc %c2, %c2, %c3, %starts, %columns, %values : !b, !b, !b",
            "[113, 120, 100, 100]",
        ),
        // One block, [[1, 2], [3, 4]].
        (
            "bsr %c1, %c1, %c1, %c2, %c2, %columns, %columns, %values : !b, !b, !b",
            "[112, 134, 100, 100]",
        ),
    ];
    for (scheme, expected) in schemes {
        let body = format!(
            "%four = arith.constant 4 : i32
            memref.store %four, %values[%c3] : !b
            %m = gpu.create_{scheme}
            gpu.spmv %m, %dx, %dy, %x : !b into i32"
        );
        assert_returns(&sparse(&body).replace('$', "0"), expected);
    }
}

#[test]
fn filling_an_empty_buffer_writes_nothing() {
    assert_returns(
        "func.func private @fillI32Buffer(memref<0xi32>, i32)
        func.func @main() -> i32 {
          %seven = arith.constant 7 : i32
          %empty = memref.alloc() : memref<0xi32>
          call @fillI32Buffer(%empty, %seven) : (memref<0xi32>, i32) -> ()
          return %seven : i32
        }",
        "7",
    );
}
