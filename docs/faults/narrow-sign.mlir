// RUN: mlir-opt %s --transform-interpreter
func.func @unpack(%bytes: vector<6xi8>) -> vector<8xi16> {
  %lanes = vector.bitcast %bytes : vector<6xi8> to vector<8xi6>
  %wide = arith.extsi %lanes : vector<8xi6> to vector<8xi16>
  return %wide : vector<8xi16>
}
func.func @main() {
  %x = arith.constant dense<-1> : vector<6xi8>
  %r = call @unpack(%x) : (vector<6xi8>) -> vector<8xi16>
  vector.print %r : vector<8xi16>
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f { transform.apply_patterns.vector.rewrite_narrow_types } : !transform.any_op
    transform.yield
  }
}
