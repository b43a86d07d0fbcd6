// Every op of the memref, tensor and bufferization dialects, with each optional piece of its syntax.

memref.global "private" constant @table : memref<2xi32> = dense<[1, 2]> {alignment = 64}
memref.global @blank : memref<2xf32> = uninitialized
memref.global "private" @external : memref<f32>

func.func @allocation(%i: index, %m: memref<?xf32>) {
  %0 = memref.alloc(%i) {alignment = 64} : memref<2x?xf32>
  %1 = memref.alloca()[%i] : memref<2xf32, strided<[1], offset: ?>, 3>
  %2 = memref.realloc %m(%i) : memref<?xf32> to memref<?xf32>
  %3 = memref.realloc %2 {alignment = 8} : memref<?xf32> to memref<4xf32>
  %4 = memref.get_global @table : memref<2xi32>
  memref.alloca_scope {
  }
  %5 = memref.alloca_scope -> index {
    memref.alloca_scope.return %i : index
  }
  memref.dealloc %0 : memref<2x?xf32>
  return
}

func.func @accesses(%i: index, %f: f32, %m: memref<?xf32>, %fast: memref<2x2xf32, 1>, %tag: memref<i32>) {
  %0 = memref.load %m[%i] {nontemporal = false} : memref<?xf32>
  memref.store %f, %m[%i] {alignment = 4, nontemporal = true} : memref<?xf32>
  memref.prefetch %m[%i], read, locality<3>, data : memref<?xf32>
  memref.prefetch %m[%i], write, locality<0>, instr : memref<?xf32>
  %1 = memref.atomic_rmw minnumf %f, %m[%i] : (f32, memref<?xf32>) -> f32
  %2 = memref.generic_atomic_rmw %m[%i] : memref<?xf32> {
  ^bb0(%old: f32):
    memref.atomic_yield %old : f32
  }
  memref.copy %m, %m : memref<?xf32> to memref<?xf32>
  memref.dma_start %m[%i], %fast[%i, %i], %i, %tag[] : memref<?xf32>, memref<2x2xf32, 1>, memref<i32>
  memref.dma_start %m[%i], %fast[%i, %i], %i, %tag[], %i, %i : memref<?xf32>, memref<2x2xf32, 1>, memref<i32>
  memref.dma_wait %tag[], %i : memref<i32>
  return
}

func.func @metadata(%i: index, %m: memref<4x?xf32>, %bytes: memref<?xi8>, %shape: memref<1xi32>) {
  %0 = memref.cast %m : memref<4x?xf32> to memref<*xf32>
  %1 = memref.memory_space_cast %m : memref<4x?xf32> to memref<4x?xf32, 1>
  %2 = memref.dim %m, %i : memref<4x?xf32>
  %3 = memref.rank %0 : memref<*xf32>
  %4 = memref.assume_alignment %m, 16 : memref<4x?xf32>
  %5:2 = memref.distinct_objects %m, %bytes : memref<4x?xf32>, memref<?xi8>
  %6 = memref.extract_aligned_pointer_as_index %m : memref<4x?xf32> -> index
  %7:4 = memref.extract_strided_metadata %bytes : memref<?xi8> -> memref<i8>, index, index, index
  %8 = memref.reinterpret_cast %0 to offset: [%i], sizes: [2, %i], strides: [%i, 1]
    : memref<*xf32> to memref<2x?xf32, strided<[?, 1], offset: ?>>
  %9 = memref.subview %m[%i, 0] [1, %i] [1, 2] : memref<4x?xf32> to memref<?xf32, strided<[2], offset: ?>>
  %10 = memref.view %bytes[%i][%i] : memref<?xi8> to memref<?x2xf32>
  %11 = memref.transpose %m (a, b) -> (b, a) : memref<4x?xf32> to memref<?x4xf32, strided<[1, ?]>>
  %12 = memref.collapse_shape %m [[0, 1]] : memref<4x?xf32> into memref<?xf32>
  %13 = memref.expand_shape %12 [[0, 1]] output_shape [%i, 2] : memref<?xf32> into memref<?x2xf32>
  %14 = memref.collapse_shape %shape [] : memref<1xi32> into memref<i32>
  %15 = memref.reshape %0(%shape) : (memref<*xf32>, memref<1xi32>) -> memref<?xf32>
  return
}

