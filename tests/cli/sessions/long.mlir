func.func @main(%n: index) -> i8 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i8
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%count = %one) -> i8 {
    %next = arith.addi %count, %one overflow<nsw> : i8
    scf.yield %next : i8
  }
  return %last : i8
}
