func.func @values(%v: vector<2xi8>) -> (i8, f32, vector<2xi8>) {
  %least = arith.constant -128 : i8
  %real = arith.constant 1.5 : f32
  %lost = memref.alloc() : memref<3xi8>
  return %least, %real, %v : i8, f32, vector<2xi8>
}

llvm.func @exit(i32)
llvm.func @leave() {
  %status = llvm.mlir.constant(3 : i32) : i32
  llvm.call @exit(%status) : (i32) -> ()
  llvm.unreachable
}

func.func @stale() -> i32 {
  %cell = memref.alloc() : memref<i32>
  memref.dealloc %cell : memref<i32>
  %old = memref.load %cell[] : memref<i32> loc("stale.c":4:10)
  return %old : i32
}

func.func @foreign() {
  "acme.op"() ({}) : () -> ()
  return
}

func.func @spin() {
  cf.br ^again
^again:
  cf.br ^again
}

llvm.func @printI64(i64)
func.func @insist(%holds: i1) {
  %unknown = llvm.mlir.poison : i64
  llvm.call @printI64(%unknown) : (i64) -> ()
  cf.assert %holds, "it must hold"
  return
}
