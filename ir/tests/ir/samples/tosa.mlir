!channels = !quant.uniform<i8<-127:127>:f32:1, {2.5e-1:3, 2.0}>
!blocks = !quant.uniform<u4:f16:{0:1, 1:2}, {{2.0:7}, {0.125}}>

tosa.variable @count = dense<1> : tensor<2x3xi32>
tosa.variable @state : tensor<f32>

func.func @casts(%x: tensor<2x2xf32>, %b: tensor<2x2x!blocks>) {
  %q = quant.qcast %x : tensor<2x2xf32> to tensor<2x2x!channels>
  %s = quant.scast %q : tensor<2x2x!channels> to tensor<2x2xi8>
  %d = quant.dcast %b : tensor<2x2x!blocks> to tensor<2x2xf16>
  return
}

func.func @graph(%c: tensor<i1>, %x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x2xf32>, %z: tensor<1xf32>) {
  %shape = tosa.const_shape {values = dense<[4, 8]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.reshape %x, %shape : (tensor<1x4x4x2xf32>, !tosa.shape<2>) -> tensor<4x8xf32>
  %max = tosa.reduce_max %flat {axis = 1 : i32, nan_mode = IGNORE} : (tensor<4x8xf32>) -> tensor<4x1xf32>
  %conv = tosa.conv2d %x, %w, %z, %z, %z {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
    : (tensor<1x4x4x2xf32>, tensor<3x1x1x2xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x3xf32>
  %state = tosa.variable_read @state : tensor<f32>
  %chosen = tosa.cond_if %c (%a = %state) : tensor<i1> (tensor<f32>) -> tensor<f32> {
  ^bb0(%a: tensor<f32>):
    tosa.yield %a : tensor<f32>
  } else {
  ^bb0(%a: tensor<f32>):
    %e = tosa.exp %a : (tensor<f32>) -> tensor<f32>
    tosa.yield %e : tensor<f32>
  }
  %last = tosa.while_loop (%a = %chosen) : (tensor<f32>) -> tensor<f32> {
    tosa.yield %c : tensor<i1>
  } do {
  ^bb0(%a: tensor<f32>):
    tosa.yield %a : tensor<f32>
  }
  tosa.variable_write @state, %last : tensor<f32>
  return
}
