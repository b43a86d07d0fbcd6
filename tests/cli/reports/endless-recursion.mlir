llvm.func @again() {
  llvm.call @again() : () -> ()
  llvm.return
}

llvm.func @main() {
  llvm.call @again() : () -> ()
  llvm.return
}
