//! The linalg dialect. The reference tier runs a body of arithmetic point by point, and the block
//! tier in columns.

use mliri_interp::{BuiltIn, Options, Reason, Target, Ub};

use crate::support::{
    assert_breaks_rule, assert_returns, assert_rule_twins, assert_twins, run, run_with,
};

/// A `@main` whose body ends by defining `%r`.
fn main(ty: &str, body: &str) -> String {
    format!("func.func @main() -> {ty} {{\n{body}\nreturn %r : {ty}\n}}")
}

/// Defines `%name` as a tensor of numbers between -100 and 100 that differ with the seed.
fn random(name: &str, shape: &str, element: &str, seed: u32) -> String {
    let count: u32 = shape
        .split('x')
        .map(|extent| extent.parse::<u32>().unwrap())
        .product();
    let ty = format!("tensor<{shape}x{element}>");
    let groups: Vec<_> = (0..shape.split('x').count()).collect();
    format!(
        "%{name}_low = arith.constant -100.0 : f64 %{name}_high = arith.constant 100.0 : f64
        %{name}_seed = arith.constant {seed} : i32 %{name}_empty = tensor.empty() : tensor<1x{count}x{element}>
        %{name}_row = linalg.fill_rng_2d ins(%{name}_low, %{name}_high, %{name}_seed : f64, f64, i32)
          outs(%{name}_empty : tensor<1x{count}x{element}>) -> tensor<1x{count}x{element}>
        %{name}_flat = tensor.collapse_shape %{name}_row [[0, 1]] : tensor<1x{count}x{element}> into tensor<{count}x{element}>
        %{name} = tensor.expand_shape %{name}_flat [{groups:?}] output_shape [{}] : tensor<{count}x{element}> into {ty}\n",
        shape.replace('x', ", ")
    )
}

#[test]
fn the_dot_kernel_rounds_as_the_loops_do() {
    let nests = [
        (
            "(i, j, k)",
            ["(i, k)", "(k, j)", "(i, j)"],
            ["2x260", "260x2", "2x2"],
        ),
        (
            "(k, i, j)",
            ["(k, i)", "(j, k)", "(j, i)"],
            ["3x19", "2x3", "2x19"],
        ),
        (
            "(i, j, k)",
            ["(i * 2 + k, j)", "(2 - k, j)", "(i, j)"],
            ["9x2", "3x2", "4x2"],
        ),
    ];
    for (input, output, cast) in [
        ("f32", "f32", ""),
        ("f64", "f64", ""),
        ("bf16", "bf16", ""),
        ("i9", "i9", ""),
        ("f16", "f32", "extf"),
        ("i8", "i32", "extui"),
    ] {
        for (loops, indices, [a, b, c]) in nests {
            let kind = if output.starts_with('i') { 'i' } else { 'f' };
            let convert = |name: &str| match cast {
                "" => (String::new(), name.to_owned()),
                _ => (
                    format!("{name}_wide = arith.{cast} {name} : {input} to {output}"),
                    format!("{name}_wide"),
                ),
            };
            let (first, x) = convert("%x");
            let (second, y) = convert("%y");
            let maps = indices
                .map(|index| format!("affine_map<{loops} -> {index}>"))
                .join(", ");
            let operands = [
                random("a", a, input, 1),
                random("b", b, input, 2),
                random("c", c, output, 3),
            ]
            .concat();
            let ty = format!("tensor<{c}x{output}>");
            let body = format!(
                r#"{operands} %taps = tensor.empty() : tensor<3xi1>
                %r = linalg.generic {{indexing_maps = [TAPS {maps}], iterator_types = ["parallel", "parallel", "reduction"]}}
                  ins(WITH %a, %b : OF tensor<{a}x{input}>, tensor<{b}x{input}>) outs(%c : {ty}) {{
                ^bb0(AS %x: {input}, %y: {input}, %sum: {output}): {first} {second} $
                  %product = arith.mul{kind} {x}, {y} : {output}
                  %next = arith.add{kind} %sum, %product : {output}
                  linalg.yield %next : {output}
                }} -> {ty}"#
            );
            let window = [
                ("TAPS", "affine_map<(i, j, k) -> (k)>,"),
                ("WITH", "%taps,"),
                ("OF", "tensor<3xi1>,"),
                ("AS", "%tap: i1,"),
            ];
            let text = window.iter().fold(main(&ty, &body), |text, (word, part)| {
                text.replace(word, if a == "9x2" { part } else { "" })
            });
            let point_by_point = run(&text.replace('$', "scf.execute_region { scf.yield }"))
                .ending
                .unwrap();
            assert_returns(&text.replace('$', ""), &point_by_point);
        }
    }
}

