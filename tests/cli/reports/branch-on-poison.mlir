llvm.func @main() {
  %big = llvm.mlir.constant(100 : i8) : i8
  %sum = llvm.add %big, %big overflow<nsw> : i8
  %grew = llvm.icmp "sgt" %sum, %big : i8
  llvm.cond_br %grew, ^done, ^done
^done:
  llvm.return
}
