//! DXSA: its spellings, and each rule at its boundary.

use mliri_ir::{dxsa, print};

use crate::{assert_near_misses, assert_same, read};

const SAMPLE: &str = r#"dxsa.module hull_shader 5 255 attributes {note} {
  dxsa.dcl_global_flags <refactoringAllowed|skipOptimization>
  dxsa.dcl_temps 4096
  dxsa.dcl_indexable_temp x<1>[4096], 1
  dxsa.dcl_thread_group <x = 4, y = 4, z = 64>
  dxsa.dcl_tgsm_raw g<0>, 32768
  dxsa.dcl_tgsm_structured g<1>, 4, 8192
  dxsa.dcl_resource_structured <id = 0, struct_byte_stride = 12, lbound = 7, ubound = -1, space = 2>
  dxsa.dcl_uav_raw <id = 0>, <flags = globallyCoherent|rasterizerOrdered>
  dxsa.dcl_uav_typed <id = 1, dim = texture3d>, <x = unorm, y = snorm, z = sint, w = float>
  dxsa.dcl_resource <id = 1>, <dim = texture2dms, sample_count = 127>, <x = uint, y = uint, z = uint, w = uint>
  dxsa.dcl_constant_buffer <id = 0, size = 0>, <dynamicIndexed>
  dxsa.dcl_immediate_constant_buffer [1.401298e-45, -2.0, 0.0, 3.5]
  dxsa.dcl_sampler <id = 0, mode = mono>
  dxsa.dcl_input_ps_siv linear v<2, <x, w>>, <position>
  dxsa.dcl_index_range vpc<0>, 1
  dxsa.dcl_hs_max_tessfactor 64.0
  dxsa.dcl_gs_instance_count 32
  dxsa.dcl_output_control_point_count 0
  dxsa.dcl_hs_join_phase_instance_count 4294967295
  dxsa.dcl_max_output_vertex_count 1024
  dxsa.dcl_input_primitive patch32
  dxsa.emit_stream 3
  dxsa.mad_sat precise <y> r<0, <y, x>>, -|r<nonuniform, <w>, 1>|, l(-1), cb<[0, 2 : i64 + r<1, <z>>], min16f>
  dxsa.dmov r<0>, d(1, 0x8000000000000000) {note} loc("a")
  dxsa.sample_cl_s r<0>, r<1>, t<0>, s<0>, <l(0), r<2>>, <u = -8, v = 7, w = 0>
  dxsa.sync <uav_group|tgsm|threads>
  dxsa.unknown <tokens = [0xFFFFFFFF]>
  dxsa.instruction "nop"
  %0 = dxsa.index.imm <{imm = 4 : i32}>
  %1 = dxsa.operand %0 {one = 1 : i32, num_components = 4 : i32, type = 0 : i32}
  dxsa.instruction "switch" %1
}"#;

#[test]
fn survives_printing() {
    assert_same(SAMPLE, &print(&read(SAMPLE)));
}

#[test]
fn older_spellings_mean_the_same() {
    assert_same(SAMPLE, &SAMPLE.replace("dxsa.", "dxbc."));
    assert_same(
        "dxsa.dcl_input v<2, <x, w>>",
        "dxsa.dcl_input <type = input, components = 4, mask = <w, x>, index = [2]>",
    );
}

#[test]
fn the_token_form_describes_the_same_operands() {
    let module = read(
        r#"dxsa.iadd null, -cb<[3, 2 + r<3, <y, y, y, y>>], <w, z, y, x>>, l(8)
        %0 = dxsa.operand {num_components = 0 : i32, type = 13 : i32}
        %1 = dxsa.index.imm {imm = 3 : i32}
        %2 = dxsa.operand %1 {swizzle = dense<1> : vector<4xi32>, type = 0 : i32}
        %3 = dxsa.index.rel.imm %2 {imm = 2 : i32, op = "add"}
        %4 = dxsa.operand %1, %3 {swizzle = dense<[3, 2, 1, 0]> : vector<4xi32>, modifier = 1 : i32, type = 8 : i32}
        %5 = dxsa.operand.imm {imm = dense<8> : vector<1xi32>}
        dxsa.instruction "iadd" %0, %4, %5"#,
    );
    let of = |name| dxsa::operands(module.ops().find(|op| op.name() == name).unwrap()).unwrap();
    assert_eq!(of("dxsa.iadd"), of("dxsa.instruction"));
}

#[test]
fn each_rule_names_its_limit_and_the_value() {
    let deep = format!("{}0{}", "r<".repeat(9), ">".repeat(9));
    assert_near_misses(
        SAMPLE,
        &[
            ("hull_shader", "ray_shader", "expected the stage"),
            ("5 255", "5 256", "[0, 255], but is 256"),
            ("temps 4096", "temps 4097", "at most 4096, but is 4097"),
            ("temps 4096", "temps -1", "positive, but is -1"),
            ("[4096], 1", "[4097], 1", "at most 4096, but is 4097"),
            ("[4096], 1", "[4096], 0", "[1, 4], but is 0"),
            ("z = 64", "z = 65", "at most 64, but is 65"),
            ("x = 4,", "x = 5,", "at most 1024, but is 1280"),
            ("32768", "32772", "at most 32768, but is 32772"),
            ("32768", "32766", "multiple of 4, but is 32766"),
            ("4, 8192", "4, 8193", "at most 8192, but is 8193"),
            ("4, 8192", "6, 8192", "multiple of 4, but is 6"),
            ("4, 8192", "8, 8192", "at most 32768, but is 65536"),
            ("stride = 12", "stride = 13", "multiple of 4, but is 13"),
            (
                "ubound = -1",
                "ubound = 6",
                "lbound <= ubound, compared unsigned, but has 7 and 6",
            ),
            (
                "rasterizerOrdered",
                "hasOrderPreservingCounter",
                "only for structured",
            ),
            ("texture3d", "texturecubearray", "but is texturecubearray"),
            ("count = 127", "count = 128", "[0, 127], but is 128"),
            ("texture2dms", "texture2d", "is not multisampled"),
            (", sample_count = 127", "", "needs a sample_count"),
            ("vpc<0>", "vicp<0>", "but is 'vicp'"),
            ("64.0", "64.00001", "[1.0, 64.0], but is 64.00001"),
            ("count 32", "count 33", "at most 32, but is 33"),
            ("point_count 0", "point_count -1", "[0, 32], but is -1"),
            ("4294967295", "0", "must not be zero"),
            ("count 1024", "count 1025", "at most 1024, but is 1025"),
            ("stream 3", "stream 4", "[0, 3], but is 4"),
            ("<y, x>>", "<y, y>>", "duplicate component"),
            ("<w>, 1", "<w, x>, 1", "1 or 4 components, not 2"),
            ("<w>, 1", "0, 1", "duplicate index"),
            ("r<0, <y, x>>", "r<0, nonuniform>", "cannot be nonuniform"),
            ("l(-1)", "l(-2147483649)", "does not fit in 32 bits"),
            ("l(-1)", "|l(1)|", "no modifier"),
            ("d(1, ", "d(", "2 elements, not 1"),
            ("r<1, <z>>", &deep, "limit of 6"),
            ("u = -8", "u = -9", "[-8, 7], but is -9"),
            ("|tgsm", "|uav_global", "mutually exclusive"),
            ("[0xFFFFFFFF]", "[]", "not be empty"),
        ],
    );
}
