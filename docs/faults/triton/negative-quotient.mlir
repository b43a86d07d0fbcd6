// RUN: mliri-triton-opt %s --triton-pipeline=num-warps=1
tt.func public @quotients(%out: !tt.ptr<i32> {tt.divisibility = 16 : i32}) {
  %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %sixteen = arith.constant dense<16> : tensor<128xi32>
  %signed = arith.subi %range, %sixteen : tensor<128xi32>
  %quotient = arith.divsi %signed, %sixteen : tensor<128xi32>
  %base = tt.splat %out : !tt.ptr<i32> -> tensor<128x!tt.ptr<i32>>
  %addresses = tt.addptr %base, %range : tensor<128x!tt.ptr<i32>>, tensor<128xi32>
  tt.store %addresses, %quotient : tensor<128x!tt.ptr<i32>>
  tt.return
}
