// Every op of the linalg dialect.
!m0 = memref<f32>
!m1 = memref<?xf32>
!m2 = memref<?x?xf32>
!m3 = memref<?x?x?xf32>
!m4 = memref<?x?x?x?xf32>
!m5 = memref<?x?x?x?x?xf32>
!m6 = memref<?x?x?x?x?x?xf32>
!u3 = memref<?x?x?xi8>
!u4 = memref<?x?x?x?xi8>
#s1 = dense<[2]> : tensor<1xi64>
#s2 = dense<[2, 3]> : tensor<2xi64>
#s3 = dense<[2, 3, 4]> : tensor<3xi64>
#d1 = dense<[5]> : tensor<1xi64>
#d2 = dense<[5, 6]> : tensor<2xi64>
#d3 = dense<[5, 6, 7]> : tensor<3xi64>
#ik = affine_map<(i, j, k) -> (i, k)>
#jk = affine_map<(i, j, k) -> (j, k)>
#ij = affine_map<(i, j, k) -> (i, j)>
#each = {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}

func.func @named(%z: i32, %d: f64, %x: f32, %ints: memref<?xi8>, %bits: memref<?xi1>, %u3: !u3, %u4: !u4,
                 %m0: !m0, %m1: !m1, %m2: !m2, %m3: !m3, %m4: !m4, %m5: !m5, %m6: !m6) {
  linalg.copy ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.fill ins(%x : f32) outs(%m1 : !m1)
  linalg.fill_rng_2d ins(%d, %d, %z : f64, f64, i32) outs(%m2 : !m2)
  linalg.abs ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.ceil ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.erf ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.exp ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.floor ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.log ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.negf ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.reciprocal ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.round ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.rsqrt ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.sqrt ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.square ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.tanh ins(%m1 : !m1) outs(%m1 : !m1)
  linalg.add ins(%m1, %m1 : !m1, !m1) outs(%m1 : !m1)
  linalg.sub ins(%m1, %m1 : !m1, !m1) outs(%m1 : !m1)
  linalg.mul ins(%m1, %m1 : !m1, !m1) outs(%m1 : !m1)
  linalg.div ins(%m1, %m1 : !m1, !m1) outs(%m1 : !m1)
  linalg.div_unsigned ins(%ints, %ints : memref<?xi8>, memref<?xi8>) outs(%ints : memref<?xi8>)
  linalg.max ins(%m1, %m1 : !m1, !m1) outs(%m1 : !m1)
  linalg.min ins(%m1, %m1 : !m1, !m1) outs(%m1 : !m1)
  linalg.powf ins(%m1, %m1 : !m1, !m1) outs(%m1 : !m1)
  linalg.select ins(%bits, %m1, %m1 : memref<?xi1>, !m1, !m1) outs(%m1 : !m1)
  linalg.dot ins(%m1, %m1 : !m1, !m1) outs(%m0 : !m0)
  linalg.matvec ins(%m2, %m1 : !m2, !m1) outs(%m1 : !m1)
  linalg.vecmat ins(%m1, %m2 : !m1, !m2) outs(%m1 : !m1)
  linalg.matmul ins(%m2, %m2 : !m2, !m2) outs(%m2 : !m2)
  linalg.mmt4d ins(%m4, %m4 : !m4, !m4) outs(%m4 : !m4)
  linalg.batch_matvec ins(%m3, %m2 : !m3, !m2) outs(%m2 : !m2)
  linalg.batch_vecmat ins(%m2, %m3 : !m2, !m3) outs(%m2 : !m2)
  linalg.batch_matmul ins(%m3, %m3 : !m3, !m3) outs(%m3 : !m3)
  linalg.batch_mmt4d ins(%m5, %m5 : !m5, !m5) outs(%m5 : !m5)
  linalg.batch_reduce_matmul ins(%m3, %m3 : !m3, !m3) outs(%m2 : !m2)
  linalg.quantized_matmul ins(%m2, %m2, %z, %z : !m2, !m2, i32, i32) outs(%m2 : !m2)
  linalg.quantized_batch_matmul ins(%m3, %m3, %z, %z : !m3, !m3, i32, i32) outs(%m3 : !m3)
  linalg.conv_1d ins(%m1, %m1 : !m1, !m1) outs(%m1 : !m1)
  linalg.conv_2d ins(%m2, %m2 : !m2, !m2) outs(%m2 : !m2)
  linalg.conv_3d ins(%m3, %m3 : !m3, !m3) outs(%m3 : !m3)
  linalg.conv_1d_ncw_fcw {strides = #s1, dilations = #d1} ins(%m3, %m3 : !m3, !m3) outs(%m3 : !m3)
  linalg.conv_1d_nwc_wcf {strides = #s1, dilations = #d1} ins(%m3, %m3 : !m3, !m3) outs(%m3 : !m3)
  linalg.conv_2d_nchw_fchw {strides = #s2, dilations = #d2} ins(%m4, %m4 : !m4, !m4) outs(%m4 : !m4)
  linalg.conv_2d_nchw_fchw_q {strides = #s2, dilations = #d2} ins(%m4, %m4, %z, %z : !m4, !m4, i32, i32) outs(%m4 : !m4)
  linalg.conv_2d_ngchw_fgchw {strides = #s2, dilations = #d2} ins(%m5, %m5 : !m5, !m5) outs(%m5 : !m5)
  linalg.conv_2d_ngchw_gfchw {strides = #s2, dilations = #d2} ins(%m5, %m5 : !m5, !m5) outs(%m5 : !m5)
  linalg.conv_2d_ngchw_gfchw_q {strides = #s2, dilations = #d2} ins(%m5, %m5, %z, %z : !m5, !m5, i32, i32) outs(%m5 : !m5)
  linalg.conv_2d_nhwc_fhwc {strides = #s2, dilations = #d2} ins(%m4, %m4 : !m4, !m4) outs(%m4 : !m4)
  linalg.conv_2d_nhwc_fhwc_q {strides = #s2, dilations = #d2} ins(%m4, %m4, %z, %z : !m4, !m4, i32, i32) outs(%m4 : !m4)
  linalg.conv_2d_nhwc_hwcf {strides = #s2, dilations = #d2} ins(%m4, %m4 : !m4, !m4) outs(%m4 : !m4)
  linalg.conv_2d_nhwc_hwcf_q {strides = #s2, dilations = #d2} ins(%m4, %m4, %z, %z : !m4, !m4, i32, i32) outs(%m4 : !m4)
  linalg.conv_2d_nhwgc_gfhwc {strides = #s2, dilations = #d2} ins(%m5, %m5 : !m5, !m5) outs(%m5 : !m5)
  linalg.conv_2d_nhwgc_gfhwc_q {strides = #s2, dilations = #d2} ins(%m5, %m5, %z, %z : !m5, !m5, i32, i32) outs(%m5 : !m5)
  linalg.conv_3d_ncdhw_fcdhw {strides = #s3, dilations = #d3} ins(%m5, %m5 : !m5, !m5) outs(%m5 : !m5)
  linalg.conv_3d_ndhwc_dhwcf {strides = #s3, dilations = #d3} ins(%m5, %m5 : !m5, !m5) outs(%m5 : !m5)
  linalg.conv_3d_ndhwc_dhwcf_q {strides = #s3, dilations = #d3} ins(%m5, %m5, %z, %z : !m5, !m5, i32, i32) outs(%m5 : !m5)
  linalg.depthwise_conv_1d_ncw_cw {strides = #s1, dilations = #d1} ins(%m3, %m2 : !m3, !m2) outs(%m3 : !m3)
  linalg.depthwise_conv_1d_nwc_wc {strides = #s1, dilations = #d1} ins(%m3, %m2 : !m3, !m2) outs(%m3 : !m3)
  linalg.depthwise_conv_1d_nwc_wcm {strides = #s1, dilations = #d1} ins(%m3, %m3 : !m3, !m3) outs(%m4 : !m4)
  linalg.depthwise_conv_2d_nchw_chw {strides = #s2, dilations = #d2} ins(%m4, %m3 : !m4, !m3) outs(%m4 : !m4)
  linalg.depthwise_conv_2d_nhwc_hwc {strides = #s2, dilations = #d2} ins(%m4, %m3 : !m4, !m3) outs(%m4 : !m4)
  linalg.depthwise_conv_2d_nhwc_hwc_q {strides = #s2, dilations = #d2} ins(%m4, %m3, %z, %z : !m4, !m3, i32, i32) outs(%m4 : !m4)
  linalg.depthwise_conv_2d_nhwc_hwcm {strides = #s2, dilations = #d2} ins(%m4, %m4 : !m4, !m4) outs(%m5 : !m5)
  linalg.depthwise_conv_2d_nhwc_hwcm_q {strides = #s2, dilations = #d2} ins(%m4, %m4, %z, %z : !m4, !m4, i32, i32) outs(%m5 : !m5)
  linalg.depthwise_conv_3d_ncdhw_cdhw {strides = #s3, dilations = #d3} ins(%m5, %m4 : !m5, !m4) outs(%m5 : !m5)
  linalg.depthwise_conv_3d_ndhwc_dhwc {strides = #s3, dilations = #d3} ins(%m5, %m4 : !m5, !m4) outs(%m5 : !m5)
  linalg.depthwise_conv_3d_ndhwc_dhwcm {strides = #s3, dilations = #d3} ins(%m5, %m5 : !m5, !m5) outs(%m6 : !m6)
  linalg.pooling_ncw_max {strides = #s1, dilations = #d1} ins(%m3, %m1 : !m3, !m1) outs(%m3 : !m3)
  linalg.pooling_ncw_sum {strides = #s1, dilations = #d1} ins(%m3, %m1 : !m3, !m1) outs(%m3 : !m3)
  linalg.pooling_nwc_max {strides = #s1, dilations = #d1} ins(%m3, %m1 : !m3, !m1) outs(%m3 : !m3)
  linalg.pooling_nwc_max_unsigned {strides = #s1, dilations = #d1} ins(%u3, %m1 : !u3, !m1) outs(%u3 : !u3)
  linalg.pooling_nwc_min {strides = #s1, dilations = #d1} ins(%m3, %m1 : !m3, !m1) outs(%m3 : !m3)
  linalg.pooling_nwc_min_unsigned {strides = #s1, dilations = #d1} ins(%u3, %m1 : !u3, !m1) outs(%u3 : !u3)
  linalg.pooling_nwc_sum {strides = #s1, dilations = #d1} ins(%m3, %m1 : !m3, !m1) outs(%m3 : !m3)
  linalg.pooling_nchw_max {strides = #s2, dilations = #d2} ins(%m4, %m2 : !m4, !m2) outs(%m4 : !m4)
  linalg.pooling_nchw_sum {strides = #s2, dilations = #d2} ins(%m4, %m2 : !m4, !m2) outs(%m4 : !m4)
  linalg.pooling_nhwc_max {strides = #s2, dilations = #d2} ins(%m4, %m2 : !m4, !m2) outs(%m4 : !m4)
  linalg.pooling_nhwc_max_unsigned {strides = #s2, dilations = #d2} ins(%u4, %m2 : !u4, !m2) outs(%u4 : !u4)
  linalg.pooling_nhwc_min {strides = #s2, dilations = #d2} ins(%m4, %m2 : !m4, !m2) outs(%m4 : !m4)
  linalg.pooling_nhwc_min_unsigned {strides = #s2, dilations = #d2} ins(%u4, %m2 : !u4, !m2) outs(%u4 : !u4)
  linalg.pooling_nhwc_sum {strides = #s2, dilations = #d2} ins(%m4, %m2 : !m4, !m2) outs(%m4 : !m4)
  linalg.pooling_ndhwc_max {strides = #s3, dilations = #d3} ins(%m5, %m3 : !m5, !m3) outs(%m5 : !m5)
  linalg.pooling_ndhwc_min {strides = #s3, dilations = #d3} ins(%m5, %m3 : !m5, !m3) outs(%m5 : !m5)
  linalg.pooling_ndhwc_sum {strides = #s3, dilations = #d3} ins(%m5, %m3 : !m5, !m3) outs(%m5 : !m5)
  linalg.matmul indexing_maps = [#ik, #jk, #ij] ins(%m2, %m2 : !m2, !m2) outs(%m2 : !m2)
  linalg.contract indexing_maps = [#jk, #ik, #ij] ins(%m2, %m2 : !m2, !m2) outs(%m2 : !m2)
  linalg.elementwise kind=#linalg.elementwise_kind<max_signed> ins(%m2, %m2 : !m2, !m2) outs(%m2 : !m2)
  linalg.transpose ins(%m3 : !m3) outs(%m3 : !m3) permutation = [2, 0, 1]
  linalg.broadcast ins(%m1 : !m1) outs(%m3 : !m3) dimensions = [0, 2]
  linalg.reduce { arith.subf } ins(%m3 : !m3) outs(%m1 : !m1) dimensions = [0, 2]
  return
}

func.func @conversions(%f: memref<4xf32>, %h: memref<4xf16>, %i: memref<4xi8>, %w: memref<4xi64>, %n: memref<4xindex>,
                       %b: memref<4xi1>, %c: memref<4xcomplex<f32>>, %z: memref<4xcomplex<f64>>, %any: memref<i1>) {
  linalg.copy ins(%f : memref<4xf32>) outs(%h : memref<4xf16>)
  linalg.copy ins(%h : memref<4xf16>) outs(%i : memref<4xi8>)
  linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%i : memref<4xi8>) outs(%w : memref<4xi64>)
  linalg.copy ins(%w : memref<4xi64>) outs(%i : memref<4xi8>)
  linalg.copy ins(%n : memref<4xindex>) outs(%i : memref<4xi8>)
  linalg.copy ins(%i : memref<4xi8>) outs(%c : memref<4xcomplex<f32>>)
  linalg.copy ins(%c : memref<4xcomplex<f32>>) outs(%z : memref<4xcomplex<f64>>)
  linalg.dot ins(%b, %b : memref<4xi1>, memref<4xi1>) outs(%any : memref<i1>)
  linalg.div ins(%c, %c : memref<4xcomplex<f32>>, memref<4xcomplex<f32>>) outs(%c : memref<4xcomplex<f32>>)
  return
}

!row = tensor<8xf32>
func.func @tensors(%r: !row, %total: tensor<f32>, %tiles: tensor<3x?xf32>, %x: f32, %i: index,
                   %filter: tensor<1x3x3x1xf32>, %g: tensor<4x4x1x1xf32>, %image: tensor<1x4x4x1xf32>,
                   %tiled: tensor<4x4x1x1x1x1xf32>, %out: tensor<1x2x2x1xf32>) {
  %0 = linalg.generic #each outs(%r : !row) attrs = {note} {
  ^bb0(%old: f32):
    %at = linalg.index 0 : index
    linalg.yield %x : f32
  } -> !row
  %1 = linalg.map { arith.addf {fastmath = #arith.fastmath<nnan>} } ins(%r, %r : !row, !row) outs(%r : !row)
  %2 = linalg.map outs(%r : !row) (%old: f32) { linalg.yield %x : f32 }
  %3:2 = linalg.reduce ins(%r, %r : !row, !row) outs(%total, %total : tensor<f32>, tensor<f32>) dimensions = [0]
    (%a: f32, %b: f32, %c: f32, %d: f32) { linalg.yield %a, %d : f32, f32 }
  %4 = linalg.softmax dimension(0) ins(%r : !row) outs(%r : !row) -> !row
  %5 = linalg.pack %r padding_value(%x : f32) outer_dims_perm = [0] inner_dims_pos = [0] inner_tiles = [%i]
    into %tiles : !row -> tensor<3x?xf32>
  %6 = linalg.unpack %tiles inner_dims_pos = [0] inner_tiles = [%i] into %r : tensor<3x?xf32> -> !row
  %7 = linalg.winograd_filter_transform fmr(F_2_3) ins(%filter : tensor<1x3x3x1xf32>)
    outs(%g : tensor<4x4x1x1xf32>) -> tensor<4x4x1x1xf32>
  %8 = linalg.winograd_input_transform fmr(F_2_3) ins(%image : tensor<1x4x4x1xf32>)
    outs(%tiled : tensor<4x4x1x1x1x1xf32>) -> tensor<4x4x1x1x1x1xf32>
  %9 = linalg.winograd_output_transform fmr(F_2_3) ins(%tiled : tensor<4x4x1x1x1x1xf32>)
    outs(%out : tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  return
}
