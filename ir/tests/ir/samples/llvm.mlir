// Every op of the LLVM dialect, with every optional part of its custom form.
!ptr = !llvm.ptr
!vi = vector<4xi32>
!vl = vector<4xi64>
!vf = vector<4xf32>
!vd = vector<4xf64>
!vp = vector<4x!llvm.ptr>
!mask = vector<4xi1>
!pair = !llvm.struct<"pair", (i32, array<2 x f32>)>
#file = #llvm.di_file<"a.c" in "/src">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = false, emissionKind = Full>
#scope = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "f", file = #file, subprogramFlags = "Definition|Optimized">
#variable = #llvm.di_local_variable<scope = #scope, name = "x">
#domain = #llvm.alias_scope_domain<id = distinct[2]<>>
#aliasing = #llvm.alias_scope<id = distinct[3]<>, domain = #domain>
module @all attributes {dlti.dl_spec = #dlti.dl_spec<i64 = dense<64> : vector<2xi64>, "dlti.endianness" = "little">} {
  llvm.comdat @groups {
    llvm.comdat_selector @one any
  }
  llvm.mlir.global private unnamed_addr constant @text("a\0A\00")
  llvm.mlir.global weak_odr hidden thread_local @counter(-1 : i32) comdat(@groups::@one) {alignment = 4, addr_space = 1 : i32} : i32
  llvm.mlir.global external @elsewhere() : !llvm.struct<packed (i8, i64)>
  llvm.mlir.global @table(dense<[[1, 2], [3, 4]]> : tensor<2x2xi16>) : !llvm.array<2 x array<2 x i16>>
  llvm.mlir.global @blob(dense<"0x0000803F00000040"> : tensor<2xf32>) : !llvm.array<2 x f32>
  llvm.mlir.global @stored(dense_resource<bytes> : tensor<2xi8>) : !llvm.array<2 x i8>
  llvm.mlir.global @few(sparse<[[1]], [7]> : tensor<3xi32>) : !llvm.array<3 x i32>
  llvm.mlir.global internal @pointer() : !ptr {
    %0 = llvm.mlir.addressof @text : !ptr
    llvm.return %0 : !ptr
  }
  llvm.mlir.alias private @other : !llvm.array<3 x i8> {
    %0 = llvm.mlir.addressof @text : !ptr
    llvm.return %0 : !ptr
  }
  llvm.mlir.ifunc external @chosen : !llvm.func<void ()>, !ptr @resolver
  llvm.mlir.global_ctors ctors = [@nothing], priorities = [1 : i32], data = [#llvm.zero]
  llvm.mlir.global_dtors dtors = [@nothing], priorities = [2 : i32], data = [@text]
  llvm.linker_options ["-lm"]
  llvm.module_flags [#llvm.mlir.module_flag<error, "wchar_size", 4 : i32>]
  llvm.func @printf(!ptr {llvm.noundef}, ...) -> (i32 {llvm.signext})
  llvm.func @personality(...) -> i32
  llvm.func internal local_unnamed_addr fastcc @nothing() vscale_range(1, 16) comdat(@groups::@one) attributes {no_inline} {
    llvm.unreachable
  }
  llvm.func @resolver() -> !ptr {
    %0 = llvm.dso_local_equivalent @nothing : !ptr
    llvm.return %0 : !ptr
  }

  llvm.func @control(%c: i1, %i: i32, %p: !ptr) -> i32 attributes {personality = @personality} {
    llvm.call fastcc tail @nothing() ["tag"(%i : i32), "empty"()] : () -> ()
    %0 = llvm.call @printf(%p, %i) vararg(!llvm.func<i32 (ptr, ...)>) : (!ptr {llvm.noundef}, i32) -> i32
    %1 = llvm.call %p(%i) {fastmathFlags = #llvm.fastmath<fast>} : !ptr, (i32) -> f32
    %2 = llvm.call_intrinsic "llvm.canonicalize"(%1) {fastmathFlags = #llvm.fastmath<nnan, nsz>} : (f32) -> f32
    %3 = llvm.inline_asm has_side_effects asm_dialect = intel "bswap $0", "=r,r" %i : (i32) -> i32
    llvm.cond_br %c weights([1, 2]), ^switch(%i : i32), ^indirect
  ^switch(%4: i32):
    llvm.switch %4 : i32, ^indirect [-1: ^switch(%0 : i32), 7: ^invoke]
  ^indirect:
    %5 = llvm.blockaddress <function = @control, tag = <id = 1>> : !ptr
    llvm.indirectbr %5 : !ptr, [^tagged, ^switch(%i : i32)]
  ^tagged:
    llvm.blocktag <id = 1>
    llvm.br ^done(%i : i32)
  ^invoke:
    %6 = llvm.invoke %p(%i) to ^done(%0 : i32) unwind ^pad : !ptr, (i32) -> i32
  ^pad:
    %7 = llvm.landingpad cleanup : !llvm.struct<(ptr, i32)>
    llvm.resume %7 : !llvm.struct<(ptr, i32)>
  ^done(%8: i32):
    llvm.return %8 : i32 loc(callsite("inner"("a.c":1:2) at fused["a.c":3:4 to :9, unknown]))
  }

  llvm.func @instructions(%c: i1, %i: i32, %f: f32, %p: !ptr, %v: !vi, %s: !pair) {
    llvm.add %i, %i overflow<nsw, nuw> : i32
    llvm.sub %i, %i overflow<nsw, nuw> : i32
    llvm.mul %i, %i overflow<nsw, nuw> : i32
    llvm.shl %i, %i overflow<nsw, nuw> : i32
    llvm.udiv exact %i, %i : i32
    llvm.sdiv exact %i, %i : i32
    llvm.lshr exact %i, %i : i32
    llvm.ashr exact %i, %i : i32
    llvm.and %v, %v : !vi
    llvm.xor %v, %v : !vi
    llvm.urem %v, %v : !vi
    llvm.srem %v, %v : !vi
    llvm.fadd %f, %f : f32
    llvm.fsub %f, %f : f32
    llvm.fmul %f, %f : f32
    llvm.fdiv %f, %f : f32
    llvm.frem %f, %f : f32
    llvm.or disjoint %i, %i : i32
    llvm.fneg %f : f32
    llvm.icmp "ule" %v, %v : !vi
    llvm.fcmp "_true" %f, %f : f32
    llvm.trunc %i overflow<nuw> : i32 to i7
    llvm.sext %i : i32 to i128
    llvm.zext nneg %v : !vi to !vl
    llvm.fptrunc %f : f32 to bf16
    llvm.fpext %f : f32 to f80
    llvm.fptosi %f : f32 to i32
    llvm.fptoui %f : f32 to i32
    llvm.sitofp %i : i32 to f16
    llvm.uitofp nneg %i : i32 to f128
    llvm.ptrtoint %p : !ptr to i64
    llvm.inttoptr %i dereferenceable<bytes = 4, mayBeNull = true> : i32 to !ptr
    llvm.addrspacecast %p : !ptr to !llvm.ptr<3>
    llvm.bitcast %v : !vi to i128
    llvm.mlir.constant(-170141183460469231731687303715884105728 : i128) : i128
    llvm.mlir.constant(0x7FC00001 : f32) : f32
    llvm.mlir.constant(1.1 : f80) : f80
    llvm.mlir.constant(dense<[true, false, true, true]> : !mask) : !mask
    llvm.mlir.constant([1.0 : f32, 2 : i8]) : !llvm.struct<(f32, i8)>
    llvm.mlir.undef : !pair
    llvm.mlir.poison : vector<[4]xf32>
    llvm.mlir.zero : !llvm.target<"spirv.Event">
    llvm.freeze %s : !pair
    llvm.select %c, %v, %v : i1, !vi
    llvm.extractelement %v[%i : i32] : !vi
    llvm.insertelement %i, %v[%i : i32] : !vi
    llvm.shufflevector %v, %v [7, -1] : !vi
    llvm.extractvalue %s[1, 0] : !pair
    llvm.insertvalue %f, %s[1, 1] : !pair
    llvm.alloca inalloca %i x !pair {alignment = 16} : (i32) -> !ptr
    llvm.getelementptr inbounds|nuw %p[%i, 1, -1] : (!ptr, i32) -> !ptr, !pair
    llvm.getelementptr nusw %p[%v] : (!ptr, !vi) -> !vp, i8
    llvm.load volatile %p atomic syncscope("agent") acquire invariant {alignment = 4, alias_scopes = [#aliasing]} : !ptr -> i32
    llvm.load %p invariant_group dereferenceable<bytes = 8> {nontemporal} : !ptr -> !ptr
    llvm.store volatile %i, %p atomic release invariant_group {alignment = 4} : i32, !ptr
    llvm.atomicrmw volatile _xor %p, %i syncscope("agent") seq_cst : !ptr, i32
    llvm.cmpxchg weak volatile %p, %i, %i acq_rel monotonic : !ptr, i32
    llvm.fence syncscope("agent") seq_cst
    llvm.va_arg %p : (!ptr) -> f64
    llvm.return
  }

  llvm.func @scalar_intrinsics(%i: i32, %l: i64, %f: f32, %p: !ptr) {
    llvm.intr.fabs(%f) : (f32) -> f32
    llvm.intr.sqrt(%f) : (f32) -> f32
    llvm.intr.ceil(%f) : (f32) -> f32
    llvm.intr.floor(%f) : (f32) -> f32
    llvm.intr.trunc(%f) : (f32) -> f32
    llvm.intr.rint(%f) : (f32) -> f32
    llvm.intr.nearbyint(%f) : (f32) -> f32
    llvm.intr.round(%f) : (f32) -> f32
    llvm.intr.roundeven(%f) : (f32) -> f32
    llvm.intr.exp(%f) : (f32) -> f32
    llvm.intr.exp2(%f) : (f32) -> f32
    llvm.intr.exp10(%f) : (f32) -> f32
    llvm.intr.log(%f) : (f32) -> f32
    llvm.intr.log2(%f) : (f32) -> f32
    llvm.intr.log10(%f) : (f32) -> f32
    llvm.intr.sin(%f) : (f32) -> f32
    llvm.intr.cos(%f) : (f32) -> f32
    llvm.intr.tan(%f) : (f32) -> f32
    llvm.intr.asin(%f) : (f32) -> f32
    llvm.intr.acos(%f) : (f32) -> f32
    llvm.intr.atan(%f) : (f32) -> f32
    llvm.intr.sinh(%f) : (f32) -> f32
    llvm.intr.cosh(%f) : (f32) -> f32
    llvm.intr.tanh(%f) : (f32) -> f32
    llvm.intr.atan2(%f, %f) : (f32, f32) -> f32
    llvm.intr.pow(%f, %f) : (f32, f32) -> f32
    llvm.intr.copysign(%f, %f) : (f32, f32) -> f32
    llvm.intr.maxnum(%f, %f) : (f32, f32) -> f32
    llvm.intr.minnum(%f, %f) : (f32, f32) -> f32
    llvm.intr.maximum(%f, %f) : (f32, f32) -> f32
    llvm.intr.minimum(%f, %f) : (f32, f32) -> f32
    llvm.intr.fma(%f, %f, %f) : (f32, f32, f32) -> f32
    llvm.intr.fmuladd(%f, %f, %f) : (f32, f32, f32) -> f32
    llvm.intr.powi(%f, %i) : (f32, i32) -> f32
    llvm.intr.ldexp(%f, %i) : (f32, i32) -> f32
    llvm.intr.lrint(%f) : (f32) -> i64
    llvm.intr.llrint(%f) : (f32) -> i64
    llvm.intr.lround(%f) : (f32) -> i64
    llvm.intr.llround(%f) : (f32) -> i64
    llvm.intr.bitreverse(%i) : (i32) -> i32
    llvm.intr.ctpop(%i) : (i32) -> i32
    llvm.intr.bswap(%i) : (i32) -> i32
    llvm.intr.smax(%i, %i) : (i32, i32) -> i32
    llvm.intr.smin(%i, %i) : (i32, i32) -> i32
    llvm.intr.umax(%i, %i) : (i32, i32) -> i32
    llvm.intr.umin(%i, %i) : (i32, i32) -> i32
    llvm.intr.sadd.sat(%i, %i) : (i32, i32) -> i32
    llvm.intr.uadd.sat(%i, %i) : (i32, i32) -> i32
    llvm.intr.ssub.sat(%i, %i) : (i32, i32) -> i32
    llvm.intr.usub.sat(%i, %i) : (i32, i32) -> i32
    llvm.intr.sshl.sat(%i, %i) : (i32, i32) -> i32
    llvm.intr.ushl.sat(%i, %i) : (i32, i32) -> i32
    llvm.intr.scmp(%i, %i) : (i32, i32) -> i32
    llvm.intr.ucmp(%i, %i) : (i32, i32) -> i32
    llvm.intr.fshl(%i, %i, %i) : (i32, i32, i32) -> i32
    llvm.intr.fshr(%i, %i, %i) : (i32, i32, i32) -> i32
    "llvm.intr.sadd.with.overflow"(%i, %i) : (i32, i32) -> !llvm.struct<(i32, i1)>
    "llvm.intr.uadd.with.overflow"(%i, %i) : (i32, i32) -> !llvm.struct<(i32, i1)>
    "llvm.intr.ssub.with.overflow"(%i, %i) : (i32, i32) -> !llvm.struct<(i32, i1)>
    "llvm.intr.usub.with.overflow"(%i, %i) : (i32, i32) -> !llvm.struct<(i32, i1)>
    "llvm.intr.smul.with.overflow"(%i, %i) : (i32, i32) -> !llvm.struct<(i32, i1)>
    "llvm.intr.umul.with.overflow"(%i, %i) : (i32, i32) -> !llvm.struct<(i32, i1)>
    "llvm.intr.ctlz"(%i) <{is_zero_poison = true}> : (i32) -> i32
    "llvm.intr.cttz"(%i) <{is_zero_poison = true}> : (i32) -> i32
    llvm.intr.launder.invariant.group %p : !ptr
    llvm.intr.strip.invariant.group %p : !ptr
    llvm.intr.ssa.copy %p : !ptr
    llvm.intr.experimental.constrained.sitofp %i upward strict : i32 to f32
    llvm.intr.experimental.constrained.uitofp %i upward strict : i32 to f32
    llvm.intr.experimental.constrained.fpext %f ignore : f32 to f64
    llvm.intr.experimental.constrained.fptrunc %f dynamic maytrap : f32 to f16
    llvm.intr.frexp(%f) : (f32) -> !llvm.struct<(f32, i32)>
    llvm.intr.sincos(%f) : (f32) -> !llvm.struct<(f32, f32)>
    "llvm.intr.is.fpclass"(%f) <{bit = 3 : i32}> : (f32) -> i1
    "llvm.intr.abs"(%i) <{is_int_min_poison = false}> : (i32) -> i32
    llvm.intr.ptrmask %p, %l : (!ptr, i64) -> !ptr
    llvm.intr.expect %i, %i : i32
    llvm.intr.expect.with.probability %i, %i, 0.5 : i32
    "llvm.intr.is.constant"(%i) : (i32) -> i1
    "llvm.intr.annotation"(%i, %p, %p, %i) : (i32, !ptr, !ptr, i32) -> i32
    "llvm.intr.ptr.annotation"(%p, %p, %p, %i, %p) : (!ptr, !ptr, !ptr, i32, !ptr) -> !ptr
    "llvm.intr.threadlocal.address"(%p) : (!ptr) -> !ptr
    llvm.intr.eh.typeid.for %p : (!ptr) -> i32
    llvm.return
  }

  llvm.func @effects(%c: i1, %b: i8, %i: i32, %p: !ptr) {
    "llvm.intr.memcpy"(%p, %p, %i) <{isVolatile = false}> : (!ptr, !ptr, i32) -> ()
    "llvm.intr.memmove"(%p, %p, %i) <{isVolatile = false}> : (!ptr, !ptr, i32) -> ()
    llvm.intr.lifetime.start %p : !ptr
    llvm.intr.lifetime.end %p : !ptr
    llvm.intr.stackrestore %p : !ptr
    llvm.intr.vastart %p : !ptr
    llvm.intr.vaend %p : !ptr
    llvm.intr.coro.resume %p : !ptr
    "llvm.intr.memcpy.inline"(%p, %p) <{isVolatile = true, len = 8}> : (!ptr, !ptr) -> ()
    "llvm.intr.memset"(%p, %b, %i) <{isVolatile = false}> : (!ptr, i8, i32) -> ()
    "llvm.intr.memset.inline"(%p, %b) <{isVolatile = false, len = 8}> : (!ptr, i8) -> ()
    "llvm.intr.prefetch"(%p) <{rw = 0 : i32, hint = 3 : i32, cache = 1 : i32}> : (!ptr) -> ()
    %start = llvm.intr.invariant.start 16, %p : !ptr
    llvm.intr.invariant.end %start, 16, %p : !ptr
    llvm.intr.stacksave : !ptr
    llvm.intr.vacopy %start to %p : !ptr, !ptr
    llvm.intr.assume %c ["align"(%p, %i : !ptr, i32)] : i1
    llvm.intr.trap
    llvm.intr.debugtrap
    llvm.intr.ubsantrap <{failureKind = 1 : i8}>
    "llvm.intr.var.annotation"(%p, %p, %p, %i, %p) : (!ptr, !ptr, !ptr, i32, !ptr) -> ()
    llvm.intr.experimental.noalias.scope.decl #aliasing
    llvm.intr.dbg.declare #variable = %p : !ptr
    llvm.intr.dbg.value #variable #llvm.di_expression<[DW_OP_plus_uconst(4), DW_OP_deref]> = %i : i32
    llvm.intr.dbg.label #llvm.di_label<scope = #scope, name = "again">
    %id = llvm.intr.coro.id %i, %p, %p, %p : (i32, !ptr, !ptr, !ptr) -> !llvm.token
    llvm.intr.coro.begin %id, %p : (!llvm.token, !ptr) -> !ptr
    llvm.intr.coro.free %id, %p : (!llvm.token, !ptr) -> !ptr
    llvm.intr.coro.size : i64
    llvm.intr.coro.align : i64
    %save = llvm.intr.coro.save %p : (!ptr) -> !llvm.token
    llvm.intr.coro.suspend %save, %c : i8
    %none = llvm.mlir.none : !llvm.token
    llvm.intr.coro.end %p, %c, %none : (!ptr, i1, !llvm.token) -> i1
    llvm.intr.coro.promise %p, %i, %c : (!ptr, i32, i1) -> !ptr
    llvm.return
  }

  llvm.func @vectors(%i: i32, %f: f32, %p: !ptr, %m: !mask, %v: !vi, %w: !vf, %ps: !vp, %half: vector<2xi32>) {
    "llvm.intr.vector.reduce.add"(%v) : (!vi) -> i32
    "llvm.intr.vector.reduce.mul"(%v) : (!vi) -> i32
    "llvm.intr.vector.reduce.and"(%v) : (!vi) -> i32
    "llvm.intr.vector.reduce.or"(%v) : (!vi) -> i32
    "llvm.intr.vector.reduce.xor"(%v) : (!vi) -> i32
    "llvm.intr.vector.reduce.smax"(%v) : (!vi) -> i32
    "llvm.intr.vector.reduce.smin"(%v) : (!vi) -> i32
    "llvm.intr.vector.reduce.umax"(%v) : (!vi) -> i32
    "llvm.intr.vector.reduce.umin"(%v) : (!vi) -> i32
    llvm.intr.vector.reduce.fmax(%w) : (!vf) -> f32
    llvm.intr.vector.reduce.fmin(%w) : (!vf) -> f32
    llvm.intr.vector.reduce.fmaximum(%w) : (!vf) -> f32
    llvm.intr.vector.reduce.fminimum(%w) : (!vf) -> f32
    "llvm.intr.vector.reduce.fadd"(%f, %w) : (f32, !vf) -> f32
    "llvm.intr.vector.reduce.fmul"(%f, %w) : (f32, !vf) -> f32
    "llvm.intr.vscale"() : () -> i64
    llvm.intr.stepvector : !vi
    llvm.intr.get.active.lane.mask %i, %i : i32, i32 to !mask
    llvm.intr.vector.extract %v[2] : vector<2xi32> from !vi
    llvm.intr.vector.insert %half, %v[2] : vector<2xi32> into !vi
    "llvm.intr.vector.interleave2"(%half, %half) : (vector<2xi32>, vector<2xi32>) -> !vi
    "llvm.intr.vector.deinterleave2"(%v) : (!vi) -> !llvm.struct<(vector<2xi32>, vector<2xi32>)>
    llvm.intr.masked.load %p, %m, %v {alignment = 4 : i32} : (!ptr, !mask, !vi) -> !vi
    llvm.intr.masked.store %v, %p, %m {alignment = 4 : i32} : !vi, !mask into !ptr
    llvm.intr.masked.gather %ps, %m {alignment = 4 : i32} : (!vp, !mask) -> !vi
    llvm.intr.masked.scatter %v, %ps, %m {alignment = 4 : i32} : !vi, !mask into !vp
    "llvm.intr.masked.expandload"(%p, %m, %v) : (!ptr, !mask, !vi) -> !vi
    "llvm.intr.masked.compressstore"(%v, %p, %m) : (!vi, !ptr, !mask) -> ()
    llvm.intr.matrix.column.major.load %p, <stride = %i> {isVolatile = false, rows = 2 : i32, columns = 2 : i32} : !vf from !ptr stride i32
    llvm.intr.matrix.column.major.store %w, %p, <stride = %i> {isVolatile = false, rows = 2 : i32, columns = 2 : i32} : !vf to !ptr stride i32
    llvm.intr.matrix.transpose %w {rows = 1 : i32, columns = 4 : i32} : !vf into !vf
    llvm.intr.matrix.multiply %w, %w {lhs_rows = 2 : i32, lhs_columns = 2 : i32, rhs_columns = 2 : i32} : (!vf, !vf) -> !vf
    llvm.return
  }

  llvm.func @predicated(%n: i32, %f: f32, %p: !ptr, %m: !mask, %v: !vi, %w: !vf, %ps: !vp) {
    "llvm.intr.vp.add"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.sub"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.mul"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.sdiv"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.udiv"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.srem"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.urem"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.shl"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.lshr"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.ashr"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.and"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.or"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.xor"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.smax"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.smin"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.umax"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.umin"(%v, %v, %m, %n) : (!vi, !vi, !mask, i32) -> !vi
    "llvm.intr.vp.fadd"(%w, %w, %m, %n) : (!vf, !vf, !mask, i32) -> !vf
    "llvm.intr.vp.fsub"(%w, %w, %m, %n) : (!vf, !vf, !mask, i32) -> !vf
    "llvm.intr.vp.fmul"(%w, %w, %m, %n) : (!vf, !vf, !mask, i32) -> !vf
    "llvm.intr.vp.fdiv"(%w, %w, %m, %n) : (!vf, !vf, !mask, i32) -> !vf
    "llvm.intr.vp.frem"(%w, %w, %m, %n) : (!vf, !vf, !mask, i32) -> !vf
    "llvm.intr.vp.fneg"(%w, %m, %n) : (!vf, !mask, i32) -> !vf
    "llvm.intr.vp.fma"(%w, %w, %w, %m, %n) : (!vf, !vf, !vf, !mask, i32) -> !vf
    "llvm.intr.vp.fmuladd"(%w, %w, %w, %m, %n) : (!vf, !vf, !vf, !mask, i32) -> !vf
    "llvm.intr.vp.select"(%m, %v, %v, %n) : (!mask, !vi, !vi, i32) -> !vi
    "llvm.intr.vp.merge"(%m, %v, %v, %n) : (!mask, !vi, !vi, i32) -> !vi
    "llvm.intr.vp.reduce.add"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.mul"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.and"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.or"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.xor"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.smax"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.smin"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.umax"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.umin"(%n, %v, %m, %n) : (i32, !vi, !mask, i32) -> i32
    "llvm.intr.vp.reduce.fadd"(%f, %w, %m, %n) : (f32, !vf, !mask, i32) -> f32
    "llvm.intr.vp.reduce.fmul"(%f, %w, %m, %n) : (f32, !vf, !mask, i32) -> f32
    "llvm.intr.vp.reduce.fmax"(%f, %w, %m, %n) : (f32, !vf, !mask, i32) -> f32
    "llvm.intr.vp.reduce.fmin"(%f, %w, %m, %n) : (f32, !vf, !mask, i32) -> f32
    "llvm.intr.vp.load"(%p, %m, %n) : (!ptr, !mask, i32) -> !vi
    "llvm.intr.vp.store"(%v, %p, %m, %n) : (!vi, !ptr, !mask, i32) -> ()
    "llvm.intr.experimental.vp.strided.load"(%p, %n, %m, %n) : (!ptr, i32, !mask, i32) -> !vi
    "llvm.intr.experimental.vp.strided.store"(%v, %p, %n, %m, %n) : (!vi, !ptr, i32, !mask, i32) -> ()
    "llvm.intr.vp.trunc"(%v, %m, %n) : (!vi, !mask, i32) -> vector<4xi8>
    "llvm.intr.vp.sext"(%v, %m, %n) : (!vi, !mask, i32) -> !vl
    "llvm.intr.vp.zext"(%v, %m, %n) : (!vi, !mask, i32) -> !vl
    "llvm.intr.vp.fptrunc"(%w, %m, %n) : (!vf, !mask, i32) -> vector<4xf16>
    "llvm.intr.vp.fpext"(%w, %m, %n) : (!vf, !mask, i32) -> !vd
    "llvm.intr.vp.fptosi"(%w, %m, %n) : (!vf, !mask, i32) -> !vi
    "llvm.intr.vp.fptoui"(%w, %m, %n) : (!vf, !mask, i32) -> !vi
    "llvm.intr.vp.sitofp"(%v, %m, %n) : (!vi, !mask, i32) -> !vf
    "llvm.intr.vp.uitofp"(%v, %m, %n) : (!vi, !mask, i32) -> !vf
    "llvm.intr.vp.ptrtoint"(%ps, %m, %n) : (!vp, !mask, i32) -> !vl
    "llvm.intr.vp.inttoptr"(%v, %m, %n) : (!vi, !mask, i32) -> !vp
    llvm.return
  }
}
{-# dialect_resources: {builtin: {bytes: "0x010000000102"}} #-}
