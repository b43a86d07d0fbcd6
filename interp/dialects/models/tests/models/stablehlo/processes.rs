use mliri_interp::{Reason, Ub};

use super::{combine, main, outcomes, with_symbols};
use crate::support::{assert_breaks_rule, assert_returns, assert_stops, run};

/// Runs `%y = op` on 2 replicas of 2 partitions, and joins the four results. `%x` holds 1, 2, 3 or
/// 4 in the order of the flattened ids, and then ten times that.
fn on_grid(op: &str, length: u32) -> String {
    let ty = format!("T<{length}xi8>");
    let four = |ty: &str| [ty; 4].join(", ");
    let function = format!(
        "func.func @f(%x: T<2xi8>) -> {ty} {{\n%y = {op} : (T<2xi8>) -> {ty}\nreturn %y : {ty} }}"
    );
    let body = format!(
        "%a = [1, 10] : T<2xi8>\n%b = [2, 20] : T<2xi8>\n%c = [3, 30] : T<2xi8>\n%d = [4, 40] : T<2xi8>
         %y:4 = \"interpreter.run_parallel\"(%a, %b, %c, %d) {{programs = [[@f, @f], [@f, @f]]}} : ({}) -> ({})
         %r = stablehlo.concatenate %y#0, %y#1, %y#2, %y#3, dim = 0 : ({}) -> T<?xi8>",
        four("T<2xi8>"),
        four(&ty),
        four(&ty)
    );
    with_symbols(&function, "T<?xi8>", &body)
}

const CHANNEL: &str = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>";
const BOTH: &str = "replica_groups = dense<[[0, 1]]> : T<1x2xi64>";

fn all_reduce(attributes: &str) -> String {
    on_grid(
        &format!(
            "\"stablehlo.all_reduce\"(%x) {} {{{attributes}}}",
            combine("add", "i8")
        ),
        2,
    )
}

#[test]
fn the_channel_and_the_flag_say_what_an_id_is() {
    assert_eq!(
        outcomes(&all_reduce(BOTH)),
        ["[4, 40, 6, 60, 4, 40, 6, 60]"]
    );
    assert_returns(
        &all_reduce(&format!("{BOTH}, {CHANNEL}")),
        "[10, 100, 10, 100, 10, 100, 10, 100]",
    );
    let flattened = format!(
        "replica_groups = dense<[[0, 3], [2, 1]]> : T<2x2xi64>, {CHANNEL}, use_global_device_ids"
    );
    assert_returns(&all_reduce(&flattened), "[5, 50, 5, 50, 5, 50, 5, 50]");
}

#[test]
fn groups_may_lie_along_an_axis_of_a_mesh() {
    let along = |axis: &str| {
        all_reduce(&format!(
            "replica_groups = #stablehlo.replica_group_mesh_axes<mesh = #stablehlo.mesh<axes = [
                 #stablehlo.mesh_axis<name = \"x\", size = 4>]>, axes = [#stablehlo.axis_ref<name = \"x\"{axis}>]>,
             {CHANNEL}, use_global_device_ids"
        ))
    };
    assert_returns(&along(""), "[10, 100, 10, 100, 10, 100, 10, 100]");
    assert_returns(
        &along(", sub_axis_info = (1)2"),
        "[4, 40, 6, 60, 4, 40, 6, 60]",
    );
    assert_returns(
        &along(", sub_axis_info = (2)2"),
        "[3, 30, 3, 30, 7, 70, 7, 70]",
    );
}

