llvm.func @fail() attributes {passthrough = ["noreturn"]} {
  llvm.return
}

llvm.func @main() {
  llvm.call @fail() : () -> ()
  llvm.return
}
