llvm.func @copy(%from: !llvm.ptr {llvm.noalias}, %to: !llvm.ptr) {
  %x = llvm.load %from : !llvm.ptr -> i32
  llvm.store %x, %to : i32, !llvm.ptr
  llvm.return
}

llvm.func @main() {
  %one = llvm.mlir.constant(1 : i32) : i32
  %p = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
  llvm.store %one, %p : i32, !llvm.ptr
  llvm.call @copy(%p, %p) : (!llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}
