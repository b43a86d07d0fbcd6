// RUN: mlir-opt %s --affine-loop-fusion=maximal=true
func.func @sum(%m: memref<2xi32>, %out: memref<2xi32>) {
  %zero = arith.constant 0 : i32
  affine.for %i = 0 to 1 {
    affine.store %zero, %m[%i] : memref<2xi32>
  }
  affine.for %i = 0 to 2 {
    %sum = affine.for %j = 0 to 2 iter_args(%so_far = %zero) -> i32 {
      %term = affine.load %m[%j] : memref<2xi32>
      %next = arith.addi %so_far, %term : i32
      affine.yield %next : i32
    }
    affine.store %sum, %out[%i] : memref<2xi32>
  }
  return
}
memref.global "private" @m : memref<2xi32> = dense<7>
memref.global "private" @out : memref<2xi32> = dense<0>
func.func @main() {
  %m = memref.get_global @m : memref<2xi32>
  %out = memref.get_global @out : memref<2xi32>
  call @sum(%m, %out) : (memref<2xi32>, memref<2xi32>) -> ()
  %r = affine.load %out[0] : memref<2xi32>
  vector.print %r : i32
  return
}