#[test]
fn a_product_keeps_poison_and_undef_to_the_sums_that_read_them() {
    let body = "%a = arith.constant dense<[[1, 2], [3, 100]]> : tensor<2x2xi8>
        %twice = arith.addi %a, %a overflow<nsw> : tensor<2x2xi8>
        %v = arith.constant dense<[1, 10]> : tensor<2xi8>
        %empty = tensor.empty() : tensor<2xi8>
        %r = linalg.matvec ins(%twice, %v : tensor<2x2xi8>, tensor<2xi8>) outs($ : tensor<2xi8>) -> tensor<2xi8>";
    assert_returns(
        &main("tensor<2xi8>", &body.replace('$', "%v")),
        "[43, poison]",
    );
    assert_returns(
        &main("tensor<2xi8>", &body.replace('$', "%empty")),
        "[undef, poison]",
    );
}

#[test]
fn other_seeds_reorder_and_fuse_a_float_sum() {
    let reordered = "%terms = arith.constant dense<[1.0, 1.0e8, -1.0e8]> : tensor<3xf32>
        %zero = arith.constant dense<0.0> : tensor<f32>
        %sum = linalg.reduce { arith.addf } ins(%terms : tensor<3xf32>) outs(%zero : tensor<f32>) dimensions = [0]";
    // 4097² is 2²⁴ + 8193, which has one bit too many.
    let fused = "%a = arith.constant dense<4097.0> : tensor<1xf32>
        %start = arith.constant dense<-16785408.0> : tensor<f32>
        %sum = linalg.dot ins(%a, %a : tensor<1xf32>, tensor<1xf32>) outs(%start : tensor<f32>) -> tensor<f32>";
    for sum in [reordered, fused] {
        let text = main(
            "tensor<i8>",
            &format!("{sum} %r = arith.fptosi %sum : tensor<f32> to tensor<i8>"),
        );
        let with_seed = |seed| {
            let mut options = Options::default();
            options.seed = seed;
            run_with(&text, Target::default(), options).ending.unwrap()
        };
        assert_eq!(with_seed(0), "[0]");
        assert!((1..9).any(|seed| with_seed(seed) == "[1]"));
    }
}

#[test]
fn columns_agree_with_points() {
    let body = random("a", "3x300", "f32", 5)
        + r#"%half = arith.constant 0.5 : f32
        %scale = math.exp %half : f32
        %ints = tensor.empty() : tensor<300x3xi8>
        %least = arith.constant dense<0.0> : tensor<3xf32>
        %r, %greatest = linalg.generic {iterator_types = ["parallel", "reduction"],
          indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i)>]}
          ins(%a : tensor<3x300xf32>) outs(%ints, %least : tensor<300x3xi8>, tensor<3xf32>) {
        ^bb0(%x: f32, %unused: i8, %best: f32):
          %scaled = arith.mulf %x, %scale : f32
          %byte = arith.fptosi %scaled : f32 to i8
          %j = linalg.index 1 : index
          %place = arith.index_cast %j : index to i8
          %is_best = arith.cmpf ogt, %x, %best : f32
          %chosen = arith.select %is_best, %place, %byte : i8
          %next = arith.maximumf %x, %best : f32
          linalg.yield %chosen, %next : i8, f32
        } -> (tensor<300x3xi8>, tensor<3xf32>)"#;
    let lanes = run(&main("tensor<300x3xi8>", &body)).ending.unwrap();
    assert!(
        (100..400).contains(&lanes.matches("poison").count()),
        "{lanes}"
    );
}

#[test]
fn a_fault_in_a_body_names_its_op() {
    let body = "%a = arith.constant dense<[6, $]> : tensor<2xi32>
        %r = linalg.map ins(%a : tensor<2xi32>) outs(%a : tensor<2xi32>) (%x: i32, %old: i32) {
          %twelve = arith.constant 12 : i32
          %quotient = arith.divsi %twelve, %x : i32 // here
          linalg.yield %quotient : i32
        }";
    assert_twins(
        &main("tensor<2xi32>", body),
        ("0", Ub::Division),
        ("4", "[2, 3]"),
    );
}

