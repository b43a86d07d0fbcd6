llvm.func @turns() attributes {nvvm.kernel} {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %one = llvm.mlir.constant(1 : i32) : i32
  %t = nvvm.read.ptx.sreg.tid.x : i32
  llvm.br ^loop(%zero : i32)
^loop(%i: i32):
  %is_turn = llvm.icmp "eq" %i, %t : i32
  llvm.cond_br %is_turn, ^done, ^again
^again:
  %next = llvm.add %i, %one : i32
  llvm.br ^loop(%next : i32)
^done:
  %twice = llvm.add %i, %i : i32
  llvm.return
}
