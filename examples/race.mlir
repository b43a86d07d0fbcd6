// Neighbouring threads swap their cells, but no second barrier parts the reads from the writes.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %cells = memref.alloc() : memref<8xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %square = arith.muli %t, %t : index
    %neighbour = arith.xori %t, %c1 : index
    memref.store %square, %cells[%t] : memref<8xindex>
    gpu.barrier
    %seen = memref.load %cells[%neighbour] : memref<8xindex>
    memref.store %seen, %cells[%t] : memref<8xindex>
    gpu.terminator
  }
  return
}
