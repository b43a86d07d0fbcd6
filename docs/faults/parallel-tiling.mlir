// RUN: mlir-opt %s --scf-parallel-loop-tiling='parallel-loop-tile-sizes=3 no-min-max-bounds=true'
func.func @mark(%m: memref<4xi32>) {
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %four = arith.constant 4 : index
  %one = arith.constant 1 : i32
  scf.parallel (%i) = (%zero) to (%four) step (%two) {
    memref.store %one, %m[%i] : memref<4xi32>
  }
  return
}
memref.global "private" @m : memref<4xi32> = dense<0>
func.func @main() {
  %m = memref.get_global @m : memref<4xi32>
  call @mark(%m) : (memref<4xi32>) -> ()
  %r = affine.load %m[2] : memref<4xi32>
  vector.print %r : i32
  return
}
