llvm.func @main() {
  %false = llvm.mlir.constant(false) : i1
  llvm.intr.assume %false : i1
  llvm.return
}
