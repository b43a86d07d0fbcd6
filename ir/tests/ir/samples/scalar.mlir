// Each form of syntax in the func, arith, math, index, cf, complex, ub, scf and affine dialects.
func.func private @declared(i32 {llvm.signext}) -> (f32, i1)

func.func @arithmetic(%a: i32, %x: f32, %i: index, %c: i1, %v: vector<2xf32>, %scale: f8E8M0FNU) -> i32 {
  %0 = arith.constant dense<[true, false]> : vector<2xi1>
  %1 = arith.addi %a, %a overflow<nsw, nuw> : i32
  %2 = arith.divsi %a, %a exact : i32
  %3:2 = arith.addui_extended %a, %a : i32, i1
  %4:2 = arith.mulsi_extended %a, %a : i32
  %5 = arith.cmpi ult, %i, %i : index
  %6 = arith.cmpf true, %v, %v fastmath<nnan, reassoc> : vector<2xf32>
  %7 = arith.select %0, %v, %v : vector<2xi1>, vector<2xf32>
  %8 = arith.select %c, %v, %v : vector<2xf32>
  %9 = arith.truncf %x upward fastmath<fast> : f32 to f16
  %10 = arith.scaling_truncf %x, %scale toward_zero : f32, f8E8M0FNU to f4E2M1FN
  %11 = arith.extsi %a : i32 to i64
  %12 = arith.index_cast %i : index to i8
  %13 = arith.bitcast %v : vector<2xf32> to vector<2xi32>
  %14 = math.clampf %x to [%x, %x] : f32
  %15 = math.fpowi %x, %a : f32, i32
  %16:2 = math.sincos %x : f32
  %17 = math.isnan %v : vector<2xf32>
  %18 = index.cmp sge(%i, %i)
  %19 = index.constant -3
  %20 = index.bool.constant true
  %21 = index.sizeof
  %22 = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
  %23 = complex.create %x, %x : complex<f32>
  %24 = complex.abs %23 : complex<f32>
  %25 = complex.powi %22, %a : complex<f32>, i32
  %26 = complex.bitcast %22 : complex<f32> to i64
  %27 = ub.poison : i32
  %28 = constant @declared : (i32) -> (f32, i1)
  %29:2 = call_indirect %28(%a) : (i32) -> (f32, i1)
  %30:2 = call @declared(%a) : (i32) -> (f32, i1)
  cf.assert %c, "never"
  cf.switch %a : i32, [default: ^test, 1: ^end(%a : i32), -2: ^never]
^test:
  cf.cond_br %c weights([1, 9]), ^end(%1 : i32), ^test
^never:
  ub.unreachable
^end(%result: i32):
  return %result : i32
}

func.func @loops(%a: i32, %x: f32, %i: index, %c: i1, %t: tensor<8xf32>) {
  %0 = scf.for unsigned %k = %a to %a step %a iter_args(%sum = %x) -> f32 : i32 {
    scf.yield %sum : f32
  }
  %1 = scf.if %c -> i32 { scf.yield %a : i32 } else { scf.yield %a : i32 }
  %2 = scf.while (%n = %a) : (i32) -> f32 {
    scf.condition(%c) %x : f32
  } do {
  ^bb0(%y: f32):
    scf.yield %a : i32
  } attributes {note}
  scf.index_switch %i case 1 { scf.yield } case 7 { scf.yield } default { }
  %3 = scf.execute_region -> index no_inline { scf.yield %i : index }
  %4 = scf.parallel (%k, %l) = (%i, %i) to (%i, %i) step (%i, %i) init (%x) -> f32 {
    scf.reduce(%x : f32) {
    ^bb0(%p: f32, %q: f32):
      scf.reduce.return %q : f32
    }
  }
  scf.forall (%k) = (%i) to (4) step (2) { }
  %5 = scf.forall (%k) in (4) shared_outs(%out = %t) -> tensor<8xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %t into %out[0] [8] [1] : tensor<8xf32> into tensor<8xf32>
    }
  }
  return
}

func.func @affine(%x: f32, %i: index, %n: index, %m: memref<8x8xf32>, %tag: memref<1xi32>) {
  %0 = affine.min affine_map<(d0)[s0] -> (d0, s0)>(%i)[%n]
  %1:2 = affine.delinearize_index %i into (%n, 4) : index, index
  %2 = affine.linearize_index disjoint [%i, %n] by (4) : index
  %3 = affine.linearize_index [%i, %n] by (%n, 4) : index
  %4 = affine.for %k = max affine_map<(d0) -> (d0, 0)>(%i) to %n step 2 iter_args(%sum = %x) -> f32 {
    %element = affine.load %m[%k + 1, symbol(%n)] : memref<8x8xf32>
    affine.yield %element : f32
  }
  %5 = affine.parallel (%k, %l) = (max(0, %i), 0) to (min(symbol(%n), 8), 4) step (1, 2) reduce ("maximumf") -> f32 {
    affine.yield %x : f32
  }
  affine.if affine_set<(d0) : (d0 - 1 >= 0)>(%i) { affine.store %x, %m[0, %i] : memref<8x8xf32> }
  %6 = affine.vector_load %m[%i, 0] : memref<8x8xf32>, vector<4xf32>
  affine.vector_store %6, %m[%i, 4] : memref<8x8xf32>, vector<4xf32>
  affine.prefetch %m[%i, %i], write, locality<3>, data : memref<8x8xf32>
  affine.dma_start %m[%i, 0], %m[0, %i], %tag[0], %n, %n, %i : memref<8x8xf32>, memref<8x8xf32>, memref<1xi32>
  affine.dma_wait %tag[0], %n : memref<1xi32>
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(
      %root: !transform.any_op {transform.readonly})
      -> !transform.any_op {
    %0 = transform.structured.match ops{["scf.for", "}"]} in %root : (!transform.any_op) -> !transform.any_op // }
    transform.yield %0 : !transform.any_op
  }
  func.func private @after_the_schedule()
}
