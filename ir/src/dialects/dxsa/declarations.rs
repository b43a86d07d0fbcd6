//! The module and its declarations.

use super::verify::{self, positive, within};
use crate::dialects::builtin::takes_no_arguments;
use crate::syntax::{Row, row};

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row(
        "dxsa.module",
        "{stage?: stage, major?: i32, minor?: i32} &body:1 isolated no_terminator",
        "(? ?attributes | ?{ | #stage #major #minor )! @attributes &body @attrs",
    )
    .verify(&[takes_no_arguments, verify::module]),
    row("dxsa.dcl_global_flags", "{flags: global_flags}", "#flags @attrs"),
    row("dxsa.dcl_temps", "{count: i32}", "#count @attrs").verify(&[|op| positive(op, "count", "count", 4096)]),
    row(
        "dxsa.dcl_indexable_temp",
        "{id: i32, size: i32, components: i32 := 4}",
        "x < #id > [ #size ] (? , #components )? @attrs",
    )
    .verify(&[verify::indexable_temp]),
    row("dxsa.dcl_thread_group", "{x: i32, y: i32, z: i32}", "< x = #x , y = #y , z = #z > @attrs")
        .verify(&[verify::thread_group]),
    row("dxsa.dcl_tgsm_raw", "{..register_list, bytes: i32}", "@declared , #bytes @attrs")
        .verify(&[verify::raw_shared]),
    row(
        "dxsa.dcl_tgsm_structured",
        "{..register_list, struct_byte_stride: i32, count: i32}",
        "@declared , #struct_byte_stride , #count @attrs",
    )
    .verify(&[verify::structured_shared]),
    row("dxsa.dcl_resource_raw", "{..range}", "< id = #id @bounds > @attrs").verify(&[verify::bounds]),
    row("dxsa.dcl_uav_raw", "{..range, flags?: uav_flags}", "< id = #id @bounds > @flags @attrs")
        .verify(&[verify::no_counter, verify::bounds]),
    row(
        "dxsa.dcl_resource_structured",
        "{..range, struct_byte_stride: i32}",
        "< id = #id , struct_byte_stride = #struct_byte_stride @bounds > @attrs",
    )
    .verify(&[verify::stride, verify::bounds]),
    row(
        "dxsa.dcl_uav_structured",
        "{..range, struct_byte_stride: i32, flags?: uav_flags}",
        "< id = #id , struct_byte_stride = #struct_byte_stride @bounds > @flags @attrs",
    )
    .verify(&[verify::stride, verify::bounds]),
    row(
        "dxsa.dcl_resource",
        "{..range, dim: dimension, sample_count?: i32, ..component_types}",
        "< id = #id @bounds > , < dim = #dim (? , sample_count = #sample_count )? > , @components @attrs",
    )
    .verify(&[verify::sample_count, verify::bounds]),
    row(
        "dxsa.dcl_uav_typed",
        "{..range, dim: dimension, ..component_types, flags?: uav_flags}",
        "< id = #id , dim = #dim @bounds > , @components @flags @attrs",
    )
    .verify(&[verify::uav_dimension, verify::no_counter, verify::bounds]),
    row(
        "dxsa.dcl_constant_buffer",
        "{..range, size: i32, access: access_pattern}",
        "< id = #id , size = #size @bounds > , #access @attrs",
    )
    .verify(&[verify::bounds]),
    row("dxsa.dcl_immediate_constant_buffer", "{values: array<f32>}", "@floats(values) @attrs"),
    row("dxsa.dcl_sampler", "{..range, mode: sampler_mode}", "< id = #id , mode = #mode @bounds > @attrs")
        .verify(&[verify::bounds]),
    row("dxsa.dcl_input dxsa.dcl_output", "{..register_list}", "@declared @attrs"),
    row("dxsa.dcl_input_ps", "{..register_list, mode: interpolation}", "#mode @declared @attrs"),
    row(
        "dxsa.dcl_input_sgv dxsa.dcl_input_siv dxsa.dcl_input_ps_sgv dxsa.dcl_output_sgv dxsa.dcl_output_siv",
        "{..register_list, value: system_value}",
        "@declared , #value @attrs",
    ),
    row(
        "dxsa.dcl_input_ps_siv",
        "{..register_list, mode: interpolation, value: system_value}",
        "#mode @declared , #value @attrs",
    ),
    row("dxsa.dcl_index_range", "{..register_list, count: i32}", "@declared , #count @attrs")
        .verify(&[verify::index_range]),
    row("dxsa.dcl_hs_max_tessfactor", "{factor: f32}", "#factor @attrs").verify(&[verify::tessellation_factor]),
    row("dxsa.dcl_input_control_point_count dxsa.dcl_gs_instance_count", "{count: i32}", "#count @attrs")
        .verify(&[|op| positive(op, "count", "count", 32)]),
    row("dxsa.dcl_output_control_point_count", "{count: i32}", "#count @attrs")
        .verify(&[|op| within(op, "count", "count", 0..=32)]),
    row(
        "dxsa.dcl_hs_fork_phase_instance_count dxsa.dcl_hs_join_phase_instance_count",
        "{count: ui32}",
        "#count @attrs",
    )
    .verify(&[verify::instance_count]),
    row("dxsa.dcl_max_output_vertex_count", "{count: i32}", "#count @attrs")
        .verify(&[|op| positive(op, "count", "count", 1024)]),
    row("dxsa.dcl_stream", "{stream: i32}", "#stream @attrs").verify(&[verify::stream]),
    row("dxsa.dcl_input_primitive", "{primitive: primitive}", "#primitive @attrs"),
    row("dxsa.dcl_output_topology", "{topology: topology}", "#topology @attrs"),
    row("dxsa.dcl_tessellator_domain", "{domain: domain}", "#domain @attrs"),
    row("dxsa.dcl_tessellator_partitioning", "{partitioning: partitioning}", "#partitioning @attrs"),
    row("dxsa.dcl_tessellator_output_primitive", "{primitive: output_primitive}", "#primitive @attrs"),
];
