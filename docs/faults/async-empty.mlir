// RUN: mlir-opt %s --async-parallel-for
func.func @mark(%m: memref<4xi32>, %from: index, %to: index) {
  %step = arith.constant 1 : index
  %one = arith.constant 1 : i32
  scf.parallel (%i) = (%from) to (%to) step (%step) {
    memref.store %one, %m[%i] : memref<4xi32>
  }
  return
}
memref.global "private" @m : memref<4xi32> = dense<0>
func.func @main() {
  %m = memref.get_global @m : memref<4xi32>
  %from = arith.constant 2 : index
  %to = arith.constant 1 : index
  call @mark(%m, %from, %to) : (memref<4xi32>, index, index) -> ()
  %r = memref.load %m[%from] : memref<4xi32>
  vector.print %r : i32
  return
}
