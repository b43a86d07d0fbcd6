//! Input at and past the stated limits. A test thread's stack is small, so any unguarded recursion
//! shows.

use mliri_ir::{ErrorKind, MAX_INTEGER_WIDTH, MAX_NESTING, MAX_SOURCE_BYTES, parse_type, print};

use crate::{assert_same, in_function, read, refusal, with_attribute};

/// Aliases that each use the one before as `link` says, and an op that uses the last.
fn chain(sigil: char, first: &str, link: &str, len: usize) -> String {
    let links = (0..len).map(|index| {
        format!(
            "{sigil}a{} = {}\n",
            index + 1,
            link.replace('$', &format!("{sigil}a{index}"))
        )
    });
    format!(
        "{sigil}a0 = {first}\n{}{}",
        links.collect::<String>(),
        with_attribute(&format!("{sigil}a{len}"))
    )
}

fn deep_files(depth: usize) -> Vec<String> {
    let nest = |open: &str, core: &str, close: &str| {
        [&open.repeat(depth), core, &close.repeat(depth)].concat()
    };
    vec![
        nest("module {", "", "}"),
        nest(r#""a.b"() ({"#, "", "}) : () -> ()"),
        in_function(&format!(
            "llvm.mlir.zero : {}",
            nest("!llvm.array<1 x ", "i8", ">")
        )),
        with_attribute(&nest("!llvm.struct<(", "i8", ")>")),
        with_attribute(&nest("tuple<", "", ">")),
        with_attribute(&nest("[", "", "]")),
        with_attribute(&nest("{a = ", "1", "}")),
        with_attribute(&format!("affine_map<(i) -> ({})>", nest("(", "i", ")"))),
        with_attribute(&format!("affine_map<(i) -> ({})>", nest("", "i", " + i"))),
        with_attribute(&format!("loc({})", nest("fused[", "unknown", "]"))),
        chain('!', "i8", "!llvm.array<1 x $>", depth),
        chain('#', "unit", "#a.b<$>", depth),
        chain('#', "loc(unknown)", "loc(callsite($ at $))", depth),
    ]
}

#[test]
fn deep_nesting_is_read_printed_and_dropped() {
    for text in deep_files(MAX_NESTING as usize - 5) {
        assert_same(&text, &print(&read(&text)));
    }
}

#[test]
fn deeper_nesting_is_refused() {
    for text in deep_files(MAX_NESTING as usize + 1) {
        assert_eq!(refusal(&text).kind, ErrorKind::Limit, "{text:.60}");
    }
}

#[test]
fn aliases_that_double_stay_small() {
    let text = chain('!', "i8", "!llvm.struct<($, $)>", 200);
    let printed = print(&read(&text));
    assert!(printed.len() < 10 * text.len());
    assert_same(&text, &printed);
    assert!(
        refusal(&format!(
            "{text}\n{}",
            in_function("llvm.add %i, %i : !a200")
        ))
        .message
        .len()
            < 1000
    );
}

#[test]
fn integers_have_a_widest_type() {
    assert_eq!(
        parse_type(&format!("i{MAX_INTEGER_WIDTH}"))
            .unwrap()
            .bit_width(),
        Some(MAX_INTEGER_WIDTH)
    );
    assert_eq!(
        parse_type(&format!("i{}", MAX_INTEGER_WIDTH + 1))
            .unwrap_err()
            .kind,
        ErrorKind::Limit
    );
    assert_eq!(
        parse_type("i16777216").unwrap_err().kind,
        ErrorKind::Invalid
    );
}

#[test]
fn a_few_words_cannot_ask_for_vast_memory() {
    // Each constant of the last file is within the limit by itself.
    let wide = format!("dense<[{}1]> : tensor<1000xi65536>", "0, ".repeat(999));
    for text in [
        with_attribute("sparse<0, 1> : tensor<99999999999xi8>"),
        "func.func @f(%v: vector<99999999xi8>) { vector.to_elements %v : vector<99999999xi8> return }".into(),
        with_attribute(&format!("[{wide}, sparse<0, 1> : tensor<{}xi8>]", MAX_SOURCE_BYTES - 1000)),
    ] {
        assert_eq!(refusal(&text).kind, ErrorKind::Limit, "{text:.60}");
    }
}
