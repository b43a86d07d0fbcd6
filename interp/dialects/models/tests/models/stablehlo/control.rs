use mliri_interp::{Reason, Ub};

use super::{assert_gives, main, with_symbols};
use crate::support::{assert_returns, assert_stops, assert_twins};

#[test]
fn a_loop_runs_while_its_condition_holds() {
    let body = "%one = 1 : T<i32>\n%limit = 100 : T<i32>
        %r = stablehlo.while(%n = %one) : T<i32> cond {
            %goes_on = stablehlo.compare LT, %n, %limit : (T<i32>, T<i32>) -> T<i1>
            stablehlo.return %goes_on : T<i1>
        } do {
            %next = stablehlo.add %n, %n : T<i32>
            stablehlo.return %next : T<i32>
        }";
    assert_gives("T<i32>", body, "128");
}

#[test]
fn an_index_that_names_no_branch_takes_the_last() {
    for (index, expected) in [(0, "5"), (1, "7"), (2, "7"), (-1, "7")] {
        let body = format!(
            "%i = {index} : T<i32>\n%a = 5 : T<i8>\n%b = 7 : T<i8>
             %r = \"stablehlo.case\"(%i) ({{ stablehlo.return %a : T<i8> }}, {{ stablehlo.return %b : T<i8> }})
                 : (T<i32>) -> T<i8>"
        );
        assert_gives("T<i8>", &body, expected);
    }
}

#[test]
fn a_branch_on_poison_is_undefined() {
    let body = "%poison = ub.poison : T<i1>\n%no = 0 : T<i1>\n%a = 5 : T<i8>\n%b = 7 : T<i8>
        %r = \"stablehlo.if\"($) ({ stablehlo.return %a : T<i8> }, // here
            { stablehlo.return %b : T<i8> }) : (T<i1>) -> T<i8>";
    assert_twins(
        &main("T<i8>", body),
        ("%poison", Ub::PoisonUse),
        ("%no", "[7]"),
    );
}

#[test]
fn tuples_and_futures_hand_their_values_on() {
    let body = "%a = [1, 2] : T<2xi8>\n%t = stablehlo.create_token : !stablehlo.token
        %pair = stablehlo.tuple %t, %a : tuple<!stablehlo.token, T<2xi8>>
        %b = stablehlo.get_tuple_element %pair[1] : (tuple<!stablehlo.token, T<2xi8>>) -> T<2xi8>
        %c = stablehlo.optimization_barrier %b : T<2xi8>
        %future = \"stablehlo.async_start\"(%c) ({ ^bb0(%x: T<2xi8>):
            %y = stablehlo.slice %x [1:2] : (T<2xi8>) -> T<1xi8>
            stablehlo.return %y : T<1xi8>
        }) : (T<2xi8>) -> !stablehlo.future<T<1xi8>>
        %r = \"stablehlo.async_done\"(%future) : (!stablehlo.future<T<1xi8>>) -> T<1xi8>";
    assert_gives("T<1xi8>", body, "[2]");
}

const SUM: &str = "func.func @sum(%x: T<i8>, %y: T<i8>) -> T<i8> {
    %z = stablehlo.add %x, %y : T<i8>
    return %z : T<i8> }";

#[test]
fn a_composite_is_its_decomposition() {
    let body = "%a = 4 : T<i8>
        %r = stablehlo.composite \"my.sum\" %a, %a {decomposition = @sum} : (T<i8>, T<i8>) -> T<i8>";
    assert_returns(&with_symbols(SUM, "T<i8>", body), "[8]");
}

#[test]
fn a_window_may_be_given_by_values() {
    let body = "%a = [1, 2, 4] : T<3xi8>\n%zero = 0 : T<i8>\n%two = 2 : T<1xi32>\n%one = 1 : T<1xi32>\n%pad = 0 : T<1x2xi32>
        %r = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%a, %zero, %two, %one, %one, %one, %pad)
            {called_computations = [@sum]} : (T<3xi8>, T<i8>, T<1xi32>, T<1xi32>, T<1xi32>, T<1xi32>, T<1x2xi32>) -> T<?xi8>";
    assert_returns(&with_symbols(SUM, "T<?xi8>", body), "[3, 6]");
}

#[test]
fn an_unknown_custom_call_is_unsupported() {
    let body = "%a = 4 : T<i8>\n%r = stablehlo.custom_call @$(%a) : (T<i8>) -> T<i8> // here";
    assert_stops(
        &main("T<i8>", &body.replace('$', "mine")),
        Reason::Unsupported,
    );
    assert_returns(&main("T<i8>", &body.replace('$', "Sharding")), "[4]");
}

#[test]
fn a_failed_shape_assertion_traps() {
    let body = "%holds = $ : T<i1>\n%r = 4 : T<i8>
        stablehlo.custom_call @shape_assertion(%holds, %r) {error_message = \"b is {0}\"} : (T<i1>, T<i8>) -> () // here";
    assert_stops(&main("T<i8>", body).replace('$', "0"), Reason::Trap);
    assert_returns(&main("T<i8>", body).replace('$', "1"), "[4]");
}

#[test]
fn a_buffer_is_unpinned_once() {
    let body = "%a = [1, 2] : T<2xi8>
        %first = stablehlo.custom_call @Pin(%a) : (T<2xi8>) -> memref<2xi8>
        %second = stablehlo.custom_call @Pin(%a) : (T<2xi8>) -> memref<2xi8>
        %b = stablehlo.custom_call @Unpin(%first) : (memref<2xi8>) -> T<2xi8>
        %r = stablehlo.custom_call @Unpin($) : (memref<2xi8>) -> T<2xi8> // here";
    assert_twins(
        &main("T<2xi8>", body),
        ("%first", Ub::UseAfterFree),
        ("%second", "[1, 2]"),
    );
}