func.func @tensors(%i: index, %f: f32, %t: tensor<4x?xf32>, %shape: tensor<1xindex>, %picks: tensor<3x1xi32>) {
  %0 = tensor.empty(%i) : tensor<?xf32>
  %1 = tensor.splat %f : tensor<2xf32>
  %2 = tensor.splat %f[%i] : tensor<?xf32>
  %3 = tensor.from_elements %f, %f : tensor<1x2xf32>
  %4 = tensor.cast %t : tensor<4x?xf32> to tensor<*xf32>
  %5 = tensor.bitcast %t : tensor<4x?xf32> to tensor<4x?xui32>
  %6 = tensor.dim %t, %i : tensor<4x?xf32>
  %7 = tensor.rank %4 : tensor<*xf32>
  %8 = tensor.extract %t[%i, %i] : tensor<4x?xf32>
  %9 = tensor.insert %f into %t[%i, %i] : tensor<4x?xf32>
  %10 = tensor.extract_slice %t[%i, 0] [1, %i] [1, 2] : tensor<4x?xf32> to tensor<?xf32>
  %11 = tensor.insert_slice %10 into %t[%i, 0] [1, %i] [1, 2] : tensor<?xf32> into tensor<4x?xf32>
  %12 = tensor.concat dim(0) %0, %1 : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xf32>
  %13 = tensor.collapse_shape %t [[0, 1]] : tensor<4x?xf32> into tensor<?xf32>
  %14 = tensor.expand_shape %13 [[0, 1]] output_shape [%i, 2] : tensor<?xf32> into tensor<?x2xf32>
  %15 = tensor.reshape %t(%shape) : (tensor<4x?xf32>, tensor<1xindex>) -> tensor<?xf32>
  %16 = tensor.gather %t[%picks] gather_dims([0]) : (tensor<4x?xf32>, tensor<3x1xi32>) -> tensor<3x?xf32>
  %17 = tensor.scatter %16 into %t[%picks] scatter_dims([0]) unique
    : (tensor<3x?xf32>, tensor<4x?xf32>, tensor<3x1xi32>) -> tensor<4x?xf32>
  %18 = tensor.generate %i {
  ^bb0(%j: index):
    tensor.yield %j : index
  } : tensor<?xindex>
  %19 = tensor.pad %t nofold low[1, %i] high[2, 0] {
  ^bb0(%j: index, %k: index):
    tensor.yield %f : f32
  } : tensor<4x?xf32> to tensor<7x?xf32>
  %20 = scf.forall (%j) in (4) shared_outs(%out = %t) -> tensor<4x?xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %10 into %out[%j, 0] [1, %i] [1, 1] : tensor<?xf32> into tensor<4x?xf32>
    }
  }
  return
}

func.func @bufferization(%i: index, %owned: i1, %t: tensor<?xf32>, %m: memref<?xf32>) {
  %0 = bufferization.alloc_tensor(%i) {memory_space = 1} : tensor<?xf32>
  %1 = bufferization.alloc_tensor() copy(%t) size_hint=%i : tensor<?xf32>
  %2 = bufferization.to_tensor %m restrict writable : memref<?xf32> to tensor<?xf32>
  %3 = bufferization.to_buffer %t read_only : tensor<?xf32> to memref<?xf32>
  %4 = bufferization.materialize_in_destination %t in %0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  bufferization.materialize_in_destination %t in restrict writable %m : (tensor<?xf32>, memref<?xf32>) -> ()
  %5 = bufferization.clone %m : memref<?xf32> to memref<?xf32>
  %6:2 = bufferization.dealloc (%5 : memref<?xf32>) if (%owned) retain (%m, %3 : memref<?xf32>, memref<?xf32>)
  bufferization.dealloc
  bufferization.dealloc_tensor %1 : tensor<?xf32>
  return
}
