// RUN: fusewright-opt %s -p merge-duplicates | filecheck %s

// The constants merge first, which makes the sums equal. The one that stays has both origins.
// CHECK-LABEL: @cascade
// CHECK-NEXT:    %one = graph.constant
// CHECK-NEXT:    %a = graph.add %x, %one : f32[4] from [0 Add "a", 1 Add "b"]
// CHECK-NEXT:    graph.mul %a, %a
func.func @cascade(%x: !graph.tensor<f32[4]>) {
  %one = graph.constant values [1.0] : f32[]
  %also_one = graph.constant values [1.0] : f32[]
  %a = graph.add %x, %one : f32[4] from [0 Add "a"]
  %b = graph.add %x, %also_one : f32[4] from [1 Add "b"]
  %r = graph.mul %a, %b : f32[4]
  func.return
}

// CHECK-LABEL: @checks
// CHECK-NEXT:    graph.check [1 <= n] "first"
// CHECK-NEXT:    graph.check [2 <= n] "stricter"
// CHECK-NEXT:    func.return
func.func @checks(%x: !graph.tensor<f32[n]>) {
  graph.check [1 <= n] "first"
  graph.check [1 <= n] "second"
  graph.check [2 <= n] "stricter"
  func.return
}

// CHECK-LABEL:   @near_misses
// CHECK-COUNT-2:   graph.sub
// CHECK-COUNT-2:   graph.reduce
// CHECK-COUNT-4:   graph.constant
func.func @near_misses(%x: !graph.tensor<f32[2, 2]>, %y: !graph.tensor<f32[2, 2]>) {
  %a = graph.sub %x, %y : f32[2, 2]
  %b = graph.sub %y, %x : f32[2, 2]
  %c = graph.reduce %x max axes [0] : f32[1, 2]
  %d = graph.reduce %x min axes [0] : f32[1, 2]
  %zero = graph.constant values [0.0] : f32[]
  %negative = graph.constant values [-0.0] : f32[]
  %wide = graph.constant values [0.0] : f64[]
  %vector = graph.constant values [0.0] : f32[1]
  func.return
}

// Two spellings of one shape are the same op.
// CHECK-LABEL: @spellings
// CHECK:         %[[A:.*]] = graph.reshape %x, %open
// CHECK-NEXT:    graph.add %[[A]], %[[A]]
func.func @spellings(%x: !graph.tensor<f32[6]>) -> !graph.tensor<f32[2, 3]> {
  %open = graph.constant values [2, -1] : i64[2]
  %a = graph.reshape %x, %open : f32[2, 3]
  %b = graph.reshape %x [2, 3] : f32[2, 3]
  %y = graph.add %a, %b : f32[2, 3]
  func.return %y : !graph.tensor<f32[2, 3]>
}
