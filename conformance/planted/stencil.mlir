// A clamped, weighted mean of three neighbours, in rows of any length.
func.func @kernel(%x: memref<?xi32>, %y: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %weight = arith.constant 6 : i32
  %shift = arith.constant 3 : i32
  %ceiling = arith.constant 100 : i32
  %length = memref.dim %x, %c0 : memref<?xi32>
  affine.for %i = 1 to affine_map<()[n] -> (n - 1)>()[%length] {
    %left = affine.load %x[%i - 1] : memref<?xi32>
    %middle = affine.load %x[%i] : memref<?xi32>
    %right = affine.load %x[%i + 1] : memref<?xi32>
    %weighted = arith.muli %middle, %weight : i32
    %sides = arith.addi %left, %right : i32
    %sum = arith.addi %weighted, %sides : i32
    %mean = arith.shrsi %sum, %shift : i32
    %result = arith.minsi %mean, %ceiling : i32
    affine.store %result, %y[%i] : memref<?xi32>
  }
  return
}