#[test]
fn shapes_agree_at_run_time() {
    let operands = "%n = arith.constant $ : index %one = arith.constant 1 : i32
        %a = tensor.splat %one[%n] : tensor<?xi32>
        %b = arith.constant dense<[1, 2]> : tensor<2xi32>";
    let with = |op| {
        let line = format!(
            "%r = linalg.{op} ins(%a, %b : tensor<?xi32>, tensor<2xi32>) outs(%b : tensor<2xi32>) -> tensor<2xi32>"
        );
        main("tensor<2xi32>", &format!("{operands}\n{line} // here"))
    };
    assert_rule_twins(
        &with("add"),
        ("3", "the operands' shapes disagree"),
        ("2", "[2, 3]"),
    );
    assert_twins(&with("conv_1d"), ("2", Ub::OutOfBounds), ("3", "[4, 5]"));
    assert_rule_twins(
        &with("add"),
        ("0", "the operands' shapes disagree"),
        ("2", "[2, 3]"),
    );
}

#[test]
fn an_index_that_is_not_linear_is_checked_at_each_point() {
    let body = r#"%a = arith.constant dense<[7, 8]> : tensor<2xi32>
        %empty = tensor.empty() : tensor<4xi32>
        %r = linalg.generic {iterator_types = ["parallel"], // here
          indexing_maps = [affine_map<(i) -> (i mod $)>, affine_map<(i) -> (i)>]}
          ins(%a : tensor<2xi32>) outs(%empty : tensor<4xi32>) { ^bb0(%x: i32, %old: i32): linalg.yield %x : i32 } -> tensor<4xi32>"#;
    assert_twins(
        &main("tensor<4xi32>", body),
        ("3", Ub::OutOfBounds),
        ("2", "[7, 8, 7, 8]"),
    );
}

#[test]
fn overlapping_memrefs_see_each_others_writes() {
    let body = "%values = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
        %m = memref.alloca() : memref<4xi32>
        affine.vector_store %values, %m[0] : memref<4xi32>, vector<4xi32>
        %low = memref.subview %m[0] [3] [1] : memref<4xi32> to memref<3xi32, strided<[1]>>
        %high = memref.subview %m[$] [3] [1] : memref<4xi32> to memref<3xi32, strided<[1], offset: $>>
        linalg.add ins(%low, %low : memref<3xi32, strided<[1]>>, memref<3xi32, strided<[1]>>)
          outs(%high : memref<3xi32, strided<[1], offset: $>>)
        %r = affine.vector_load %m[0] : memref<4xi32>, vector<4xi32>";
    assert_returns(
        &main("vector<4xi32>", &body.replace('$', "1")),
        "[1, 2, 4, 8]",
    );
    assert_returns(
        &main("vector<4xi32>", &body.replace('$', "0")),
        "[2, 4, 6, 4]",
    );
}

#[test]
fn a_memref_is_alive() {
    let body = "%m = memref.alloc() : memref<16xi32> %other = memref.alloc() : memref<16xi32>
        %r = arith.constant 3 : i32
        memref.dealloc $ : memref<16xi32>
        linalg.fill ins(%r : i32) outs(%m : memref<16xi32>) // here";
    assert_twins(
        &main("i32", body),
        ("%m", Ub::UseAfterFree),
        ("%other", "3"),
    );
}

#[test]
fn an_index_belongs_to_the_nearest_op() {
    let body = "%empty = tensor.empty() : tensor<3xindex>
        %r = linalg.map outs(%empty : tensor<3xindex>) (%old: index) {
          %inner = linalg.map outs(%empty : tensor<3xindex>) (%also_old: index) {
            %j = linalg.index 0 : index
            %square = index.mul %j, %j
            linalg.yield %square : index
          }
          %i = linalg.index 0 : index
          %element = tensor.extract %inner[%i] : tensor<3xindex>
          linalg.yield %element : index
        }";
    assert_returns(&main("tensor<3xindex>", body), "[0, 1, 4]");
}

#[test]
fn a_long_op_stops_at_the_step_limit() {
    let body = "%a = arith.constant dense<1> : tensor<4000x4000xi32>
        %r = linalg.matmul ins(%a, %a : tensor<4000x4000xi32>, tensor<4000x4000xi32>) outs(%a : tensor<4000x4000xi32>)
          -> tensor<4000x4000xi32>";
    let module = mliri_ir::parse(main("tensor<4000x4000xi32>", body)).unwrap();
    let program = mliri_interp::Program::new(module, Target::default()).unwrap();
    let mut options = Options::default();
    options.max_steps = 1000;
    let mut machine = mliri_interp::Machine::new(&program, options);
    machine.start(program.entry(None).unwrap(), Vec::new());
    assert_eq!(machine.run_to_end().unwrap_err().reason(), Reason::Limit);
}

