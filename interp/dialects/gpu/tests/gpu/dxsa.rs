//! DXSA compute shaders.

use mliri_interp::{
    BuiltIn, Ending, Launch, Machine, Options, Program, Reason, Target, Tier, Ub, Value,
};

use crate::support::show;

/// The contents of every bound buffer, followed by the counters.
type Outcome = Result<Vec<i64>, (Reason, u32, String)>;

/// Stands for a word that is poison or undef.
const UNDEFINED: i64 = i64::MIN;

/// One group of two threads, with a raw `u0`, a raw `g0` of 8 bytes, and `r3.x` = 4 × the thread's
/// number.
fn shader(body: &str) -> String {
    let lines = body
        .split(';')
        .map(|line| format!("dxsa.{}\n", line.trim()));
    format!(
        "dxsa.module compute_shader 5 0 {{
          dxsa.dcl_uav_raw <id = 0>
          dxsa.dcl_tgsm_raw g<0>, 8
          dxsa.dcl_input vThreadID<<x>>
          dxsa.dcl_temps 4
          dxsa.dcl_thread_group <x = 2, y = 1, z = 1>
          dxsa.ishl r<3, <x>>, vThreadID<<x>>, l(2)
          {}}}",
        lines.collect::<String>()
    )
}

/// Every buffer starts as the words 10, 11, 12 and 13, and every other binding is `setting`. Runs
/// both tiers.
fn dispatch(text: &str, groups: u32, setting: i64) -> Outcome {
    let [reference, block] = [Tier::Reference, Tier::Block].map(|tier| {
        let mut target = Target::default();
        let mut options = Options::default();
        target.tier = tier;
        options.max_steps = 10_000;
        let program = Program::new(
            mliri_ir::parse(text.to_owned()).unwrap_or_else(|error| panic!("{error}")),
            target,
        )
        .unwrap();
        let mut machine = Machine::new(&program, options);
        let entry = program.entry(None).unwrap();
        let mut run = || {
            let bytes: Vec<_> = (10..14u32).flat_map(u32::to_le_bytes).collect();
            let argument = |binding: &mliri_interp::Binding| match binding.ty.is_pointer() {
                true => machine.buffer(&bytes).unwrap().into(),
                false => Value::int(32, setting),
            };
            let arguments: Vec<_> = Program::bindings(entry)?
                .unwrap()
                .iter()
                .map(argument)
                .collect();
            machine.start_kernel(
                entry,
                arguments.clone(),
                Launch::new([groups, 1, 1], [1; 3]),
            );
            let Ending::Returned(counters) = machine.run_to_end()? else {
                panic!("a shader cannot exit")
            };
            let pointers = arguments
                .iter()
                .filter_map(|argument| argument.pointer().ok());
            let words =
                pointers.flat_map(|pointer| [0, 4, 8, 12].map(|offset| pointer.offset(offset)));
            let words = words.map(|pointer| machine.memory().load_word(pointer, 32, 4).unwrap());
            let words = words.map(|word| {
                if word.is_defined() {
                    word.bits as i64
                } else {
                    UNDEFINED
                }
            });
            Ok(words
                .chain(
                    counters
                        .iter()
                        .map(|counter| show(counter).parse().unwrap()),
                )
                .collect())
        };
        run().map_err(|stop: mliri_interp::Stop| {
            (
                stop.reason(),
                program.module().op(stop.op().unwrap()).position().line,
                stop.message().to_owned(),
            )
        })
    });
    assert_eq!(reference, block, "the tiers disagree");
    block
}

#[track_caller]
fn words(body: &str) -> Vec<i64> {
    dispatch(&shader(body), 1, 1).unwrap()
}

/// The run stops on the line with `// here`, and the message has these words.
#[track_caller]
fn assert_stops(text: &str, groups: u32, reason: Reason, words: &str) {
    let marked = text
        .lines()
        .position(|line| line.contains("// here"))
        .unwrap() as u32
        + 1;
    let (actual, line, message) = dispatch(text, groups, 1).expect_err(text);
    assert!(
        (actual, line) == (reason, marked) && message.contains(words),
        "{actual:?} on {line}: {message}\n{text}"
    );
}

#[track_caller]
fn assert_twins(body: &str, (bad, kind): (&str, Ub), (good, expected): (&str, &[i64])) {
    assert_stops(
        &shader(&body.replace('$', bad)),
        1,
        Reason::Undefined(kind),
        "",
    );
    assert_eq!(words(&body.replace('$', good)), expected);
}

