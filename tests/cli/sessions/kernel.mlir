gpu.module @kernels {
  gpu.func @scale(%factor: index) kernel {
    %t = gpu.thread_id x
    %b = gpu.block_id x
    %scaled = arith.muli %t, %factor : index
    %own = arith.addi %scaled, %b : index
    gpu.barrier
    %twice = arith.addi %own, %own : index
    gpu.return
  }
}
