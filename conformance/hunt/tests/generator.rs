//! Generated and mutated programs.

use mliri_conformance::{Settings, Verdict, refines};
use mliri_hunt::{Theme, generate_program, mutate};
use mliri_interp::{BuiltIn, Program, Target, Tier};

fn load(text: &str) -> Program {
    Program::new(mliri_ir::parse(text.to_owned()).unwrap(), Target::default()).unwrap()
}

#[test]
fn programs_are_defined_and_mean_the_same_on_both_tiers() {
    let marks = [
        (Theme::Integers, "arith."),
        (Theme::Floats, "arith."),
        (Theme::Loops, "scf."),
        (Theme::Affine, "affine."),
        (Theme::MemRefs, "memref."),
        (Theme::Tensors, "linalg."),
        (Theme::DynamicShapes, "<?x"),
        (Theme::Vectors, "vector."),
        (Theme::Calls, "func.call"),
        (Theme::Llvm, "llvm."),
        (Theme::Tosa, "tosa."),
        (Theme::StableHlo, "stablehlo."),
        (Theme::LlvmIr, "phi"),
        (Theme::Triton, "tt.store"),
    ];
    for (theme, mark) in marks {
        let texts = [0, 1, 2, 3].map(|seed| generate_program(theme, seed));
        assert!(texts.iter().any(|text| text.contains(mark)), "{theme:?}");
        assert_eq!(texts[0], generate_program(theme, 0));
        for text in texts {
            let program = load(&text);
            let settings = Settings::default().with_inputs(24);
            let comparison = refines(
                &program.on_tier(Tier::Reference).unwrap(),
                &program,
                &settings,
            )
            .unwrap();
            assert!(
                matches!(comparison.verdict, Verdict::Refines),
                "{text}{:?}",
                comparison.verdict
            );
        }
    }
}

#[test]
fn mutants_differ_and_stay_defined() {
    let original = "func.func @main() -> i8 {
      %a = arith.constant 100 : i8
      %b = arith.constant 7 : i8
      %q = arith.divsi %a, %b : i8
      %s = arith.addi %q, %a overflow<nsw> : i8
      return %s : i8
    }";
    let mutants: std::collections::HashSet<_> =
        (0..20).map(|seed| mutate(original, seed)).collect();
    assert!(mutants.len() > 10);
    for mutant in mutants {
        let program = load(&mutant);
        assert!(
            matches!(
                refines(&program, &program, &Settings::default())
                    .unwrap()
                    .verdict,
                Verdict::Refines
            ),
            "{mutant}"
        );
    }
}

#[test]
fn a_signalling_nan_does_not_tell_minnumf_from_its_lowering() {
    let function = |op: &str| {
        load(&format!(
            "func.func @f(%x: bf16, %y: bf16) -> bf16 {{ %r = {op}\n return %r : bf16 }}"
        ))
    };
    let before = function("arith.minnumf %x, %y : bf16");
    let after = function("llvm.intr.minnum(%x, %y) : (bf16, bf16) -> bf16");
    let settings = Settings::default().with_inputs(2_000);
    assert!(matches!(
        refines(&before, &after, &settings).unwrap().verdict,
        Verdict::Refines
    ));
}

#[test]
fn an_empty_tensor_whose_strides_overflow_is_not_generated() {
    let ty = "tensor<0x4294967296x4294967296xf32>";
    let program = load(&format!(
        "func.func @f(%x: {ty}) -> {ty} {{ return %x : {ty} }}"
    ));
    let comparison = refines(&program, &program, &Settings::default().with_inputs(4)).unwrap();
    let verdict = format!("{comparison:?}");
    assert!(verdict.contains("generating more than"), "{verdict}");
}
