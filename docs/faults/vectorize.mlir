// RUN: mlir-opt %s --affine-super-vectorize=virtual-vector-size=2
module {
  func.func @f(%arg0: memref<12xf32>, %arg1: f32) {
    affine.for %arg2 = 0 to 4 {
      affine.store %arg1, %arg0[%arg2 * 2] : memref<12xf32>
    }
    return
  }
}
