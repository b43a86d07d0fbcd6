// Counts the values in 16 bins, and then turns the counts into running totals.
func.func @kernel(%x: memref<?xi32>, %bins: memref<16xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %mask = arith.constant 15 : i32
  %length = memref.dim %x, %c0 : memref<?xi32>
  linalg.fill ins(%zero : i32) outs(%bins : memref<16xi32>)
  scf.for %i = %c0 to %length step %c1 {
    %value = memref.load %x[%i] : memref<?xi32>
    %counts = arith.cmpi sge, %value, %zero : i32
    scf.if %counts {
      %low = arith.andi %value, %mask : i32
      %bin = arith.index_cast %low : i32 to index
      %count = memref.load %bins[%bin] : memref<16xi32>
      %more = arith.addi %count, %one : i32
      memref.store %more, %bins[%bin] : memref<16xi32>
    }
  }
  %total = scf.for %bin = %c0 to %c16 step %c1 iter_args(%partial = %zero) -> i32 {
    %count = memref.load %bins[%bin] : memref<16xi32>
    %next = arith.addi %partial, %count : i32
    memref.store %next, %bins[%bin] : memref<16xi32>
    scf.yield %next : i32
  }
  return
}
