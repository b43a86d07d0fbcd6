// `custom.mlir`, as the same tool prints it in generic form.
#map = affine_map<() -> (0)>
#map1 = affine_map<(d0) -> (d0)>
"builtin.module"() ({
  "llvm.mlir.global"() <{addr_space = 0 : i32, global_type = i32, linkage = #llvm.linkage<external>, sym_name = "local", tls_mode = 4 : i64, unnamed_addr = 0 : i64, visibility_ = 0 : i64}> ({
  }) : () -> ()
  "llvm.mlir.global"() <{addr_space = 0 : i32, global_type = i32, linkage = #llvm.linkage<external>, sym_name = "dynamic", tls_mode = 1 : i64, unnamed_addr = 0 : i64, visibility_ = 0 : i64}> ({
  }) : () -> ()
  "llvm.func"() <{CConv = #llvm.cconv<ccc>, function_type = !llvm.func<void ()>, linkage = #llvm.linkage<external>, noreturn, sym_name = "stop", sym_visibility = "private", unnamed_addr = 0 : i64, visibility_ = 0 : i64}> ({
  }) : () -> ()
  "llvm.named_metadata"() <{metadata_name = "names", nodes = []}> : () -> ()
  "gpu.module"() <{sym_name = "kernels", sym_visibility = "nested"}> ({
    "gpu.func"() <{function_type = () -> (), kernel, sym_name = "kernel"}> ({
      "gpu.return"() : () -> ()
    }) : () -> ()
    "gpu.func"() <{function_type = () -> (), sym_name = "helper", sym_visibility = "private"}> ({
      "gpu.return"() : () -> ()
    }) : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (f32, f16, i32, i64, i1, index, !llvm.ptr, !llvm.ptr<3>, !llvm.ptr<7>, !llvm.ptr<1>, memref<4xf32>, vector<4xf32>, vector<4xi1>, vector<4x!llvm.ptr>, tensor<4xf32>, vector<f32>) -> (), sym_name = "f"}> ({
  ^bb0(%arg0: f32, %arg1: f16, %arg2: i32, %arg3: i64, %arg4: i1, %arg5: index, %arg6: !llvm.ptr, %arg7: !llvm.ptr<3>, %arg8: !llvm.ptr<7>, %arg9: !llvm.ptr<1>, %arg10: memref<4xf32>, %arg11: vector<4xf32>, %arg12: vector<4xi1>, %arg13: vector<4x!llvm.ptr>, %arg14: tensor<4xf32>, %arg15: vector<f32>):
    %0 = "llvm.mlir.none"() : () -> token
    %1 = "arith.addf"(%arg0, %arg0) <{fastmath = #arith.fastmath<nnan>, roundingmode = 1 : i32}> : (f32, f32) -> f32
    %2 = "arith.convertf"(%arg1) <{roundingmode = 3 : i32}> : (f16) -> bf16
    %3 = "arith.flush_denormals"(%arg0) <{fastmath = #arith.fastmath<none>}> : (f32) -> f32
    %4 = "arith.extui"(%arg2) <{nonNeg}> : (i32) -> i64
    %5 = "arith.uitofp"(%arg2) <{nonNeg}> : (i32) -> f32
    %6 = "arith.index_castui"(%arg2) <{nonNeg}> : (i32) -> index
    %7:2 = "arith.subui_extended"(%arg2, %arg2) : (i32, i32) -> (i32, i1)
    %8 = "arith.maximumnumf"(%arg0, %arg0) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %9 = "math.fma"(%arg0, %arg0, %arg0) <{fastmath = #arith.fastmath<none>, roundingmode = 2 : i32}> : (f32, f32, f32) -> f32
    %10 = "affine.load"(%arg10) <{alignment = 16 : i64, map = #map}> : (memref<4xf32>) -> f32
    %11 = "memref.load"(%arg10, %arg5) <{alignment = 16 : i64, invariant = true}> : (memref<4xf32>, index) -> f32
    %12 = "memref.alloca"() <{alignment = 64 : i64, operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<2xf32>
    %13 = "vector.load"(%arg10, %arg5) <{alignment = 16 : i64, nontemporal = true}> : (memref<4xf32>, index) -> vector<4xf32>
    %14 = "vector.multi_reduction"(%arg11, %arg0) <{fastmath = #arith.fastmath<none>, kind = #vector.kind<maximumnumf>, reduction_dims = array<i64: 0>}> : (vector<4xf32>, f32) -> f32
    %15:2 = "vector.scan"(%arg11, %arg15) <{inclusive = true, kind = #vector.kind<add>, reduction_dim = 0 : i64}> : (vector<4xf32>, vector<f32>) -> (vector<4xf32>, vector<f32>)
    %16 = "linalg.elementwise"(%arg14, %arg14) <{indexing_maps = [#map1, #map1], kind = #linalg.elementwise_kind<log1p>, operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg29: f32, %arg30: f32):
      %98 = "math.log1p"(%arg29) <{fastmath = #arith.fastmath<none>}> : (f32) -> f32
      "linalg.yield"(%98) : (f32) -> ()
    }) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    "scf.parallel"(%arg5, %arg5, %arg5) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>, unsignedCmp}> ({
    ^bb0(%arg28: index):
      "scf.reduce"() : () -> ()
    }) : (index, index, index) -> ()
    "gpu.barrier"() <{address_spaces = [#gpu.address_space<workgroup>], scope = #gpu.barrier_scope<workgroup>}> : () -> ()
    %17 = "gpu.ballot"(%arg4) : (i1) -> i32
    "gpu.launch"(%arg5, %arg5, %arg5, %arg5, %arg5, %arg5) <{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0>}> ({
    ^bb0(%arg16: index, %arg17: index, %arg18: index, %arg19: index, %arg20: index, %arg21: index, %arg22: index, %arg23: index, %arg24: index, %arg25: index, %arg26: index, %arg27: index):
      "gpu.terminator"() : () -> ()
    }) : (index, index, index, index, index, index) -> ()
    "gpu.launch_func"(%arg5, %arg5, %arg5, %arg5, %arg5, %arg5) <{kernel = @kernels::@kernel, operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0>}> : (index, index, index, index, index, index) -> ()
    %18 = "llvm.fptrunc"(%arg0) <{fastmathFlags = #llvm.fastmath<nnan>}> : (f32) -> f16
    %19 = "llvm.load"(%arg6) <{alignment = 4 : i64, nontemporal, ordering = 0 : i64}> : (!llvm.ptr) -> i32
    "llvm.inline_asm"() <{asm_dialect = 1 : i64, asm_string = "nop", constraints = "", convergent, has_side_effects, tail_call_kind = #llvm.tailcallkind<tail>}> : () -> ()
    %20 = "llvm.call"(%arg6) <{CConv = #llvm.cconv<ccc>, TailCallKind = #llvm.tailcallkind<none>, cold, fastmathFlags = #llvm.fastmath<none>, noreturn, op_bundle_sizes = array<i32>, operandSegmentSizes = array<i32: 1, 0>}> : (!llvm.ptr) -> f32
    %21 = "llvm.atomicrmw"(%arg6, %arg0) <{alignment = 4 : i64, bin_op = 21 : i64, ordering = 2 : i64}> : (!llvm.ptr, f32) -> f32
    %22 = "llvm.ptrtoaddr"(%arg6) : (!llvm.ptr) -> i64
    %23 = "llvm.mlir.metadata_as_value"() <{metadata = #llvm.md_string<"name">}> : () -> !llvm.metadata
    %24 = "llvm.intr.masked.load"(%arg6, %arg12, %arg11) <{nontemporal}> : (!llvm.ptr, vector<4xi1>, vector<4xf32>) -> vector<4xf32>
    "llvm.intr.masked.scatter"(%arg11, %arg13, %arg12) <{alignment = 4 : i64}> : (vector<4xf32>, vector<4x!llvm.ptr>, vector<4xi1>) -> ()
    "llvm.intr.fake.use"(%arg0, %arg2) : (f32, i32) -> ()
    %25 = "llvm.intr.arithmetic.fence"(%arg0) : (f32) -> f32
    %26 = "llvm.intr.modf"(%arg0) <{fastmathFlags = #llvm.fastmath<none>}> : (f32) -> !llvm.struct<(f32, f32)>
    %27 = "llvm.intr.vector.repeat"(%arg11) : (vector<4xf32>) -> vector<[4]xf32>
    %28 = "llvm.intr.matrix.transpose"(%arg11) <{columns = 2 : i32, rows = 2 : i32}> : (vector<4xf32>) -> vector<4xf32>
    %29 = "llvm.intr.matrix.column.major.load"(%arg6, %arg3) <{columns = 2 : i32, isVolatile = false, rows = 2 : i32}> : (!llvm.ptr, i64) -> vector<4xf32>
    "llvm.intr.ubsantrap"() <{failureKind = 2 : i8}> : () -> ()
    %30 = "llvm.intr.coro.alloc"(%0) : (token) -> i1
    %31 = "llvm.intr.coro.done"(%arg6) : (!llvm.ptr) -> i1
    %32 = "llvm.intr.coro.frame"() : () -> !llvm.ptr
    %33 = "llvm.intr.coro.noop"() : () -> !llvm.ptr
    "llvm.intr.coro.destroy"(%arg6) : (!llvm.ptr) -> ()
    "llvm.intr.coro.dead"(%arg6) : (!llvm.ptr) -> ()
    %34 = "nvvm.addf"(%arg0, %arg0) <{ftz = true, rnd = #nvvm.fp_rnd_mode<rz>, sat = #nvvm.sat_mode<sat>}> : (f32, f32) -> f32
    %35 = "nvvm.fma"(%arg0, %arg0, %arg0) <{ftz = false, oob = false, relu = false, rnd = #nvvm.fp_rnd_mode<rz>, sat = #nvvm.sat_mode<none>}> : (f32, f32, f32) -> f32
    %36 = "nvvm.divf"(%arg0, %arg0) <{approx = true, ftz = false, full = false, rnd = #nvvm.fp_rnd_mode<none>}> : (f32, f32) -> f32
    %37 = "nvvm.ex2"(%arg0) <{ftz = true}> : (f32) -> f32
    %38 = "nvvm.barrier.reduction"(%arg2, %arg2) <{aligned = false, reductionOp = #nvvm.reduction<popc>}> : (i32, i32) -> i32
    "nvvm.barrier"(%arg2, %arg2) <{aligned = true, operandSegmentSizes = array<i32: 1, 1>}> : (i32, i32) -> ()
    %39 = "nvvm.redux.sync"(%arg2, %arg2) <{abs = false, kind = #nvvm.reduction_kind<umax>, nan = false}> : (i32, i32) -> i32
    "nvvm.mbarrier.init"(%arg7, %arg2, %arg4) <{layout = 0 : i32}> : (!llvm.ptr<3>, i32, i1) -> ()
    "nvvm.mbarrier.arrive"(%arg8, %arg2) <{relaxed = true, scope = #nvvm.mem_scope<cluster>}> : (!llvm.ptr<7>, i32) -> ()
    "nvvm.mbarrier.arrive.expect_tx"(%arg7, %arg2, %arg4) <{relaxed = false, scope = #nvvm.mem_scope<cta>}> : (!llvm.ptr<3>, i32, i1) -> ()
    "nvvm.fence.sync_restrict"() <{order = #nvvm.mem_order<acquire>}> : () -> ()
    "nvvm.cp.async.bulk.global.shared.cta"(%arg9, %arg7, %arg2) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>}> : (!llvm.ptr<1>, !llvm.ptr<3>, i32) -> ()
    "nvvm.cp.async.bulk.tensor.reduce"(%arg6, %arg7, %arg2) <{mode = #nvvm.tma_store_mode<tile>, operandSegmentSizes = array<i32: 1, 1, 1, 0>, redKind = #nvvm.tma_redux_kind<add>}> : (!llvm.ptr, !llvm.ptr<3>, i32) -> ()
    %40 = "nvvm.ldmatrix"(%arg7) <{eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<row>, num = 1 : i32, shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>}> : (!llvm.ptr<3>) -> i32
    %41 = "nvgpu.rcp"(%arg11) <{approx = true, ftz = true, rounding = #nvvm.fp_rnd_mode<none>}> : (vector<4xf32>) -> vector<4xf32>
    %42 = "llvm.intr.clmul"(%arg2, %arg2) : (i32, i32) -> i32
    %43 = "llvm.intr.pdep"(%arg2, %arg2) : (i32, i32) -> i32
    %44 = "llvm.intr.pext"(%arg2, %arg2) : (i32, i32) -> i32
    %45 = "llvm.intr.smulh"(%arg2, %arg2) : (i32, i32) -> i32
    %46 = "llvm.intr.umulh"(%arg2, %arg2) : (i32, i32) -> i32
    %47 = "llvm.intr.maximumnum"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>}> : (f32, f32) -> f32
    %48 = "llvm.intr.vector.reduce.fmaximumnum"(%arg11) <{fastmathFlags = #llvm.fastmath<none>}> : (vector<4xf32>) -> f32
    %49 = "llvm.intr.vp.reduce.fmaximum"(%arg0, %arg11, %arg12, %arg2) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
    %50 = "llvm.intr.minimumnum"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>}> : (f32, f32) -> f32
    %51 = "llvm.intr.vector.reduce.fminimumnum"(%arg11) <{fastmathFlags = #llvm.fastmath<none>}> : (vector<4xf32>) -> f32
    %52 = "llvm.intr.vp.reduce.fminimum"(%arg0, %arg11, %arg12, %arg2) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
    %53 = "llvm.intr.experimental.constrained.sqrt"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %54 = "llvm.intr.experimental.constrained.rint"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %55 = "llvm.intr.experimental.constrained.nearbyint"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %56 = "llvm.intr.experimental.constrained.exp"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %57 = "llvm.intr.experimental.constrained.exp2"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %58 = "llvm.intr.experimental.constrained.log"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %59 = "llvm.intr.experimental.constrained.log2"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %60 = "llvm.intr.experimental.constrained.log10"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %61 = "llvm.intr.experimental.constrained.sin"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %62 = "llvm.intr.experimental.constrained.cos"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %63 = "llvm.intr.experimental.constrained.tan"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %64 = "llvm.intr.experimental.constrained.asin"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %65 = "llvm.intr.experimental.constrained.acos"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %66 = "llvm.intr.experimental.constrained.atan"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %67 = "llvm.intr.experimental.constrained.sinh"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %68 = "llvm.intr.experimental.constrained.cosh"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %69 = "llvm.intr.experimental.constrained.tanh"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 2 : i64}> : (f32) -> f32
    %70 = "llvm.intr.experimental.constrained.fadd"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 2 : i64, roundingmode = 3 : i64}> : (f32, f32) -> f32
    %71 = "llvm.intr.experimental.constrained.fsub"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 2 : i64, roundingmode = 3 : i64}> : (f32, f32) -> f32
    %72 = "llvm.intr.experimental.constrained.fmul"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 2 : i64, roundingmode = 3 : i64}> : (f32, f32) -> f32
    %73 = "llvm.intr.experimental.constrained.fdiv"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 2 : i64, roundingmode = 3 : i64}> : (f32, f32) -> f32
    %74 = "llvm.intr.experimental.constrained.frem"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 2 : i64, roundingmode = 3 : i64}> : (f32, f32) -> f32
    %75 = "llvm.intr.experimental.constrained.pow"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 2 : i64, roundingmode = 3 : i64}> : (f32, f32) -> f32
    %76 = "llvm.intr.experimental.constrained.atan2"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 2 : i64, roundingmode = 3 : i64}> : (f32, f32) -> f32
    %77 = "llvm.intr.experimental.constrained.fma"(%arg0, %arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 7 : i64}> : (f32, f32, f32) -> f32
    %78 = "llvm.intr.experimental.constrained.fmuladd"(%arg0, %arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 7 : i64}> : (f32, f32, f32) -> f32
    %79 = "llvm.intr.experimental.constrained.powi"(%arg0, %arg2) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 1 : i64}> : (f32, i32) -> f32
    %80 = "llvm.intr.experimental.constrained.ldexp"(%arg0, %arg2) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 1 : i64}> : (f32, i32) -> f32
    %81 = "llvm.intr.experimental.constrained.ceil"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 1 : i64}> : (f32) -> f32
    %82 = "llvm.intr.experimental.constrained.floor"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 1 : i64}> : (f32) -> f32
    %83 = "llvm.intr.experimental.constrained.round"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 1 : i64}> : (f32) -> f32
    %84 = "llvm.intr.experimental.constrained.roundeven"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 1 : i64}> : (f32) -> f32
    %85 = "llvm.intr.experimental.constrained.trunc"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 1 : i64}> : (f32) -> f32
    %86 = "llvm.intr.experimental.constrained.maxnum"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64}> : (f32, f32) -> f32
    %87 = "llvm.intr.experimental.constrained.minnum"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64}> : (f32, f32) -> f32
    %88 = "llvm.intr.experimental.constrained.maximum"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64}> : (f32, f32) -> f32
    %89 = "llvm.intr.experimental.constrained.minimum"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64}> : (f32, f32) -> f32
    %90 = "llvm.intr.experimental.constrained.fcmp"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, predicate = 1 : i64}> : (f32, f32) -> i1
    %91 = "llvm.intr.experimental.constrained.fcmps"(%arg0, %arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, predicate = 1 : i64}> : (f32, f32) -> i1
    %92 = "llvm.intr.experimental.constrained.fptosi"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64}> : (f32) -> i64
    %93 = "llvm.intr.experimental.constrained.fptoui"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64}> : (f32) -> i64
    %94 = "llvm.intr.experimental.constrained.lround"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64}> : (f32) -> i64
    %95 = "llvm.intr.experimental.constrained.llround"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64}> : (f32) -> i64
    %96 = "llvm.intr.experimental.constrained.lrint"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 0 : i64}> : (f32) -> i64
    %97 = "llvm.intr.experimental.constrained.llrint"(%arg0) <{fastmathFlags = #llvm.fastmath<none>, fpExceptionBehavior = 0 : i64, roundingmode = 0 : i64}> : (f32) -> i64
    "func.return"() : () -> ()
  }) : () -> ()
}) {gpu.container_module} : () -> ()
