// Each row less its mean, over its deviation, and then through tanh.
func.func @kernel(%x: memref<5x24xf32>, %y: memref<5x24xf32>) {
  %zero = arith.constant 0.0 : f32
  %count = arith.constant 24.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  affine.for %row = 0 to 5 {
    %sum = affine.for %column = 0 to 24 iter_args(%partial = %zero) -> f32 {
      %value = affine.load %x[%row, %column] : memref<5x24xf32>
      %next = arith.addf %partial, %value : f32
      affine.yield %next : f32
    }
    %mean = arith.divf %sum, %count : f32
    %squares = affine.for %column = 0 to 24 iter_args(%partial = %zero) -> f32 {
      %value = affine.load %x[%row, %column] : memref<5x24xf32>
      %centred = arith.subf %value, %mean : f32
      %square = arith.mulf %centred, %centred : f32
      %next = arith.addf %partial, %square : f32
      affine.yield %next : f32
    }
    %variance = arith.divf %squares, %count : f32
    %padded = arith.addf %variance, %epsilon : f32
    %scale = math.rsqrt %padded : f32
    affine.for %column = 0 to 24 {
      %value = affine.load %x[%row, %column] : memref<5x24xf32>
      %centred = arith.subf %value, %mean : f32
      %normal = arith.mulf %centred, %scale : f32
      %result = math.tanh %normal : f32
      affine.store %result, %y[%row, %column] : memref<5x24xf32>
    }
  }
  return
}
