// RUN: mlir-opt %s --affine-super-vectorize=virtual-vector-size=2
func.func @mark(%m: memref<4xf32>) {
  %one = arith.constant 1.0 : f32
  affine.for %i = 0 to 4 step 2 {
    affine.store %one, %m[%i] : memref<4xf32>
  }
  return
}
memref.global "private" @m : memref<4xf32> = dense<0.0>
func.func @main() {
  %m = memref.get_global @m : memref<4xf32>
  call @mark(%m) : (memref<4xf32>) -> ()
  %r = affine.load %m[2] : memref<4xf32>
  vector.print %r : f32
  return
}
