llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.mlir.global constant @greeting("hi\0A\00")

llvm.func @main() -> i8 {
  %size = llvm.mlir.constant(4 : i64) : i64
  %big = llvm.mlir.constant(100 : i8) : i8
  %from = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
  %to = llvm.alloca %size x i8 : (i64) -> !llvm.ptr
  %second = llvm.getelementptr %from[1] : (!llvm.ptr) -> !llvm.ptr, i8
  llvm.store %big, %from : i8, !llvm.ptr
  llvm.br ^loop(%big : i8)
^loop(%value: i8):
  %twice = llvm.add %value, %value overflow<nsw> : i8
  llvm.store %twice, %second : i8, !llvm.ptr
  "llvm.intr.memcpy"(%to, %from, %size) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  %copy = llvm.getelementptr %to[1] : (!llvm.ptr) -> !llvm.ptr, i8
  %tail = llvm.getelementptr %to[3] : (!llvm.ptr) -> !llvm.ptr, i8
  %spoiled = llvm.load %copy : !llvm.ptr -> i8
  %unset = llvm.load %tail : !llvm.ptr -> i8
  %low = llvm.and %unset, %big : i8
  llvm.call @free(%from) : (!llvm.ptr) -> ()
  %late = llvm.load %second : !llvm.ptr -> i8
  llvm.return %late : i8
}
