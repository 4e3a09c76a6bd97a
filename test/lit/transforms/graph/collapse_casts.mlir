// RUN: fusewright-opt %s -p collapse-casts | filecheck %s

// CHECK-LABEL: @there_and_back(
// CHECK-NOT: graph.cast %m
// CHECK: return %x
func.func @there_and_back(%x: !graph.tensor<f16[2]>) -> !graph.tensor<f16[2]> {
  %m = graph.cast %x to f32 : f32[2]
  %y = graph.cast %m to f16 : f16[2]
  func.return %y : !graph.tensor<f16[2]>
}

// CHECK-LABEL: @widening(
// CHECK: graph.cast %x to f32
func.func @widening(%x: !graph.tensor<u8[2]>) -> !graph.tensor<f32[2]> {
  %m = graph.cast %x to i32 : i32[2]
  %y = graph.cast %m to f32 : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @low_bits(
// CHECK: graph.cast %x to u8
func.func @low_bits(%x: !graph.tensor<i64[2]>) -> !graph.tensor<u8[2]> {
  %m = graph.cast %x to i32 : i32[2]
  %y = graph.cast %m to u8 : u8[2]
  func.return %y : !graph.tensor<u8[2]>
}

// CHECK-LABEL: @rounding(
// CHECK: graph.cast %m
func.func @rounding(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %m = graph.cast %x to f16 : f16[2]
  %y = graph.cast %m to f32 : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @range(
// CHECK: graph.cast %m
func.func @range(%x: !graph.tensor<bf16[2]>) -> !graph.tensor<f32[2]> {
  %m = graph.cast %x to f16 : f16[2]
  %y = graph.cast %m to f32 : f32[2]
  func.return %y : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @digits(
// CHECK: graph.cast %m
func.func @digits(%x: !graph.tensor<i32[2]>) -> !graph.tensor<i32[2]> {
  %m = graph.cast %x to f32 : f32[2]
  %y = graph.cast %m to i32 : i32[2]
  func.return %y : !graph.tensor<i32[2]>
}

// CHECK-LABEL: @sign(
// CHECK: graph.cast %m
func.func @sign(%x: !graph.tensor<i8[2]>) -> !graph.tensor<i32[2]> {
  %m = graph.cast %x to u16 : u16[2]
  %y = graph.cast %m to i32 : i32[2]
  func.return %y : !graph.tensor<i32[2]>
}

// CHECK-LABEL: @wrapping(
// CHECK: graph.cast %m
func.func @wrapping(%x: !graph.tensor<i8[2]>) -> !graph.tensor<u32[2]> {
  %m = graph.cast %x to f32 : f32[2]
  %y = graph.cast %m to u32 : u32[2]
  func.return %y : !graph.tensor<u32[2]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "f16 does not hold every f32
// CHECK: graph.remark {{.*}} outcome declined reason "f16 does not hold every bf16
// CHECK: graph.remark {{.*}} outcome declined reason "f32 does not hold every i32
// CHECK: graph.remark {{.*}} outcome declined reason "u16 does not hold every i8
// CHECK: graph.remark {{.*}} outcome declined reason "a float outside u32