/// `r0` after the body.
#[track_caller]
fn assert_computes(rows: &[(&str, [i64; 4])]) {
    for (body, expected) in rows {
        assert_eq!(
            words(&format!(
                "retc_nz r<3, <x>>; {body}; store_raw u<0>, l(0), r<0>"
            )),
            expected,
            "{body}"
        );
    }
}

const ALL: i64 = 0xFFFF_FFFF;
const SIGN: i64 = 0x8000_0000;
const ONE: i64 = 0x3F80_0000;

#[test]
fn lanes_are_read_before_any_is_written_and_are_not_packed() {
    assert_computes(&[
        (
            "mov r<0>, l(1, 2, 3, 4); mov r<0>, r<0, <w, z, y, x>>",
            [4, 3, 2, 1],
        ),
        (
            "mov r<0, <y, w>>, l(1, 2, 3, 4)",
            [UNDEFINED, 2, UNDEFINED, 4],
        ),
        (
            "mov r<0>, l(1); mov r<1>, l(2); swapc r<0>, r<1>, l(0, 9, 0, 9), r<0>, r<1>; ishl r<0>, r<0>, r<1>",
            [4, 4, 4, 4],
        ),
        ("movc r<0>, l(1, 1, 0, 1), l(7), r<1>", [7, 7, UNDEFINED, 7]),
    ]);
}

#[test]
fn integers() {
    assert_computes(&[
        (
            "udiv r<0, <x, y>>, r<0, <z, w>>, l(7), l(2, 0, 2, 0)",
            [3, ALL, 1, ALL],
        ),
        (
            "imul r<0, <x>>, r<0, <y>>, l(-2), l(3); umul r<0, <z, w>>, null, l(-2), l(3)",
            [ALL, ALL - 5, 2, 2],
        ),
        (
            "uaddc null, r<0, <x, y>>, l(-1), l(0, 1, 0, 0); usubb null, r<0, <z, w>>, l(1), l(0, 0, 1, 2)",
            [0, 1, 0, 1],
        ),
        (
            "ishr r<0>, l(-8), l(1, 33, 32, 31)",
            [ALL - 3, ALL - 3, ALL - 7, ALL],
        ),
        (
            "ibfe r<0>, l(4, 0, 8, 36), l(4, 4, 28, 0), l(0xF00000A5)",
            [ALL - 5, 0, ALL, 5],
        ),
        (
            "ubfe r<0>, l(4, 0, 8, 31), l(4, 4, 28, 1), l(0xF00000A5)",
            [10, 0, 15, 0x7800_0052],
        ),
        ("firstbit_shi r<0>, l(0, -1, 1, -2)", [ALL, ALL, 31, 31]),
        (
            "msad r<0>, l(0x00010A00), l(0x50030450), l(0, 1, 2, 3)",
            [8, 9, 10, 11],
        ),
        (
            "mov r<1>, l(0, 1, -1, 5); iadd r<0>, l(5), -r<1>",
            [5, 4, 6, 0],
        ),
    ]);
}

#[test]
fn floats() {
    assert_computes(&[
        (
            "mul r<0>, l(1, 0x80000001, 0x00800000, 0x00800000), l(0x3F800000, 0x3F800000, 0x3F000000, 0x3F800000)",
            [0, SIGN, 0, 0x80_0000],
        ),
        (
            "mov r<1>, l(1); mov r<0, <x, y>>, r<1>; mov r<0, <z, w>>, -|r<1>|",
            [1, 1, SIGN, SIGN],
        ),
        (
            "mov_sat r<0>, l(0x7FC00000, 0xBF800000, 0x40000000, 0x3F000000)",
            [0, 0, ONE, 0x3F00_0000],
        ),
        (
            "min r<0>, l(0x7FC00000, 0x7F800001, 0, 0x40000000), l(0x3F800000)",
            [ONE, ONE, 0, ONE],
        ),
        (
            "eq r<0>, l(1, 0x7FC00000, 0x80000000, 0x00800000), l(0)",
            [ALL, 0, ALL, 0],
        ),
        (
            "ftoi r<0>, l(0x7FC00000, 0x7F800000, 0xFF800000, 0xBFC00000)",
            [0, SIGN - 1, SIGN, ALL],
        ),
        (
            "f32tof16 r<0>, l(0x7F000000, 0x7F800000, 0x3F801FFF, 0x33800000)",
            [0x7BFF, 0x7C00, 0x3C00, 1],
        ),
        (
            "dp2 r<0>, l(0x3F800000, 0x40000000, 0x7FC00000, 0), l(0x40000000)",
            [0x40C0_0000; 4],
        ),
    ]);
}

