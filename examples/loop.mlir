// Fills a buffer with squares, and sums it.
func.func @square(%x: i32) -> i32 {
  %y = arith.muli %x, %x : i32
  return %y : i32
}

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %zero = arith.constant 0 : i32
  %squares = memref.alloca() : memref<6xi32>
  %total = scf.for %i = %c0 to %c6 step %c1 iter_args(%sum = %zero) -> i32 {
    %n = arith.index_cast %i : index to i32
    %square = func.call @square(%n) : (i32) -> i32
    memref.store %square, %squares[%i] : memref<6xi32>
    %next = arith.addi %sum, %square : i32
    scf.yield %next : i32
  }
  return %total : i32
}
