// RUN: fusewright-opt %s -p 'convert-graph-to-fusion,store-halves{precision="fp16"}' | filecheck %s

// CHECK-LABEL: @between_kernels(
// CHECK: graph.constant {{.*}} : f16[2, 2]
// CHECK: reduce arith.addf
// CHECK: } : f32[3, 2]
// CHECK: } : f16[3, 2]
// CHECK: math.tanh {{.*}} : f32
// CHECK: } : f32[3, 2]
func.func @between_kernels(%x: !graph.tensor<f32[3, 2]>) -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [0.1, 2.0, 3.0, 4.0] : f32[2, 2]
  %y = graph.matmul %x, %w : f32[3, 2]
  %r = graph.tanh %y : f32[3, 2]
  func.return %r : !graph.tensor<f32[3, 2]>
}

// CHECK-LABEL: @mask(
// CHECK-NOT: f16[
func.func @mask(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %c = graph.constant values [-1.0e+30] : f32[]
  %y = graph.mul %x, %c : f32[2]
  %r = graph.exp %y : f32[2]
  func.return %r : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @sum(
// CHECK-NOT: f16[
func.func @sum(%x: !graph.tensor<f32[2, 9]>) -> !graph.tensor<f32[2, 1]> {
  %y = graph.reduce %x add axes [1] : f32[2, 1]
  %r = graph.sqrt %y : f32[2, 1]
  func.return %r : !graph.tensor<f32[2, 1]>
}

// CHECK-LABEL: @huge_weight(
// CHECK-NOT: f16[
func.func @huge_weight(%x: !graph.tensor<f32[3, 2]>) -> !graph.tensor<f32[3, 2]> {
  %w = graph.constant values [1.0e+30, 2.0, 3.0, 4.0] : f32[2, 2]
  %y = graph.matmul %x, %w : f32[3, 2]
  func.return %y : !graph.tensor<f32[3, 2]>
}

// CHECK-LABEL: @also_an_output(
// CHECK-NOT: f16[
func.func @also_an_output(%x: !graph.tensor<f32[2]>) -> (!graph.tensor<f32[2]>, !graph.tensor<f32[2]>) {
  %y = graph.exp %x : f32[2]
  %r = graph.neg %y : f32[2]
  func.return %y, %r : !graph.tensor<f32[2]>, !graph.tensor<f32[2]>
}

// CHECK-LABEL: @reshaped(
// CHECK-NOT: f16[
func.func @reshaped(%x: !graph.tensor<f32[6]>) -> !graph.tensor<f32[2, 3]> {
  %y = graph.exp %x : f32[6]
  %r = graph.reshape %y [2, 3] : f32[2, 3]
  func.return %r : !graph.tensor<f32[2, 3]>
}

// CHECK-LABEL: @integer_sums(
// CHECK-NOT: f16[
func.func @integer_sums(%x: !graph.tensor<i32[2]>) -> !graph.tensor<f32[2]> {
  %y = graph.cast %x to f32 : f32[2]
  %r = graph.sqrt %y : f32[2]
  func.return %r : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @quantised_later(
// CHECK-NOT: f16[
func.func @quantised_later(%x: !graph.tensor<f32[2]>) -> !graph.tensor<i8[2]> {
  %y = graph.exp %x : f32[2]
  %r = graph.roundeven %y : f32[2]
  %q = graph.cast %r to i8 : i8[2]
  func.return %q : !graph.tensor<i8[2]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "it is computed with a number beyond
// CHECK: graph.remark {{.*}} outcome declined reason "it is a plain sum
// CHECK: graph.remark {{.*}} outcome declined reason "a weight lies beyond f16's range
// CHECK: graph.remark {{.*}} outcome declined reason "it is an output
// CHECK: graph.remark {{.*}} outcome declined reason "it shares its memory
// CHECK: graph.remark {{.*}} outcome declined reason "it holds wide integers
// CHECK-COUNT-2: graph.remark {{.*}} outcome declined reason "it is rounded to integers later
