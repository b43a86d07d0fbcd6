func.func @main() {
  %local = memref.alloca() : memref<4xi32>
  memref.dealloc %local : memref<4xi32>
  return
}
