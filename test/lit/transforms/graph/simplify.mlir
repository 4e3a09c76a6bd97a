// RUN: fusewright-opt %s -p simplify | filecheck %s

// The permutations do not commute.
// CHECK-LABEL: @transposes(
// CHECK: graph.transpose %x [1, 2, 0]
// CHECK-NEXT: return
func.func @transposes(%x: !graph.tensor<f32[2, 3, 4]>) -> !graph.tensor<f32[3, 4, 2]> {
  %a = graph.transpose %x [1, 0, 2] : f32[3, 2, 4]
  %y = graph.transpose %a [0, 2, 1] : f32[3, 4, 2]
  func.return %y : !graph.tensor<f32[3, 4, 2]>
}

// CHECK-LABEL: @reshapes(
// CHECK: return %x
func.func @reshapes(%x: !graph.tensor<f32[n, 6]>) -> !graph.tensor<f32[n, 6]> {
  %a = graph.reshape %x [n, 2, 3] : f32[n, 2, 3]
  %y = graph.reshape %a [n, 6] : f32[n, 6]
  func.return %y : !graph.tensor<f32[n, 6]>
}

// CHECK-LABEL: @times_one(
// CHECK: return %x
func.func @times_one(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [1.0] : f32[]
  %y = graph.mul %x, %c : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @minus_zero(
// CHECK: return %x
func.func @minus_zero(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [0.0] : f32[]
  %y = graph.sub %x, %c : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @integer_plus_zero(
// CHECK: return %x
func.func @integer_plus_zero(%x: !graph.tensor<i32[2]>) -> !graph.tensor<i32[2]> {
  %c = graph.constant values [0] : i32[]
  %y = graph.add %x, %c : i32[2]
  func.return %y : !graph.tensor<i32[2]>
}

// -0 + 0 is 0.
// CHECK-LABEL: @plus_zero(
// CHECK: graph.add
func.func @plus_zero(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [0.0] : f32[]
  %y = graph.add %x, %c : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @broadcasts(
// CHECK: graph.mul
func.func @broadcasts(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2, 2]> {
  %c = graph.constant values [1.0, 1.0] : f32[2, 1]
  %y = graph.mul %x, %c : f32[2, 2]
  func.return %y : !graph.tensor<f32[2, 2]>
}

// Only the first product's reshape merges batch axes. The second's merges rows.
// CHECK-LABEL: @merged_batch(
// CHECK:         %[[V:.*]] = graph.reshape %v [2, 3, 5, 7]
// CHECK-NEXT:    %[[P:.*]] = graph.matmul %x, %[[V]]
// CHECK-NEXT:    graph.reshape %[[P]] [6, 4, 7]
// CHECK:         graph.matmul %rows, %w
func.func @merged_batch(%x: !graph.tensor<f32[2, 3, 4, 5]>, %v: !graph.tensor<f32[6, 5, 7]>, %w: !graph.tensor<f32[2, 5, 7]>) -> (!graph.tensor<f32[6, 4, 7]>, !graph.tensor<f32[2, 12, 7]>) {
  %heads = graph.reshape %x [6, 4, 5] : f32[6, 4, 5]
  %a = graph.matmul %heads, %v : f32[6, 4, 7]
  %rows = graph.reshape %x [2, 12, 5] : f32[2, 12, 5]
  %b = graph.matmul %rows, %w : f32[2, 12, 7]
  func.return %a, %b : !graph.tensor<f32[6, 4, 7]>, !graph.tensor<f32[2, 12, 7]>
}

// CHECK-LABEL: @pooled_bytes(
// CHECK: graph.pool %x {{.*}} : u8[1, 2, 4]
// CHECK: graph.mul
func.func @pooled_bytes(%x: !graph.tensor<u8[1, 2, 4]>) -> !graph.tensor<f32[1, 2, 4]> {
  %scale = graph.constant values [0.5] : f32[]
  %wide = graph.cast %x to f32 : f32[1, 2, 4]
  %real = graph.mul %wide, %scale : f32[1, 2, 4]
  %y = graph.pool %real max strides [1] dilations [1] pads [1, 1] window [3] : f32[1, 2, 4]
  func.return %y : !graph.tensor<f32[1, 2, 4]>
}

// CHECK-LABEL: @reversed_order(
// CHECK: graph.pool %real
func.func @reversed_order(%x: !graph.tensor<u8[1, 2, 4]>) -> !graph.tensor<f32[1, 2, 4]> {
  %scale = graph.constant values [-0.5] : f32[]
  %wide = graph.cast %x to f32 : f32[1, 2, 4]
  %real = graph.mul %wide, %scale : f32[1, 2, 4]
  %y = graph.pool %real max strides [1] dilations [1] pads [1, 1] window [3] : f32[1, 2, 4]
  func.return %y : !graph.tensor<f32[1, 2, 4]>
}

// CHECK-LABEL: @window_of_padding(
// CHECK: graph.pool %real
func.func @window_of_padding(%x: !graph.tensor<u8[1, 2, 4]>) -> !graph.tensor<f32[1, 2, 8]> {
  %scale = graph.constant values [0.5] : f32[]
  %wide = graph.cast %x to f32 : f32[1, 2, 4]
  %real = graph.mul %wide, %scale : f32[1, 2, 4]
  %y = graph.pool %real max strides [1] dilations [1] pads [3, 3] window [3] : f32[1, 2, 8]
  func.return %y : !graph.tensor<f32[1, 2, 8]>
}
