func.func @main() {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %cell = memref.alloc() : memref<index>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %two, %sy = %one, %sz = %one) {
    memref.store %tx, %cell[] : memref<index>
    gpu.terminator
  }
  return
}
