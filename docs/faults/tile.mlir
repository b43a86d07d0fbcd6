// RUN: mlir-opt %s --affine-loop-tile=tile-size=3
module {
  func.func @f(%arg0: memref<6x6xi16>, %arg1: i16, %arg2: i16) {
    affine.for %arg3 = 2 to 7 {
      affine.for %arg4 = 2 to 7 {
        affine.store %arg1, %arg0[%arg3 floordiv 2, %arg4 - 1] : memref<6x6xi16>
        affine.store %arg2, %arg0[%arg3 - 1, %arg3 - 1] : memref<6x6xi16>
      }
    }
    return
  }
}
