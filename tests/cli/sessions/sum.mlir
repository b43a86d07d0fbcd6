func.func @sum(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index {
    %term = arith.muli %i, %c2 : index
    %next = arith.addi %sum, %term : index
    scf.yield %next : index
  }
  %result = arith.addi %total, %n : index
  return %result : index
}
