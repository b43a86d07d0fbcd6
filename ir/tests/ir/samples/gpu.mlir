!matrix = !gpu.mma_matrix<16x16xf16, "COp">
!tile = memref<64x64xf16, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!sums = !llvm.struct<(f32, f32, f32, f32)>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @kernel(%m: memref<16x16xf16>, %i: i32) workgroup(%shared : memref<4xi32, 3>) private(%own : memref<1xi32, 5>) kernel {
      %x = gpu.thread_id x upper_bound 32
      %id = gpu.subgroup_id : index
      %0, %valid = gpu.shuffle up %i, %i, %i : i32
      %1, %rotated = gpu.rotate %i, 1, 4 : i32
      %2 = gpu.subgroup_broadcast %i, specific_lane %i : i32
      %3 = gpu.subgroup_reduce maxsi %i uniform cluster(size = 4, stride = 2) : (i32) -> i32
      %4 = gpu.all_reduce add %i {} : (i32) -> i32
      gpu.printf "plain"
      %5 = gpu.subgroup_mma_load_matrix %m[%x, %x] {leadDimension = 16 : index} : memref<16x16xf16> -> !matrix
      %6 = gpu.subgroup_mma_extract_thread_local %5[%x] : !matrix -> f16
      %7 = gpu.subgroup_mma_insert_thread_local %6, %5[%x] : f16, !matrix -> !matrix
      %8 = gpu.warp_execute_on_lane_0(%x)[32] args(%i : i32) -> (i32) {
      ^bb0(%same: i32):
        gpu.yield %same : i32
      }
      gpu.printf "%d", %8 : i32
      gpu.return
    }
  }

  func.func @host(%n: index, %i: i32, %m: memref<16x16xf16>, %b: memref<?xi32>) {
    %t0 = gpu.wait async
    %buffer, %t1 = gpu.alloc async [%t0] (%n) : memref<?xi32>
    %t2 = gpu.launch_func async [%t1] @kernels::@kernel clusters in (%n, %n, %n) blocks in (%n, %n, %n)
        threads in (%n, %n, %n) dynamic_shared_memory_size %i args(%m : memref<16x16xf16>, %i : i32)
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n)
        workgroup(%shared : memref<4xi32, 3>) {
      gpu.barrier
      gpu.terminator
    }
    %a, %t3 = gpu.create_bsr async [%t2] %n, %n, %n, %n, %n, %b, %b, %b : memref<?xi32>, memref<?xi32>, memref<?xi32>
    %d, %t4 = gpu.create_dn_tensor async [%t3] %b, %n, %n : index, index into memref<?xi32>
    %size, %t5 = gpu.spmm_buffer_size async [%t4] %a{TRANSPOSE}, %d, %d : index into f32
    %t6 = gpu.spmm async [%t5] %a, %d{TRANSPOSE}, %d, %b : memref<?xi32> into f32
    %pruned, %t7 = gpu.create_2to4_spmat async [%t6] {PRUNE_ONLY} %n, %n, %b : memref<?xi32>
    gpu.wait [%t7]
    return
  }

  func.func @tiles(%n: index, %p: i1, %map: !map, %tile: !tile) {
    %barriers = nvgpu.mbarrier.create -> <memorySpace = #gpu.address_space<workgroup>>
    nvgpu.mbarrier.init %barriers[%n], %n, predicate = %p : !barriers
    %state = nvgpu.mbarrier.arrive %barriers[%n] : !barriers -> !nvgpu.mbarrier.token
    nvgpu.tma.async.load %map[%n, %n], %barriers[%n] to %tile, predicate = %p : !map, !barriers -> !tile
    nvgpu.tma.async.store %tile to %map[%n, %n] : !tile -> !map
    return
  }

  llvm.func @device(%i: i32, %l: i64, %h: i16, %p: i1, %f: f32, %any: !llvm.ptr, %s: !llvm.ptr<3>, %c: !llvm.ptr<7>, %sums: !sums) {
    %0 = nvvm.read.ptx.sreg.tid.x range <i32, 0, 64> : i32
    %1 = nvvm.barrier #nvvm.reduction<popc> %i -> i32
    nvvm.barrier.arrive id = %i number_of_threads = %i
    %2 = nvvm.mbarrier.arrive %s, %i : !llvm.ptr<3> -> i64
    %3 = nvvm.mbarrier.try_wait %s, %i, %i : !llvm.ptr<3>, i32, i32 -> i1
    nvvm.fence.proxy.acquire #nvvm.mem_scope<gpu> %any, %i
    nvvm.cp.async.bulk.tensor.shared.cluster.global %c, %any, %s, box[%i, %i] multicast_mask = %h : !llvm.ptr<7>, !llvm.ptr
    nvvm.cp.async.bulk.tensor.global.shared.cta %any, %s, box[%i], predicate = %p : !llvm.ptr, !llvm.ptr<3>
    nvvm.cp.async.bulk.tensor.reduce %any, %s, box[%i] {redKind = #nvvm.tma_redux_kind<min>} : !llvm.ptr, !llvm.ptr<3>
    nvvm.prefetch tensormap, %any : !llvm.ptr
    nvvm.setmaxregister decrease 40
    %4 = nvvm.wgmma.mma_async %l, %l, %sums, #nvvm.shape<m = 64, n = 8, k = 16>, D [<f32>, <one>],
        A [<f16>, <neg>, <row>], B [<f16>, <one>, <col>] : !sums -> !sums
    nvvm.wgmma.wait.group.sync.aligned 0
    nvvm.tcgen05.alloc %s, %i : !llvm.ptr<3>, i32
    nvvm.tcgen05.fence #nvvm.tcgen05_fence<before>
    llvm.return
  }
}
