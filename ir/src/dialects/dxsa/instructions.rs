//! The instructions, by their destinations and sources, and the token form.

use super::verify;
use crate::syntax::{Row, row};

const PLAIN: &str = "{..register_list}";
const PRECISE: &str = "{..register_list, precise?: i32}";
const TEXTURE: &str = "{..register_list, precise?: i32, u?: i32, v?: i32, w?: i32}";

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row(
        "dxsa.mov dxsa.mov_sat dxsa.dmov dxsa.dmov_sat dxsa.exp dxsa.exp_sat dxsa.log dxsa.log_sat dxsa.frc \
         dxsa.frc_sat dxsa.rcp dxsa.rcp_sat dxsa.rsq dxsa.rsq_sat dxsa.sqrt dxsa.sqrt_sat dxsa.round_ne \
         dxsa.round_ne_sat dxsa.round_ni dxsa.round_ni_sat dxsa.round_pi dxsa.round_pi_sat dxsa.round_z \
         dxsa.round_z_sat dxsa.drcp dxsa.drcp_sat dxsa.ineg dxsa.not dxsa.bfrev dxsa.countbits dxsa.firstbit_hi \
         dxsa.firstbit_lo dxsa.firstbit_shi dxsa.ftoi dxsa.ftou dxsa.itof dxsa.utof dxsa.f16tof32 dxsa.f32tof16 \
         dxsa.dtof dxsa.dtoi dxsa.dtou dxsa.ftod dxsa.itod dxsa.utod dxsa.bufinfo dxsa.sampleinfo \
         dxsa.sampleinfo_uint dxsa.eval_centroid dxsa.check_access_fully_mapped dxsa.deriv_rtx dxsa.deriv_rtx_sat \
         dxsa.deriv_rtx_coarse dxsa.deriv_rtx_coarse_sat dxsa.deriv_rtx_fine dxsa.deriv_rtx_fine_sat dxsa.deriv_rty \
         dxsa.deriv_rty_sat dxsa.deriv_rty_coarse dxsa.deriv_rty_coarse_sat dxsa.deriv_rty_fine \
         dxsa.deriv_rty_fine_sat",
        PRECISE,
        "@precise @registers(d,s) @attrs",
    ),
    row(
        "dxsa.add dxsa.add_sat dxsa.mul dxsa.mul_sat dxsa.div dxsa.div_sat dxsa.min dxsa.min_sat dxsa.max \
         dxsa.max_sat dxsa.dp2 dxsa.dp2_sat dxsa.dp3 dxsa.dp3_sat dxsa.dp4 dxsa.dp4_sat dxsa.dadd dxsa.dadd_sat \
         dxsa.dmul dxsa.dmul_sat dxsa.ddiv dxsa.ddiv_sat dxsa.dmin dxsa.dmin_sat dxsa.dmax dxsa.dmax_sat dxsa.eq \
         dxsa.ne dxsa.lt dxsa.ge dxsa.deq dxsa.dne dxsa.dlt dxsa.dge dxsa.ieq dxsa.ine dxsa.ilt dxsa.ige dxsa.ult \
         dxsa.uge dxsa.iadd dxsa.imin dxsa.imax dxsa.umin dxsa.umax dxsa.and dxsa.or dxsa.xor dxsa.ishl dxsa.ishr \
         dxsa.ushr dxsa.resinfo dxsa.resinfo_uint dxsa.resinfo_rcpFloat dxsa.samplepos dxsa.eval_sample_index \
         dxsa.eval_snapped",
        PRECISE,
        "@precise @registers(d,s,s) @attrs",
    ),
    row(
        "dxsa.mad dxsa.mad_sat dxsa.dfma dxsa.dfma_sat dxsa.movc dxsa.movc_sat dxsa.dmovc dxsa.dmovc_sat dxsa.imad \
         dxsa.umad dxsa.msad dxsa.ubfe dxsa.ibfe dxsa.lod",
        PRECISE,
        "@precise @registers(d,s,s,s) @attrs",
    ),
    row(
        "dxsa.sincos dxsa.sincos_sat",
        PRECISE,
        "@precise @registers(d,d,s) @attrs",
    ),
    row(
        "dxsa.imul dxsa.umul dxsa.udiv dxsa.uaddc dxsa.usubb",
        PRECISE,
        "@precise @registers(d,d,s,s) @attrs",
    ),
    row(
        "dxsa.swapc",
        PRECISE,
        "@precise @registers(d,d,s,s,s) @attrs",
    ),
    row(
        "dxsa.else dxsa.endif dxsa.loop dxsa.endloop dxsa.break dxsa.continue dxsa.default dxsa.endswitch dxsa.ret \
         dxsa.nop dxsa.abort dxsa.debug_break dxsa.emit dxsa.cut dxsa.emit_then_cut dxsa.hs_decls \
         dxsa.hs_control_point_phase dxsa.hs_fork_phase dxsa.hs_join_phase",
        "",
        "@attrs",
    ),
    row(
        "dxsa.switch dxsa.case dxsa.call dxsa.if_z dxsa.if_nz dxsa.breakc_z dxsa.breakc_nz dxsa.continuec_z \
         dxsa.continuec_nz dxsa.retc_z dxsa.retc_nz dxsa.discard_z dxsa.discard_nz",
        PLAIN,
        "@registers(s) @attrs",
    ),
    row(
        "dxsa.callc_z dxsa.callc_nz",
        PLAIN,
        "@registers(s,s) @attrs",
    ),
    row("dxsa.label", PLAIN, "@registers(d) @attrs"),
    row(
        "dxsa.emit_stream dxsa.cut_stream dxsa.emit_then_cut_stream",
        "{stream: i32}",
        "#stream @attrs",
    )
    .verify(&[verify::stream]),
    row("dxsa.sync", "{flags?: sync_flags}", "(? #flags )? @attrs").verify(&[verify::sync]),
    row(
        "dxsa.unknown",
        "{tokens: array<i32>}",
        "< tokens = @words(tokens) > @attrs",
    )
    .verify(&[verify::unknown]),
    row(
        "dxsa.ld_raw dxsa.store_raw dxsa.ld_uav_typed dxsa.store_uav_typed dxsa.atomic_and dxsa.atomic_or \
         dxsa.atomic_xor dxsa.atomic_iadd dxsa.atomic_imin dxsa.atomic_imax dxsa.atomic_umin dxsa.atomic_umax",
        PLAIN,
        "@registers(d,s,s) @attrs",
    ),
    row(
        "dxsa.ld_structured dxsa.store_structured dxsa.atomic_cmp_store",
        PLAIN,
        "@registers(d,s,s,s) @attrs",
    ),
    row(
        "dxsa.imm_atomic_and dxsa.imm_atomic_or dxsa.imm_atomic_xor dxsa.imm_atomic_iadd dxsa.imm_atomic_imin \
         dxsa.imm_atomic_imax dxsa.imm_atomic_umin dxsa.imm_atomic_umax dxsa.imm_atomic_exch",
        PLAIN,
        "@registers(d,d,s,s) @attrs",
    ),
    row(
        "dxsa.imm_atomic_cmp_exch",
        PLAIN,
        "@registers(d,d,s,s,s) @attrs",
    ),
    row(
        "dxsa.imm_atomic_alloc dxsa.imm_atomic_consume",
        PLAIN,
        "@registers(d,s) @attrs",
    ),
    row(
        "dxsa.ld_raw_s dxsa.ld_uav_typed_s",
        PLAIN,
        "@registers(d,s,s,d) @attrs",
    ),
    row(
        "dxsa.ld_structured_s",
        PLAIN,
        "@registers(d,s,s,s,d) @attrs",
    ),
    row("dxsa.ld", TEXTURE, "@registers(d,s,s) @offsets @attrs").verify(&[verify::texel_offsets]),
    row("dxsa.ld_s", TEXTURE, "@registers(d,s,s,d) @offsets @attrs")
        .verify(&[verify::texel_offsets]),
    row(
        "dxsa.ld2dms",
        TEXTURE,
        "@registers(d,s,s,s) @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.ld2dms_s",
        TEXTURE,
        "@registers(d,s,s,s,d) @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.sample dxsa.gather4",
        TEXTURE,
        "@precise @registers(d,s,s,s) @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.gather4_s",
        TEXTURE,
        "@precise @registers(d,s,s,s,d) @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.sample_b dxsa.sample_l dxsa.sample_c dxsa.sample_c_lz dxsa.gather4_c",
        TEXTURE,
        "@precise @registers(d,s,s,s,s) @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.sample_l_cl_s dxsa.sample_c_lz_s dxsa.gather4_c_s",
        TEXTURE,
        "@precise @registers(d,s,s,s,s,d) @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.sample_d",
        TEXTURE,
        "@precise @registers(d,s,s,s,s,s) @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.sample_cl_s",
        TEXTURE,
        "@precise @registers(d,s,s,s) , < @registers(s,d) > @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.sample_b_cl_s dxsa.sample_c_cl_s",
        TEXTURE,
        "@precise @registers(d,s,s,s,s) , < @registers(s,d) > @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.sample_d_cl_s",
        TEXTURE,
        "@precise @registers(d,s,s,s,s,s) , < @registers(s,d) > @offsets @attrs",
    )
    .verify(&[verify::texel_offsets]),
    row(
        "dxsa.gather4_po",
        PRECISE,
        "@precise @registers(d,s,s,s,s) @attrs",
    ),
    row(
        "dxsa.gather4_po_s",
        PRECISE,
        "@precise @registers(d,s,s,s,s,d) @attrs",
    ),
    row(
        "dxsa.gather4_po_c",
        PRECISE,
        "@precise @registers(d,s,s,s,s,s) @attrs",
    ),
    row(
        "dxsa.gather4_po_c_s",
        PRECISE,
        "@precise @registers(d,s,s,s,s,s,d) @attrs",
    ),
    // The token form.
    row(
        "dxsa.index.imm",
        "{imm: integer} -> (res: !dxsa.index)",
        "@properties @attrs",
    ),
    row(
        "dxsa.index.rel",
        "(register: !dxsa.operand) -> (res: !dxsa.index)",
        "%register @properties @attrs",
    ),
    row(
        "dxsa.index.rel.imm",
        "(register: !dxsa.operand) {imm: integer, op?: string} -> (res: !dxsa.index)",
        "%register @properties @attrs",
    ),
    row(
        "dxsa.operand",
        "(indices*: !dxsa.index) {type: i32, num_components?: i32, mask?: i32, one?: i32, swizzle?: elements, \
         modifier?: i32, min_precision?: any, non_uniform?: any} -> (res: !dxsa.operand)",
        "@tokens(indices) @properties @attrs",
    ),
    row(
        "dxsa.operand.imm",
        "{imm: elements} -> (res: !dxsa.operand)",
        "@properties @attrs",
    ),
    row(
        "dxsa.instruction",
        "(arguments*: !dxsa.operand) {mnemonic: string}",
        "#mnemonic @tokens(arguments) @properties @attrs",
    ),
];