#[test]
fn tiles_fit_their_dimension() {
    let body = "%a = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi8>
        %tile = arith.constant $ : index %nine = arith.constant 9 : i8
        %empty = tensor.empty(%tile) : tensor<2x2x?xi8>
        %packed = linalg.pack %a padding_value(%nine : i8) outer_dims_perm = [1, 0] inner_dims_pos = [1] // here
          inner_tiles = [%tile] into %empty : tensor<2x3xi8> -> tensor<2x2x?xi8>
        %padded = tensor.empty() : tensor<2x4xi8>
        %r = linalg.unpack %packed outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [%tile] into %padded
          : tensor<2x2x?xi8> -> tensor<2x4xi8>";
    let text = main("tensor<2x4xi8>", body);
    for bad in [
        ("0", "is not the shape 2x3 in tiles 0"),
        ("1", "is not the shape 2x3 in tiles 1"),
        ("3", "with a tile that is all padding"),
    ] {
        assert_rule_twins(&text, bad, ("2", "[1, 2, 3, 9, 4, 5, 6, 9]"));
    }
    let unpadded = text.replace("padding_value(%nine : i8)", "");
    assert_breaks_rule(&unpadded.replace('$', "2"), "with no padding value");
}

#[test]
fn softmax_does_not_overflow() {
    let body = "%a = arith.constant dense<[[1000.0, 0.0], [1000.0, 1.0]]> : tensor<2x2xf32>
        %shares = linalg.softmax dimension(0) ins(%a : tensor<2x2xf32>) outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>
        %thousand = arith.constant dense<1000.0> : tensor<2x2xf32>
        %scaled = arith.mulf %shares, %thousand : tensor<2x2xf32>
        %r = arith.fptosi %scaled : tensor<2x2xf32> to tensor<2x2xi32>";
    assert_returns(&main("tensor<2x2xi32>", body), "[500, 268, 500, 731]");
}

#[test]
fn winograd_transforms_make_a_convolution() {
    for (m, r) in [(2, 3), (4, 3), (2, 5)] {
        let side = m + r - 1;
        let input = 2 * m + r - 1;
        let output = 2 * m;
        let [image, filter, g, d, y] = [
            format!("1x{input}x{input}x1"),
            format!("1x{r}x{r}x1"),
            format!("{side}x{side}x1x1"),
            format!("{side}x{side}x2x2x1x1"),
            format!("1x{output}x{output}x1"),
        ];
        let body = format!(
            "{} {} {}
            %g0 = tensor.empty() : !g %d0 = tensor.empty() : !d
            %g = linalg.winograd_filter_transform fmr(F_{m}_{r}) ins(%filter : !filter) outs(%g0 : !g) -> !g
            %d = linalg.winograd_input_transform fmr(F_{m}_{r}) ins(%image : !image) outs(%d0 : !d) -> !d
            %repeated = linalg.broadcast ins(%g : !g) outs(%d0 : !d) dimensions = [2, 3]
            %product = arith.mulf %repeated, %d : !d
            %y = linalg.winograd_output_transform fmr(F_{m}_{r}) ins(%product : !d) outs(%bias : !y) -> !y
            %direct = linalg.conv_2d_nhwc_fhwc ins(%image, %filter : !image, !filter) outs(%bias : !y) -> !y
            %error = arith.subf %y, %direct : !y
            %r = arith.fptosi %error : !y to tensor<{y}xi32>",
            random("image", &image, "f64", 1),
            random("filter", &filter, "f64", 2),
            random("bias", &y, "f64", 3),
        );
        let shapes = [
            ("image", &image),
            ("filter", &filter),
            ("g", &g),
            ("d", &d),
            ("y", &y),
        ];
        let aliases = shapes
            .map(|(name, shape)| format!("!{name} = tensor<{shape}xf64>\n"))
            .concat();
        assert_returns(
            &(aliases + &main(&format!("tensor<{y}xi32>"), &body)),
            &format!("{:?}", vec![0; output * output]),
        );
    }
}

#[test]
fn ops_that_mlir_22_dropped_still_run() {
    let body = "%a = arith.constant dense<[[1, 2], [3, 4]]> : !t %ten = arith.constant 10 : i8
        %scaled = linalg.elemwise_binary {fun = #linalg.binary_fn<mul>} ins(%a, %ten : !t, i8) outs(%a : !t) -> !t
        %r = linalg.matmul_transpose_a ins(%a, %a : !t, !t) outs(%scaled : !t) -> !t";
    assert_returns(
        &format!("!t = tensor<2x2xi32>\n{}", main("!t", body)),
        "[20, 34, 44, 60]",
    );
}
