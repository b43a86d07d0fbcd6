// RUN: mlir-opt %s --affine-pipeline-data-transfer
func.func @fetch(%from: memref<4xi32>, %to: memref<4xi32, 2>) {
  %zero = arith.constant 0 : index
  %count = arith.constant 4 : index
  %tag = memref.alloc() : memref<1xi32>
  affine.for %i = 0 to 3 {
    affine.dma_start %from[%zero], %to[%zero], %tag[%zero], %count : memref<4xi32>, memref<4xi32, 2>, memref<1xi32>
    affine.dma_wait %tag[%zero], %count : memref<1xi32>
  }
  return
}
