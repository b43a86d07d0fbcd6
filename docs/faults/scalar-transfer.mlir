// RUN: mlir-opt %s --test-scalar-vector-transfer-lowering
func.func @put(%m: memref<?xi32>, %i: index, %x: vector<1xi32>) {
  vector.transfer_write %x, %m[%i] : vector<1xi32>, memref<?xi32>
  return
}
memref.global "private" @m : memref<2xi32> = dense<0>
func.func @main() {
  %m = memref.get_global @m : memref<2xi32>
  %one = arith.constant 1 : index
  %first = memref.subview %m[0] [%one] [1] : memref<2xi32> to memref<?xi32, strided<[1]>>
  %plain = memref.cast %first : memref<?xi32, strided<[1]>> to memref<?xi32>
  %x = arith.constant dense<7> : vector<1xi32>
  call @put(%plain, %one, %x) : (memref<?xi32>, index, vector<1xi32>) -> ()
  %r = memref.load %m[%one] : memref<2xi32>
  vector.print %r : i32
  return
}