#[test]
fn doubles() {
    assert_computes(&[
        (
            "dadd r<0>, d(1, 0x3FF0000000000000), d(1, 0x3FF0000000000000)",
            [2, 0, 0, 0x4000_0000],
        ),
        (
            "mov r<0>, l(5); dlt r<0, <y, w>>, d(1, 3), d(2, 2)",
            [5, ALL, 5, 0],
        ),
        (
            "itod r<0>, l(1, -2, 9, 9)",
            [0, 0x3FF0_0000, 0, 0xC000_0000],
        ),
    ]);
}

#[test]
fn control_flow() {
    let switch =
        "mov r<0>, l(0); loop; iadd r<0, <x>>, r<0, <x>>, l(1); switch r<0, <x>>; case l(1); continue; case l(2);
        case l(3); iadd r<0, <y>>, r<0, <y>>, l(1); break; default; mov r<0, <w>>, l(1); break; endswitch;
        iadd r<0, <z>>, r<0, <z>>, l(1); breakc_nz r<0, <w>>; endloop";
    let branch = "if_z l(0x80000000); mov r<0>, l(1); else; mov r<0>, l(2); endif";
    assert_computes(&[(switch, [4, 2, 3, 1]), (branch, [2; 4])]);
    assert_eq!(
        dispatch(&shader("loop; endloop"), 1, 1).unwrap_err().0,
        Reason::Limit
    );
    assert_stops(&shader("abort // here"), 1, Reason::Trap, "abort");
}

#[test]
fn a_call_at_depth_32_is_skipped() {
    let subroutine = |number| {
        format!(
            "; label label<{number}>; iadd r<0>, r<0>, l(1); call label<{}>",
            number + 1
        )
    };
    let chain: String = (0..40).map(subroutine).collect();
    let body = format!(
        "mov r<0>, l(0); call label<0>; store_raw u<0, <x>>, r<3>, r<0>; ret{chain}; label label<40>"
    );
    assert_eq!(words(&body), [32, 32, 12, 13]);
}

#[test]
fn reads_out_of_range() {
    let structured = "dcl_uav_structured <id = 1, struct_byte_stride = 12>";
    let table = "dcl_immediate_constant_buffer [1.4e-45, 0.0, 0.0, 1.0]; mov r<1>, l(0, 1, 0, 0)";
    let first_four = |body: &str| {
        words(&format!(
            "retc_nz r<3, <x>>; {body}; store_raw u<0>, l(0), r<0>"
        ))
    };
    assert_computes(&[
        ("ld_raw r<0>, l(8), u<0>", [12, 13, 0, 0]),
        ("ld_raw r<0>, l(-4), u<0>", [0; 4]),
        ("ld_raw r<0>, l(2), u<0>", [UNDEFINED; 4]),
        (
            "store_raw g<0, <x, y>>, l(0), l(7); ld_raw r<0>, l(0), g<0>",
            [7, 7, UNDEFINED, UNDEFINED],
        ),
        (
            &format!(
                "{table}; mov r<0, <x, w>>, icb<r<1, <x>>>; mov r<0, <y, z>>, icb<r<1, <y>>, <w>>"
            ),
            [1, 0, 0, ONE],
        ),
    ]);
    assert_eq!(
        first_four(&format!(
            "{structured}; ld_structured r<0>, l(0), l(4), u<1, <y, x, x, x>>"
        ))[..2],
        [12, 11]
    );
    assert_eq!(
        first_four(&format!(
            "{structured}; ld_structured r<0>, l(1), l(0), u<1, <x>>"
        ))[..2],
        [0, 0]
    );
    assert_eq!(
        first_four(&format!(
            "{structured}; ld_structured r<0>, l(0), l(0), u<1>"
        ))[..2],
        [UNDEFINED; 2]
    );
}

