// RUN: fusewright-opt %s -p use-integer-products,remove-dead-code | filecheck %s

// The scale of each row of the weights follows them through the transpose, to the columns.
// CHECK-LABEL: @transposed_weights
// CHECK:      %[[W:.*]] = graph.transpose %wi [1, 0] : i32[4, 4]
// CHECK-NEXT: %[[T:.*]] = graph.transpose %t [1, 0] : f32[1, 4]
// CHECK-NEXT: %[[SUMS:.*]] = graph.matmul %centred, %[[W]] : i32[n, 4]
// CHECK-NEXT: %[[REAL:.*]] = graph.cast %[[SUMS]] to f32
// CHECK-NEXT: %[[SCALE:.*]] = graph.mul %{{.*}}, %[[T]] : f32[1, 4]
// CHECK-NEXT: %[[Y:.*]] = graph.mul %[[REAL]], %[[SCALE]]
// CHECK-NEXT: return %[[Y]]
func.func @transposed_weights(%x: !graph.tensor<u8[n, 4]>, %z: !graph.tensor<u8[]>, %s: !graph.tensor<f32[]>, %w: !graph.tensor<i8[4, 4]>, %t: !graph.tensor<f32[4, 1]>) -> !graph.tensor<f32[n, 4]> {
  %xi = graph.cast %x to i32 : i32[n, 4]
  %zi = graph.cast %z to i32 : i32[]
  %centred = graph.sub %xi, %zi : i32[n, 4]
  %xf = graph.cast %centred to f32 : f32[n, 4]
  %a = graph.mul %xf, %s : f32[n, 4]
  %wi = graph.cast %w to i32 : i32[4, 4]
  %wf = graph.cast %wi to f32 : f32[4, 4]
  %rows = graph.mul %t, %wf : f32[4, 4]
  %b = graph.transpose %rows [1, 0] : f32[4, 4]
  %y = graph.matmul %a, %b : f32[n, 4]
  func.return %y : !graph.tensor<f32[n, 4]>
}

// CHECK-LABEL: @convolution
// CHECK:      %[[SUMS:.*]] = graph.conv %{{[^,]*}}, %{{[^,]*}} groups 1 strides [2] dilations [1] pads [1, 1] : i32[1, 3, 4]
// CHECK-NEXT: %[[REAL:.*]] = graph.cast %[[SUMS]] to f32
// CHECK:      %[[SCALE:.*]] = graph.mul {{.*}} : f32[1, 3, 1]
// CHECK-NEXT: %[[SCALED:.*]] = graph.mul %[[REAL]], %[[SCALE]]
// CHECK-NEXT: %[[BIAS:.*]] = graph.reshape %bias [3, 1]
// CHECK-NEXT: graph.add %[[SCALED]], %[[BIAS]]
func.func @convolution(%x: !graph.tensor<u8[1, 3, 8]>, %s: !graph.tensor<f32[]>, %w: !graph.tensor<i8[3, 3, 3]>, %t: !graph.tensor<f32[3, 1, 1]>, %bias: !graph.tensor<f32[3]>) -> !graph.tensor<f32[1, 3, 4]> {
  %xf = graph.cast %x to f32 : f32[1, 3, 8]
  %a = graph.mul %xf, %s : f32[1, 3, 8]
  %wf = graph.cast %w to f32 : f32[3, 3, 3]
  %b = graph.mul %wf, %t : f32[3, 3, 3]
  %y = graph.conv %a, %b, %bias groups 1 strides [2] dilations [1] pads [1, 1] : f32[1, 3, 4]
  func.return %y : !graph.tensor<f32[1, 3, 4]>
}

