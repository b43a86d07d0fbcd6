// The builtin types and attributes, and the generic form of a dialect that nobody knows.
#map = affine_map<(i, j)[n] -> (i * 2 + n, j floordiv 4, j mod 3)>
!cell = !acme.cell<4x?, "ro", [a -> b]>
module @outer {
  module {}
  "acme.numbers"() {
    a = 255 : i8, b = -128 : si8, c = 0xFF : ui8, d = 7, e = -1 : index, f = true, g = 1.5e-3, h = 0x7F80 : bf16,
    i = -0.0 : f16, j = 448.0 : f8E4M3FN, k = 340282366920938463463374607431768211455 : i128, l = 0 : i0
  } : () -> ()
  "acme.containers"() {
    a, "b c" = "\t\"\FF", c = [unit, [], {x = i32}], d = @outer::@"in ner", e = array<i8: -1, 2>, f = array<f32: 1.0>,
    g = array<i1: true, false>, h = array<i64>, i = distinct[7]<1 : i32>, j = #map, k = strided<[?, 1], offset: ?>,
    l = affine_set<(i)[n] : (i - n >= 0, i == 0)>, m = #acme.mode<fast, "x" -> (1)>, n = #acme<odd one>
  } : () -> ()
  "acme.elements"() {
    a = dense<1.0> : tensor<2x3xf32>, b = dense<[[1], [-2]]> : vector<2x1xi7>, c = dense<> : tensor<0x4xi32>,
    d = dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f64>>, e = dense<"0x0102"> : tensor<2xi8>,
    f = dense<"0x05"> : vector<3xi1>, g = sparse<[[0, 1], [1, 0]], [1.0, 2.0]> : tensor<2x2xf16>, h = dense<3> : tensor<index>
  } : () -> ()
  %0:3, %1 = "acme.types"() : () -> (tensor<*xf32>, tensor<?x0xi1, "sparse">, vector<2x[4]xtf32>, !cell)
  %2:4 = "acme.types"() : () -> (memref<?x?xf32, strided<[?, 1]>, 3>, memref<*xi8, 1>, tuple<none, complex<f32>>, (i1) -> ())
  %3 = builtin.unrealized_conversion_cast %0#2, %1 : vector<2x[4]xtf32>, !cell to index
  "acme.regions"(%later) <{p = 1}> ({
  ^entry(%x: i32 loc("a.py":1:2)):
    "acme.jump"(%x, %3)[^next, ^next] : (i32, index) -> ()
  ^next:
    "acme.stop"() : () -> () loc(#afterwards)
  }, {}) : (i1) -> ()
  %later = "acme.source"() : () -> i1
}
#afterwards = loc("b.py":3:4)
