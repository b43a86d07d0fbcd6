//! Triton's dialects, and inline PTX.

mod blackwell;
mod hints;
mod layouts;
mod memory;
mod pipelines;
mod ptx;
mod releases;
mod tensors;

use mliri_interp::{BuiltIn, Launch, Machine, Options, Program, Reason, Target, Tier, Ub};

/// The 16 words of the buffer after the run, and the warnings; or why and on which line it stopped.
type Ending = Result<(Vec<i32>, usize), (Reason, u32, String)>;

/// Launches the only kernel on both tiers. Its one argument points to the words 0 to 15.
fn launch(text: &str, launch: Launch) -> Ending {
    let [reference, block] = [Tier::Reference, Tier::Block].map(|tier| {
        let mut target = Target::default();
        target.tier = tier;
        let module =
            mliri_ir::parse(text.to_owned()).unwrap_or_else(|error| panic!("{error:?}\n{text}"));
        let program = Program::new(module, target).unwrap();
        let mut machine = Machine::new(&program, Options::default());
        let buffer = machine
            .buffer(&(0..16).flat_map(i32::to_le_bytes).collect::<Vec<_>>())
            .unwrap();
        machine.start_kernel(program.entry(None).unwrap(), vec![buffer.into()], launch);
        machine.run_to_end().map_err(|stop| {
            let line = stop
                .op()
                .map_or(0, |op| program.module().op(op).position().line);
            let notes = stop
                .notes()
                .iter()
                .map(|note| format!("; {}", note.text))
                .collect::<String>();
            (stop.reason(), line, format!("{stop}{notes}"))
        })?;
        let mut word = |index: i64| {
            let word = machine
                .memory()
                .load_word(buffer.offset(4 * index), 32, 4)
                .unwrap();
            if word.is_defined() {
                word.bits as i32
            } else {
                UNDEFINED
            }
        };
        Ok((
            (0..16).map(&mut word).collect(),
            machine.take_output().warnings.len(),
        ))
    });
    assert_eq!(reference, block, "the tiers disagree");
    block
}

/// Stands for a word that is undef or poison.
const UNDEFINED: i32 = -999;

/// Runs a body as so many programs. `%ps` points to the first four words, and `%r` is
/// `[0, 1, 2, 3]`.
fn programs(count: u32, body: &str) -> Ending {
    launch(&kernel(body), Launch::new([count, 1, 1], [1; 3]))
}

fn kernel(body: &str) -> String {
    format!(
        "!t = tensor<4xi32>
        !ps = tensor<4x!tt.ptr<i32>>
        !buffer = !ttg.memdesc<4xi32, #ttg.swizzled_shared<{{maxPhase = 1, order = [0]}}>, #ttg.shared_memory, mutable>
        !barrier = !ttg.memdesc<1xi64, #ttg.swizzled_shared<{{maxPhase = 1, order = [0]}}>, #ttg.shared_memory, mutable>
        tt.func public @main(%p: !tt.ptr<i32> {{tt.divisibility = 16 : i32}}) {{
          %true = arith.constant true
          %c0 = arith.constant 0 : i32
          %c1 = arith.constant 1 : i32
          %c4 = arith.constant 4 : i32
          %l1 = arith.constant 1 : i64
          %id = tt.get_program_id x : i32
          %r = tt.make_range {{start = 0 : i32, end = 4 : i32}} : !t
          %base = tt.splat %p : !tt.ptr<i32> -> !ps
          %ps = tt.addptr %base, %r : !ps, !t
          {body}
          tt.return
        }}"
    )
}

#[track_caller]
fn assert_leaves(body: &str, first_words: &[i32]) {
    assert_eq!(
        &programs(1, body).unwrap().0[..first_words.len()],
        first_words,
        "{body}"
    );
}

/// With `bad` for each `$` the programs are undefined on the line marked `// here`; with `good`
/// they leave these words.
#[track_caller]
fn assert_twins(
    count: u32,
    body: &str,
    (bad, kind): (&str, Ub),
    (good, first_words): (&str, &[i32]),
) -> String {
    let marked = kernel(body)
        .lines()
        .position(|line| line.contains("// here"))
        .unwrap() as u32
        + 1;
    let (reason, line, message) = programs(count, &body.replace('$', bad)).unwrap_err();
    assert_eq!(
        (reason, line),
        (Reason::Undefined(kind), marked),
        "{message}"
    );
    assert_eq!(
        &programs(count, &body.replace('$', good)).unwrap().0[..first_words.len()],
        first_words
    );
    message
}
