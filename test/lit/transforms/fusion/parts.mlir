// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse-epilogues' | filecheck %s --check-prefix=FLOAT
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse-requantisation' | filecheck %s --check-prefix=INTEGER
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,TransdataCastFusionPass' | filecheck %s --check-prefix=CAST
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse{without="fuse-epilogues"}' | filecheck %s --check-prefix=WITHOUT

// Each part fuses its own kind of edge, and leaves the others.

// FLOAT-LABEL:     @floats
// FLOAT:             fusion.kernel
// FLOAT-NOT:         fusion.kernel
// INTEGER-LABEL:   @floats
// INTEGER-COUNT-3:   fusion.kernel
// WITHOUT-LABEL:   @floats
// WITHOUT-COUNT-2:   fusion.kernel
// WITHOUT-NOT:       fusion.kernel
func.func @floats(%x: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %m = graph.matmul %x, %x : f32[8, 8] from [0 MatMul "m"]
  %a = graph.add %m, %x : f32[8, 8] from [1 Add "a"]
  %r = graph.relu %a : f32[8, 8] from [2 Relu "r"]
  func.return %r : !graph.tensor<f32[8, 8]>
}

// FLOAT-LABEL:   @integers
// FLOAT-COUNT-2:   fusion.kernel
// INTEGER-LABEL: @integers
// INTEGER:         fusion.kernel
// INTEGER-NOT:     fusion.kernel
// WITHOUT-LABEL: @integers
func.func @integers(%x: !graph.tensor<i32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %m = graph.matmul %x, %x : i32[8, 8] from [3 MatMulInteger "m"]
  %c = graph.cast %m to f32 : f32[8, 8] from [4 Cast "c"]
  func.return %c : !graph.tensor<f32[8, 8]>
}

// INTEGER-LABEL:   @layout
// INTEGER-COUNT-2:   fusion.kernel
// CAST-LABEL:      @layout
// CAST:              fusion.kernel
// CAST:                fusion.read %x[i1, i0]
// CAST-NEXT:           scalar.cast
// CAST-NOT:          fusion.kernel
func.func @layout(%x: !graph.tensor<f32[4, 8]>) -> !graph.tensor<f16[8, 4]> {
  %t = graph.transpose %x [1, 0] : f32[8, 4] from [5 Transpose "t"]
  %c = graph.cast %t to f16 : f16[8, 4] from [6 Cast "c"]
  func.return %c : !graph.tensor<f16[8, 4]>
}

// Must decline: the sums are read in another order too, so neither reader has its tile.
// CAST-LABEL: @crossed
func.func @crossed(%x: !graph.tensor<f32[8, 8]>, %n: !graph.tensor<i32[8, 8]>) -> (!graph.tensor<f32[8, 8]>, !graph.tensor<i32[8, 8]>) {
  %m = graph.matmul %x, %x : f32[8, 8] from [7 MatMul "m"]
  %t = graph.transpose %m [1, 0] : f32[8, 8] from [7 MatMul "m"]
  %y = graph.add %m, %t : f32[8, 8] from [8 Add "y"]
  %p = graph.matmul %n, %n : i32[8, 8] from [9 MatMulInteger "p"]
  %q = graph.transpose %p [1, 0] : i32[8, 8] from [9 MatMulInteger "p"]
  %z = graph.add %p, %q : i32[8, 8] from [10 Add "z"]
  func.return %y, %z : !graph.tensor<f32[8, 8]>, !graph.tensor<i32[8, 8]>
}

// Must decline: the cast is needed, by an op that reads whole tensors, before the transpose.
func.func @needed_between(%x: !graph.tensor<i32[2, 2]>) -> !graph.tensor<i64[2, 2]> {
  %c = graph.cast %x to i64 : i64[2, 2] from [11 Cast "c"]
  graph.bind %c to [a, b, c, d]
  %t = graph.transpose %c [1, 0] : i64[2, 2] from [12 Transpose "t"]
  func.return %t : !graph.tensor<i64[2, 2]>
}

// FLOAT:   graph.remark "FIXPIPEFUSIONPASS" outcome applied from [0 MatMul "m", 1 Add "a"]
// FLOAT:   graph.remark "FIXPIPEFUSIONPASS" outcome declined reason "does not pay: {{.*}} rows of a matrix product" from [7 MatMul "m", 8 Add "y"]
// INTEGER: graph.remark "FIXPIPEAPREQUANTFUSIONPASS" outcome applied from [3 MatMulInteger "m", 4 Cast "c"]
// INTEGER: graph.remark "FIXPIPEAPREQUANTFUSIONPASS" outcome declined reason "does not pay: {{.*}} rows of a matrix product" from [9 MatMulInteger "p", 10 Add "z"]
// CAST:    graph.remark "TransdataCastFusionPass" outcome applied from [5 Transpose "t", 6 Cast "c"]
// CAST:    graph.remark "TransdataCastFusionPass" outcome declined reason "does not pay: its 32 B are stored anyway{{.*}}" from [11 Cast "c", 12 Transpose "t"]
// WITHOUT: graph.remark "fuse" outcome declined reason "FIXPIPEFUSIONPASS is disabled" from [0 MatMul "m", 1 Add "a"]
