//! Logs as users have them: with margins, cut short, failed, or of several compilations.

use mliri_conformance::{BreakdownKind, read_log};

use crate::bisection::{dump, function, main_of, module, run, suspects};

fn guilty_log() -> String {
    [("a", 1), ("b", 2), ("c", 2)]
        .map(|(pass, value)| dump("After", pass, &main_of(value, pass)))
        .concat()
}

#[test]
fn a_margin_before_each_line_is_ignored() {
    let margins: [fn(usize) -> String; 8] = [
        |line| format!("2026-03-01T10:00:{line:02}.1234567Z "),
        |line| format!("[2026-03-01T10:{line:02}:07.123Z] "),
        |line| format!("build\tRun tests\t2026-03-01T10:00:00.{line}Z "),
        |line| format!("[{:>5}.25s] ", line * 7),
        |_| "12: ".into(),
        |_| "# | ".into(),
        |_| "    ".into(),
        |line| format!("\x1b[2m#9 {line}.5\x1b[0m \x1b[1;31m"),
    ];
    let clean = read_log(&guilty_log(), None).unwrap().stages;
    let pasted = guilty_log().replace(' ', "\u{A0}");
    assert_eq!(read_log(&pasted, None).unwrap().stages, clean);
    for margin in margins {
        let log = guilty_log();
        let lines = log.lines().enumerate();
        let lines =
            lines.map(|(number, line)| (margin(number) + line).trim_end().to_owned() + "\n");
        let log: String = lines.collect();
        assert_eq!(read_log(&log, None).unwrap().stages, clean, "{log}");
    }
}

#[test]
fn an_alias_or_an_attribute_may_span_lines() {
    let weights = "#my.list<8xi8, [\n    dense<[1, 2]> : tensor<2xi32>,\n]>";
    let attributed = |value: &str| {
        main_of(2, "b").replacen(
            "module",
            &format!("module attributes {{my.w = {value}}}"),
            1,
        )
    };
    for text in [
        format!("#w = {weights}\n{}", attributed("#w")),
        format!(
            "#w = #my.pair<\n  a = 1,\n  b = \"}}\"\n>\n{}",
            attributed("#w")
        ),
        attributed(weights),
    ] {
        let log = [
            dump("After", "a", &main_of(1, "a")),
            dump("After", "b", &text),
        ];
        assert_eq!(suspects(&log, None), ["b"], "{text}");
    }
}

fn breakdown(log: &str) -> Option<(BreakdownKind, Option<String>)> {
    let breakdown = read_log(log, None).unwrap().breakdown?;
    Some((breakdown.kind, breakdown.pass))
}

#[test]
fn a_log_that_is_cut_inside_a_dump_says_so() {
    let log = guilty_log();
    assert_eq!(breakdown(&log), None);
    let last_header = log.rfind("// -----//").unwrap();
    for end in last_header + "// -".len()..log.rfind('}').unwrap() {
        let kind = breakdown(&log[..end]).map(|(kind, _)| kind);
        assert_eq!(kind, Some(BreakdownKind::CutAtEnd), "{}", &log[..end]);
    }
    let tail = &log[log.find("    return").unwrap()..];
    assert_eq!(breakdown(tail), Some((BreakdownKind::CutAtStart, None)));
}

#[test]
fn a_pass_that_failed_or_crashed_is_named() {
    let text = main_of(1, "a");
    let paired =
        dump("Before", "a", &text) + &dump("After", "a", &text) + &dump("Before", "b", &text);
    let crash = "PLEASE submit a bug report\nStack dump:\n";
    let named = |kind| Some((kind, Some("b".to_owned())));
    assert_eq!(breakdown(&paired), named(BreakdownKind::Unfinished));
    assert_eq!(
        breakdown(&(paired.clone() + crash)),
        named(BreakdownKind::Crashed)
    );
    let failed = dump("After", "b", &text).replace("SomePass", "SomePass Failed");
    assert_eq!(breakdown(&(paired + &failed)), named(BreakdownKind::Failed));

    let before_only = dump("Before", "b", &text);
    assert_eq!(read_log(&before_only, None).unwrap().last_passes, ["b"]);
    assert_eq!(
        breakdown(&(before_only.clone() + "a.mlir:9:1: error: CHECK: not found\n")),
        None
    );
    assert_eq!(
        breakdown(&(before_only + "a.mlir:2:3: error: failed to legalize\n")),
        named(BreakdownKind::Suspicious)
    );
    for rest in [String::new(), guilty_log()] {
        let log = guilty_log() + crash + &rest;
        assert_eq!(breakdown(&log), Some((BreakdownKind::Suspicious, None)));
    }
}

