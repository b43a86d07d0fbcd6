//! Inline PTX.

use mliri_interp::{Launch, Reason, Ub};

use super::{Ending, UNDEFINED, launch};

/// `$0` points to the buffer. The code has the registers `a` to `d`, `w`, `h`, `p` and `q`; `own`
/// points to the word of its thread, and `$1` to shared memory.
fn threads(count: u32, code: &str) -> Ending {
    let text = format!(
        r#"llvm.mlir.global external @shared() {{addr_space = 3 : i32}} : !llvm.array<0 x i8>
        llvm.func @main(%p: !llvm.ptr<1>) attributes {{nvvm.kernel}} {{
          %s = llvm.mlir.addressof @shared : !llvm.ptr<3>
          llvm.inline_asm has_side_effects "{{ .reg .b32 a, b, c, d; .reg .b64 w, own; .reg .b16 h; .reg .pred p, q; mov.u32 a, %tid.x; mul.wide.u32 w, a, 4; add.u64 own, $0, w; {code} }}", "l,r" %p, %s : (!llvm.ptr<1>, !llvm.ptr<3>) -> ()
          llvm.return
        }}"#
    );
    launch(
        &text,
        Launch::new([1; 3], [count, 1, 1]).with_shared_bytes(256),
    )
}

/// What each piece of code leaves in `a`.
#[track_caller]
fn assert_results(cases: &[(&str, i32)]) {
    for &(code, expected) in cases {
        assert_eq!(
            threads(1, &format!("{code}; st.global.b32 [own], a;")).map(|(words, _)| words[0]),
            Ok(expected),
            "{code}"
        );
    }
}

#[test]
fn integer_instructions() {
    assert_results(&[
        ("add.sat.s32 a, 0x7FFFFFFF, 1", i32::MAX),
        ("sub.u32 a, 1, 010", -7),
        ("mul.hi.s32 a, -2, 0x40000000", -1),
        ("mul.hi.u32 a, -2, 0x40000000", 0x3FFF_FFFF),
        ("mad.wide.s32 w, -1, 2, 1; mov.b64 {_, a}, w", -1),
        ("mul24.lo.s32 a, 0xFFFFFF, 3", -3),
        ("mul24.hi.u32 a, 0x1800000, 0x400", 0x2_0000),
        ("mad.hi.sat.s32 a, 0x40000000, 8, 0x7FFFFFFF", i32::MAX),
        ("mul.hi.u64 w, -1, -1; cvt.u32.u64 a, w", -2),
        ("sad.u32 a, 2, 9, 1", 8),
        ("sad.s32 a, -2, 9, 1", 12),
        ("div.s32 a, -7, 2", -3),
        ("rem.u32 a, 7, 0", UNDEFINED),
        ("min.u32 a, -1, 3", 3),
        ("max.relu.s32 a, -1, -3", 0),
        ("add.cc.u32 b, -1, 1; addc.u32 a, 5, 0", 6),
        ("sub.cc.u32 b, 0, 1; subc.u32 a, 5, 0", 4),
        ("dp4a.s32.u32 a, 0x01FF0000, 0x02800000, 1", -125),
    ]);
}

#[test]
fn instructions_on_bits() {
    assert_results(&[
        ("shl.b32 a, 1, 32", 0),
        ("shr.s32 a, -8, 99", -1),
        ("shf.l.wrap.b32 a, 0x80000000, 1, 33", 3),
        ("shf.r.clamp.b32 a, 1, 2, 40", 2),
        ("lop3.b32 a, 0xF0, 0xCC, 0xAA, 0x6A", 0x6A),
        ("bfe.s32 a, 0x1F0, 4, 5", -1),
        ("bfe.u32 a, -1, 30, 8", 3),
        ("bfi.b32 a, 0, 0xFFF, 4, 4", 0xF0F),
        ("bfind.s32 a, -9", 3),
        ("bfind.shiftamt.u32 a, 0", -1),
        ("bmsk.clamp.b32 a, 4, 3", 0x70),
        ("szext.wrap.s32 a, 0x80, 8", -128),
        ("popc.b64 a, -1", 64),
        ("brev.b32 b, 2; clz.b32 a, b", 1),
        ("and.b32 a, b, 0", 0),
    ]);
}

