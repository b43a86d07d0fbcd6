; One of each construct of LLVM IR. It seeds the mutation test and the fuzzer.
source_filename = "sample.c"
target datalayout = "e-m:e-p270:32:32-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%pair = type { i32, ptr }
%"packed pair" = type <{ i8, %pair }>
%hidden = type opaque

$inline = comdat any

@text = private unnamed_addr constant [4 x i8] c"a\\\0A\00", align 1
@table = internal global [2 x %pair] [%pair { i32 1, ptr @text }, %pair zeroinitializer], section ".data"
@0 = thread_local(initialexec) global <2 x half> <half 0xH3C00, half poison>
@wide = global { x86_fp80, fp128, i128 } { x86_fp80 0xK3FFF8000000000000000, fp128 0xL00000000000000003FFF000000000000, i128 -1 }
@outside = external addrspace(3) global %hidden
@second = alias i8, getelementptr inbounds (i8, ptr @text, i64 1)
@labels = constant [1 x ptr] [ptr blockaddress(@jump, %landed)]
@chosen = ifunc void (), ptr @choose
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @inline, ptr null }]

declare i32 @printf(ptr noundef readonly captures(none), ...) #0
declare i32 @__gxx_personality_v0(...)

define linkonce_odr hidden void @inline() comdat {
  ret void
}

define internal ptr @choose() {
  ret ptr @inline
}

define fastcc range(i8 0, 9) i8 @numbers(i8 signext %a, float nofpclass(nan inf) %x, <4 x i8> %v) memory(none) {
  %sum = add nuw nsw i8 %a, u0x0F
  %half = lshr exact i8 %sum, 1
  %both = or disjoint i8 %half, -128
  %less = icmp samesign ult i8 %a, %both
  %wide = zext nneg i8 %a to i64
  %narrow = trunc nuw i64 %wide to i8
  %product = fmul nnan contract float %x, 2.500000e-01
  %double = fpext ninf float %product to double
  %odd = fcmp uno double %double, 0x7FF8000000000000
  %mixed = shufflevector <4 x i8> %v, <4 x i8> splat (i8 3), <2 x i32> <i32 7, i32 poison>
  %lane = extractelement <2 x i8> %mixed, i64 0
  %fixed = freeze i8 %lane
  %checked = call { i8, i1 } @llvm.sadd.with.overflow.i8(i8 %fixed, i8 %narrow)
  %value = extractvalue { i8, i1 } %checked, 0
  %count = tail call i8 @llvm.ctpop.i8(i8 %value), !range !0
  %result = select i1 %less, i8 %count, i8 0
  ret i8 %result
}

define i32 @memory(ptr noalias align 4 dereferenceable(16) initializes((0, 4)) %p, ptr captures(address, ret: provenance) %q) #1 {
entry:
  %slot = alloca %"packed pair", i32 2, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %slot)
  call void @llvm.experimental.noalias.scope.decl(metadata !4)
  store volatile i32 7, ptr %p, align 4, !tbaa !1, !alias.scope !4
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %slot, ptr %p, i64 4, i1 false)
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi nnan float [ 0.0, %entry ], [ %total, %loop ]
  %field = getelementptr inbounds nuw [2 x %pair], ptr @table, i64 0, i64 %i, i32 0
  %loaded = load i32, ptr %field, align 4, !noundef !{}, !noalias !4, !llvm.access.group !7
  %next = add i64 %i, 1
  switch i64 %next, label %loop [
    i64 2, label %done
  ], !llvm.loop !8

done:
  %old = atomicrmw volatile umax ptr %p, i32 %loaded syncscope("singlethread") acq_rel, align 4
  %swap = cmpxchg weak ptr %p, i32 %old, i32 0 seq_cst acquire, align 4
  fence release
  %last = load atomic i32, ptr %p monotonic, align 4
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 4) ]
  %same = call i32 asm "", "=r,0"(i32 %last)
  ret i32 %same
}

define void @jump(ptr %target) personality ptr @__gxx_personality_v0 {
  indirectbr ptr %target, [label %landed]

landed:
  %written = invoke i32 (ptr, ...) @printf(ptr @text, double 1.0) to label %"all is well" unwind label %pad

"all is well":
  %kept = phi i32 [ %written, %landed ]
  unreachable

pad:
  %thrown = landingpad { ptr, i32 } cleanup catch ptr null filter [1 x ptr] [ptr @text]
  resume { ptr, i32 } %thrown
}

attributes #0 = { nofree nounwind "frame-pointer"="all" }
attributes #1 = { mustprogress willreturn memory(read, argmem: readwrite) uwtable vscale_range(1,16) }

!0 = !{i8 0, i8 2, i8 4, i8 9}
!1 = !{!2, !2, i64 0}
!2 = !{!"int", !3, i64 0}
!3 = !{!"root"}
!4 = !{!5}
!5 = distinct !{!5, !6, !"scope"}
!6 = distinct !{!6}
!7 = distinct !{}
!8 = distinct !{!8, !9, !10}
!9 = !{!"llvm.loop.mustprogress"}
!10 = !{!"llvm.loop.parallel_accesses", !7}