/// A compilation in which each pass gives the next of these values.
fn compilation(values: [i32; 3]) -> String {
    let dumps = ["a", "b", "c"].into_iter().zip(values);
    dumps
        .map(|(pass, value)| dump("After", pass, &main_of(value, pass)))
        .collect()
}

#[test]
fn two_compilations_are_two_pipelines() {
    let separated = [compilation([1, 1, 1]), compilation([2, 2, 2])].join("# RUN: at line 2\n");
    let bisection = run(read_log(&separated, None).unwrap().stages);
    assert!(bisection.culprit.is_none() && bisection.gaps.is_empty());
    assert_eq!((bisection.starts, bisection.cleared), (vec![0, 3], 4));

    // This could also be one pipeline that repeats its passes, and is broken by the fourth.
    let adjoining = compilation([1, 1, 1]) + &compilation([2, 2, 2]);
    let bisection = run(read_log(&adjoining, None).unwrap().stages);
    assert!(bisection.culprit.is_none());
    assert_eq!(
        bisection
            .open_gaps()
            .map(|gap| gap.stage)
            .collect::<Vec<_>>(),
        [3]
    );

    let renamed = compilation([1, 1, 1]) + &compilation([2, 2, 2]).replace("@main", "@other");
    assert!(
        run(read_log(&renamed, None).unwrap().stages)
            .gaps
            .is_empty()
    );
    assert_eq!(
        suspects(&[compilation([1, 1, 1]), compilation([2, 2, 3])], None),
        ["c"]
    );
}

#[test]
fn other_public_functions_may_be_another_program() {
    let with_helper = |name, value| module(&[function("main", value, "x"), function(name, 0, "x")]);
    let bisect = |name, value| {
        let log = dump("After", "a", &with_helper("f", 1))
            + &dump("After", "b", &with_helper(name, value));
        run(read_log(&log, None).unwrap().stages)
    };
    assert!(bisect("f", 2).culprit.is_some());
    for value in [1, 2] {
        let bisection = bisect("g", value);
        assert!(bisection.culprit.is_none() && bisection.open_gaps().count() == 1);
    }
}

#[test]
fn a_log_that_does_not_start_from_its_input_blames_no_pass() {
    let log = dump("Before", "a", &main_of(2, "a")) + &dump("After", "a", &main_of(2, "b"));
    let bisection = run(read_log(&log, Some(&main_of(1, "a"))).unwrap().stages);
    assert!(bisection.culprit.is_none());
    assert_eq!(bisection.open_gaps().count(), 1);
}

#[test]
fn the_dumps_of_a_nested_pipeline_make_one_stage_for_each_pass() {
    let names: Vec<_> = (0..20).map(|index| format!("f{index}")).collect();
    let input = module(
        &names
            .iter()
            .map(|name| function(name, 1, "x"))
            .collect::<Vec<_>>(),
    );
    let log = |guilty: &str| -> String {
        let of_function = |name: &String| {
            let value = if name == guilty { 2 } else { 1 };
            [("a", 1), ("b", value), ("c", 1)]
                .map(|(pass, value)| dump("After", pass, &function(name, value, pass)))
        };
        names.iter().flat_map(of_function).collect()
    };
    assert_eq!(read_log(&log(""), Some(&input)).unwrap().stages.len(), 4);
    let bisection = run(read_log(&log("f13"), Some(&input)).unwrap().stages);
    let guilty = &bisection.stages[bisection.culprit.unwrap().after];
    assert_eq!(
        (guilty.pass(), guilty.target.as_deref(), guilty.dump),
        (Some("b"), Some("f13"), Some(41))
    );
}

#[test]
fn a_dump_that_fits_two_functions_is_a_gap() {
    let nested =
        |name| module(&[function("f", 1, "x")]).replacen("module", &format!("module @{name}"), 1);
    let input = module(&[nested("one"), nested("two")]);
    let log = read_log(&dump("After", "a", &function("f", 2, "a")), Some(&input)).unwrap();
    assert!(
        run(log.stages)
            .open_gaps()
            .any(|gap| gap.stop.message().contains("several modules"))
    );
}

#[test]
fn the_last_nested_pass_shows_in_the_next_whole_dump_before() {
    let log = [
        dump("Before", "a", &main_of(1, "a")),
        dump("Before", "b", &function("main", 1, "b")),
        dump("Before", "c", &main_of(2, "c")),
    ];
    assert_eq!(suspects(&log, None), ["b"]);
}
