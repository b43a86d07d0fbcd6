func.func @main() {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %two, %sy = %one, %sz = %one) {
    %is_second = arith.cmpi eq, %tx, %one : index
    scf.if %is_second {
      gpu.barrier
    } else {
      gpu.barrier
    }
    gpu.terminator
  }
  return
}
