//! Choosing pipelines from what a compiler of MLIR offers.
//!
//! A compiler's list of passes does not say which keep a program's meaning. Many do not, or only
//! under a promise by the user, such as a narrower `index`. So a pass or an option is drawn only if
//! both this table and the compiler have it.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;

use mliri_conformance::{Compiler, Failure};

use crate::generator::pick;

/// How the names of the ops that a pass works on start; the pass; then its options. `a|b` is a
/// choice of values, and an option that ends in `!` is always given.
const TABLE: &str = "
arith. arith-expand include-bf16=true
arith. arith-emulate-wide-int widest-int-supported=8|16|32!
arith. arith-unsigned-when-equivalent
arith. arith-int-range-narrowing int-bitwidths-supported=8|16|32|8,16,32!
arith. int-range-optimizations
arith. sccp
arith. convert-arith-to-llvm
index. int-range-optimizations
index. convert-index-to-llvm
math. math-expand-ops
math. test-expand-math
math. test-math-algebraic-simplification
math. math-uplift-to-fma
math. convert-math-to-funcs convert-ctlz=true
math. convert-math-to-llvm
scf. sccp
scf. int-range-optimizations
scf. control-flow-sink
scf. loop-invariant-code-motion
scf. remove-dead-values
scf. convert-scf-to-cf
scf.for loop-invariant-subset-hoisting
scf.for affine-loop-coalescing
scf.for scf-for-loop-canonicalization
scf.for scf-for-loop-peeling peel-front=true skip-partial=false
scf.for scf-for-loop-range-folding
scf.for scf-for-loop-specialization
scf.for scf-for-to-while
scf.for test-loop-unrolling unroll-factor=2|3|4!
scf.forall scf-forall-to-for
scf.forall scf-forall-to-parallel
scf.while test-scf-uplift-while-to-for
scf.while test-wrap-scf-while-loop-in-zero-trip-check
scf.parallel scf-parallel-loop-fusion
scf.parallel scf-parallel-loop-specialization
scf.parallel scf-parallel-for-to-nested-fors
scf.parallel scf-parallel-loop-tiling parallel-loop-tile-sizes=2|3|2,3! no-min-max-bounds=true
affine. lower-affine
affine. affine-simplify-structures
affine. affine-simplify-with-bounds
affine.m affine-simplify-min-max
affine.for affine-data-copy-generate generate-dma=false! fast-mem-space=0! skip-non-unit-stride-loops=true
affine.for affine-loop-coalescing
affine.for affine-loop-fusion mode=greedy|producer|sibling maximal=true fusion-maximal=true
affine.for affine-loop-invariant-code-motion
affine.for affine-loop-normalize promote-single-iter=true
affine.for affine-loop-tile tile-size=2|3|4! separate=true
affine.for affine-loop-unroll unroll-factor=2|3|4 unroll-up-to-factor=true cleanup-unroll=true
affine.for affine-loop-unroll-jam unroll-jam-factor=2|3
affine.for affine-parallelize parallel-reductions=true
affine.for affine-super-vectorize virtual-vector-size=2|4!
affine.for test-affine-loop-unswitch
affine.store affine-scalrep
memref. fold-memref-alias-ops
memref. expand-strided-metadata
memref. normalize-memrefs
memref. memref-expand
memref.load affine-raise-from-memref
memref. flatten-memref
memref. finalize-memref-to-llvm
memref.alloc mem2reg
memref.alloc sroa
memref.alloc buffer-hoisting
memref.alloc buffer-loop-hoisting
memref.alloc promote-buffers-to-stack
memref.alloc buffer-deallocation-pipeline
tensor. fold-tensor-subset-ops
tensor. convert-tensor-to-linalg
tensor.dim resolve-ranked-shaped-type-result-dims
tensor.dim resolve-shaped-type-result-dims
tensor. eliminate-empty-tensors
tensor. one-shot-bufferize allow-return-allocs-from-loops=true! bufferize-function-boundaries=true analysis-heuristic=top-down
linalg. one-shot-bufferize allow-return-allocs-from-loops=true! bufferize-function-boundaries=true
linalg. convert-elementwise-to-linalg
linalg. convert-linalg-to-loops
linalg. convert-linalg-to-affine-loops
linalg. convert-linalg-to-parallel-loops
linalg. linalg-fold-into-elementwise
linalg. linalg-fold-unit-extent-dims use-rank-reducing-slices=true
linalg. linalg-fuse-elementwise-ops
linalg. linalg-generalize-named-ops
linalg. linalg-inline-scalar-operands
linalg. linalg-specialize-generic-ops
linalg.matmul linalg-block-pack-matmul block-factors=2,2,2|2,3,4!
vector. convert-vector-to-llvm force-32bit-vector-indices=false!
vector. test-vector-to-vector-lowering
vector. test-vector-sink-patterns
vector. test-vector-unrolling-patterns
vector. test-vector-linearize
vector.mask lower-vector-mask
vector.masked test-vector-emulate-masked-load-store
vector.multi_reduction lower-vector-multi-reduction lowering-strategy=inner-reduction
vector.scan test-vector-scan-lowering
vector.gather test-vector-gather-lowering
vector.transfer convert-vector-to-scf full-unroll=true lower-tensors=true
vector.transfer test-vector-transferop-opt
vector.transfer test-vector-transfer-flatten-patterns
vector.transfer fold-memref-alias-ops
vector.transfer fold-tensor-subset-ops
tosa. tosa-to-linalg-pipeline
tosa. tosa-infer-shapes
tosa. tosa-layerwise-constant-fold aggressive-reduce-constant=true
tosa. tosa-optional-decompositions
tosa. tosa-to-tensor
tosa.transpose tosa-reduce-transposes
stablehlo. stablehlo-aggressive-folder
stablehlo. stablehlo-aggressive-simplification
stablehlo. stablehlo-target-independent-optimization
stablehlo. stablehlo-legalize-to-linalg enable-primitive-ops=true
stablehlo. iree-stablehlo-canonicalize
stablehlo. iree-stablehlo-to-stablehlo-preprocessing
stablehlo.dot_general iree-stablehlo-preprocessing-dot-general-to-dot
stablehlo.gather iree-stablehlo-preprocessing-gather-to-torch-index-select
llvm.alloca mem2reg
llvm.alloca sroa
llvm. sccp
llvm.call inline
func.call inline
func.call sccp
func.call remove-dead-values
func.call int-range-optimizations
func.call duplicate-function-elimination
";
const PIPELINES_PER_ROUND: usize = 6;
/// These work on any op. A repeated pass is drawn more often.
const GENERAL: [&str; 5] = [
    "canonicalize",
    "canonicalize",
    "canonicalize",
    "cse",
    "sccp",
];

