llvm.func @takes_one(%x: i32) {
  llvm.return
}

llvm.func @main() {
  %callee = llvm.mlir.addressof @takes_one : !llvm.ptr
  llvm.call %callee() : !llvm.ptr, () -> ()
  llvm.return
}
