llvm.func @main() {
  %two = llvm.mlir.constant(2 : i32) : i32
  %words = llvm.alloca %two x i32 {alignment = 4} : (i32) -> !llvm.ptr
  %odd = llvm.getelementptr %words[1] : (!llvm.ptr) -> !llvm.ptr, i8
  llvm.store %two, %odd {alignment = 4} : i32, !llvm.ptr
  llvm.return
}
