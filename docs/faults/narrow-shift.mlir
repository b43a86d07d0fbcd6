// RUN: mlir-opt %s --transform-interpreter
func.func @pack(%lanes: vector<8xi8>) -> vector<2xi16> {
  %nibbles = arith.trunci %lanes : vector<8xi8> to vector<8xi4>
  %packed = vector.bitcast %nibbles : vector<8xi4> to vector<2xi16>
  return %packed : vector<2xi16>
}
func.func @main() {
  %x = arith.constant dense<1> : vector<8xi8>
  %r = call @pack(%x) : (vector<8xi8>) -> vector<2xi16>
  vector.print %r : vector<2xi16>
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f { transform.apply_patterns.vector.rewrite_narrow_types } : !transform.any_op
    transform.yield
  }
}
