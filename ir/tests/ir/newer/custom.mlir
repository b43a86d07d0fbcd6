// The forms that are new since MLIR 22, as iree-opt 3.14 (LLVM 24) prints them.
module attributes {gpu.container_module} {
  llvm.mlir.global external thread_local(localexec) @local() {addr_space = 0 : i32} : i32
  llvm.mlir.global external thread_local @dynamic() {addr_space = 0 : i32} : i32
  llvm.func @stop() attributes {noreturn, sym_visibility = "private"}
  llvm.named_metadata "names" []
  gpu.module "nested" @kernels {
    gpu.func @kernel() kernel {
      gpu.return
    }
    gpu.func @helper() attributes {sym_visibility = "private"} {
      gpu.return
    }
  }
  func.func @f(%arg0: f32, %arg1: f16, %arg2: i32, %arg3: i64, %arg4: i1, %arg5: index, %arg6: !llvm.ptr, %arg7: !llvm.ptr<3>, %arg8: !llvm.ptr<7>, %arg9: !llvm.ptr<1>, %arg10: memref<4xf32>, %arg11: vector<4xf32>, %arg12: vector<4xi1>, %arg13: vector<4x!llvm.ptr>, %arg14: tensor<4xf32>, %arg15: vector<f32>) {
    %0 = llvm.mlir.none : token
    %1 = arith.addf %arg0, %arg0 downward fastmath<nnan> : f32
    %2 = arith.convertf %arg1 toward_zero : f16 to bf16
    %3 = arith.flush_denormals %arg0 : f32
    %4 = arith.extui %arg2 nneg : i32 to i64
    %5 = arith.uitofp %arg2 nneg : i32 to f32
    %6 = arith.index_castui %arg2 nneg : i32 to index
    %diff, %borrow = arith.subui_extended %arg2, %arg2 : i32, i1
    %7 = arith.maximumnumf %arg0, %arg0 : f32
    %8 = math.fma %arg0, %arg0, %arg0 upward : f32
    %9 = affine.load %arg10[0] {alignment = 16 : i64} : memref<4xf32>
    %10 = memref.load %arg10[%arg5] alignment(16) invariant(true) : memref<4xf32>
    %alloca = memref.alloca() alignment = 64 : memref<2xf32>
    %11 = vector.load %arg10[%arg5] alignment = 16 nontemporal = true : memref<4xf32>, vector<4xf32>
    %12 = vector.multi_reduction <maximumnumf>, %arg11, %arg0 [0] : vector<4xf32> to f32
    %result, %accumulated_value = vector.scan <add>, %arg11, %arg15 reduction_dim = 0, inclusive = true : vector<4xf32>, vector<f32>
    %13 = linalg.elementwise <log1p> ins(%arg14 : tensor<4xf32>) outs(%arg14 : tensor<4xf32>) -> tensor<4xf32>
    scf.parallel unsigned (%arg16) = (%arg5) to (%arg5) step (%arg5) {
      scf.reduce 
    }
    gpu.barrier memfence [#gpu.address_space<workgroup>]
    %14 = gpu.ballot %arg4 : i32
    gpu.launch blocks(%arg16, %arg17, %arg18) in (%arg22 = %arg5, %arg23 = %arg5, %arg24 = %arg5) threads(%arg19, %arg20, %arg21) in (%arg25 = %arg5, %arg26 = %arg5, %arg27 = %arg5) {
      gpu.terminator
    }
    gpu.launch_func  @kernels::@kernel blocks in (%arg5, %arg5, %arg5) threads in (%arg5, %arg5, %arg5)  
    %15 = llvm.fptrunc %arg0 fastmath<nnan> : f32 to f16
    %16 = llvm.load %arg6 <alignment = 4, nontemporal> : !llvm.ptr -> i32
    llvm.inline_asm has_side_effects tail_call_kind = <tail> convergent asm_dialect = intel "nop", ""  : () -> ()
    %17 = llvm.call %arg6() {cold, noreturn} : !llvm.ptr, () -> f32
    %18 = llvm.atomicrmw fmaximumnum %arg6, %arg0 monotonic <alignment = 4> : !llvm.ptr, f32
    %19 = llvm.ptrtoaddr %arg6 : !llvm.ptr to i64
    %20 = llvm.mlir.metadata_as_value #llvm.md_string<"name">
    %21 = llvm.intr.masked.load(%arg6, %arg12, %arg11) <nontemporal> : (!llvm.ptr, vector<4xi1>, vector<4xf32>) -> vector<4xf32>
    llvm.intr.masked.scatter(%arg11, %arg13, %arg12), alignment(4) : vector<4xf32>, vector<4xi1> into vector<4x!llvm.ptr>
    llvm.intr.fake.use %arg0, %arg2 : f32, i32
    %22 = llvm.intr.arithmetic.fence(%arg0) : (f32) -> f32
    %23 = llvm.intr.modf(%arg0) : (f32) -> !llvm.struct<(f32, f32)>
    %24 = llvm.intr.vector.repeat(%arg11) : (vector<4xf32>) -> vector<[4]xf32>
    %25 = llvm.intr.matrix.transpose %arg11, rows = 2, columns = 2 : vector<4xf32> into vector<4xf32>
    %26 = llvm.intr.matrix.column.major.load %arg6, <stride = %arg3>, is_volatile = false, rows = 2, columns = 2 : vector<4xf32> from !llvm.ptr stride i64
    llvm.intr.ubsantrap failureKind = 2
    %27 = llvm.intr.coro.alloc %0 : (token) -> i1
    %28 = llvm.intr.coro.done %arg6 : (!llvm.ptr) -> i1
    %29 = llvm.intr.coro.frame : !llvm.ptr
    %30 = llvm.intr.coro.noop : !llvm.ptr
    llvm.intr.coro.destroy %arg6 : !llvm.ptr
    llvm.intr.coro.dead %arg6 : !llvm.ptr
    %31 = nvvm.addf %arg0, %arg0 rnd = <rz> sat = <sat> ftz = true : f32
    %32 = nvvm.fma %arg0, %arg0, %arg0, rnd = <rz> : f32
    %33 = nvvm.divf %arg0, %arg0 approx = true : f32
    %34 = nvvm.ex2 %arg0 ftz = true : f32
    %35 = nvvm.barrier.reduction #nvvm.reduction<popc> %arg2 id = %arg2 -> i32 aligned = false
    nvvm.barrier id = %arg2 number_of_threads = %arg2
    %36 = nvvm.redux.sync umax %arg2, %arg2 : i32 -> i32
    nvvm.mbarrier.init %arg7, %arg2, predicate = %arg4 : !llvm.ptr<3>, i32, i1
    nvvm.mbarrier.arrive %arg8, %arg2 scope = cluster relaxed = true : !llvm.ptr<7>
    nvvm.mbarrier.arrive.expect_tx %arg7, %arg2, predicate = %arg4 : !llvm.ptr<3>, i32, i1
    nvvm.fence.sync_restrict <acquire>
    nvvm.cp.async.bulk.global.shared.cta %arg9, %arg7, %arg2 : <1>, <3>
    nvvm.cp.async.bulk.tensor.reduce %arg6, %arg7, box[%arg2], reduction = add : !llvm.ptr, <3>
    %37 = nvvm.ldmatrix %arg7, num = 1, layout = <row>, shape = <m = 8, n = 8>, element_type = <b16> : (!llvm.ptr<3>) -> i32
    %38 = nvgpu.rcp %arg11 <approx = true, ftz = true> : vector<4xf32>
    %39 = llvm.intr.clmul(%arg2, %arg2) : (i32, i32) -> i32
    %40 = llvm.intr.pdep(%arg2, %arg2) : (i32, i32) -> i32
    %41 = llvm.intr.pext(%arg2, %arg2) : (i32, i32) -> i32
    %42 = llvm.intr.smulh(%arg2, %arg2) : (i32, i32) -> i32
    %43 = llvm.intr.umulh(%arg2, %arg2) : (i32, i32) -> i32
    %44 = llvm.intr.maximumnum(%arg0, %arg0) : (f32, f32) -> f32
    %45 = llvm.intr.vector.reduce.fmaximumnum(%arg11) : (vector<4xf32>) -> f32
    %46 = "llvm.intr.vp.reduce.fmaximum"(%arg0, %arg11, %arg12, %arg2) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
    %47 = llvm.intr.minimumnum(%arg0, %arg0) : (f32, f32) -> f32
    %48 = llvm.intr.vector.reduce.fminimumnum(%arg11) : (vector<4xf32>) -> f32
    %49 = "llvm.intr.vp.reduce.fminimum"(%arg0, %arg11, %arg12, %arg2) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
    %50 = llvm.intr.experimental.constrained.sqrt %arg0 upward ignore : f32
    %51 = llvm.intr.experimental.constrained.rint %arg0 upward ignore : f32
    %52 = llvm.intr.experimental.constrained.nearbyint %arg0 upward ignore : f32
    %53 = llvm.intr.experimental.constrained.exp %arg0 upward ignore : f32
    %54 = llvm.intr.experimental.constrained.exp2 %arg0 upward ignore : f32
    %55 = llvm.intr.experimental.constrained.log %arg0 upward ignore : f32
    %56 = llvm.intr.experimental.constrained.log2 %arg0 upward ignore : f32
    %57 = llvm.intr.experimental.constrained.log10 %arg0 upward ignore : f32
    %58 = llvm.intr.experimental.constrained.sin %arg0 upward ignore : f32
    %59 = llvm.intr.experimental.constrained.cos %arg0 upward ignore : f32
    %60 = llvm.intr.experimental.constrained.tan %arg0 upward ignore : f32
    %61 = llvm.intr.experimental.constrained.asin %arg0 upward ignore : f32
    %62 = llvm.intr.experimental.constrained.acos %arg0 upward ignore : f32
    %63 = llvm.intr.experimental.constrained.atan %arg0 upward ignore : f32
    %64 = llvm.intr.experimental.constrained.sinh %arg0 upward ignore : f32
    %65 = llvm.intr.experimental.constrained.cosh %arg0 upward ignore : f32
    %66 = llvm.intr.experimental.constrained.tanh %arg0 upward ignore : f32
    %67 = llvm.intr.experimental.constrained.fadd %arg0, %arg0 downward strict : f32
    %68 = llvm.intr.experimental.constrained.fsub %arg0, %arg0 downward strict : f32
    %69 = llvm.intr.experimental.constrained.fmul %arg0, %arg0 downward strict : f32
    %70 = llvm.intr.experimental.constrained.fdiv %arg0, %arg0 downward strict : f32
    %71 = llvm.intr.experimental.constrained.frem %arg0, %arg0 downward strict : f32
    %72 = llvm.intr.experimental.constrained.pow %arg0, %arg0 downward strict : f32
    %73 = llvm.intr.experimental.constrained.atan2 %arg0, %arg0 downward strict : f32
    %74 = llvm.intr.experimental.constrained.fma %arg0, %arg0, %arg0 dynamic ignore : f32
    %75 = llvm.intr.experimental.constrained.fmuladd %arg0, %arg0, %arg0 dynamic ignore : f32
    %76 = llvm.intr.experimental.constrained.powi %arg0, %arg2 tonearest ignore : (f32, i32) -> f32
    %77 = llvm.intr.experimental.constrained.ldexp %arg0, %arg2 tonearest ignore : (f32, i32) -> f32
    %78 = llvm.intr.experimental.constrained.ceil %arg0 maytrap : f32
    %79 = llvm.intr.experimental.constrained.floor %arg0 maytrap : f32
    %80 = llvm.intr.experimental.constrained.round %arg0 maytrap : f32
    %81 = llvm.intr.experimental.constrained.roundeven %arg0 maytrap : f32
    %82 = llvm.intr.experimental.constrained.trunc %arg0 maytrap : f32
    %83 = llvm.intr.experimental.constrained.maxnum %arg0, %arg0 ignore : f32
    %84 = llvm.intr.experimental.constrained.minnum %arg0, %arg0 ignore : f32
    %85 = llvm.intr.experimental.constrained.maximum %arg0, %arg0 ignore : f32
    %86 = llvm.intr.experimental.constrained.minimum %arg0, %arg0 ignore : f32
    %87 = llvm.intr.experimental.constrained.fcmp oeq %arg0, %arg0 ignore : f32
    %88 = llvm.intr.experimental.constrained.fcmps oeq %arg0, %arg0 ignore : f32
    %89 = llvm.intr.experimental.constrained.fptosi %arg0 ignore : f32 to i64
    %90 = llvm.intr.experimental.constrained.fptoui %arg0 ignore : f32 to i64
    %91 = llvm.intr.experimental.constrained.lround %arg0 ignore : f32 to i64
    %92 = llvm.intr.experimental.constrained.llround %arg0 ignore : f32 to i64
    %93 = llvm.intr.experimental.constrained.lrint %arg0 towardzero ignore : f32 to i64
    %94 = llvm.intr.experimental.constrained.llrint %arg0 towardzero ignore : f32 to i64
    return
  }
}