#[test]
fn writes_out_of_range() {
    let unchanged = [10, 11, 12, 13];
    let alone = |body: &str| format!("retc_nz r<3, <x>>; {body} // here");
    assert_twins(
        &alone("store_raw u<0>, l($), l(1)"),
        ("6", Ub::Misaligned),
        ("8", &[10, 11, 1, 1]),
    );
    assert_twins(
        &alone("store_raw g<0, <x, y>>, l($), l(1)"),
        ("4", Ub::OutOfBounds),
        ("0", &unchanged),
    );
    assert_twins(
        &alone("atomic_or g<0>, l($), l(1)"),
        ("8", Ub::OutOfBounds),
        ("4", &unchanged),
    );
    assert_twins(
        &alone("dcl_indexable_temp x<0>[2]; mov x<[0, $]>, l(1)"),
        ("2", Ub::OutOfBounds),
        ("1", &unchanged),
    );
    assert_twins(
        &alone(
            "dcl_uav_structured <id = 1, struct_byte_stride = 8>; store_structured u<1, <x>>, $, l(1)",
        ),
        ("l(0), l(8)", Ub::OutOfBounds),
        ("l(2), l(4)", &[unchanged, unchanged].concat()),
    );
    assert_twins(
        &alone(
            "dcl_uav_raw <id = 1, lbound = 4, ubound = 5, space = 1>; store_raw u<[1, $]>, l(0), l(1)",
        ),
        ("6", Ub::OutOfBounds),
        ("5", &[unchanged, unchanged, [1; 4]].concat()),
    );
}

#[test]
fn conditions_and_addresses_must_be_defined() {
    let unchanged = [10, 11, 12, 13];
    assert_twins(
        "retc_z r<$, <x>> // here",
        ("0", Ub::PoisonUse),
        ("3", &unchanged),
    );
    assert_twins(
        "ld_raw r<1>, r<$, <x>>, u<0> // here",
        ("0", Ub::PoisonUse),
        ("3", &unchanged),
    );
}

#[test]
fn a_barrier_orders_only_the_memory_that_it_fences() {
    let exchange = |memory: &str| {
        format!(
            "store_raw {memory}<0, <x>>, r<3>, r<3>; sync <$>; xor r<1, <x>>, r<3>, l(4);
            ld_raw r<0, <x>>, r<1>, {memory}<0> // here; iadd r<3, <x>>, r<3>, l(8); store_raw u<0, <x>>, r<3>, r<0>"
        )
    };
    for bad in ["tgsm", "threads", "uav_global|threads"] {
        let text = shader(&exchange("g").replace('$', bad));
        assert_eq!(
            dispatch(&text, 1, 1).unwrap_err().0,
            Reason::Undefined(Ub::DataRace),
            "{bad}"
        );
    }
    assert_twins(
        &exchange("g"),
        ("uav_group|threads", Ub::DataRace),
        ("tgsm|threads", &[10, 11, 4, 0]),
    );
    assert_twins(
        &exchange("u"),
        ("tgsm|threads", Ub::DataRace),
        ("uav_group|threads", &[0, 4, 4, 0]),
    );
}

#[test]
fn all_threads_must_reach_the_same_barrier() {
    let unchanged = [10, 11, 12, 13];
    assert_twins(
        "retc_nz $; sync <threads> // here",
        ("r<3>", Ub::BarrierDivergence),
        ("l(0)", &unchanged),
    );
    assert_twins(
        "if_z $; sync <threads>; else; sync <threads> // here; endif",
        ("r<3>", Ub::BarrierDivergence),
        ("l(0)", &unchanged),
    );
}

#[test]
fn atomics_race_only_with_stores() {
    assert_twins(
        "if_z r<3>; atomic_iadd u<0>, l(0), l(5); else; $ // here; endif",
        ("store_raw u<0, <x>>, l(0), l(1)", Ub::DataRace),
        ("ld_raw r<0>, l(0), u<0>", &[15, 11, 12, 13]),
    );
    assert_eq!(
        words(
            "imm_atomic_cmp_exch r<0, <y>>, u<0>, r<3>, l(11), l(1); atomic_umax u<0>, l(8), r<0, <y>>"
        ),
        [10, 1, 12, 13]
    );
}

#[test]
fn only_a_coherent_uav_passes_data_between_groups() {
    let last_group_reads = "dcl_uav_raw <id = 1>$; store_raw u<1, <x>>, r<3>, r<3>; sync <uav_global>;
        imm_atomic_iadd r<0, <x>>, u<0>, l(0), l(1); ine r<0, <x>>, r<0>, l(13); retc_nz r<0>; sync <uav_global>;
        ld_raw r<1, <x>>, l(4), u<1> // here; store_raw u<0, <x>>, l(4), r<1>";
    assert_stops(
        &shader(&last_group_reads.replace('$', "")),
        2,
        Reason::Undefined(Ub::DataRace),
        "block (1, 0, 0)",
    );
    let coherent = shader(&last_group_reads.replace('$', ", <flags = globallyCoherent>"));
    assert_eq!(
        dispatch(&coherent, 2, 1).unwrap(),
        [14, 4, 12, 13, 0, 4, 8, 12]
    );
}

