// C = A * B in the mosaic_gpu dialect. Each block computes 64 x 64 of C, and loads the next tiles of A and B while it
// multiplies the last. matmul.lowered.mlir is the same kernel thread by thread.

!factor = memref<256x256xf16>
!product = memref<256x256xf32>
#shared = #gpu.address_space<workgroup>
#tiled = [#mosaic_gpu.tile<[8, 64]>, #mosaic_gpu.swizzle<128 : i32>]
!stages = memref<2x64x64xf16, #shared>
!tile = memref<64x64xf16, strided<[64, 1], offset: ?>, #shared>
!barriers = memref<2x!mosaic_gpu.barrier, #shared>
!barrier = memref<!mosaic_gpu.barrier, strided<[], offset: ?>, #shared>
!sums = vector<64x64xf32>
!corner = memref<64x64xf32, strided<[256, 1], offset: ?>>

func.func @matmul_mosaic_gpu(%stream: !llvm.ptr, %buffers: !llvm.ptr) {
  %a_place = llvm.getelementptr %buffers[0] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
  %a_start = llvm.load %a_place : !llvm.ptr -> !llvm.ptr
  %a = builtin.unrealized_conversion_cast %a_start : !llvm.ptr to !factor {mosaic_gpu.from_kernel_arg_idx = 0 : i32}
  %b_place = llvm.getelementptr %buffers[1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
  %b_start = llvm.load %b_place : !llvm.ptr -> !llvm.ptr
  %b = builtin.unrealized_conversion_cast %b_start : !llvm.ptr to !factor {mosaic_gpu.from_kernel_arg_idx = 1 : i32}
  %c_place = llvm.getelementptr %buffers[2] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
  %c_start = llvm.load %c_place : !llvm.ptr -> !llvm.ptr
  %c = builtin.unrealized_conversion_cast %c_start : !llvm.ptr to !product {mosaic_gpu.from_kernel_arg_idx = 2 : i32}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %i16384 = arith.constant 16384 : i32
  %i32784 = arith.constant 32784 : i32
  %zeros = arith.constant dense<0.0> : !sums
  gpu.launch blocks(%x, %y, %z) in (%nx = %c4, %ny = %c4, %nz = %c1)
             threads(%t, %ty, %tz) in (%ntx = %c128, %nty = %c1, %ntz = %c1) dynamic_shared_memory_size %i32784 {
    %row = arith.muli %y, %c64 : index
    %column = arith.muli %x, %c64 : index
    %row32 = arith.index_cast %row : index to i32
    %column32 = arith.index_cast %column : index to i32
    %as = "mosaic_gpu.slice_smem"() <{offset = 0 : i32}> {out_transforms = [#tiled]} : () -> !stages
    %bs = "mosaic_gpu.slice_smem"() <{offset = 16384 : i32}> {out_transforms = [#tiled]} : () -> !stages
    %barriers = "mosaic_gpu.slice_smem"() <{offset = 32768 : i32}> : () -> !barriers
    %first = builtin.unrealized_conversion_cast %barriers : !barriers to !llvm.ptr<3>
    "mosaic_gpu.initialize_barrier"(%first) <{arrival_count = 1 : i64, num_barriers = 2 : i32}> : (!llvm.ptr<3>) -> ()
    gpu.barrier
    %total = scf.for %step = %c0 to %c5 step %c1 iter_args(%sums = %zeros) -> !sums {
      %loads = arith.cmpi ult, %step, %c4 : index
      scf.if %loads {
        %stage = arith.remui %step, %c2 : index
        %k = arith.muli %step, %c64 : index
        %k32 = arith.index_cast %k : index to i32
        %a_tile = memref.subview %as[%stage, 0, 0] [1, 64, 64] [1, 1, 1] : !stages to !tile
        %b_tile = memref.subview %bs[%stage, 0, 0] [1, 64, 64] [1, 1, 1] : !stages to !tile
        %barrier = memref.subview %barriers[%stage] [1] [1] : !barriers to !barrier
        mosaic_gpu.arrive_expect_tx barrier(%barrier : !barrier) %i16384
        "mosaic_gpu.async_load"(%a, %a_tile, %barrier, %row32, %k32)
          <{collective = [], operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>, slice_lengths = array<i64: 64, 64>}>
          {in_transforms = [#tiled]} : (!factor, !tile, !barrier, i32, i32) -> ()
        "mosaic_gpu.async_load"(%b, %b_tile, %barrier, %k32, %column32)
          <{collective = [], operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>, slice_lengths = array<i64: 64, 64>}>
          {in_transforms = [#tiled]} : (!factor, !tile, !barrier, i32, i32) -> ()
      }
      %multiplies = arith.cmpi ugt, %step, %c0 : index
      %next = scf.if %multiplies -> !sums {
        %last = arith.subi %step, %c1 : index
        %stage = arith.remui %last, %c2 : index
        %parity = arith.cmpi uge, %last, %c2 : index
        %a_tile = memref.subview %as[%stage, 0, 0] [1, 64, 64] [1, 1, 1] : !stages to !tile
        %b_tile = memref.subview %bs[%stage, 0, 0] [1, 64, 64] [1, 1, 1] : !stages to !tile
        %barrier = memref.subview %barriers[%stage] [1] [1] : !barriers to !barrier
        mosaic_gpu.wait barrier(%barrier : !barrier) parity(%parity : i1)
        nvvm.wgmma.fence.aligned
        %more = mosaic_gpu.wgmma accumulator(%sums : !sums) a(%a_tile : !tile) b(%b_tile : !tile)
          {in_transforms = [#tiled, #tiled]} -> !sums
        nvvm.wgmma.commit.group.sync.aligned
        nvvm.wgmma.wait.group.sync.aligned 0
        scf.yield %more : !sums
      } else {
        scf.yield %sums : !sums
      }
      scf.yield %next : !sums
    }
    %corner = memref.subview %c[%row, %column] [64, 64] [1, 1] : !product to !corner
    "mosaic_gpu.vector_store"(%total, %corner) : (!sums, !corner) -> ()
    gpu.terminator
  }
  return
}
