// RUN: mlir-opt %s --affine-parallelize
#set = affine_set<(d0) : (d0 - 1 == 0)>
module {
  func.func @f(%arg0: memref<6x6xi16>) {
    affine.for %arg1 = 2 to 7 {
      affine.for %arg2 = 2 to 7 {
        affine.if #set(%arg2) {
        } else {
          %0 = affine.load %arg0[%arg2 - 1, %arg2 - 1] : memref<6x6xi16>
          affine.store %0, %arg0[%arg1 floordiv 2, %arg2 - 1] : memref<6x6xi16>
        }
      }
    }
    return
  }
}
