// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},fusion-pipeline,convert-fusion-to-tile,form-products,online-softmax' | filecheck %s

// CHECK-LABEL: @masked(
// CHECK: tile.reduce arith.minsi
// CHECK: tile.reduce arith.maxsi
// CHECK: tile.sweep %span extent t by {{[0-9]+}} number s0 length l0 {
// CHECK-NEXT: tile.product [n0 < min(l0,
// CHECK: tile.write {{.*}}, %decay[]
// CHECK: tile.product [n0 < 8] over [k0 < min(l0,
// CHECK: arith.divf
func.func @masked(%q: !graph.tensor<f32[9, 8]>, %k: !graph.tensor<f32[8, t]>, %v: !graph.tensor<f32[t, 8]>, %mask: !graph.tensor<f32[9, t]>) -> (!graph.tensor<f32[9, 8]>) {
  %scores = graph.matmul %q, %k : f32[9, t]
  %masked = graph.add %scores, %mask : f32[9, t]
  %largest = graph.reduce %masked max axes [1] : f32[9, 1]
  %shifted = graph.sub %masked, %largest : f32[9, t]
  %powers = graph.exp %shifted : f32[9, t]
  %total = graph.reduce %powers add axes [1] : f32[9, 1]
  %shares = graph.div %powers, %total : f32[9, t]
  %y = graph.matmul %shares, %v : f32[9, 8]
  func.return %y : !graph.tensor<f32[9, 8]>
}

// -----

// CHECK-LABEL: @unmasked(
// CHECK: tile.sweep extent t by
func.func @unmasked(%q: !graph.tensor<f32[9, 8]>, %k: !graph.tensor<f32[8, t]>, %v: !graph.tensor<f32[t, 8]>, %mask: !graph.tensor<f32[9, t]>) -> (!graph.tensor<f32[9, 8]>) {
  %scores = graph.matmul %q, %k : f32[9, t]
  %masked = graph.tanh %scores : f32[9, t]
  %largest = graph.reduce %masked max axes [1] : f32[9, 1]
  %shifted = graph.sub %masked, %largest : f32[9, t]
  %powers = graph.exp %shifted : f32[9, t]
  %total = graph.reduce %powers add axes [1] : f32[9, 1]
  %shares = graph.div %powers, %total : f32[9, t]
  %y = graph.matmul %shares, %v : f32[9, 8]
  func.return %y : !graph.tensor<f32[9, 8]>
}

// -----

// CHECK-LABEL: @one_block(
// CHECK-NOT: tile.sweep
// CHECK: declined reason "its 200 keys are about one block"
func.func @one_block(%q: !graph.tensor<f32[9, 8]>, %k: !graph.tensor<f32[8, 200]>, %v: !graph.tensor<f32[200, 8]>, %mask: !graph.tensor<f32[9, 200]>) -> (!graph.tensor<f32[9, 8]>) {
  %scores = graph.matmul %q, %k : f32[9, 200]
  %masked = graph.add %scores, %mask : f32[9, 200]
  %largest = graph.reduce %masked max axes [1] : f32[9, 1]
  %shifted = graph.sub %masked, %largest : f32[9, 200]
  %powers = graph.exp %shifted : f32[9, 200]
  %total = graph.reduce %powers add axes [1] : f32[9, 1]
  %shares = graph.div %powers, %total : f32[9, 200]
  %y = graph.matmul %shares, %v : f32[9, 8]
  func.return %y : !graph.tensor<f32[9, 8]>
}

// -----

// CHECK-LABEL: @shares_are_a_result(
// CHECK-NOT: tile.sweep
// CHECK: declined reason "its powers are needed one by one
func.func @shares_are_a_result(%q: !graph.tensor<f32[9, 8]>, %k: !graph.tensor<f32[8, t]>, %v: !graph.tensor<f32[t, 8]>, %mask: !graph.tensor<f32[9, t]>) -> (!graph.tensor<f32[9, 8]>, !graph.tensor<f32[9, t]>) {
  %scores = graph.matmul %q, %k : f32[9, t]
  %masked = graph.add %scores, %mask : f32[9, t]
  %largest = graph.reduce %masked max axes [1] : f32[9, 1]
  %shifted = graph.sub %masked, %largest : f32[9, t]
  %powers = graph.exp %shifted : f32[9, t]
  %total = graph.reduce %powers add axes [1] : f32[9, 1]
  %shares = graph.div %powers, %total : f32[9, t]
  %y = graph.matmul %shares, %v : f32[9, 8]
  func.return %y, %shares : !graph.tensor<f32[9, 8]>, !graph.tensor<f32[9, t]>
}

// -----

// CHECK-LABEL: @terms_need_the_maximum(
// CHECK-NOT: tile.sweep
// CHECK: declined reason "one of its steps needs a value of the whole row"
func.func @terms_need_the_maximum(%q: !graph.tensor<f32[9, 8]>, %k: !graph.tensor<f32[8, t]>, %v: !graph.tensor<f32[t, 8]>, %mask: !graph.tensor<f32[9, t]>) -> (!graph.tensor<f32[9, 8]>) {
  %scores = graph.matmul %q, %k : f32[9, t]
  %masked = graph.add %scores, %mask : f32[9, t]
  %largest = graph.reduce %masked max axes [1] : f32[9, 1]
  %shifted = graph.sub %masked, %largest : f32[9, t]
  %powers = graph.exp %shifted : f32[9, t]
  %gaps = graph.sub %mask, %largest : f32[9, t]
  %weighted = graph.mul %powers, %gaps : f32[9, t]
  %spread = graph.reduce %weighted add axes [1] : f32[9, 1]
  %sums = graph.matmul %powers, %v : f32[9, 8]
  %y = graph.mul %sums, %spread : f32[9, 8]
  func.return %y : !graph.tensor<f32[9, 8]>
}
