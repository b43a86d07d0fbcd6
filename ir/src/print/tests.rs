use crate::{Edit, Op, Value, first_difference, parse, print, print_edited};

fn holding(attribute: &str) -> String {
    format!("\"t.op\"() {{a = {attribute}}} : () -> ()")
}

fn quoted(text: String) -> String {
    parse(text)
        .unwrap()
        .ops()
        .find_map(|op| op.attr("a"))
        .unwrap()
        .to_string()
}

fn printed_and_read_back(text: String) -> String {
    let module = parse(text).unwrap();
    let printed = print(&module);
    assert_eq!(
        first_difference(&module, &parse(printed.clone()).unwrap()),
        None,
        "{printed}"
    );
    printed
}

#[test]
fn types_and_attributes_are_spelled_as_mlir_spells_them() {
    for attribute in [
        "(si8, ui16, index) -> (bf16, none)",
        "() -> (() -> complex<f32>)",
        "tuple<vector<2x[4]xi1>, vector<f32>, tensor<*xf16>, tensor<?x0xi8, \"e\">>",
        "memref<?x4xf32, strided<[?, 1], offset: ?>, 3>",
        "!llvm.func<void (!llvm.ptr<3>, ...)>",
        "!llvm.struct<\"s\", packed (!llvm.array<2 x i8>)>",
        "[unit, true, -128 : i8, 255 : ui8, -1 : i200, \"a\\22\\0A\", @a::@\"b c\"]",
        "[0.1 : f32, 1.0e30 : f64, -0.0 : f64, 0x7FC00001 : f32, 0x3C00 : f16]",
        "{a, \"b c\" = array<i32: -1, 2>, c = array<f32: 1.5>, d = array<i1: true>, e = array<i8>}",
        "dense<[[1, -2], [3, -4]]> : tensor<2x2xi3>",
        "dense<(1.0, 2.0)> : tensor<4xcomplex<f32>>",
        "dense<> : tensor<0xi8>",
        "affine_map<(d0, d1)[s0] -> ((d0 + d1) * 2 + s0 * -1, d0 mod (s0 * 2) floordiv 3)>",
        "affine_set<(d0) : (d0 + -1 == 0, d0 >= 0)>",
        "loc(callsite(\"f\"(\"a.c\":1:2) at fused[\"b.c\":3:4, \"g\"]))",
        "loc(fused<unit>[\"a.c\":1:2])",
        "distinct[0]<unit>",
        "[#llvm.fastmath<nnan, ninf>, #gpu<dim x>, #llvm.loop_annotation<unroll = <count = 2 : \
         i32>>]",
        "#llvm.tbaa_type_desc<id = \"int\", members = {<#llvm.tbaa_root<id = \"C\">, 0>}>",
    ] {
        assert_eq!(quoted(holding(attribute)), attribute);
        printed_and_read_back(holding(attribute));
    }
}

#[test]
fn an_exponential_tree_is_cut_short_in_messages_and_shared_in_modules() {
    let aliases = (0..50).map(|level| format!("!t{} = tuple<!t{level}, !t{level}>\n", level + 1));
    let text = format!(
        "!t0 = i8\n{}{}",
        aliases.collect::<String>(),
        holding("!t50")
    );
    let quote = quoted(text.clone());
    assert!(quote.len() < 400 && quote.ends_with('…'), "{quote}");
    assert!(printed_and_read_back(text).len() < 10_000);
}

#[test]
fn bulk_data_survives() {
    let counting = |ty, modulus: u32| {
        let elements: Vec<_> = (0..500)
            .map(|index| (index % modulus).to_string())
            .collect();
        holding(&format!(
            "dense<[{}]> : tensor<500x{ty}>",
            elements.join(", ")
        ))
    };
    assert!(printed_and_read_back(counting("i12", 500)).contains("\"0x000001000200"));
    assert!(printed_and_read_back(counting("i1", 2)).contains("[false, true, "));
    let resource = r#"{-# dialect_resources: { builtin: { blob: "0x010000002A2B" } } #-}"#;
    assert!(
        printed_and_read_back(holding("dense_resource<blob> : tensor<2xi8>") + resource)
            .contains("2A2B")
    );
}

const COUNTDOWN: &str = "llvm.func @f(%n: i32, %go: i1) -> i32 {
      llvm.br ^loop(%n : i32)
    ^loop(%i: i32):
      %next = llvm.sub %i, %n overflow<nsw> {note} : i32 loc(\"a.c\":1:2)
      llvm.cond_br %go, ^loop(%next : i32), ^done
    ^done:
      llvm.return %next : i32
    }";

#[test]
fn only_the_attributes_of_its_row_are_an_ops_properties() {
    let printed = printed_and_read_back(COUNTDOWN.into());
    let sub = printed
        .lines()
        .find(|line| line.contains("llvm.sub"))
        .unwrap();
    assert!(
        sub.contains(" <{overflowFlags = ") && sub.contains("}> {note} : "),
        "{sub}"
    );
}

#[test]
fn a_deep_module_is_printed_and_compared() {
    let deep_type = format!("{}i8{}", "tuple<".repeat(5000), ">".repeat(5000));
    printed_and_read_back(format!(
        "{}{}{}",
        "module {".repeat(5000),
        holding(&deep_type),
        "}".repeat(5000)
    ));
}

#[test]
fn an_edit_can_bypass_an_op() {
    struct BypassSub;
    impl Edit for BypassSub {
        fn keeps(&self, op: Op<'_>) -> bool {
            op.name() != "llvm.sub"
        }

        fn replacement<'m>(&self, value: Value<'m>) -> Value<'m> {
            value.defining_op().map_or(value, |sub| sub.operand(0))
        }
    }
    let edited = parse(print_edited(
        &parse(printed_and_read_back(COUNTDOWN.into())).unwrap(),
        &BypassSub,
    ))
    .unwrap();
    let expected: String = COUNTDOWN
        .split_inclusive('\n')
        .filter(|line| !line.contains("llvm.sub"))
        .collect();
    assert_eq!(
        first_difference(&edited, &parse(expected.replace("%next", "%i")).unwrap()),
        None
    );
}

#[test]
fn only_meaning_makes_a_difference() {
    let difference =
        |a: &str, b: &str| first_difference(&parse(a.into()).unwrap(), &parse(b.into()).unwrap());
    assert_eq!(
        difference(
            COUNTDOWN,
            &COUNTDOWN.replace("%next", "%0").replace("a.c", "b.c")
        ),
        None
    );
    for (old, new, expected) in [
        ("sub", "add", "name"),
        ("%i, %n", "%n, %i", "other operands"),
        ("nsw", "nuw", "overflowFlags"),
        ("{note}", "", "note"),
    ] {
        let found = difference(COUNTDOWN, &COUNTDOWN.replace(old, new)).unwrap();
        assert!(
            found.contains("line 4") && found.contains(expected),
            "{found}"
        );
    }
    let pair = |a, b| holding(&format!("[distinct[{a}]<>, distinct[{b}]<>]"));
    assert_eq!(difference(&pair(0, 1), &pair(7, 3)), None);
    assert_ne!(difference(&pair(0, 1), &pair(0, 0)), None);
}
