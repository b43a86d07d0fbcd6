module @jit_block attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<128x768xf32>, %arg1: tensor<768xf32>, %arg2: tensor<768xf32>, %arg3: tensor<768x2304xf32>, %arg4: tensor<2304xf32>, %arg5: tensor<768x768xf32>, %arg6: tensor<768xf32>, %arg7: tensor<768xf32>, %arg8: tensor<768xf32>, %arg9: tensor<768x3072xf32>, %arg10: tensor<3072xf32>, %arg11: tensor<3072x768xf32>, %arg12: tensor<768xf32>) -> (tensor<128x768xf32> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<128x768xf32>, tensor<f32>) -> tensor<128xf32>
    %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<128xf32>) -> tensor<128x1xf32>
    %cst_0 = stablehlo.constant dense<7.680000e+02> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<128x1xf32>
    %3 = stablehlo.divide %1, %2 : tensor<128x1xf32>
    %4 = stablehlo.broadcast_in_dim %3, dims = [0, 1] : (tensor<128x1xf32>) -> tensor<128x768xf32>
    %5 = stablehlo.subtract %arg0, %4 : tensor<128x768xf32>
    %6 = stablehlo.multiply %5, %5 : tensor<128x768xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %7 = stablehlo.reduce(%6 init: %cst_1) applies stablehlo.add across dimensions = [1] : (tensor<128x768xf32>, tensor<f32>) -> tensor<128xf32>
    %8 = stablehlo.broadcast_in_dim %7, dims = [0] : (tensor<128xf32>) -> tensor<128x1xf32>
    %cst_2 = stablehlo.constant dense<7.680000e+02> : tensor<f32>
    %9 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<128x1xf32>
    %10 = stablehlo.divide %8, %9 : tensor<128x1xf32>
    %11 = stablehlo.broadcast_in_dim %3, dims = [0, 1] : (tensor<128x1xf32>) -> tensor<128x768xf32>
    %12 = stablehlo.subtract %arg0, %11 : tensor<128x768xf32>
    %cst_3 = stablehlo.constant dense<9.99999974E-6> : tensor<f32>
    %13 = stablehlo.broadcast_in_dim %cst_3, dims = [] : (tensor<f32>) -> tensor<128x1xf32>
    %14 = stablehlo.add %10, %13 : tensor<128x1xf32>
    %15 = stablehlo.rsqrt %14 : tensor<128x1xf32>
    %16 = stablehlo.broadcast_in_dim %15, dims = [0, 1] : (tensor<128x1xf32>) -> tensor<128x768xf32>
    %17 = stablehlo.multiply %12, %16 : tensor<128x768xf32>
    %18 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<768xf32>) -> tensor<1x768xf32>
    %19 = stablehlo.broadcast_in_dim %18, dims = [0, 1] : (tensor<1x768xf32>) -> tensor<128x768xf32>
    %20 = stablehlo.multiply %17, %19 : tensor<128x768xf32>
    %21 = stablehlo.broadcast_in_dim %arg2, dims = [1] : (tensor<768xf32>) -> tensor<1x768xf32>
    %22 = stablehlo.broadcast_in_dim %21, dims = [0, 1] : (tensor<1x768xf32>) -> tensor<128x768xf32>
    %23 = stablehlo.add %20, %22 : tensor<128x768xf32>
    %24 = stablehlo.dot_general %23, %arg3, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<128x768xf32>, tensor<768x2304xf32>) -> tensor<128x2304xf32>
    %25 = stablehlo.broadcast_in_dim %arg4, dims = [1] : (tensor<2304xf32>) -> tensor<1x2304xf32>
    %26 = stablehlo.broadcast_in_dim %25, dims = [0, 1] : (tensor<1x2304xf32>) -> tensor<128x2304xf32>
    %27 = stablehlo.add %24, %26 : tensor<128x2304xf32>
    %28 = stablehlo.slice %27 [0:128, 0:768] : (tensor<128x2304xf32>) -> tensor<128x768xf32>
    %29 = stablehlo.slice %27 [0:128, 768:1536] : (tensor<128x2304xf32>) -> tensor<128x768xf32>
    %30 = stablehlo.slice %27 [0:128, 1536:2304] : (tensor<128x2304xf32>) -> tensor<128x768xf32>
    %31 = stablehlo.reshape %28 : (tensor<128x768xf32>) -> tensor<128x12x64xf32>
    %32 = stablehlo.transpose %31, dims = [1, 0, 2] : (tensor<128x12x64xf32>) -> tensor<12x128x64xf32>
    %33 = stablehlo.reshape %29 : (tensor<128x768xf32>) -> tensor<128x12x64xf32>
    %34 = stablehlo.transpose %33, dims = [1, 0, 2] : (tensor<128x12x64xf32>) -> tensor<12x128x64xf32>
    %35 = stablehlo.reshape %30 : (tensor<128x768xf32>) -> tensor<128x12x64xf32>
    %36 = stablehlo.transpose %35, dims = [1, 0, 2] : (tensor<128x12x64xf32>) -> tensor<12x128x64xf32>
    %37 = stablehlo.iota dim = 0 : tensor<128x128xi32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %38 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<128x128xi32>
    %39 = stablehlo.add %37, %38 : tensor<128x128xi32>
    %40 = stablehlo.iota dim = 1 : tensor<128x128xi32>
    %41 = stablehlo.compare GE, %39, %40, SIGNED : (tensor<128x128xi32>, tensor<128x128xi32>) -> tensor<128x128xi1>
    %42 = stablehlo.transpose %34, dims = [0, 2, 1] : (tensor<12x128x64xf32>) -> tensor<12x64x128xf32>
    %43 = stablehlo.dot_general %32, %42, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [DEFAULT, DEFAULT] : (tensor<12x128x64xf32>, tensor<12x64x128xf32>) -> tensor<12x128x128xf32>
    %cst_4 = stablehlo.constant dense<8.000000e+00> : tensor<f32>
    %44 = stablehlo.broadcast_in_dim %cst_4, dims = [] : (tensor<f32>) -> tensor<12x128x128xf32>
    %45 = stablehlo.divide %43, %44 : tensor<12x128x128xf32>
    %cst_5 = stablehlo.constant dense<-1.000000e+09> : tensor<f32>
    %46 = call @_where(%41, %45, %cst_5) : (tensor<128x128xi1>, tensor<12x128x128xf32>, tensor<f32>) -> tensor<12x128x128xf32>
    %cst_6 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %47 = stablehlo.reduce(%46 init: %cst_6) applies stablehlo.maximum across dimensions = [2] : (tensor<12x128x128xf32>, tensor<f32>) -> tensor<12x128xf32>
    %cst_7 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %48 = stablehlo.broadcast_in_dim %cst_7, dims = [] : (tensor<f32>) -> tensor<12x128xf32>
    %49 = stablehlo.maximum %48, %47 : tensor<12x128xf32>
    %50 = stablehlo.broadcast_in_dim %49, dims = [0, 1] : (tensor<12x128xf32>) -> tensor<12x128x1xf32>
    %51 = stablehlo.broadcast_in_dim %50, dims = [0, 1, 2] : (tensor<12x128x1xf32>) -> tensor<12x128x128xf32>
    %52 = stablehlo.subtract %46, %51 : tensor<12x128x128xf32>
    %53 = stablehlo.exponential %52 : tensor<12x128x128xf32>
    %cst_8 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %54 = stablehlo.reduce(%53 init: %cst_8) applies stablehlo.add across dimensions = [2] : (tensor<12x128x128xf32>, tensor<f32>) -> tensor<12x128xf32>
    %55 = stablehlo.broadcast_in_dim %54, dims = [0, 1] : (tensor<12x128xf32>) -> tensor<12x128x1xf32>
    %56 = stablehlo.broadcast_in_dim %55, dims = [0, 1, 2] : (tensor<12x128x1xf32>) -> tensor<12x128x128xf32>
    %57 = stablehlo.divide %53, %56 : tensor<12x128x128xf32>
    %58 = stablehlo.dot_general %57, %36, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [DEFAULT, DEFAULT] : (tensor<12x128x128xf32>, tensor<12x128x64xf32>) -> tensor<12x128x64xf32>
    %59 = stablehlo.transpose %58, dims = [1, 0, 2] : (tensor<12x128x64xf32>) -> tensor<128x12x64xf32>
    %60 = stablehlo.reshape %59 : (tensor<128x12x64xf32>) -> tensor<128x768xf32>
    %61 = stablehlo.dot_general %60, %arg5, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<128x768xf32>, tensor<768x768xf32>) -> tensor<128x768xf32>
    %62 = stablehlo.add %arg0, %61 : tensor<128x768xf32>
    %63 = stablehlo.broadcast_in_dim %arg6, dims = [1] : (tensor<768xf32>) -> tensor<1x768xf32>
    %64 = stablehlo.broadcast_in_dim %63, dims = [0, 1] : (tensor<1x768xf32>) -> tensor<128x768xf32>
    %65 = stablehlo.add %62, %64 : tensor<128x768xf32>
    %cst_9 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %66 = stablehlo.reduce(%65 init: %cst_9) applies stablehlo.add across dimensions = [1] : (tensor<128x768xf32>, tensor<f32>) -> tensor<128xf32>
    %67 = stablehlo.broadcast_in_dim %66, dims = [0] : (tensor<128xf32>) -> tensor<128x1xf32>
    %cst_10 = stablehlo.constant dense<7.680000e+02> : tensor<f32>
    %68 = stablehlo.broadcast_in_dim %cst_10, dims = [] : (tensor<f32>) -> tensor<128x1xf32>
    %69 = stablehlo.divide %67, %68 : tensor<128x1xf32>
    %70 = stablehlo.broadcast_in_dim %69, dims = [0, 1] : (tensor<128x1xf32>) -> tensor<128x768xf32>
    %71 = stablehlo.subtract %65, %70 : tensor<128x768xf32>
    %72 = stablehlo.multiply %71, %71 : tensor<128x768xf32>
    %cst_11 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %73 = stablehlo.reduce(%72 init: %cst_11) applies stablehlo.add across dimensions = [1] : (tensor<128x768xf32>, tensor<f32>) -> tensor<128xf32>
    %74 = stablehlo.broadcast_in_dim %73, dims = [0] : (tensor<128xf32>) -> tensor<128x1xf32>
    %cst_12 = stablehlo.constant dense<7.680000e+02> : tensor<f32>
    %75 = stablehlo.broadcast_in_dim %cst_12, dims = [] : (tensor<f32>) -> tensor<128x1xf32>
    %76 = stablehlo.divide %74, %75 : tensor<128x1xf32>
    %77 = stablehlo.broadcast_in_dim %69, dims = [0, 1] : (tensor<128x1xf32>) -> tensor<128x768xf32>
    %78 = stablehlo.subtract %65, %77 : tensor<128x768xf32>
    %cst_13 = stablehlo.constant dense<9.99999974E-6> : tensor<f32>
    %79 = stablehlo.broadcast_in_dim %cst_13, dims = [] : (tensor<f32>) -> tensor<128x1xf32>
    %80 = stablehlo.add %76, %79 : tensor<128x1xf32>
    %81 = stablehlo.rsqrt %80 : tensor<128x1xf32>
    %82 = stablehlo.broadcast_in_dim %81, dims = [0, 1] : (tensor<128x1xf32>) -> tensor<128x768xf32>
    %83 = stablehlo.multiply %78, %82 : tensor<128x768xf32>
    %84 = stablehlo.broadcast_in_dim %arg7, dims = [1] : (tensor<768xf32>) -> tensor<1x768xf32>
    %85 = stablehlo.broadcast_in_dim %84, dims = [0, 1] : (tensor<1x768xf32>) -> tensor<128x768xf32>
    %86 = stablehlo.multiply %83, %85 : tensor<128x768xf32>
    %87 = stablehlo.broadcast_in_dim %arg8, dims = [1] : (tensor<768xf32>) -> tensor<1x768xf32>
    %88 = stablehlo.broadcast_in_dim %87, dims = [0, 1] : (tensor<1x768xf32>) -> tensor<128x768xf32>
    %89 = stablehlo.add %86, %88 : tensor<128x768xf32>
    %90 = stablehlo.dot_general %89, %arg9, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<128x768xf32>, tensor<768x3072xf32>) -> tensor<128x3072xf32>
    %91 = stablehlo.broadcast_in_dim %arg10, dims = [1] : (tensor<3072xf32>) -> tensor<1x3072xf32>
    %92 = stablehlo.broadcast_in_dim %91, dims = [0, 1] : (tensor<1x3072xf32>) -> tensor<128x3072xf32>
    %93 = stablehlo.add %90, %92 : tensor<128x3072xf32>
    %94 = stablehlo.multiply %93, %93 : tensor<128x3072xf32>
    %95 = stablehlo.multiply %94, %93 : tensor<128x3072xf32>
    %cst_14 = stablehlo.constant dense<4.471500e-02> : tensor<f32>
    %96 = stablehlo.broadcast_in_dim %cst_14, dims = [] : (tensor<f32>) -> tensor<128x3072xf32>
    %97 = stablehlo.multiply %96, %95 : tensor<128x3072xf32>
    %98 = stablehlo.add %93, %97 : tensor<128x3072xf32>
    %cst_15 = stablehlo.constant dense<0.797884583> : tensor<f32>
    %99 = stablehlo.broadcast_in_dim %cst_15, dims = [] : (tensor<f32>) -> tensor<128x3072xf32>
    %100 = stablehlo.multiply %99, %98 : tensor<128x3072xf32>
    %101 = stablehlo.tanh %100 : tensor<128x3072xf32>
    %cst_16 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %102 = stablehlo.broadcast_in_dim %cst_16, dims = [] : (tensor<f32>) -> tensor<128x3072xf32>
    %103 = stablehlo.add %102, %101 : tensor<128x3072xf32>
    %cst_17 = stablehlo.constant dense<5.000000e-01> : tensor<f32>
    %104 = stablehlo.broadcast_in_dim %cst_17, dims = [] : (tensor<f32>) -> tensor<128x3072xf32>
    %105 = stablehlo.multiply %104, %103 : tensor<128x3072xf32>
    %106 = stablehlo.multiply %93, %105 : tensor<128x3072xf32>
    %107 = stablehlo.dot_general %106, %arg11, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<128x3072xf32>, tensor<3072x768xf32>) -> tensor<128x768xf32>
    %108 = stablehlo.add %65, %107 : tensor<128x768xf32>
    %109 = stablehlo.broadcast_in_dim %arg12, dims = [1] : (tensor<768xf32>) -> tensor<1x768xf32>
    %110 = stablehlo.broadcast_in_dim %109, dims = [0, 1] : (tensor<1x768xf32>) -> tensor<128x768xf32>
    %111 = stablehlo.add %108, %110 : tensor<128x768xf32>
    return %111 : tensor<128x768xf32>
  }
  func.func private @_where(%arg0: tensor<128x128xi1>, %arg1: tensor<12x128x128xf32>, %arg2: tensor<f32>) -> tensor<12x128x128xf32> {
    %0 = stablehlo.convert %arg2 : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %arg0, dims = [1, 2] : (tensor<128x128xi1>) -> tensor<12x128x128xi1>
    %2 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<f32>) -> tensor<12x128x128xf32>
    %3 = stablehlo.select %1, %arg1, %2 : tensor<12x128x128xi1>, tensor<12x128x128xf32>
    return %3 : tensor<12x128x128xf32>
  }
}
