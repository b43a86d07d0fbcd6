llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)

llvm.func @head(%list: !llvm.ptr) -> i32 {
  %value = llvm.load %list : !llvm.ptr -> i32 loc("list.c":4:10)
  llvm.return %value : i32
}

llvm.func @main() -> i32 {
  %size = llvm.mlir.constant(16 : i64) : i64
  %list = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
  llvm.call @free(%list) : (!llvm.ptr) -> ()
  %value = llvm.call @head(%list) : (!llvm.ptr) -> i32 loc("list.c":10:3)
  llvm.return %value : i32
}
