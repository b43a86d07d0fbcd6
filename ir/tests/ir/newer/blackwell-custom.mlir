// The ops for Blackwell, as LLVM 24 prints them.
module {
  func.func @f(%arg0: !llvm.ptr<6>, %arg1: !llvm.ptr<3>, %arg2: i64, %arg3: i32, %arg4: i1, %arg5: i16, %arg6: vector<4xi32>, %arg7: i8, %arg8: vector<2xf16>, %arg9: f32, %arg10: !llvm.ptr<1>) {
    nvvm.tcgen05.alloc %arg1, %arg3 : !llvm.ptr<3>, i32
    nvvm.tcgen05.commit %arg1 group = <cta_2> : !llvm.ptr<3>
    nvvm.tcgen05.relinquish_alloc_permit group = <cta_2>
    nvvm.tcgen05.fence <after>
    nvvm.tcgen05.wait <load>
    nvvm.tcgen05.shift %arg0, group = <cta_2> : !llvm.ptr<6>
    nvvm.tcgen05.cp %arg0, %arg2, shape = shape_128x256b
    nvvm.tcgen05.cp %arg0, %arg2, shape = shape_64x128b group = <cta_2> multicast = warpx2_02_13 source_format = <b6x16_p32>
    %0 = nvvm.tcgen05.ld %arg0 shape = shape_32x32b : vector<4xi32>
    %1 = nvvm.tcgen05.ld %arg0, %arg2 pack shape = shape_16x32bx2 : vector<4xi32>
    nvvm.tcgen05.st %arg0, %arg6, %arg2 unpack shape = shape_16x32bx2 : vector<4xi32>
    nvvm.tcgen05.st %arg0, %arg6 shape = shape_32x32b : vector<4xi32>
    nvvm.tcgen05.mma %arg0, %arg2, %arg2, %arg3, %arg4, kind = f16, cta_group = <cta_1> : (!llvm.ptr<6>, i64, i64, i32, i1)
    nvvm.tcgen05.mma %arg0, %arg0, %arg2, %arg3, %arg4 scale = %arg2 mask = %arg6, kind = f16, cta_group = <cta_1> collector_a = lastuse collector_b = use a_shift : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1, i64, vector<4xi32>)
    nvvm.tcgen05.mma.sp %arg0, %arg0, %arg2, %arg3, %arg4, %arg0 scale = %arg2 mask = %arg6, kind = f16, cta_group = <cta_1> collector_a = lastuse collector_b = use : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1, !llvm.ptr<6>, i64, vector<4xi32>)
    nvvm.tcgen05.mma.block_scale %arg0, %arg2, %arg2, %arg3, %arg4, %arg0, %arg0, kind = mxf4nvf4, cta_group = <cta_1> block_scale = block16 collector_a = fill collector_b = use : (!llvm.ptr<6>, i64, i64, i32, i1, !llvm.ptr<6>, !llvm.ptr<6>)
    nvvm.tcgen05.mma.sp.block_scale %arg0, %arg2, %arg2, %arg3, %arg4, %arg0, %arg0, %arg0, kind = mxf4nvf4, cta_group = <cta_1> block_scale = block16 : (!llvm.ptr<6>, i64, i64, i32, i1, !llvm.ptr<6>, !llvm.ptr<6>, !llvm.ptr<6>)
    nvvm.tcgen05.mma.ws %arg0, %arg2, %arg2, %arg3, %arg4, %arg2 kind = f16 collector_b_buffer = b1 collector_b = fill : (!llvm.ptr<6>, i64, i64, i32, i1, i64)
    nvvm.tcgen05.mma.ws.sp %arg0, %arg2, %arg2, %arg3, %arg4, %arg0, %arg2 kind = f16 : (!llvm.ptr<6>, i64, i64, i32, i1, !llvm.ptr<6>, i64)
    %2 = nvvm.tcgen05.mma_smem_desc(%arg3, %arg3, %arg3, %arg7, %arg4, %arg7) : (i32, i32, i32, i8, i1, i8) -> i64
    nvvm.st.bulk %arg1, size = %arg2 : !llvm.ptr<3>, i64
    return
  }
}
