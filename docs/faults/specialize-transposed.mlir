// RUN: mlir-opt %s --transform-interpreter
func.func @gram(%a: memref<2x2xf32>, %b: memref<2x2xf32>, %c: memref<2x2xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : memref<2x2xf32>, memref<2x2xf32>) outs(%c : memref<2x2xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %p = arith.mulf %x, %y : f32
    %s = arith.addf %sum, %p : f32
    linalg.yield %s : f32
  }
  return
}
memref.global "private" @a : memref<2x2xf32> = dense<[[1.0, 2.0], [3.0, 4.0]]>
memref.global "private" @c : memref<2x2xf32> = dense<0.0>
func.func @main() {
  %a = memref.get_global @a : memref<2x2xf32>
  %c = memref.get_global @c : memref<2x2xf32>
  call @gram(%a, %a, %c) : (memref<2x2xf32>, memref<2x2xf32>, memref<2x2xf32>) -> ()
  %i = arith.constant 0 : index
  %r = memref.load %c[%i, %i] : memref<2x2xf32>
  vector.print %r : f32
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %named = transform.structured.specialize %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
