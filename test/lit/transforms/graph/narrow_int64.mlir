// RUN: fusewright-opt %s -p narrow-int64 | filecheck %s

// 255 * 8421504 is just below 2^31.
// CHECK-LABEL: @fits(
// CHECK: %[[P:.*]] = graph.mul {{.*}} : i32[2]
// CHECK-NEXT: graph.cast %[[P]] to i64
func.func @fits(%x: !graph.tensor<u8[2]>) -> !graph.tensor<i64[2]> {
  %w = graph.cast %x to i64 : i64[2]
  %c = graph.constant values [8421504] : i64[]
  %y = graph.mul %w, %c : i64[2]
  func.return %y : !graph.tensor<i64[2]>
}

// CHECK-LABEL: @indices(
// CHECK-NEXT: graph.gather %t, %x
func.func @indices(%t: !graph.tensor<i64[9]>, %x: !graph.tensor<i32[2]>) -> !graph.tensor<i64[2]> {
  %w = graph.cast %x to i64 : i64[2]
  %y = graph.gather %t, %w axis 0 : i64[2]
  func.return %y : !graph.tensor<i64[2]>
}

// CHECK-LABEL: @overflows(
// CHECK: graph.mul %w, %c : i64[2]
func.func @overflows(%x: !graph.tensor<u8[2]>) -> !graph.tensor<i64[2]> {
  %w = graph.cast %x to i64 : i64[2]
  %c = graph.constant values [8421505] : i64[]
  %y = graph.mul %w, %c : i64[2]
  func.return %y : !graph.tensor<i64[2]>
}

// CHECK-LABEL: @sum_of_any_length(
// CHECK: graph.reduce %w
func.func @sum_of_any_length(%x: !graph.tensor<bool[n]>) -> !graph.tensor<i64[1]> {
  %w = graph.cast %x to i64 : i64[n]
  %y = graph.reduce %w add axes [0] : i64[1]
  func.return %y : !graph.tensor<i64[1]>
}

// CHECK-LABEL: @lowest_remainder(
// CHECK: graph.rem %w
func.func @lowest_remainder(%x: !graph.tensor<i32[2]>) -> !graph.tensor<i64[2]> {
  %w = graph.cast %x to i64 : i64[2]
  %c = graph.constant values [-1] : i64[]
  %y = graph.rem %w, %c : i64[2]
  func.return %y : !graph.tensor<i64[2]>
}

// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome applied
// CHECK: graph.remark {{.*}} outcome declined reason "its values are not proven
// CHECK: graph.remark {{.*}} outcome declined reason "its values are not proven
// CHECK: graph.remark {{.*}} outcome declined reason "its values are not proven
