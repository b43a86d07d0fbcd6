// RUN: mlir-opt %s --canonicalize
func.func @sum(%x: vector<2x1xi32>, %acc: vector<2xi32>, %mask: vector<2x1xi1>) -> vector<2xi32> {
  %r = vector.mask %mask {
    vector.multi_reduction <add>, %x, %acc [1] : vector<2x1xi32> to vector<2xi32>
  } : vector<2x1xi1> -> vector<2xi32>
  return %r : vector<2xi32>
}
func.func @main() {
  %x = arith.constant dense<1> : vector<2x1xi32>
  %acc = arith.constant dense<10> : vector<2xi32>
  %mask = arith.constant dense<[[true], [false]]> : vector<2x1xi1>
  %r = call @sum(%x, %acc, %mask) : (vector<2x1xi32>, vector<2xi32>, vector<2x1xi1>) -> vector<2xi32>
  vector.print %r : vector<2xi32>
  return
}
