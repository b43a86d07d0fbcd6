// RUN: mlir-opt %s --affine-loop-coalescing
func.func @count(%rows: index, %columns: index, %total: memref<index>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  scf.for %i = %zero to %rows step %one {
    scf.for %j = %zero to %columns step %one {
      %old = memref.load %total[] : memref<index>
      %new = arith.addi %old, %one : index
      memref.store %new, %total[] : memref<index>
    }
  }
  return
}
func.func @main() {
  %zero = arith.constant 0 : index
  %n = arith.constant -3 : index
  %total = memref.alloca() : memref<index>
  memref.store %zero, %total[] : memref<index>
  call @count(%n, %n, %total) : (index, index, memref<index>) -> ()
  %r = memref.load %total[] : memref<index>
  vector.print %r : index
  return
}
