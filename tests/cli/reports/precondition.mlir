func.func @main() {
  %three = arith.constant 3 : index
  %dynamic = memref.alloca(%three) : memref<?xi32>
  %static = memref.cast %dynamic : memref<?xi32> to memref<4xi32>
  return
}
