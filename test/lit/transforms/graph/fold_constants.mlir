// RUN: fusewright-opt %s -p fold-constants | filecheck %s

// CHECK-LABEL: @chain
// CHECK:         %[[R:.*]] = graph.constant values [8.0, 6.0, 7.0, 5.0] : f32[2, 2]
// CHECK-NEXT:    func.return %[[R]]
func.func @chain() -> !graph.tensor<f32[2, 2]> {
  %a = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[2, 2]
  %nine = graph.constant values [9.0] : f32[]
  %t = graph.transpose %a [1, 0] : f32[2, 2]
  %r = graph.sub %nine, %t : f32[2, 2]
  func.return %r : !graph.tensor<f32[2, 2]>
}

// Integers wrap, and divide toward zero.
// CHECK-LABEL: @integers
// CHECK-DAG:     graph.constant values [44] : u8[1]
// CHECK-DAG:     graph.constant values [-3] : i32[1]
func.func @integers() -> (!graph.tensor<u8[1]>, !graph.tensor<i32[1]>) {
  %a = graph.constant values [150] : u8[1]
  %b = graph.constant values [-7] : i32[1]
  %c = graph.constant values [2] : i32[1]
  %sum = graph.add %a, %a : u8[1]
  %quotient = graph.div %b, %c : i32[1]
  func.return %sum, %quotient : !graph.tensor<u8[1]>, !graph.tensor<i32[1]>
}

// CHECK-LABEL: @an_operand_is_unknown
// CHECK:         graph.add %x
func.func @an_operand_is_unknown(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[2]> {
  %a = graph.constant values [1.0, 2.0] : f32[2]
  %r = graph.add %x, %a : f32[2]
  func.return %r : !graph.tensor<f32[2]>
}

// CHECK-LABEL: @the_result_is_large_or_symbolic
// CHECK:         graph.broadcast %a [10000, 2]
// CHECK:         graph.broadcast %a [n, 2]
func.func @the_result_is_large_or_symbolic(%x: !graph.tensor<f32[n]>) -> (!graph.tensor<f32[10000, 2]>, !graph.tensor<f32[n, 2]>) {
  %a = graph.constant values [1.0, 2.0] : f32[2]
  %large = graph.broadcast %a [10000, 2] : f32[10000, 2]
  %open = graph.broadcast %a [n, 2] : f32[n, 2]
  func.return %large, %open : !graph.tensor<f32[10000, 2]>, !graph.tensor<f32[n, 2]>
}

// The error belongs to a run that gets here.
// CHECK-LABEL: @it_would_fail
// CHECK:         graph.div %zero, %zero
func.func @it_would_fail() -> !graph.tensor<i32[1]> {
  %zero = graph.constant values [0] : i32[1]
  %r = graph.div %zero, %zero : i32[1]
  func.return %r : !graph.tensor<i32[1]>
}