#[test]
fn counters_are_the_results() {
    let count = |op: &str| {
        let body = format!(
            "dcl_uav_structured <id = 1, struct_byte_stride = 4>; {op} r<0>, u<1>; store_raw u<0, <x>>, r<3>, r<0>"
        );
        let words = words(&body);
        [words[0], words[1], words[8]]
    };
    assert_eq!(count("imm_atomic_alloc"), [1, 2, 3]);
    assert_eq!(count("imm_atomic_consume"), [0, ALL, -1]);
}

#[test]
fn typed_buffers_have_the_components_that_are_bound() {
    let text = shader(
        "dcl_uav_typed <id = 1, dim = buffer>, <x = uint, y = uint, z = uint, w = uint>; retc_nz r<3>;
        ld_uav_typed r<0>, l(1), u<1>; store_raw u<0>, l(0), r<0>; bufinfo r<1>, u<1>; store_uav_typed u<1>, l(0), r<1>",
    );
    assert_eq!(dispatch(&text, 1, 1).unwrap(), [11, 0, 0, 1, 4, 11, 12, 13]);
    assert_eq!(dispatch(&text, 1, 2).unwrap(), [12, 13, 0, 1, 2, 2, 12, 13]);
    assert_eq!(dispatch(&text, 1, 4).unwrap(), [0, 0, 0, 0, 1, 1, 1, 1]);
}

#[test]
fn the_token_form_runs() {
    let text = shader("mov r<0>, l(-1); TOKENS; store_raw u<0, <x>>, r<3>, r<0>").replace(
        "dxsa.TOKENS",
        r#"%0 = dxsa.index.imm {imm = 0 : i32}
        %1 = dxsa.operand %0 {mask = 16 : i32, type = 0 : i32}
        %2 = dxsa.operand.imm {imm = dense<4> : vector<1xi32>}
        %3 = dxsa.operand %0 {one = 1 : i32, type = 0 : i32}
        dxsa.instruction "bfi" %1, %2, %2, %2, %3"#,
    );
    assert_eq!(
        dispatch(&text, 1, 1).unwrap(),
        [0xFFFF_FF4F, 0xFFFF_FF4F, 12, 13]
    );
}

#[test]
fn a_launch_checks_the_whole_shader() {
    for (body, words) in [
        ("dcl_thread_group <x = 1, y = 1, z = 1>", "repeats"),
        (
            "dcl_tgsm_raw g<1>, 32764",
            "32768 bytes in total, not 32772",
        ),
        (
            "dcl_indexable_temp x<0>[4093]",
            "4096 elements in total, not 4097",
        ),
        ("dcl_uav_raw <id = 0>", "declared twice"),
        ("mov r<4>, l(0)", "r4 is not declared"),
        ("mov r<0>, vThreadGroupID", "not declared"),
        ("call label<1>", "not declared"),
        ("loop", "not closed"),
        ("if_z l(0); endloop", "does not match"),
        ("break", "outside any loop or switch"),
        ("switch l(0); continue", "outside any loop"),
        ("switch l(0); case l(1); case l(1)", "repeats"),
        (
            "ret; label label<0>; call label<1>; label label<1>; call label<0>",
            "recursive",
        ),
        ("ld_structured r<0>, l(0), l(0), u<0>", "declared raw"),
        ("store_raw u<0, <y>>, l(0), l(0)", "mask"),
        ("imm_atomic_alloc r<0>, u<0>", "structured"),
        ("dmov r<0, <y, z>>, r<1>", "mask of a double"),
        ("dmov r<0>, r<1, <y, x, z, w>>", "swizzle of a double"),
    ] {
        assert_stops(
            &shader(&format!("{body} // here")),
            1,
            Reason::Invalid,
            words,
        );
    }
}

#[test]
fn what_cannot_run_is_named_when_it_is_reached() {
    for (op, words) in [
        ("unknown <tokens = [1]>", "dxsa.unknown"),
        ("sample r<0>, r<0>, t<0>, s<0>", "dxsa.sample"),
    ] {
        assert_stops(
            &shader(&format!("{op} // here")),
            1,
            Reason::Unsupported,
            words,
        );
        assert!(dispatch(&shader(&format!("ret; {op}")), 1, 1).is_ok());
    }
    assert_stops(
        "dxsa.module pixel_shader 5 0 {} // here",
        1,
        Reason::Unsupported,
        "pixel shader",
    );
}