// CHECK-LABEL: @scale_for_each_input_channel
// CHECK: graph.conv %a, %b {{.*}} : f32
func.func @scale_for_each_input_channel(%x: !graph.tensor<u8[1, 3, 8]>, %s: !graph.tensor<f32[]>, %w: !graph.tensor<i8[3, 3, 3]>, %t: !graph.tensor<f32[3, 1]>) -> !graph.tensor<f32[1, 3, 6]> {
  %xf = graph.cast %x to f32 : f32[1, 3, 8]
  %a = graph.mul %xf, %s : f32[1, 3, 8]
  %wf = graph.cast %w to f32 : f32[3, 3, 3]
  %b = graph.mul %wf, %t : f32[3, 3, 3]
  %y = graph.conv %a, %b groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 3, 6]
  func.return %y : !graph.tensor<f32[1, 3, 6]>
}

// One scale for each column suits the right operand, but the left one sums along its columns.
// CHECK-LABEL: @scale_along_the_sum
// CHECK: graph.matmul %a, %a : f32
func.func @scale_along_the_sum(%x: !graph.tensor<i8[4, 4]>, %s: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4, 4]> {
  %xf = graph.cast %x to f32 : f32[4, 4]
  %a = graph.mul %xf, %s : f32[4, 4]
  %y = graph.matmul %a, %a : f32[4, 4]
  func.return %y : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @only_one_is_quantised
// CHECK: graph.matmul %x, %b : f32
func.func @only_one_is_quantised(%x: !graph.tensor<f32[4, 4]>, %w: !graph.tensor<i8[4, 4]>, %s: !graph.tensor<f32[]>) -> !graph.tensor<f32[4, 4]> {
  %wf = graph.cast %w to f32 : f32[4, 4]
  %b = graph.mul %wf, %s : f32[4, 4]
  %y = graph.matmul %x, %b : f32[4, 4]
  func.return %y : !graph.tensor<f32[4, 4]>
}

// CHECK-LABEL: @sixteen_bits
// CHECK: graph.matmul %a, %a : f32
func.func @sixteen_bits(%x: !graph.tensor<i16[1, 1]>, %s: !graph.tensor<f32[]>) -> !graph.tensor<f32[1, 1]> {
  %xf = graph.cast %x to f32 : f32[1, 1]
  %a = graph.mul %xf, %s : f32[1, 1]
  %y = graph.matmul %a, %a : f32[1, 1]
  func.return %y : !graph.tensor<f32[1, 1]>
}

// 33025 products of 255 and 255 are the most that fit.
// CHECK-LABEL: @long_sums
// CHECK: graph.matmul {{.*}} : i32[33025, 33025]
// CHECK: graph.matmul %b, %b : f32
// CHECK: graph.matmul %c, %c : f32
func.func @long_sums(%x: !graph.tensor<u8[33025, 33025]>, %y: !graph.tensor<u8[33026, 33026]>, %z: !graph.tensor<u8[n, n]>, %s: !graph.tensor<f32[]>) -> (!graph.tensor<f32[33025, 33025]>, !graph.tensor<f32[33026, 33026]>, !graph.tensor<f32[n, n]>) {
  %xf = graph.cast %x to f32 : f32[33025, 33025]
  %a = graph.mul %xf, %s : f32[33025, 33025]
  %fits = graph.matmul %a, %a : f32[33025, 33025]
  %yf = graph.cast %y to f32 : f32[33026, 33026]
  %b = graph.mul %yf, %s : f32[33026, 33026]
  %long = graph.matmul %b, %b : f32[33026, 33026]
  %zf = graph.cast %z to f32 : f32[n, n]
  %c = graph.mul %zf, %s : f32[n, n]
  %unknown = graph.matmul %c, %c : f32[n, n]
  func.return %fits, %long, %unknown : !graph.tensor<f32[33025, 33025]>, !graph.tensor<f32[33026, 33026]>, !graph.tensor<f32[n, n]>
}

// CHECK: declined reason "a scale varies within one sum"
// CHECK: declined reason "a scale varies within one sum"
// CHECK: declined reason "an operand is quantised to more than 8 bits"
// CHECK: declined reason "a sum of 33026 products may overflow 32 bits"
// CHECK: declined reason "a sum of n products may overflow 32 bits"
