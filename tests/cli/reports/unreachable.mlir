llvm.func @main() {
  llvm.unreachable
}
