// The kernels of benches/grid.rs. All take two buffers of one float for each thread.
llvm.mlir.global internal @tile() {addr_space = 3 : i32} : !llvm.array<256 x f32>

llvm.func @saxpy(%x: !llvm.ptr, %y: !llvm.ptr) attributes {nvvm.kernel} {
  %scale = llvm.mlir.constant(2.5 : f32) : f32
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  %block = nvvm.read.ptx.sreg.ctaid.x : i32
  %size = nvvm.read.ptx.sreg.ntid.x : i32
  %first = llvm.mul %block, %size : i32
  %index = llvm.add %first, %thread : i32
  %from = llvm.getelementptr %x[%index] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  %to = llvm.getelementptr %y[%index] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  %a = llvm.load %from : !llvm.ptr -> f32
  %b = llvm.load %to : !llvm.ptr -> f32
  %product = llvm.fmul %scale, %a : f32
  %sum = llvm.fadd %product, %b : f32
  llvm.store %sum, %to : f32, !llvm.ptr
  llvm.return
}

// Each of a block's 256 threads sums the squares of its distances to all the block's elements.
llvm.func @pairs(%x: !llvm.ptr, %y: !llvm.ptr) attributes {nvvm.kernel} {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %one = llvm.mlir.constant(1 : i32) : i32
  %nothing = llvm.mlir.constant(0.0 : f32) : f32
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  %block = nvvm.read.ptx.sreg.ctaid.x : i32
  %size = nvvm.read.ptx.sreg.ntid.x : i32
  %first = llvm.mul %block, %size : i32
  %index = llvm.add %first, %thread : i32
  %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
  %from = llvm.getelementptr %x[%index] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  %slot = llvm.getelementptr %tile[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
  %own = llvm.load %from : !llvm.ptr -> f32
  llvm.store %own, %slot : f32, !llvm.ptr<3>
  nvvm.barrier0
  llvm.br ^loop(%zero, %nothing : i32, f32)
^loop(%other: i32, %before: f32):
  %place = llvm.getelementptr %tile[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
  %theirs = llvm.load %place : !llvm.ptr<3> -> f32
  %distance = llvm.fsub %own, %theirs : f32
  %square = llvm.fmul %distance, %distance : f32
  %sum = llvm.fadd %before, %square : f32
  %next = llvm.add %other, %one : i32
  %more = llvm.icmp "ult" %next, %size : i32
  llvm.cond_br %more, ^loop(%next, %sum : i32, f32), ^done
^done:
  %to = llvm.getelementptr %y[%index] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  llvm.store %sum, %to : f32, !llvm.ptr
  llvm.return
}

// `pairs`, with each square from a call.
llvm.func @squared_distance(%a: f32, %b: f32) -> f32 {
  %distance = llvm.fsub %a, %b : f32
  %square = llvm.fmul %distance, %distance : f32
  llvm.return %square : f32
}

llvm.func @pairs_with_call(%x: !llvm.ptr, %y: !llvm.ptr) attributes {nvvm.kernel} {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %one = llvm.mlir.constant(1 : i32) : i32
  %nothing = llvm.mlir.constant(0.0 : f32) : f32
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  %block = nvvm.read.ptx.sreg.ctaid.x : i32
  %size = nvvm.read.ptx.sreg.ntid.x : i32
  %first = llvm.mul %block, %size : i32
  %index = llvm.add %first, %thread : i32
  %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
  %from = llvm.getelementptr %x[%index] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  %slot = llvm.getelementptr %tile[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
  %own = llvm.load %from : !llvm.ptr -> f32
  llvm.store %own, %slot : f32, !llvm.ptr<3>
  nvvm.barrier0
  llvm.br ^loop(%zero, %nothing : i32, f32)
^loop(%other: i32, %before: f32):
  %place = llvm.getelementptr %tile[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
  %theirs = llvm.load %place : !llvm.ptr<3> -> f32
  %square = llvm.call @squared_distance(%own, %theirs) : (f32, f32) -> f32
  %sum = llvm.fadd %before, %square : f32
  %next = llvm.add %other, %one : i32
  %more = llvm.icmp "ult" %next, %size : i32
  llvm.cond_br %more, ^loop(%next, %sum : i32, f32), ^done
^done:
  %to = llvm.getelementptr %y[%index] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  llvm.store %sum, %to : f32, !llvm.ptr
  llvm.return
}

// `pairs`, with the thread's own element kept in a private array.
llvm.func @pairs_with_array(%x: !llvm.ptr, %y: !llvm.ptr) attributes {nvvm.kernel} {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %one = llvm.mlir.constant(1 : i32) : i32
  %nothing = llvm.mlir.constant(0.0 : f32) : f32
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  %block = nvvm.read.ptx.sreg.ctaid.x : i32
  %size = nvvm.read.ptx.sreg.ntid.x : i32
  %first = llvm.mul %block, %size : i32
  %index = llvm.add %first, %thread : i32
  %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
  %from = llvm.getelementptr %x[%index] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  %slot = llvm.getelementptr %tile[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
  %own = llvm.load %from : !llvm.ptr -> f32
  llvm.store %own, %slot : f32, !llvm.ptr<3>
  %array = llvm.alloca %one x !llvm.array<4 x f32> : (i32) -> !llvm.ptr
  %three = llvm.mlir.constant(3 : i32) : i32
  %lane = llvm.and %thread, %three : i32
  %element = llvm.getelementptr %array[%lane] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  llvm.store %own, %element : f32, !llvm.ptr
  nvvm.barrier0
  llvm.br ^loop(%zero, %nothing : i32, f32)
^loop(%other: i32, %before: f32):
  %place = llvm.getelementptr %tile[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
  %theirs = llvm.load %place : !llvm.ptr<3> -> f32
  %mine = llvm.load %element : !llvm.ptr -> f32
  %distance = llvm.fsub %mine, %theirs : f32
  %square = llvm.fmul %distance, %distance : f32
  %sum = llvm.fadd %before, %square : f32
  %next = llvm.add %other, %one : i32
  %more = llvm.icmp "ult" %next, %size : i32
  llvm.cond_br %more, ^loop(%next, %sum : i32, f32), ^done
^done:
  %to = llvm.getelementptr %y[%index] : (!llvm.ptr, i32) -> !llvm.ptr, f32
  llvm.store %sum, %to : f32, !llvm.ptr
  llvm.return
}
