// The ops for Blackwell, as LLVM 24 prints them.
"builtin.module"() ({
  "func.func"() <{function_type = (!llvm.ptr<6>, !llvm.ptr<3>, i64, i32, i1, i16, vector<4xi32>, i8, vector<2xf16>, f32, !llvm.ptr<1>) -> (), sym_name = "f"}> ({
  ^bb0(%arg0: !llvm.ptr<6>, %arg1: !llvm.ptr<3>, %arg2: i64, %arg3: i32, %arg4: i1, %arg5: i16, %arg6: vector<4xi32>, %arg7: i8, %arg8: vector<2xf16>, %arg9: f32, %arg10: !llvm.ptr<1>):
    "nvvm.tcgen05.alloc"(%arg1, %arg3) <{group = #nvvm.cta_group<cta_1>, isExclusive = false}> : (!llvm.ptr<3>, i32) -> ()
    "nvvm.tcgen05.commit"(%arg1) <{group = #nvvm.cta_group<cta_2>, smem_a_read = false}> : (!llvm.ptr<3>) -> ()
    "nvvm.tcgen05.relinquish_alloc_permit"() <{group = #nvvm.cta_group<cta_2>}> : () -> ()
    "nvvm.tcgen05.fence"() <{kind = #nvvm.tcgen05_fence<after>}> : () -> ()
    "nvvm.tcgen05.wait"() <{kind = #nvvm.tcgen05_wait<load>}> : () -> ()
    "nvvm.tcgen05.shift"(%arg0) <{group = #nvvm.cta_group<cta_2>}> : (!llvm.ptr<6>) -> ()
    "nvvm.tcgen05.cp"(%arg0, %arg2) <{group = #nvvm.cta_group<cta_1>, multicast = #nvvm.tcgen05_cp_multicast<none>, shape = #nvvm.tcgen05_cp_shape<shape_128x256b>}> : (!llvm.ptr<6>, i64) -> ()
    "nvvm.tcgen05.cp"(%arg0, %arg2) <{group = #nvvm.cta_group<cta_2>, multicast = #nvvm.tcgen05_cp_multicast<warpx2_02_13>, shape = #nvvm.tcgen05_cp_shape<shape_64x128b>, srcFormat = #nvvm.tcgen05_cp_src_fmt<b6x16_p32>}> : (!llvm.ptr<6>, i64) -> ()
    %0 = "nvvm.tcgen05.ld"(%arg0) <{shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>}> : (!llvm.ptr<6>) -> vector<4xi32>
    %1 = "nvvm.tcgen05.ld"(%arg0, %arg2) <{pack, shape = #nvvm.tcgen05_ldst_shape<shape_16x32bx2>}> : (!llvm.ptr<6>, i64) -> vector<4xi32>
    "nvvm.tcgen05.st"(%arg0, %arg6, %arg2) <{shape = #nvvm.tcgen05_ldst_shape<shape_16x32bx2>, unpack}> : (!llvm.ptr<6>, vector<4xi32>, i64) -> ()
    "nvvm.tcgen05.st"(%arg0, %arg6) <{shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>}> : (!llvm.ptr<6>, vector<4xi32>) -> ()
    "nvvm.tcgen05.mma"(%arg0, %arg2, %arg2, %arg3, %arg4) <{collectorOp = #nvvm.tcgen05_mma_collectorop<discard>, collectorOpB = #nvvm.tcgen05_mma_collectorop<discard>, ctaGroup = #nvvm.cta_group<cta_1>, kind = #nvvm.tcgen05_mma_kind<f16>, operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0>}> : (!llvm.ptr<6>, i64, i64, i32, i1) -> ()
    "nvvm.tcgen05.mma"(%arg0, %arg0, %arg2, %arg3, %arg4, %arg2, %arg6) <{aShift, collectorOp = #nvvm.tcgen05_mma_collectorop<lastuse>, collectorOpB = #nvvm.tcgen05_mma_collectorop<use>, ctaGroup = #nvvm.cta_group<cta_1>, kind = #nvvm.tcgen05_mma_kind<f16>, operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1>}> : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1, i64, vector<4xi32>) -> ()
    "nvvm.tcgen05.mma.sp"(%arg0, %arg0, %arg2, %arg3, %arg4, %arg0, %arg2, %arg6) <{collectorOp = #nvvm.tcgen05_mma_collectorop<lastuse>, collectorOpB = #nvvm.tcgen05_mma_collectorop<use>, ctaGroup = #nvvm.cta_group<cta_1>, kind = #nvvm.tcgen05_mma_kind<f16>, operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 1>}> : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1, !llvm.ptr<6>, i64, vector<4xi32>) -> ()
    "nvvm.tcgen05.mma.block_scale"(%arg0, %arg2, %arg2, %arg3, %arg4, %arg0, %arg0) <{blockScale = #nvvm.tcgen05_mma_block_scale<block16>, collectorOp = #nvvm.tcgen05_mma_collectorop<fill>, collectorOpB = #nvvm.tcgen05_mma_collectorop<use>, ctaGroup = #nvvm.cta_group<cta_1>, kind = #nvvm.tcgen05_mma_kind<mxf4nvf4>}> : (!llvm.ptr<6>, i64, i64, i32, i1, !llvm.ptr<6>, !llvm.ptr<6>) -> ()
    "nvvm.tcgen05.mma.sp.block_scale"(%arg0, %arg2, %arg2, %arg3, %arg4, %arg0, %arg0, %arg0) <{blockScale = #nvvm.tcgen05_mma_block_scale<block16>, collectorOp = #nvvm.tcgen05_mma_collectorop<discard>, collectorOpB = #nvvm.tcgen05_mma_collectorop<discard>, ctaGroup = #nvvm.cta_group<cta_1>, kind = #nvvm.tcgen05_mma_kind<mxf4nvf4>}> : (!llvm.ptr<6>, i64, i64, i32, i1, !llvm.ptr<6>, !llvm.ptr<6>, !llvm.ptr<6>) -> ()
    "nvvm.tcgen05.mma.ws"(%arg0, %arg2, %arg2, %arg3, %arg4, %arg2) <{collectorBBuffer = #nvvm.tcgen05_mma_collectorb<b1>, collectorOp = #nvvm.tcgen05_mma_collectorop<fill>, kind = #nvvm.tcgen05_mma_kind<f16>}> : (!llvm.ptr<6>, i64, i64, i32, i1, i64) -> ()
    "nvvm.tcgen05.mma.ws.sp"(%arg0, %arg2, %arg2, %arg3, %arg4, %arg0, %arg2) <{collectorBBuffer = #nvvm.tcgen05_mma_collectorb<b0>, collectorOp = #nvvm.tcgen05_mma_collectorop<discard>, kind = #nvvm.tcgen05_mma_kind<f16>}> : (!llvm.ptr<6>, i64, i64, i32, i1, !llvm.ptr<6>, i64) -> ()
    %2 = "nvvm.tcgen05.mma_smem_desc"(%arg3, %arg3, %arg3, %arg7, %arg4, %arg7) : (i32, i32, i32, i8, i1, i8) -> i64
    "nvvm.st.bulk"(%arg1, %arg2) <{initVal = 0 : i64}> : (!llvm.ptr<3>, i64) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
