#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d0, 0)>
#map3 = affine_map<(d0, d1) -> (d1)>
#map4 = affine_map<(d0, d1, d2) -> (d1, d0, d2)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map6 = affine_map<(d0, d1, d2) -> (d0, d2, d1)>
#map7 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map8 = affine_map<(d0, d1, d2) -> (d0, d1)>
module @jit_block {
  func.func public @main(%arg0: tensor<128x768xf32>, %arg1: tensor<768xf32>, %arg2: tensor<768xf32>, %arg3: tensor<768x2304xf32>, %arg4: tensor<2304xf32>, %arg5: tensor<768x768xf32>, %arg6: tensor<768xf32>, %arg7: tensor<768xf32>, %arg8: tensor<768xf32>, %arg9: tensor<768x3072xf32>, %arg10: tensor<3072xf32>, %arg11: tensor<3072x768xf32>, %arg12: tensor<768xf32>) -> tensor<128x768xf32> {
    %cst = arith.constant 5.000000e-01 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 0.797884583 : f32
    %cst_2 = arith.constant 4.471500e-02 : f32
    %cst_3 = arith.constant 0xFF800000 : f32
    %cst_4 = arith.constant -1.000000e+09 : f32
    %cst_5 = arith.constant 8.000000e+00 : f32
    %cst_6 = arith.constant 9.99999974E-6 : f32
    %cst_7 = arith.constant 7.680000e+02 : f32
    %cst_8 = arith.constant 0.000000e+00 : f32
    %0 = tensor.empty() : tensor<128xf32>
    %1 = linalg.fill ins(%cst_8 : f32) outs(%0 : tensor<128xf32>) -> tensor<128xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%arg0 : tensor<128x768xf32>) outs(%1 : tensor<128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.addf %out, %in : f32
      linalg.yield %158 : f32
    } -> tensor<128xf32>
    %expanded = tensor.expand_shape %2 [[0, 1]] output_shape [128, 1] : tensor<128xf32> into tensor<128x1xf32>
    %3 = tensor.empty() : tensor<128x1xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded : tensor<128x1xf32>) outs(%3 : tensor<128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.divf %in, %cst_7 : f32
      linalg.yield %158 : f32
    } -> tensor<128x1xf32>
    %5 = tensor.empty() : tensor<128x768xf32>
    %6 = linalg.generic {indexing_maps = [#map2, #map], iterator_types = ["parallel", "parallel"]} ins(%4 : tensor<128x1xf32>) outs(%5 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %7 = tensor.empty() : tensor<128x768xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %6 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%7 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.subf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %9 = tensor.empty() : tensor<128x768xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%8 : tensor<128x768xf32>) outs(%9 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.mulf %in, %in : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %11 = tensor.empty() : tensor<128xf32>
    %12 = linalg.fill ins(%cst_8 : f32) outs(%11 : tensor<128xf32>) -> tensor<128xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%10 : tensor<128x768xf32>) outs(%12 : tensor<128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.addf %out, %in : f32
      linalg.yield %158 : f32
    } -> tensor<128xf32>
    %expanded_9 = tensor.expand_shape %13 [[0, 1]] output_shape [128, 1] : tensor<128xf32> into tensor<128x1xf32>
    %14 = tensor.empty() : tensor<128x1xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded_9 : tensor<128x1xf32>) outs(%14 : tensor<128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.divf %in, %cst_7 : f32
      linalg.yield %158 : f32
    } -> tensor<128x1xf32>
    %16 = tensor.empty() : tensor<128x1xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%15 : tensor<128x1xf32>) outs(%16 : tensor<128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.addf %in, %cst_6 : f32
      linalg.yield %158 : f32
    } -> tensor<128x1xf32>
    %18 = tensor.empty() : tensor<128x1xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%17 : tensor<128x1xf32>) outs(%18 : tensor<128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = math.rsqrt %in : f32
      linalg.yield %158 : f32
    } -> tensor<128x1xf32>
    %20 = tensor.empty() : tensor<128x768xf32>
    %21 = linalg.generic {indexing_maps = [#map2, #map], iterator_types = ["parallel", "parallel"]} ins(%19 : tensor<128x1xf32>) outs(%20 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %22 = tensor.empty() : tensor<128x768xf32>
    %23 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%8, %21 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%22 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.mulf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %24 = tensor.empty() : tensor<128x768xf32>
    %25 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<768xf32>) outs(%24 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %26 = tensor.empty() : tensor<128x768xf32>
    %27 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%23, %25 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%26 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.mulf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %28 = tensor.empty() : tensor<128x768xf32>
    %29 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<768xf32>) outs(%28 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %30 = tensor.empty() : tensor<128x768xf32>
    %31 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%27, %29 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%30 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %32 = tensor.empty() : tensor<128x2304xf32>
    %33 = linalg.fill ins(%cst_8 : f32) outs(%32 : tensor<128x2304xf32>) -> tensor<128x2304xf32>
    %34 = linalg.matmul ins(%31, %arg3 : tensor<128x768xf32>, tensor<768x2304xf32>) outs(%33 : tensor<128x2304xf32>) -> tensor<128x2304xf32>
    %35 = tensor.empty() : tensor<128x2304xf32>
    %36 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg4 : tensor<2304xf32>) outs(%35 : tensor<128x2304xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x2304xf32>
    %37 = tensor.empty() : tensor<128x2304xf32>
    %38 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%34, %36 : tensor<128x2304xf32>, tensor<128x2304xf32>) outs(%37 : tensor<128x2304xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x2304xf32>
    %extracted_slice = tensor.extract_slice %38[0, 0] [128, 768] [1, 1] : tensor<128x2304xf32> to tensor<128x768xf32>
    %extracted_slice_10 = tensor.extract_slice %38[0, 768] [128, 768] [1, 1] : tensor<128x2304xf32> to tensor<128x768xf32>
    %extracted_slice_11 = tensor.extract_slice %38[0, 1536] [128, 768] [1, 1] : tensor<128x2304xf32> to tensor<128x768xf32>
    %expanded_12 = tensor.expand_shape %extracted_slice [[0], [1, 2]] output_shape [128, 12, 64] : tensor<128x768xf32> into tensor<128x12x64xf32>
    %39 = tensor.empty() : tensor<12x128x64xf32>
    %40 = linalg.generic {indexing_maps = [#map4, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_12 : tensor<128x12x64xf32>) outs(%39 : tensor<12x128x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<12x128x64xf32>
    %expanded_13 = tensor.expand_shape %extracted_slice_10 [[0], [1, 2]] output_shape [128, 12, 64] : tensor<128x768xf32> into tensor<128x12x64xf32>
    %41 = tensor.empty() : tensor<12x128x64xf32>
    %42 = linalg.generic {indexing_maps = [#map4, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_13 : tensor<128x12x64xf32>) outs(%41 : tensor<12x128x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<12x128x64xf32>
    %expanded_14 = tensor.expand_shape %extracted_slice_11 [[0], [1, 2]] output_shape [128, 12, 64] : tensor<128x768xf32> into tensor<128x12x64xf32>
    %43 = tensor.empty() : tensor<12x128x64xf32>
    %44 = linalg.generic {indexing_maps = [#map4, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_14 : tensor<128x12x64xf32>) outs(%43 : tensor<12x128x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<12x128x64xf32>
    %45 = tensor.empty() : tensor<128x128xi32>
    %46 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel"]} outs(%45 : tensor<128x128xi32>) {
    ^bb0(%out: i32):
      %158 = linalg.index 0 : index
      %159 = arith.index_cast %158 : index to i32
      linalg.yield %159 : i32
    } -> tensor<128x128xi32>
    %47 = tensor.empty() : tensor<128x128xi32>
    %48 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel"]} outs(%47 : tensor<128x128xi32>) {
    ^bb0(%out: i32):
      %158 = linalg.index 1 : index
      %159 = arith.index_cast %158 : index to i32
      linalg.yield %159 : i32
    } -> tensor<128x128xi32>
    %51 = tensor.empty() : tensor<12x64x128xf32>
    %52 = linalg.generic {indexing_maps = [#map6, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%42 : tensor<12x128x64xf32>) outs(%51 : tensor<12x64x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<12x64x128xf32>
    %53 = tensor.empty() : tensor<12x128x128xf32>
    %54 = linalg.fill ins(%cst_8 : f32) outs(%53 : tensor<12x128x128xf32>) -> tensor<12x128x128xf32>
    %55 = linalg.batch_matmul ins(%40, %52 : tensor<12x128x64xf32>, tensor<12x64x128xf32>) outs(%54 : tensor<12x128x128xf32>) -> tensor<12x128x128xf32>
    %56 = tensor.empty() : tensor<12x128x128xf32>
    %57 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%55 : tensor<12x128x128xf32>) outs(%56 : tensor<12x128x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.divf %in, %cst_5 : f32
      linalg.yield %158 : f32
    } -> tensor<12x128x128xf32>
    %60 = tensor.empty() : tensor<12x128x128xf32>
    %61 = linalg.generic {indexing_maps = [#map7, #map7, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%46, %48, %57 : tensor<128x128xi32>, tensor<128x128xi32>, tensor<12x128x128xf32>) outs(%60 : tensor<12x128x128xf32>) {
    ^bb0(%row: i32, %column: i32, %in_17: f32, %out: f32):
      // The mask is not stored, since MLIR 22 writes vectors of i1 as bits and reads them as bytes.
      %is_seen = arith.cmpi sge, %row, %column : i32
      %158 = arith.select %is_seen, %in_17, %cst_4 : f32
      linalg.yield %158 : f32
    } -> tensor<12x128x128xf32>
    %62 = tensor.empty() : tensor<12x128xf32>
    %63 = linalg.fill ins(%cst_3 : f32) outs(%62 : tensor<12x128xf32>) -> tensor<12x128xf32>
    %64 = linalg.generic {indexing_maps = [#map5, #map8], iterator_types = ["parallel", "parallel", "reduction"]} ins(%61 : tensor<12x128x128xf32>) outs(%63 : tensor<12x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.maximumf %out, %in : f32
      linalg.yield %158 : f32
    } -> tensor<12x128xf32>
    %65 = tensor.empty() : tensor<12x128x128xf32>
    %66 = linalg.generic {indexing_maps = [#map8, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%64 : tensor<12x128xf32>) outs(%65 : tensor<12x128x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<12x128x128xf32>
    %67 = tensor.empty() : tensor<12x128x128xf32>
    %68 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%61, %66 : tensor<12x128x128xf32>, tensor<12x128x128xf32>) outs(%67 : tensor<12x128x128xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.subf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<12x128x128xf32>
    %69 = tensor.empty() : tensor<12x128x128xf32>
    %70 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%68 : tensor<12x128x128xf32>) outs(%69 : tensor<12x128x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = math.exp %in : f32
      linalg.yield %158 : f32
    } -> tensor<12x128x128xf32>
    %71 = tensor.empty() : tensor<12x128xf32>
    %72 = linalg.fill ins(%cst_8 : f32) outs(%71 : tensor<12x128xf32>) -> tensor<12x128xf32>
    %73 = linalg.generic {indexing_maps = [#map5, #map8], iterator_types = ["parallel", "parallel", "reduction"]} ins(%70 : tensor<12x128x128xf32>) outs(%72 : tensor<12x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.addf %out, %in : f32
      linalg.yield %158 : f32
    } -> tensor<12x128xf32>
    %74 = tensor.empty() : tensor<12x128x128xf32>
    %75 = linalg.generic {indexing_maps = [#map8, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%73 : tensor<12x128xf32>) outs(%74 : tensor<12x128x128xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<12x128x128xf32>
    %76 = tensor.empty() : tensor<12x128x128xf32>
    %77 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%70, %75 : tensor<12x128x128xf32>, tensor<12x128x128xf32>) outs(%76 : tensor<12x128x128xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.divf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<12x128x128xf32>
    %78 = tensor.empty() : tensor<12x128x64xf32>
    %79 = linalg.fill ins(%cst_8 : f32) outs(%78 : tensor<12x128x64xf32>) -> tensor<12x128x64xf32>
    %80 = linalg.batch_matmul ins(%77, %44 : tensor<12x128x128xf32>, tensor<12x128x64xf32>) outs(%79 : tensor<12x128x64xf32>) -> tensor<12x128x64xf32>
    %81 = tensor.empty() : tensor<128x12x64xf32>
    %82 = linalg.generic {indexing_maps = [#map4, #map5], iterator_types = ["parallel", "parallel", "parallel"]} ins(%80 : tensor<12x128x64xf32>) outs(%81 : tensor<128x12x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x12x64xf32>
    %collapsed = tensor.collapse_shape %82 [[0], [1, 2]] : tensor<128x12x64xf32> into tensor<128x768xf32>
    %83 = tensor.empty() : tensor<128x768xf32>
    %84 = linalg.fill ins(%cst_8 : f32) outs(%83 : tensor<128x768xf32>) -> tensor<128x768xf32>
    %85 = linalg.matmul ins(%collapsed, %arg5 : tensor<128x768xf32>, tensor<768x768xf32>) outs(%84 : tensor<128x768xf32>) -> tensor<128x768xf32>
    %86 = tensor.empty() : tensor<128x768xf32>
    %87 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %85 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%86 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %88 = tensor.empty() : tensor<128x768xf32>
    %89 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg6 : tensor<768xf32>) outs(%88 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %90 = tensor.empty() : tensor<128x768xf32>
    %91 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%87, %89 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%90 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %92 = tensor.empty() : tensor<128xf32>
    %93 = linalg.fill ins(%cst_8 : f32) outs(%92 : tensor<128xf32>) -> tensor<128xf32>
    %94 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%91 : tensor<128x768xf32>) outs(%93 : tensor<128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.addf %out, %in : f32
      linalg.yield %158 : f32
    } -> tensor<128xf32>
    %expanded_15 = tensor.expand_shape %94 [[0, 1]] output_shape [128, 1] : tensor<128xf32> into tensor<128x1xf32>
    %95 = tensor.empty() : tensor<128x1xf32>
    %96 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded_15 : tensor<128x1xf32>) outs(%95 : tensor<128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.divf %in, %cst_7 : f32
      linalg.yield %158 : f32
    } -> tensor<128x1xf32>
    %97 = tensor.empty() : tensor<128x768xf32>
    %98 = linalg.generic {indexing_maps = [#map2, #map], iterator_types = ["parallel", "parallel"]} ins(%96 : tensor<128x1xf32>) outs(%97 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %99 = tensor.empty() : tensor<128x768xf32>
    %100 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%91, %98 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%99 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.subf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %101 = tensor.empty() : tensor<128x768xf32>
    %102 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%100 : tensor<128x768xf32>) outs(%101 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.mulf %in, %in : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %103 = tensor.empty() : tensor<128xf32>
    %104 = linalg.fill ins(%cst_8 : f32) outs(%103 : tensor<128xf32>) -> tensor<128xf32>
    %105 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "reduction"]} ins(%102 : tensor<128x768xf32>) outs(%104 : tensor<128xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.addf %out, %in : f32
      linalg.yield %158 : f32
    } -> tensor<128xf32>
    %expanded_16 = tensor.expand_shape %105 [[0, 1]] output_shape [128, 1] : tensor<128xf32> into tensor<128x1xf32>
    %106 = tensor.empty() : tensor<128x1xf32>
    %107 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded_16 : tensor<128x1xf32>) outs(%106 : tensor<128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.divf %in, %cst_7 : f32
      linalg.yield %158 : f32
    } -> tensor<128x1xf32>
    %108 = tensor.empty() : tensor<128x1xf32>
    %109 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%107 : tensor<128x1xf32>) outs(%108 : tensor<128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.addf %in, %cst_6 : f32
      linalg.yield %158 : f32
    } -> tensor<128x1xf32>
    %110 = tensor.empty() : tensor<128x1xf32>
    %111 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%109 : tensor<128x1xf32>) outs(%110 : tensor<128x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = math.rsqrt %in : f32
      linalg.yield %158 : f32
    } -> tensor<128x1xf32>
    %112 = tensor.empty() : tensor<128x768xf32>
    %113 = linalg.generic {indexing_maps = [#map2, #map], iterator_types = ["parallel", "parallel"]} ins(%111 : tensor<128x1xf32>) outs(%112 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %114 = tensor.empty() : tensor<128x768xf32>
    %115 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%100, %113 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%114 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.mulf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %116 = tensor.empty() : tensor<128x768xf32>
    %117 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg7 : tensor<768xf32>) outs(%116 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %118 = tensor.empty() : tensor<128x768xf32>
    %119 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%115, %117 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%118 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.mulf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %120 = tensor.empty() : tensor<128x768xf32>
    %121 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg8 : tensor<768xf32>) outs(%120 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %122 = tensor.empty() : tensor<128x768xf32>
    %123 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%119, %121 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%122 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %124 = tensor.empty() : tensor<128x3072xf32>
    %125 = linalg.fill ins(%cst_8 : f32) outs(%124 : tensor<128x3072xf32>) -> tensor<128x3072xf32>
    %126 = linalg.matmul ins(%123, %arg9 : tensor<128x768xf32>, tensor<768x3072xf32>) outs(%125 : tensor<128x3072xf32>) -> tensor<128x3072xf32>
    %127 = tensor.empty() : tensor<128x3072xf32>
    %128 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg10 : tensor<3072xf32>) outs(%127 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x3072xf32>
    %129 = tensor.empty() : tensor<128x3072xf32>
    %130 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%126, %128 : tensor<128x3072xf32>, tensor<128x3072xf32>) outs(%129 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %131 = tensor.empty() : tensor<128x3072xf32>
    %132 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%130 : tensor<128x3072xf32>) outs(%131 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.mulf %in, %in : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %133 = tensor.empty() : tensor<128x3072xf32>
    %134 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%132, %130 : tensor<128x3072xf32>, tensor<128x3072xf32>) outs(%133 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.mulf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %135 = tensor.empty() : tensor<128x3072xf32>
    %136 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%134 : tensor<128x3072xf32>) outs(%135 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.mulf %in, %cst_2 : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %137 = tensor.empty() : tensor<128x3072xf32>
    %138 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%130, %136 : tensor<128x3072xf32>, tensor<128x3072xf32>) outs(%137 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %139 = tensor.empty() : tensor<128x3072xf32>
    %140 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%138 : tensor<128x3072xf32>) outs(%139 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.mulf %in, %cst_1 : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %141 = tensor.empty() : tensor<128x3072xf32>
    %142 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%140 : tensor<128x3072xf32>) outs(%141 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = math.tanh %in : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %143 = tensor.empty() : tensor<128x3072xf32>
    %144 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%142 : tensor<128x3072xf32>) outs(%143 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.addf %in, %cst_0 : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %145 = tensor.empty() : tensor<128x3072xf32>
    %146 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%144 : tensor<128x3072xf32>) outs(%145 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %out: f32):
      %158 = arith.mulf %in, %cst : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %147 = tensor.empty() : tensor<128x3072xf32>
    %148 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%130, %146 : tensor<128x3072xf32>, tensor<128x3072xf32>) outs(%147 : tensor<128x3072xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.mulf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x3072xf32>
    %149 = tensor.empty() : tensor<128x768xf32>
    %150 = linalg.fill ins(%cst_8 : f32) outs(%149 : tensor<128x768xf32>) -> tensor<128x768xf32>
    %151 = linalg.matmul ins(%148, %arg11 : tensor<128x3072xf32>, tensor<3072x768xf32>) outs(%150 : tensor<128x768xf32>) -> tensor<128x768xf32>
    %152 = tensor.empty() : tensor<128x768xf32>
    %153 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%91, %151 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%152 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    %154 = tensor.empty() : tensor<128x768xf32>
    %155 = linalg.generic {indexing_maps = [#map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg12 : tensor<768xf32>) outs(%154 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<128x768xf32>
    %156 = tensor.empty() : tensor<128x768xf32>
    %157 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%153, %155 : tensor<128x768xf32>, tensor<128x768xf32>) outs(%156 : tensor<128x768xf32>) {
    ^bb0(%in: f32, %in_17: f32, %out: f32):
      %158 = arith.addf %in, %in_17 : f32
      linalg.yield %158 : f32
    } -> tensor<128x768xf32>
    return %157 : tensor<128x768xf32>
  }
}

