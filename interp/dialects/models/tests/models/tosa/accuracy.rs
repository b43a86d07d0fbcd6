//! The errors that the specification allows are choices.

use super::spread;

#[test]
fn a_reciprocal_may_be_off_by_one_unit() {
    let [least, greatest] = spread("reciprocal $", &["0.8 : 1xf32"], "1xf32");
    assert!(least < greatest && greatest - least <= 2.0 * f32::EPSILON);
}

#[test]
fn a_cosine_needs_half_of_its_bits_but_is_exact_at_zero() {
    let [least, greatest] = spread("cos $", &["1.0 : 1xf32"], "1xf32");
    let allowed = 2.0 * f32::EPSILON.sqrt();
    assert!((0.99 * allowed..=allowed).contains(&((greatest - least) / 2.0)));
    assert_eq!(spread("cos $", &["0.0 : 1xf32"], "1xf32"), [1.0; 2]);
}

#[test]
fn a_sum_of_two_is_exact_unless_it_is_subnormal() {
    assert_eq!(spread("add $", &["1.5 : 1xf32"; 2], "1xf32"), [3.0; 2]);
    let least = "0x00000001 : 1xf32";
    assert_eq!(
        spread("add $", &[least; 2], "1xf32"),
        [0.0, f32::from_bits(2)]
    );
}

#[test]
fn the_error_of_a_dot_product_is_relative_to_its_terms() {
    let terms = "[4096.0, -4096.0, 1.0] : 3xf32";
    let [least, greatest] = spread("reduce_sum $ axis(0)", &[terms], "1xf32");
    assert!((0.998..0.9995).contains(&least) && (1.0005..1.002).contains(&greatest));
}

#[test]
fn a_negative_zero_may_lose_its_sign() {
    let signs = |lhs| spread("add $", &[lhs, "0.0 : 1xf32"], "1xf32").map(f32::is_sign_negative);
    assert_eq!(signs("-0.0 : 1xf32"), [true, false]);
    assert_eq!(signs("0.0 : 1xf32"), [false, false]);
}
