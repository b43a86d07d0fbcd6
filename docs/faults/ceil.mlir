// RUN: mlir-opt %s --math-expand-ops
module {
  func.func @f(%arg0: bf16) -> bf16 {
    %0 = math.ceil %arg0 : bf16
    return %0 : bf16
  }
}
