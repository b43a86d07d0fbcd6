//! An op that declares one operation, as `math.clampf` does, needs nothing more to be fast.

use mliri_dialects_core::{arith, builtin, func, linalg, math, memref, scf, vector};
use mliri_interp::{BuiltIn, Ending, Extensions, Machine, Options, Program, Stop, Target, Tier};
use mliri_machine::registry::{Dialect, Registry};

use crate::support::{assert_returns, show};

/// Here the general function of `math.clampf` traps, so a run that returns has not needed it.
static WITHOUT_GENERAL_CLAMP: Registry = Registry::new(&DIALECTS, |_| {});

static DIALECTS: [Dialect; 9] = [
    Dialect::new(&["arith"], arith::register),
    Dialect::new(&["builtin"], builtin::register),
    Dialect::new(&["func"], func::register),
    Dialect::new(&["gpu"], mliri_dialects_gpu::gpu::register),
    Dialect::new(&["linalg"], linalg::register),
    Dialect::new(&["math"], |ops| {
        math::register(ops);
        ops.def("math.clampf")
            .intercept(|_| Some(Err(Stop::trap("the general function ran"))));
    }),
    Dialect::new(&["memref"], memref::register),
    Dialect::new(&["scf"], scf::register),
    Dialect::new(&["vector"], vector::register),
];

fn run_without_general_clamp(text: &str) -> Result<String, String> {
    let module = mliri_ir::parse(text.to_owned()).unwrap();
    let program = Program::load(
        module,
        &WITHOUT_GENERAL_CLAMP,
        Target::default(),
        Extensions::default(),
    )
    .unwrap();
    let mut machine = Machine::new(&program, Options::default());
    machine.start(program.entry(None).unwrap(), Vec::new());
    match machine.run_to_end() {
        Ok(Ending::Returned(values)) => Ok(show(&values[0])),
        Ok(other) => panic!("the run ended as {other:?}"),
        Err(stop) => Err(stop.message().to_owned()),
    }
}

/// `around` runs the code in the place of `$` for each `%i` from 0 to 3, and stores each `%r`
/// in `%out`.
fn clamping_indices(around: &str, upper_bound: &str) -> String {
    let clamp = "%n = arith.index_cast %i : index to i32
        %x = arith.sitofp %n : i32 to f32
        %clamped = math.clampf %x to [%low, %high] : f32
        %r = arith.fptosi %clamped : f32 to i32";
    format!(
        "func.func @main() -> vector<4xi32> {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c4 = arith.constant 4 : index
          %low = arith.constant 1.0 : f32
          %high = arith.constant {upper_bound} : f32
          %out = memref.alloca() : memref<4xi32>
          {}
          %all = vector.load %out[%c0] : memref<4xi32>, vector<4xi32>
          return %all : vector<4xi32>
        }}",
        around.replace('$', clamp)
    )
}

const LOOP: &str = "scf.for %i = %c0 to %c4 step %c1 {
      $
      memref.store %r, %out[%i] : memref<4xi32>
    }";

const KERNEL: &str = "gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
        threads(%i, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
      $
      memref.store %r, %out[%i] : memref<4xi32>
      gpu.terminator
    }";

const LINALG: &str = r#"linalg.generic {indexing_maps = [affine_map<(i) -> (i)>],
        iterator_types = ["parallel"]} outs(%out : memref<4xi32>) {
    ^body(%old: i32):
      %i = linalg.index 0 : index
      $
      linalg.yield %r : i32
    }"#;

const NAN: &str = "0x7FC00000";

#[test]
fn loops_kernels_and_linalg_bodies_need_no_general_function() {
    for around in [LOOP, KERNEL, LINALG] {
        let text = clamping_indices(around, "2.0");
        assert_returns(&text, "[1, 1, 2, 2]");
        assert_eq!(
            run_without_general_clamp(&text).as_deref(),
            Ok("[1, 1, 2, 2]")
        );
    }
}

/// Poison sends an instruction to the general function. Only a column of points applies the rule
/// to it without that function, so this shows that the body ran on columns.
#[test]
fn a_linalg_body_runs_on_columns() {
    let with_poison = |around| {
        clamping_indices(around, NAN).replace("[%low, %high]", "[%low, %high] fastmath<nnan>")
    };
    let all_poison = "[poison, poison, poison, poison]";
    assert_returns(&with_poison(LINALG), all_poison);
    assert_eq!(
        run_without_general_clamp(&with_poison(LINALG)).as_deref(),
        Ok(all_poison)
    );
    assert_eq!(
        run_without_general_clamp(&with_poison(LOOP)),
        Err("the general function ran".to_owned())
    );
}

/// The lanes fill more than one column, and the operands differ in width.
#[test]
fn the_loop_over_a_tensor_gives_what_the_rule_does() {
    let exponents: Vec<_> = (0..300).map(|lane| lane % 7).collect();
    let powers: Vec<_> = exponents
        .iter()
        .map(|&exponent| 3_i32.pow(exponent))
        .collect();
    let text = format!(
        "func.func @main() -> tensor<300xi16> {{
          %bases = arith.constant dense<3.0> : tensor<300xf64>
          %exponents = arith.constant dense<{exponents:?}> : tensor<300xi8>
          %powers = math.fpowi %bases, %exponents : tensor<300xf64>, tensor<300xi8>
          %r = arith.fptosi %powers : tensor<300xf64> to tensor<300xi16>
          return %r : tensor<300xi16>
        }}"
    );
    assert_returns(&text, &format!("{powers:?}"));
}

#[test]
fn rsqrt_rounds_twice_only_where_the_program_divides_for_it() {
    let text = "func.func @main() -> i1 {
        %one = arith.constant 1.0 : f32
        %six = arith.constant 6.0 : f32
        %root = math.sqrt %six : f32
        %quotient = arith.divf %one, %root : f32
        %direct = math.rsqrt %six : f32
        %agree = arith.cmpf oeq, %quotient, %direct : f32
        return %agree : i1
    }";
    let agree = |program: &Program| {
        let mut machine = Machine::new(program, Options::default());
        machine.start(program.entry(None).unwrap(), Vec::new());
        let Ok(Ending::Returned(values)) = machine.run_to_end() else {
            panic!("the program did not return");
        };
        show(&values[0])
    };
    let module = mliri_ir::parse(text.to_owned()).unwrap();
    let program = Program::new(module, Target::default()).unwrap();
    for tier in [Tier::Reference, Tier::Block] {
        let program = program.on_tier(tier).unwrap();
        assert_eq!(agree(&program), "0");
        assert_eq!(agree(&program.dividing_for_rsqrt().unwrap()), "1");
    }
}
