// matmul.mlir thread by thread, in the manner of JAX's lowering: tensor maps, mbarriers and matrix descriptors.

!factor = memref<256x256xf16>
!product = memref<256x256xf32>
!bytes = memref<?xi8, #gpu.address_space<workgroup>>
!sums = !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32,
                      f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32)>

func.func private @mosaic_gpu_init_tma_desc(!llvm.ptr, !llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr, i64, !llvm.ptr)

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
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %i1 = arith.constant 1 : i32
  %i2 = arith.constant 2 : i32
  %i128 = arith.constant 128 : i32
  %i16384 = arith.constant 16384 : i32
  %i32784 = arith.constant 32784 : i32
  %n2 = arith.constant 2 : i64
  %n4 = arith.constant 4 : i64
  %n5 = arith.constant 5 : i64
  %n128 = arith.constant 128 : i64
  // A swizzle of 128 bytes, and 1024 bytes from each eight rows to the next.
  %manner = arith.constant 0x4000004000010000 : i64
  %zeros = llvm.mlir.zero : !sums
  %fields = llvm.mlir.constant(dense<[256, 256, 256, 1, 64, 64]> : vector<6xi64>) : vector<6xi64>
  %sizes = llvm.alloca %i1 x vector<6xi64> : (i32) -> !llvm.ptr
  llvm.store %fields, %sizes : vector<6xi64>, !llvm.ptr
  %strides = llvm.getelementptr %sizes[2] : (!llvm.ptr) -> !llvm.ptr, i64
  %window = llvm.getelementptr %sizes[4] : (!llvm.ptr) -> !llvm.ptr, i64
  %a_draft = llvm.alloca %i1 x !llvm.array<256 x i8> {alignment = 64} : (i32) -> !llvm.ptr
  %b_draft = llvm.getelementptr %a_draft[128] : (!llvm.ptr) -> !llvm.ptr, i8
  call @mosaic_gpu_init_tma_desc(%a_draft, %a_start, %n5, %n2, %sizes, %strides, %n128, %window)
    : (!llvm.ptr, !llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr, i64, !llvm.ptr) -> ()
  call @mosaic_gpu_init_tma_desc(%b_draft, %b_start, %n5, %n2, %sizes, %strides, %n128, %window)
    : (!llvm.ptr, !llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr, i64, !llvm.ptr) -> ()
  %maps = llvm.load %a_draft : !llvm.ptr -> !llvm.array<256 x i8>
  gpu.launch blocks(%x, %y, %z) in (%nx = %c4, %ny = %c4, %nz = %c1)
             threads(%t, %ty, %tz) in (%ntx = %c128, %nty = %c1, %ntz = %c1) dynamic_shared_memory_size %i32784 {
    %row = arith.muli %y, %c64 : index
    %column = arith.muli %x, %c64 : index
    %row32 = arith.index_cast %row : index to i32
    %column32 = arith.index_cast %column : index to i32
    %a_map = builtin.unrealized_conversion_cast %maps : !llvm.array<256 x i8> to !llvm.ptr
    %b_map = llvm.getelementptr %a_map[128] : (!llvm.ptr) -> !llvm.ptr, i8
    %bytes = gpu.dynamic_shared_memory : !bytes
    %as = builtin.unrealized_conversion_cast %bytes : !bytes to !llvm.ptr<3>
    %first = llvm.getelementptr %as[32768] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
    %second = llvm.getelementptr %first[1] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i64
    %leads = arith.cmpi eq, %t, %c0 : index
    nvvm.mbarrier.init %first, %i1, predicate = %leads : !llvm.ptr<3>, i32, i1
    nvvm.mbarrier.init %second, %i1, predicate = %leads : !llvm.ptr<3>, i32, i1
    %total = scf.for %step = %c0 to %c5 step %c1 iter_args(%sums = %zeros) -> !sums {
      gpu.barrier
      %step32 = arith.index_cast %step : index to i32
      %is_left = arith.cmpi ult, %step, %c4 : index
      %loads = arith.andi %is_left, %leads : i1
      scf.if %loads {
        %stage = arith.remui %step32, %i2 : i32
        %k = arith.muli %step, %c64 : index
        %k32 = arith.index_cast %k : index to i32
        %a_tile = llvm.getelementptr %as[%stage] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, !llvm.array<8192 x i8>
        %b_tile = llvm.getelementptr %a_tile[16384] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        %barrier = llvm.getelementptr %first[%stage] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i64
        nvvm.mbarrier.arrive.expect_tx %barrier, %i16384 : !llvm.ptr<3>, i32
        nvvm.cp.async.bulk.tensor.shared.cluster.global %a_tile, %a_map, %barrier, box[%k32, %row32] : !llvm.ptr<3>, !llvm.ptr
        nvvm.cp.async.bulk.tensor.shared.cluster.global %b_tile, %b_map, %barrier, box[%column32, %k32] : !llvm.ptr<3>, !llvm.ptr
      }
      %multiplies = arith.cmpi ugt, %step, %c0 : index
      %next = scf.if %multiplies -> !sums {
        %last = arith.subi %step32, %i1 : i32
        %stage = arith.remui %last, %i2 : i32
        %parity = arith.divui %last, %i2 : i32
        %a_tile = llvm.getelementptr %as[%stage] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, !llvm.array<8192 x i8>
        %b_tile = llvm.getelementptr %a_tile[16384] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        %barrier = llvm.getelementptr %first[%stage] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i64
        nvvm.mbarrier.try_wait.parity %barrier, %parity, %i128 : !llvm.ptr<3>, i32, i32
        nvvm.wgmma.fence.aligned
        %more = scf.for %quarter = %c0 to %c4 step %c1 iter_args(%part = %sums) -> !sums {
          %quarter32 = arith.index_cast %quarter : index to i32
          %a_part = llvm.getelementptr %a_tile[%quarter32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, !llvm.array<32 x i8>
          %a_address = llvm.ptrtoint %a_part : !llvm.ptr<3> to i64
          %a_field = arith.shrui %a_address, %n4 : i64
          %a_descriptor = arith.ori %a_field, %manner : i64
          %b_part = llvm.getelementptr %b_tile[%quarter32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, !llvm.array<2048 x i8>
          %b_address = llvm.ptrtoint %b_part : !llvm.ptr<3> to i64
          %b_field = arith.shrui %b_address, %n4 : i64
          %b_descriptor = arith.ori %b_field, %manner : i64
          %sum = nvvm.wgmma.mma_async %a_descriptor, %b_descriptor, %part, #nvvm.shape<m = 64, n = 64, k = 16>,
            D [<f32>, #nvvm.wgmma_scale_out<one>], A [<f16>, #nvvm.wgmma_scale_in<one>, <row>],
            B [<f16>, #nvvm.wgmma_scale_in<one>, <row>] : !sums -> !sums
          scf.yield %sum : !sums
        }
        nvvm.wgmma.commit.group.sync.aligned
        nvvm.wgmma.wait.group.sync.aligned 0
        scf.yield %more : !sums
      } else {
        scf.yield %sums : !sums
      }
      scf.yield %next : !sums
    }
    %registers = llvm.alloca %i1 x !sums : (i32) -> !llvm.ptr
    llvm.store %total, %registers : !sums, !llvm.ptr
    scf.for %entry = %c0 to %c32 step %c1 {
      %entry32 = arith.index_cast %entry : index to i32
      %register = llvm.getelementptr %registers[%entry32] : (!llvm.ptr, i32) -> !llvm.ptr, f32
      %sum = llvm.load %register : !llvm.ptr -> f32
      %i = affine.apply affine_map<(r, t, e) -> (r + (t floordiv 32) * 16 + (t mod 32) floordiv 4 + ((e mod 4) floordiv 2) * 8)>(%row, %t, %entry)
      %j = affine.apply affine_map<(c, t, e) -> (c + (e floordiv 4) * 8 + (t mod 4) * 2 + e mod 2)>(%column, %t, %entry)
      memref.store %sum, %c[%i, %j] : !product
    }
    gpu.terminator
  }
  return
}
