llvm.func @fork() -> i32

llvm.func @main() -> i32 {
  %child = llvm.call @fork() : () -> i32
  llvm.return %child : i32
}
