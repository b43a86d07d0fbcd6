//! The rules of the memref, tensor and bufferization dialects.

use crate::assert_near_misses;

const SAMPLE: &str = include_str!("samples/buffers.mlir");

/// The sample is valid, and stops being so when the first text is replaced by the second.
#[test]
fn each_rule_refuses_a_near_miss() {
    assert_near_misses(
        SAMPLE,
        &[
            (
                "dense<[1, 2]> {alignment = 64}",
                "dense<[1, 2]> {alignment = 48}",
                "power of two",
            ),
            (
                "@blank : memref<2xf32>",
                "@blank : memref<?xf32>",
                "static shape",
            ),
            ("memref.alloc(%i)", "memref.alloc()", "dynamic sizes"),
            ("alloca()[%i]", "alloca()", "symbols"),
            ("to memref<4xf32>", "to memref<4x1xf32>", "rank 1"),
            (
                "to memref<4xf32>",
                "to memref<4xf32, strided<[2]>>",
                "identity layout",
            ),
            ("get_global @table", "get_global @blank", "global's type"),
            (
                "get_global @table",
                "get_global @tensors",
                "name of a 'memref.global'",
            ),
            ("return %i : index", "return", "result types"),
            ("load %m[%i]", "load %m[]", "1 indices"),
            ("atomic_rmw minnumf", "atomic_rmw mins", "cannot apply"),
            ("^bb0(%old: f32)", "^bb0(%old: f32, %more: f32)", "take one"),
            (
                "%fast[%i, %i], %i, %tag[] :",
                "%fast[%i], %i, %tag[] :",
                "after its target",
            ),
            ("dma_wait %tag[]", "dma_wait %tag[%i]", "0 indices"),
            (
                "to memref<*xf32>",
                "to memref<*xf32> memref.cast %m : memref<4x?xf32> to memref<5x?xf32>",
                "compatible",
            ),
            (
                "to memref<4x?xf32, 1>",
                "to memref<?x?xf32, 1>",
                "only in memory space",
            ),
            ("-> memref<i8>, index", "-> memref<1xi8>, index", "rank 0"),
            ("sizes: [2, %i]", "sizes: [3, %i]", "agree"),
            ("strides: [%i, 1]", "strides: [%i]", "2 entries"),
            (
                "subview %m[%i, 0] [1, %i]",
                "subview %m[%i, 0] [2, %i]",
                "sizes of the slice",
            ),
            (
                "to memref<?x2xf32>",
                "to memref<?x2xf32, 1>",
                "same memory space",
            ),
            ("(a, b) -> (b, a)", "(a, b) -> (b, b)", "permutation"),
            ("(a, b) -> (b, a)", "(a, b) -> (a, b)", "does not permute"),
            (
                "collapse_shape %m [[0, 1]]",
                "collapse_shape %m [[1, 0]]",
                "in order",
            ),
            (
                "collapse_shape %m [[0, 1]]",
                "collapse_shape %m [[0]]",
                "in a group",
            ),
            (
                "memref<1xi32>) -> memref<?xf32>",
                "memref<1xi32>) -> memref<?x?xf32>",
                "cannot give",
            ),
            (
                "from_elements %f, %f",
                "from_elements %f",
                "from 1 elements",
            ),
            ("4x?xui32", "4x?xui16", "as wide"),
            ("concat dim(0)", "concat dim(1)", "'dim'"),
            ("gather_dims([0])", "gather_dims([2])", "list dimensions"),
            ("gather_dims([0])", "gather_dims([0, 1])", "last dimension"),
            ("gather_dims([0])", "gather_dims([1])", "hold a slice"),
            ("scatter_dims([0]) unique", "scatter_dims([0])", "'unique'"),
            (
                "^bb0(%j: index):",
                "^bb0(%j: index, %k: index):",
                "take an index",
            ),
            ("yield %j : index", "yield %f : f32", "yield an element"),
            ("high[2, 0]", "high[1, 0]", "does not pad"),
            ("alloc_tensor() copy", "alloc_tensor(%i) copy", "no sizes"),
            ("in restrict writable %m", "in %m", "'writable'"),
            ("if (%owned)", "if ()", "condition for each"),
        ],
    );
}
