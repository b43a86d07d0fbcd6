//! CPU threads: atomics, orderings, locks and races.

use std::collections::BTreeSet;

use mliri_interp::{BuiltIn, Ending, Machine, Options, Program, Reason, Target, Ub};

use crate::support::{assert_returns, assert_rule_twins, assert_stops, assert_twins, run, show};

const PRELUDE: &str = "%null = llvm.mlir.zero : !llvm.ptr
    %c0 = llvm.mlir.constant(0 : i32) : i32
    %c1 = llvm.mlir.constant(1 : i32) : i32
    %c2 = llvm.mlir.constant(2 : i32) : i32
    %x = llvm.mlir.addressof @x : !llvm.ptr
    %y = llvm.mlir.addressof @y : !llvm.ptr
    %a = llvm.mlir.addressof @a : !llvm.ptr
    %b = llvm.mlir.addressof @b : !llvm.ptr
    %m = llvm.mlir.addressof @m : !llvm.ptr
    %n = llvm.mlir.addressof @n : !llvm.ptr";

/// A shorthand, one to a line: `store VALUE PLACE ORDERING`, `NAME = load PLACE ORDERING`, or
/// `call FUNCTION POINTERS`.
fn expand(body: &str) -> String {
    let atomic = |ordering: &str| {
        if ordering == "plain" {
            String::new()
        } else {
            format!("atomic {ordering}")
        }
    };
    let line = |(number, line): (usize, &str)| {
        let (code, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
        let op = match code.split_whitespace().collect::<Vec<_>>()[..] {
            ["store", value, place, order] => {
                format!(
                    "llvm.store {value}, {place} {} {{alignment = 4 : i64}} : i32, !llvm.ptr",
                    atomic(order)
                )
            }
            [name, "=", "load", place, order] => {
                format!(
                    "{name} = llvm.load {place} {} {{alignment = 4 : i64}} : !llvm.ptr -> i32",
                    atomic(order)
                )
            }
            ["call", function, ref pointers @ ..] => {
                let types = vec!["!llvm.ptr"; pointers.len()].join(", ");
                format!(
                    "%status{number} = llvm.call @{function}({}) : ({types}) -> i32",
                    pointers.join(", ")
                )
            }
            _ => code.to_owned(),
        };
        format!("{op} {comment}\n")
    };
    body.lines().enumerate().map(line).collect()
}

/// Runs each body on a thread, joins them, and returns the globals `a`, `b`, `x` and `y` as the
/// digits of one number.
fn threads(bodies: &[&str]) -> String {
    let mut text = String::from(
        "llvm.func @pthread_create(!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
        llvm.func @pthread_join(i64, !llvm.ptr) -> i32
        llvm.func @pthread_cond_wait(!llvm.ptr, !llvm.ptr) -> i32
        llvm.func @pthread_once(!llvm.ptr, !llvm.ptr) -> i32
        llvm.mlir.global internal thread_local @own(5 : i32) : i32
        llvm.mlir.global internal @m(dense<0> : tensor<6xi64>) : !llvm.array<6 x i64>
        llvm.mlir.global internal @n(dense<0> : tensor<6xi64>) : !llvm.array<6 x i64>\n",
    );
    for name in [
        "mutex_lock",
        "mutex_unlock",
        "mutex_destroy",
        "cond_signal",
        "rwlock_rdlock",
        "rwlock_wrlock",
        "rwlock_unlock",
    ] {
        text += &format!("llvm.func @pthread_{name}(!llvm.ptr) -> i32\n");
    }
    let mut starts = String::new();
    let mut joins = String::new();
    let mut digits = String::new();
    for (i, body) in bodies.iter().enumerate() {
        let body = expand(body);
        text += &format!(
            "llvm.func @t{i}(%unused: !llvm.ptr) -> !llvm.ptr {{\n{PRELUDE}\n{body}llvm.return %null : !llvm.ptr\n}}\n"
        );
        starts += &format!(
            "%h{i} = llvm.alloca %c1 x i64 : (i32) -> !llvm.ptr
            %f{i} = llvm.mlir.addressof @t{i} : !llvm.ptr
            call pthread_create %h{i} %null %f{i} %null\n"
        );
        joins += &format!(
            "%id{i} = llvm.load %h{i} : !llvm.ptr -> i64
            %joined{i} = llvm.call @pthread_join(%id{i}, %null) : (i64, !llvm.ptr) -> i32\n"
        );
    }
    for (name, before) in [
        ("a", "c0"),
        ("b", "with_a"),
        ("x", "with_b"),
        ("y", "with_x"),
    ] {
        text += &format!("llvm.mlir.global internal @{name}(0 : i32) : i32\n");
        digits += &format!(
            "%of_{name} = load %{name} plain
            %for_{name} = llvm.mul %{before}, %ten : i32
            %with_{name} = llvm.add %for_{name}, %of_{name} : i32\n"
        );
    }
    let main = expand(&format!(
        "%ten = llvm.mlir.constant(10 : i32) : i32\n{starts}{joins}{digits}"
    ));
    text + &format!("llvm.func @main() -> i32 {{\n{PRELUDE}\n{main}llvm.return %with_y : i32\n}}")
}

/// The four digits, or the kind of fault, under each of many seeds.
fn outcomes(text: &str) -> BTreeSet<String> {
    let program =
        Program::new(mliri_ir::parse(text.to_owned()).unwrap(), Target::default()).unwrap();
    let outcome = |seed| {
        let mut options = Options::default();
        options.seed = seed;
        let mut machine = Machine::new(&program, options);
        machine.start(program.entry(None).unwrap(), Vec::new());
        match machine.run_to_end().map_err(|stop| stop.reason()) {
            Ok(Ending::Returned(digits)) => format!("{:0>4}", show(&digits[0])),
            Err(Reason::Undefined(kind)) => kind.name().into(),
            other => panic!("{other:?}"),
        }
    };
    (0..150).map(outcome).collect()
}

/// With `weak` for each `$` some seed gives the outcome, and with `strong` none does.
#[track_caller]
fn assert_litmus(bodies: &[&str], outcome: &str, [weak, strong]: [&str; 2]) {
    let with = |ordering| {
        let bodies: Vec<_> = bodies
            .iter()
            .map(|body| body.replace('$', ordering))
            .collect();
        outcomes(&threads(
            &bodies.iter().map(String::as_str).collect::<Vec<_>>(),
        ))
    };
    assert!(with(weak).contains(outcome), "{:?}", with(weak));
    assert!(!with(strong).contains(outcome));
}

#[test]
fn each_update_stores_what_langref_says() {
    let cases = [
        ("nand", 12, 10, -9),
        ("max", -3, 2, 2),
        ("umax", -3, 2, -3),
        ("uinc_wrap", 4, 5, 5),
        ("uinc_wrap", 5, 5, 0),
        ("udec_wrap", 0, 5, 5),
        ("udec_wrap", 6, 5, 5),
        ("udec_wrap", 5, 5, 4),
        ("usub_cond", 3, 5, 3),
        ("usub_cond", 5, 5, 0),
        ("usub_sat", 3, 5, 0),
    ];
    for (operation, old, operand, new) in cases {
        let text = format!(
            "llvm.mlir.global internal @x({old} : i8) : i8
            func.func @main() -> (i8, i8) {{
              %x = llvm.mlir.addressof @x : !llvm.ptr
              %operand = llvm.mlir.constant({operand} : i8) : i8
              %old = llvm.atomicrmw {operation} %x, %operand monotonic : !llvm.ptr, i8
              %new = llvm.load %x : !llvm.ptr -> i8
              return %old, %new : i8, i8
            }}"
        );
        assert_returns(&text, &format!("{old}, {new}"));
    }
}

const READ_Y_THEN_X: &str =
    "%r = load %y $\n%s = load %x monotonic\nstore %r %a plain\nstore %s %b plain";

#[test]
fn a_message_needs_an_acquiring_reader() {
    assert_litmus(
        &[
            "store %c1 %x monotonic\nstore %c1 %y release",
            READ_Y_THEN_X,
        ],
        "1011",
        ["monotonic", "acquire"],
    );
}

#[test]
fn fences_pass_a_message() {
    let reader = "%r = load %y monotonic\nllvm.fence $\n%s = load %x monotonic\nstore %r %a plain\nstore %s %b plain";
    let writer = "store %c1 %x monotonic\nllvm.fence release\nstore %c1 %y monotonic";
    assert_litmus(&[writer, reader], "1011", ["release", "acquire"]);
}

#[test]
fn only_an_update_continues_a_release_sequence() {
    let third = "%seen = load %y monotonic
        %is = llvm.icmp \"eq\" %seen, %c1 : i32
        llvm.cond_br %is, ^then, ^end
        ^then:\n$\nllvm.br ^end\n^end:";
    let bodies = [
        "store %c1 %x monotonic\nstore %c1 %y release",
        third,
        &READ_Y_THEN_X.replace('$', "acquire"),
    ];
    assert_litmus(
        &bodies,
        "2012",
        [
            "store %c2 %y monotonic",
            "%old = llvm.atomicrmw add %y, %c1 monotonic : !llvm.ptr, i32",
        ],
    );
}

#[test]
fn store_buffering_needs_seq_cst() {
    let accesses = [
        "store %c1 %x seq_cst\n%r = load %y $\nstore %r %a plain",
        "store %c1 %y seq_cst\n%r = load %x $\nstore %r %b plain",
    ];
    assert_litmus(&accesses, "0011", ["acquire", "seq_cst"]);
    let fenced = accesses.map(|body| {
        body.replace(" $", " monotonic")
            .replace("seq_cst", "monotonic\nllvm.fence $")
    });
    assert_litmus(&[&fenced[0], &fenced[1]], "0011", ["acq_rel", "seq_cst"]);
}

#[test]
fn modification_order_need_not_follow_the_schedule() {
    assert_litmus(
        &[
            "store %c1 %x $\nstore %c2 %y $",
            "store %c1 %y $\nstore %c2 %x $",
        ],
        "0011",
        ["release", "seq_cst"],
    );
}

#[test]
fn loads_of_one_location_never_go_back() {
    let reader =
        "%r = load %x monotonic\n%s = load %x monotonic\nstore %r %a plain\nstore %s %b plain";
    let all = outcomes(&threads(&[
        "store %c1 %x monotonic\nstore %c2 %x monotonic",
        reader,
    ]));
    assert_eq!(
        Vec::from_iter(all),
        ["0020", "0120", "0220", "1120", "1220", "2220"]
    );
}

#[test]
fn only_a_weak_exchange_fails_without_cause() {
    assert_litmus(
        &["%r = llvm.cmpxchg $ %x, %c0, %c1 monotonic monotonic : !llvm.ptr, i32"],
        "0000",
        ["weak", ""],
    );
}

const INCREMENT: &str =
    "%old = load %x plain // here\n%new = llvm.add %old, %c1 : i32\nstore %new %x plain";

fn locked(lock: &str, unlock: &str, object: &str) -> String {
    format!("call pthread_{lock} {object}\n{INCREMENT}\ncall pthread_{unlock} {object}")
}

#[test]
fn one_mutex_orders_and_two_do_not() {
    let [first, second] = ["%m", "$"].map(|mutex| locked("mutex_lock", "mutex_unlock", mutex));
    assert_twins(
        &threads(&[&first.replace("// here", ""), &second]),
        ("%n", Ub::DataRace),
        ("%m", "20"),
    );
}

#[test]
fn a_read_lock_does_not_order_writes() {
    let text = |lock| {
        threads(&[
            &locked(lock, "rwlock_unlock", "%m").replace("// here", ""),
            &locked(lock, "rwlock_unlock", "%m"),
        ])
    };
    assert_stops(&text("rwlock_rdlock"), Reason::Undefined(Ub::DataRace));
    assert_returns(&text("rwlock_wrlock"), "20");
}

#[test]
fn a_racing_load_is_a_fault_only_if_its_value_is_used() {
    let reader = "%r = load %x plain // here
        %takes = llvm.mlir.constant($) : i1
        %v = llvm.select %takes, %r, %c2 : i1, i32
        %is = llvm.icmp \"eq\" %v, %c2 : i32
        llvm.cond_br %is, ^end, ^end\n^end:";
    assert_twins(
        &threads(&["store %c1 %x plain", reader]),
        ("true", Ub::DataRace),
        ("false", "10"),
    );
}

#[test]
fn atomic_accesses_race_only_with_plain_ones() {
    let text = threads(&[
        "store %c1 %x monotonic",
        "llvm.store %c2, %x $ {alignment = 4 : i64} : i32, !llvm.ptr // here",
    ]);
    assert_twins(&text, ("", Ub::DataRace), ("atomic monotonic", "20"));
}

#[test]
fn a_spinning_thread_lets_others_run() {
    let waiter = "llvm.br ^spin\n^spin:\n%r = load %y acquire
        %is = llvm.icmp \"eq\" %r, %c0 : i32
        llvm.cond_br %is, ^spin, ^end\n^end:\n%v = load %x plain\nstore %v %a plain";
    assert_eq!(
        Vec::from_iter(outcomes(&threads(&[
            waiter,
            "store %c2 %x plain\nstore %c1 %y release"
        ]))),
        ["2021"]
    );
}

#[test]
fn locks_taken_in_opposite_orders_deadlock() {
    let both = |one, other| {
        format!(
            "call pthread_mutex_lock {one}\ncall pthread_mutex_lock {other}\ncall pthread_mutex_unlock {other}\ncall pthread_mutex_unlock {one}"
        )
    };
    assert!(outcomes(&threads(&[&both("%m", "%n"), &both("%n", "%m")])).contains("deadlock"));
    assert_eq!(
        outcomes(&threads(&[&both("%m", "%n"), &both("%m", "%n")])).len(),
        1
    );
}

#[test]
fn a_deadlock_says_what_is_awaited() {
    let waiter = "call pthread_mutex_lock %m\ncall pthread_cond_wait %n %m // here\ncall pthread_mutex_unlock %m";
    assert_twins(
        &threads(&[waiter, "call pthread_cond_signal $"]),
        ("%x", Ub::Deadlock),
        ("%n", "0"),
    );
    let message = run(&threads(&[waiter])).ending.unwrap_err().2;
    assert_eq!(
        message,
        "no thread can run: thread 1 waits for a signal on a condition variable"
    );
}

#[test]
fn a_mutex_must_be_held_to_unlock_and_free_to_destroy() {
    assert_rule_twins(
        &threads(&["call pthread_mutex_lock %m\ncall pthread_mutex_unlock $ // here"]),
        ("%n", "a thread that does not hold it"),
        ("%m", "0"),
    );
    assert_rule_twins(
        &threads(&["call pthread_mutex_lock %m\ncall pthread_mutex_destroy $ // here"]),
        ("%m", "destroyed while it is held"),
        ("%n", "0"),
    );
}

#[test]
fn an_initialiser_runs_once_and_before_all() {
    let body = "%f = llvm.mlir.addressof @init : !llvm.ptr\ncall pthread_once %m %f\n%v = load %x plain\nstore %v PLACE plain";
    let text = threads(&[&body.replace("PLACE", "%a"), &body.replace("PLACE", "%b")]);
    let text = format!(
        "{text}\nllvm.func @init() {{\n{PRELUDE}\n{}llvm.return\n}}",
        expand(INCREMENT)
    );
    assert_eq!(Vec::from_iter(outcomes(&text)), ["1110"]);
}

#[test]
fn each_thread_has_its_own_thread_local() {
    let body = "%g = llvm.mlir.addressof @own : !llvm.ptr
        %p = \"llvm.intr.threadlocal.address\"(%g) : (!llvm.ptr) -> !llvm.ptr
        %v = load %p plain\nstore %c1 %p plain\nstore %v PLACE plain";
    assert_returns(
        &threads(&[&body.replace("PLACE", "%a"), &body.replace("PLACE", "%b")]),
        "5500",
    );
}

#[test]
fn a_load_before_the_racing_store_is_a_fault_only_if_its_value_is_used() {
    let text = "@x = global i32 0
        declare i32 @pthread_create(ptr, ptr, ptr, ptr)
        declare i32 @pthread_join(i64, ptr)
        define ptr @writer(ptr %p) {
          store i32 1, ptr @x ; // here
          ret ptr null
        }
        define i32 @main() {
          %handle = alloca i64
          call i32 @pthread_create(ptr %handle, ptr null, ptr @writer, ptr null)
          %early = load i32, ptr @x
          %thread = load i64, ptr %handle
          call i32 @pthread_join(i64 %thread, ptr null)
          %late = load i32, ptr @x
          %chosen = select i1 $, i32 %early, i32 %late
          ret i32 %chosen
        }";
    assert_twins(text, ("true", Ub::DataRace), ("false", "1"));
}
