// RUN: mlir-opt %s --affine-super-vectorize=virtual-vector-size=4
func.func @mark(%m: memref<16xf32>) {
  %one = arith.constant 1.0 : f32
  affine.for %i = 0 to 5 {
    affine.store %one, %m[%i] : memref<16xf32>
  }
  return
}
memref.global "private" @m : memref<16xf32> = dense<0.0>
func.func @main() {
  %m = memref.get_global @m : memref<16xf32>
  call @mark(%m) : (memref<16xf32>) -> ()
  %i = arith.constant 6 : index
  %r = memref.load %m[%i] : memref<16xf32>
  vector.print %r : f32
  return
}