#[test]
fn each_collective_gives_a_process_its_share() {
    let sum = combine("add", "i8");
    for (op, rest, length, expected) in [
        (
            "all_gather",
            format!("{{{BOTH}, all_gather_dim = 0}}"),
            4,
            "[1, 10, 3, 30, 2, 20, 4, 40, 1, 10, 3, 30, 2, 20, 4, 40]",
        ),
        (
            "reduce_scatter",
            format!("{sum} {{{BOTH}, scatter_dimension = 0}}"),
            1,
            "[4, 6, 40, 60]",
        ),
        (
            "collective_reduce",
            format!("{sum} {{{BOTH}}}"),
            2,
            "[4, 40, 6, 60, 0, 0, 0, 0]",
        ),
        (
            "collective_broadcast",
            format!("{{{BOTH}, {CHANNEL}}}"),
            2,
            "[1, 10, 1, 10, 3, 30, 3, 30]",
        ),
        (
            "collective_permute",
            "{source_target_pairs = dense<[[1, 0]]> : T<1x2xi64>}".into(),
            2,
            "[3, 30, 4, 40, 0, 0, 0, 0]",
        ),
        (
            "all_to_all",
            format!("{{{BOTH}, split_dimension = 0, concat_dimension = 0, split_count = 2}}"),
            2,
            "[1, 3, 2, 4, 10, 30, 20, 40]",
        ),
    ] {
        assert_returns(
            &on_grid(&format!("\"stablehlo.{op}\"(%x) {rest}"), length),
            expected,
        );
    }
}

#[test]
fn a_group_must_lie_in_the_grid() {
    let op = "\"stablehlo.all_gather\"(%x) // here
        {replica_groups = dense<[[0, 1, 2]]> : T<1x3xi64>, all_gather_dim = 0}";
    assert_breaks_rule(&on_grid(op, 6), "the grid has only 2");
}

/// Process 1 gives what it receives, and process 0 sends on this channel.
fn transfer(channel: u32) -> String {
    let attributes = |channel| {
        format!(
            "{{channel_handle = #stablehlo.channel_handle<handle = {channel}, type = 1>,
               source_target_pairs = dense<[[0, 1]]> : T<1x2xi64>}}"
        )
    };
    let functions = format!(
        "func.func @send() {{
             %t = stablehlo.create_token : !stablehlo.token\n%x = 7 : T<i8>
             %done = \"stablehlo.send\"(%x, %t) {} : (T<i8>, !stablehlo.token) -> !stablehlo.token
             return }}
         func.func @receive() -> T<i8> {{
             %t = stablehlo.create_token : !stablehlo.token
             %x, %done = \"stablehlo.recv\"(%t) // here
                 {} : (!stablehlo.token) -> (T<i8>, !stablehlo.token)
             return %x : T<i8> }}",
        attributes(channel),
        attributes(1)
    );
    let body = "%r = \"interpreter.run_parallel\"() {programs = [[@send, @receive]]} : () -> T<i8>";
    with_symbols(&functions, "T<i8>", body)
}

#[test]
fn a_message_that_never_comes_is_a_deadlock() {
    assert_returns(&transfer(1), "[7]");
    assert_stops(&transfer(2), Reason::Undefined(Ub::Deadlock));
}

#[test]
fn the_infeed_comes_from_functions_and_the_outfeed_is_printed() {
    let functions = "func.func @source() -> T<i8> {\n%x = 7 : T<i8>\nreturn %x : T<i8> }
        func.func @echo() -> T<ui32> {
            %t = stablehlo.create_token : !stablehlo.token
            %x, %u = \"stablehlo.infeed\"(%t) : (!stablehlo.token) -> (T<i8>, !stablehlo.token)
            %v = \"stablehlo.outfeed\"(%x, %u) : (T<i8>, !stablehlo.token) -> !stablehlo.token
            %id = stablehlo.replica_id : T<ui32>
            return %id : T<ui32> }";
    let body = "%r = \"interpreter.run_parallel\"() {programs = [[@echo]], infeed = [@source]} : () -> T<ui32>";
    assert_eq!(
        run(&with_symbols(functions, "T<ui32>", body)).stdout,
        "tensor<i8> [7]\n"
    );
}

#[test]
fn one_process_does_not_stand_in_for_many() {
    let function = main("T<ui32>", "%r = stablehlo.replica_id : T<ui32> // here");
    let with_replicas =
        |count| format!("module attributes {{mhlo.num_replicas = {count} : i32}} {{ {function} }}");
    assert_returns(&with_replicas(1), "[0]");
    assert_stops(&with_replicas(2), Reason::Unsupported);
}