#[test]
fn float_instructions_and_conversions() {
    let bits = |value: f32| value.to_bits() as i32;
    assert_results(&[
        ("fma.rn.f32 a, 2.0, 0f40400000, -0.5", bits(5.5)),
        ("add.rp.f32 a, 1.0, 0f00000001", bits(1.0) + 1),
        ("max.NaN.f32 a, 0f7FC00000, 1.0", i32::MAX),
        ("copysign.f32 a, -1.0, 3.0", bits(-3.0)),
        ("ex2.approx.ftz.f32 a, 3.0", bits(8.0)),
        (
            "cvt.rn.f16x2.f32 b, 1.0, 2.0; add.f16x2 a, b, b",
            0x4000_4400,
        ),
        (
            "cvt.rn.satfinite.e4m3x2.f32 h, 1000.0, -1.0; cvt.rn.f16x2.e4m3x2 a, h",
            0x5F00_BC00,
        ),
        ("cvt.rzi.s32.f32 a, -2.7", -2),
        ("cvt.rmi.f32.f32 a, -2.5", bits(-3.0)),
        ("cvt.rn.f32.u32 a, -1", bits(4_294_967_296.0)),
        ("cvt.sat.s8.s32 a, -300", -128),
        ("cvt.rna.tf32.f32 a, 0f3F801000", 0x3F80_2000),
    ]);
}

#[test]
fn comparisons_predicates_and_labels() {
    assert_results(&[
        ("setp.lt.s32 p|q, -1, 0; selp.b32 a, 1, 2, q", 2),
        (
            "setp.ltu.f32 p, 0f7FC00000, 0.0; setp.lo.and.u32 q, 1, 2, !p; @q mov.b32 a, 7",
            0,
        ),
        ("set.ge.f32.s32 a, 3, 3", 0x3F80_0000),
        ("slct.b32.s32 a, 1, 2, -1", 2),
        ("testp.infinite.f32 p, 0f7F800000; @p mov.b32 a, 7", 7),
        (
            "again: add.s32 a, a, 1; setp.lt.s32 p, a, 5000; @p bra again",
            5000,
        ),
        (
            "{ .reg .b32 a, r<2>; mov.b32 r1, 5; mov.b32 a, r1; bra out; } mov.b32 a, 1; out: /* a */ add.s32 a, a, 2",
            2,
        ),
    ]);
}

#[test]
fn memory_instructions() {
    assert_results(&[
        ("ld.global.nc.v2.b32 {b, a}, [$0 + 8]", 3),
        ("st.shared.b8 [$1], 0x80; ld.shared.s8 a, [$1]", -128),
        (
            "atom.global.inc.u32 b, [$0+4], 9; atom.relaxed.gpu.cas.b32 c, [$0+4], 2, 6; ld.volatile.b32 a, [$0+4]",
            6,
        ),
        (
            "cp.async.ca.shared.global [$1], [$0+8], 8, 4; cp.async.wait_all; ld.shared.v2.b32 {b, c}, [$1]; sub.s32 a, b, c",
            2,
        ),
    ]);
}

#[test]
fn faults_have_passing_twins() {
    let copy = "cp.async.cg.shared.global [$1], [$0], 16; cp.async.commit_group; cp.async.wait_group #; ld.shared.b32 a, [$1];";
    let spin = "mbarrier.init.shared.b64 [$1], #; mbarrier.arrive.shared.b64 _, [$1]; \
                spin: mbarrier.try_wait.parity.shared.b64 p, [$1], 0; @!p bra spin;";
    let cases = [
        (
            "ld.global.v4.b32 {a, b, c, d}, [$0 + #];",
            "8",
            "16",
            Ub::Misaligned,
        ),
        ("ld.global.b32 a, [$0 + #];", "64", "60", Ub::OutOfBounds),
        (
            "setp.eq.b32 p, #, 0; @p mov.b32 a, 1;",
            "b",
            "a",
            Ub::PoisonUse,
        ),
        (copy, "1", "0", Ub::DataRace),
        (spin, "2", "1", Ub::Deadlock),
    ];
    for (code, bad, good, kind) in cases {
        assert_eq!(
            threads(1, &code.replace('#', bad)).unwrap_err().0,
            Reason::Undefined(kind),
            "{code}"
        );
        assert_eq!(threads(1, &code.replace('#', good)).err(), None);
    }
}