struct Pass {
    trigger: &'static str,
    name: &'static str,
    options: Vec<&'static str>,
}

impl Pass {
    fn flag(&self, rng: &mut Rng) -> String {
        let mut draw = |option: &&str| {
            let (name, values) = option.trim_end_matches('!').split_once('=')?;
            let value = pick(rng, &values.split('|').collect::<Vec<_>>());
            (option.ends_with('!') || rng.bool()).then(|| format!("{name}={value}"))
        };
        let options: Vec<_> = self.options.iter().filter_map(&mut draw).collect();
        format!(
            "--{}{}{}",
            self.name,
            if options.is_empty() { "" } else { "=" },
            options.join(" ")
        )
    }
}

pub(super) struct Catalogue {
    passes: Vec<Pass>,
    /// Those of [`GENERAL`] that the compiler has.
    general: Vec<&'static str>,
}

impl Catalogue {
    pub fn of(compiler: &Compiler) -> Result<Self, Failure> {
        let help = compiler.run("", &["--help"])?;
        // A pass is indented by six spaces, and its options by eight.
        let mut offered = HashMap::<_, Vec<_>>::new();
        let mut current = "";
        for (indent, rest) in help.lines().filter_map(|line| line.split_once("--")) {
            let name = rest.split(['=', ' ']).next().unwrap_or_default();
            match indent {
                "      " => {
                    current = name;
                    offered.entry(name).or_default();
                }
                "        " => offered.entry(current).or_default().push(name),
                _ => {}
            }
        }
        let read = |row: &'static str| {
            let mut words = row.split_whitespace();
            let trigger = words.next()?;
            let name = words.next()?;
            let known = offered.get(name)?;
            let options = words.filter(|option| {
                option
                    .split('=')
                    .next()
                    .is_some_and(|name| known.contains(&name))
            });
            Some(Pass {
                trigger,
                name,
                options: options.collect(),
            })
        };
        let passes: Vec<_> = TABLE.lines().filter_map(read).collect();
        if passes.is_empty() {
            let path = compiler.path().display();
            return Err(Failure::unavailable(format!(
                "{path} --help lists none of MLIR's passes; name a pipeline after `--`"
            )));
        }
        let general = GENERAL
            .into_iter()
            .filter(|name| offered.contains_key(name));
        Ok(Self {
            passes,
            general: general.collect(),
        })
    }

    /// Pipelines for programs that have these ops. Each is built around another pass for the
    /// dialects in `focus`.
    pub fn draw(&self, ops: &BTreeSet<String>, focus: &[&str], rng: &mut Rng) -> Vec<Vec<String>> {
        let fitting: Vec<_> = self
            .passes
            .iter()
            .filter(|pass| ops.iter().any(|op| op.starts_with(pass.trigger)))
            .collect();
        let is_focused = |pass: &&Pass| {
            focus.is_empty()
                || focus
                    .iter()
                    .any(|dialect| pass.trigger.starts_with(dialect))
        };
        let mut leads: Vec<_> = fitting.iter().copied().filter(is_focused).collect();
        rng.shuffle(&mut leads);
        let mut pipelines = vec![vec!["--canonicalize".to_owned()]];
        for lead in leads.iter().cycle().take(PIPELINES_PER_ROUND - 1) {
            let mut flags = vec![lead.flag(rng)];
            for _ in 0..pick(rng, &[0, 0, 1, 1, 2]) {
                let other = if rng.bool() && !self.general.is_empty() {
                    format!("--{}", pick(rng, &self.general))
                } else {
                    pick(rng, &fitting).flag(rng)
                };
                flags.insert(rng.usize(..=flags.len()), other);
            }
            pipelines.push(flags);
        }
        pipelines
    }
}
