// RUN: fusewright-opt %s -p merge-scales | filecheck %s

// CHECK-LABEL: @product(
// CHECK:      %[[RATIO:.*]] = graph.constant values [2.0, 6.0]
// CHECK-NEXT: %[[STEPS:.*]] = graph.mul %real, %[[RATIO]]
// CHECK-NEXT: %[[BIAS:.*]] = graph.constant values [-4.0]
// CHECK-NEXT: %[[SUM:.*]] = graph.add %[[STEPS]], %[[BIAS]]
// CHECK-NEXT: %[[KEPT:.*]] = graph.relu %[[SUM]]
// CHECK-NEXT: graph.roundeven %[[KEPT]]
func.func @product(%a: !graph.tensor<i32[4, 8]>, %b: !graph.tensor<i32[8, 2]>) -> !graph.tensor<f32[4, 2]> {
  %scale = graph.constant values [0.5, 1.5] : f32[2]
  %bias = graph.constant values [-1.0] : f32[]
  %step = graph.constant values [0.25] : f32[]
  %sums = graph.matmul %a, %b : i32[4, 2]
  %real = graph.cast %sums to f32 : f32[4, 2]
  %scaled = graph.mul %real, %scale : f32[4, 2]
  %biased = graph.add %scaled, %bias : f32[4, 2]
  %kept = graph.relu %biased : f32[4, 2]
  %steps = graph.div %kept, %step : f32[4, 2]
  %y = graph.roundeven %steps : f32[4, 2]
  func.return %y : !graph.tensor<f32[4, 2]>
}

// CHECK-LABEL: @one_tensor_converts_exactly(
// CHECK: graph.div
func.func @one_tensor_converts_exactly(%x: !graph.tensor<u8[4]>) -> !graph.tensor<f32[4]> {
  %scale = graph.constant values [0.1] : f32[]
  %step = graph.constant values [0.3] : f32[]
  %real = graph.cast %x to f32 : f32[4]
  %scaled = graph.mul %real, %scale : f32[4]
  %steps = graph.div %scaled, %step : f32[4]
  %y = graph.roundeven %steps : f32[4]
  func.return %y : !graph.tensor<f32[4]>
}

// CHECK-LABEL: @a_float_addend(
// CHECK: graph.div
func.func @a_float_addend(%a: !graph.tensor<i32[2, 2]>, %x: !graph.tensor<f32[2, 2]>) -> !graph.tensor<f32[2, 2]> {
  %scale = graph.constant values [0.1] : f32[]
  %sums = graph.matmul %a, %a : i32[2, 2]
  %real = graph.cast %sums to f32 : f32[2, 2]
  %scaled = graph.mul %real, %scale : f32[2, 2]
  %other = graph.mul %x, %scale : f32[2, 2]
  %sum = graph.add %scaled, %other : f32[2, 2]
  %steps = graph.div %sum, %scale : f32[2, 2]
  %y = graph.roundeven %steps : f32[2, 2]
  func.return %y : !graph.tensor<f32[2, 2]>
}

// CHECK-LABEL: @a_negative_step_would_turn_the_relu(
// CHECK: graph.div
func.func @a_negative_step_would_turn_the_relu(%a: !graph.tensor<i32[2, 2]>) -> !graph.tensor<f32[2, 2]> {
  %scale = graph.constant values [-0.1] : f32[]
  %sums = graph.matmul %a, %a : i32[2, 2]
  %real = graph.cast %sums to f32 : f32[2, 2]
  %scaled = graph.mul %real, %scale : f32[2, 2]
  %kept = graph.relu %scaled : f32[2, 2]
  %steps = graph.div %kept, %scale : f32[2, 2]
  %y = graph.roundeven %steps : f32[2, 2]
  func.return %y : !graph.tensor<f32[2, 2]>
}
