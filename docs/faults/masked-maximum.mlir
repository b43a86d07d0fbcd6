// RUN: mlir-opt %s --convert-vector-to-llvm
func.func @greatest(%x: vector<2xf32>, %mask: vector<2xi1>) -> f32 {
  %r = vector.mask %mask {
    vector.reduction <maximumf>, %x : vector<2xf32> into f32
  } : vector<2xi1> -> f32
  return %r : f32
}
func.func @main() {
  %x = arith.constant dense<-5.0> : vector<2xf32>
  %mask = arith.constant dense<[true, false]> : vector<2xi1>
  %r = call @greatest(%x, %mask) : (vector<2xf32>, vector<2xi1>) -> f32
  %expected = arith.constant -5.0 : f32
  %same = arith.cmpf oeq, %r, %expected : f32
  vector.print %same : i1
  return
}