#[test]
fn lanes_exchange_values() {
    let code = "shfl.sync.bfly.b32 b, a, 1, 31, 15; setp.ne.u32 p, a, 2; vote.sync.ballot.b32 c, p, 15; \
                redux.sync.add.u32 d, a, 15; mad.lo.u32 b, c, 10, b; mad.lo.u32 b, d, 1000, b; st.b32 [own], b;";
    assert_eq!(threads(4, code).unwrap().0[..4], [6111, 6110, 6113, 6112]);
    let exchange = "st.b32 [own], 7; # ld.b32 b, [$0]; st.b32 [own + 8], b;";
    assert_eq!(
        threads(2, &exchange.replace('#', "")).unwrap_err().0,
        Reason::Undefined(Ub::DataRace)
    );
    assert_eq!(
        threads(2, &exchange.replace('#', "bar.sync 0;")).unwrap().0[..3],
        [7, 7, 7]
    );
}

#[test]
fn a_loop_that_waits_for_another_thread_lets_it_run() {
    let code = "setp.eq.u32 p, a, 1; @p st.release.gpu.b32 [$0], 5; \
                spin: ld.acquire.gpu.b32 b, [$0]; setp.eq.u32 q, b, 0; @q bra spin;";
    assert_eq!(threads(2, code).unwrap().0[0], 5);
}

#[test]
fn what_is_not_known_is_named_when_it_is_reached() {
    for name in ["tcgen05.shift.down", "add.odd.s32"] {
        let (reason, _, message) = threads(1, &format!("{name} a, a, a;")).unwrap_err();
        assert!(
            reason == Reason::Unsupported && message.contains(name),
            "{message}"
        );
        assert_eq!(
            threads(1, &format!("setp.ne.u32 p, a, 0; @p {name} a, a, a;")).err(),
            None
        );
    }
    assert_eq!(
        threads(1, "movl (%eax), %ebx").unwrap_err().0,
        Reason::Unsupported
    );
    assert_eq!(threads(1, "add.s32 a, 1;").unwrap_err().0, Reason::Invalid);
}

#[test]
fn nvvm_numbers_its_registers_from_its_results() {
    let text = r#"llvm.func @main(%p: !llvm.ptr) attributes {nvvm.kernel} {
      %five = llvm.mlir.constant(5 : i32) : i32
      %no = llvm.mlir.constant(false) : i1
      %v = nvvm.inline_ptx "mul.lo.u32 {$w0}, {$r0}, $1;" ro(%five : i32) -> i32
      llvm.store %v, %p : i32, !llvm.ptr
      nvvm.inline_ptx "st.b32 [$0], $1;" ro(%p, %five : !llvm.ptr, i32), predicate = %no
      llvm.return
    }"#;
    assert_eq!(launch(text, Launch::default()).unwrap().0[0], 25);
}

#[test]
fn a_lowered_kernel_has_the_sizes_that_its_module_states() {
    let text = r#"module attributes {"ttg.num-ctas" = 2 : i32, "ttg.num-warps" = 2 : i32, ttg.shared = 48 : i32} {
      llvm.func @main(%p: !llvm.ptr) attributes {nvvm.kernel, nvvm.reqntid = array<i32: 64>} {
        llvm.inline_asm has_side_effects "red.add.u32 [$0], %dynamic_smem_size;", "l" %p : (!llvm.ptr) -> ()
        llvm.return
      }
    }"#;
    assert_eq!(launch(text, Launch::default()).unwrap().0[0], 2 * 64 * 48);
}

#[test]
fn movmatrix_transposes_a_tile() {
    // Each entry is its row-major position, so lane 1 gets rows 2 and 3 of column 0.
    let code = "mad.lo.u32 b, a, 0x20002, 0x10000; movmatrix.sync.aligned.m8n8.trans.b16 c, b; \
        setp.lt.u32 p, a, 16; @p st.global.b32 [own], c;";
    let (words, _) = threads(32, code).unwrap();
    assert_eq!(
        [words[0], words[1], words[4]],
        [8 << 16, 24 << 16 | 16, 9 << 16 | 1]
    );
}

#[test]
fn a_state_holds_the_count_before_its_arrival() {
    let code = "mbarrier.init.shared.b64 [$1], 5; mbarrier.arrive.noComplete.shared.b64 _, [$1], 2; \
        mbarrier.arrive.noComplete.shared.b64 w, [$1], 1; mbarrier.pending_count.b64 a, w";
    assert_results(&[(code, 3)]);
}

#[test]
fn a_valid_mbarrier_is_initialised_again_with_a_warning() {
    let warnings = |between| {
        let init = |count| format!("mbarrier.init.shared.b64 [$1], {count};");
        threads(1, &format!("{} {between} {}", init(1), init(2)))
            .unwrap()
            .1
    };
    assert_eq!(
        [warnings(""), warnings("mbarrier.inval.shared.b64 [$1];")],
        [1, 0]
    );
}
