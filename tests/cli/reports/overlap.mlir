llvm.func @main() {
  %eight = llvm.mlir.constant(8 : i64) : i64
  %from = llvm.alloca %eight x i32 : (i64) -> !llvm.ptr
  %to = llvm.getelementptr %from[1] : (!llvm.ptr) -> !llvm.ptr, i32
  "llvm.intr.memcpy"(%to, %from, %eight) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  llvm.return
}
