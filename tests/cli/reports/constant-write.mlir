llvm.mlir.global constant @answer(42 : i32) : i32

llvm.func @main() {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %p = llvm.mlir.addressof @answer : !llvm.ptr
  llvm.store %zero, %p : i32, !llvm.ptr
  llvm.return
}
