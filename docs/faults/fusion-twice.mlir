// RUN: mlir-opt %s --affine-loop-fusion=mode=producer
func.func @count(%m: memref<4xi32>, %out: memref<2xi32>) {
  %one = arith.constant 1 : i32
  affine.for %i = 0 to 4 {
    %old = affine.load %m[%i] : memref<4xi32>
    %new = arith.addi %old, %one : i32
    affine.store %new, %m[%i] : memref<4xi32>
  }
  affine.for %i = 0 to 2 {
    %x = affine.load %m[%i] : memref<4xi32>
    affine.store %x, %out[%i] : memref<2xi32>
  }
  return
}
memref.global "private" @m : memref<4xi32> = dense<0>
memref.global "private" @out : memref<2xi32> = dense<0>
func.func @main() {
  %m = memref.get_global @m : memref<4xi32>
  %out = memref.get_global @out : memref<2xi32>
  call @count(%m, %out) : (memref<4xi32>, memref<2xi32>) -> ()
  %r = affine.load %out[0] : memref<2xi32>
  vector.print %r : i32
  return
}
