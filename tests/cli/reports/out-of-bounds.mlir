llvm.func @main() {
  %four = llvm.mlir.constant(4 : i32) : i32
  %array = llvm.alloca %four x i32 : (i32) -> !llvm.ptr
  %end = llvm.getelementptr %array[%four] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  llvm.store %four, %end : i32, !llvm.ptr
  llvm.return
}
