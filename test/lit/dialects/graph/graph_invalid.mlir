// RUN: fusewright-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: expected the result f32[2, 3], found f32[3, 2]
func.func @result(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.relu %x : f32[3, 2]
  func.return
}

// -----

// CHECK: expected 2 operands, found 1
func.func @arity(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.add %x : f32[2, 3]
  func.return
}

// -----

// CHECK: expected one element type, found f32[2] and i32[2]
func.func @mixed_types(%a: !graph.tensor<f32[2]>, %b: !graph.tensor<i32[2]>) {
  %y = graph.add %a, %b : f32[2]
  func.return
}

// -----

// CHECK: expected floats, found i32
func.func @integer_exp(%x: !graph.tensor<i32[2]>) {
  %y = graph.exp %x : i32[2]
  func.return
}

// -----

// CHECK: expected shapes that broadcast, found [n] and [m]
func.func @two_symbols(%a: !graph.tensor<f32[n]>, %b: !graph.tensor<f32[m]>) {
  %y = graph.mul %a, %b : f32[n]
  func.return
}

// -----

// CHECK: expected a bool condition, found f32[2, 3]
func.func @condition(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.select %x, %x, %x : f32[2, 3]
  func.return
}

// -----

// CHECK: expected a shape of 6 elements, found [4, 2]
func.func @reshape(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.reshape %x [4, 2] : f32[4, 2]
  func.return
}

// -----

// CHECK: expected a permutation of 2 axes, found [0, 0]
func.func @transpose(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.transpose %x [0, 0] : f32[2, 2]
  func.return
}

// -----

// CHECK: expected a slice inside 3 elements, found index 3
func.func @slice(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.slice %x starts [0, 1] sizes [2, 2] steps [1, 2] : f32[2, 2]
  func.return
}

// -----

// CHECK: expected a shape that [2, 3] broadcasts to, found [4, 3]
func.func @broadcast(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.broadcast %x [4, 3] : f32[4, 3]
  func.return
}

// -----

// CHECK: expected a scalar value, found f32[2, 3]
func.func @pad(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.pad %x, %x before [0, 0] after [0, 0] : f32[2, 3]
  func.return
}

// -----

// CHECK: expected equal sizes off axis 0, found f32[2, 3] and f32[2, 4]
func.func @concat(%a: !graph.tensor<f32[2, 3]>, %b: !graph.tensor<f32[2, 4]>) {
  %y = graph.concat %a, %b axis 0 : f32[4, 3]
  func.return
}

// -----

// CHECK: expected integer indices, found f32[2, 3]
func.func @gather(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.gather %x, %x axis 0 : f32[2, 3, 3]
  func.return
}

// -----

// CHECK: expected an axis below 2, found 2
func.func @axis(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.reduce %x add axes [2] : f32[2, 3]
  func.return
}

// -----

// CHECK: expected one of add, mul, max, min, found mean
func.func @kind(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.reduce %x mean axes [1] : f32[2, 1]
  func.return
}

// -----

// CHECK: expected [..., m, k] and [..., k, n], found f32[2, 3] and f32[2, 3]
func.func @matmul(%x: !graph.tensor<f32[2, 3]>) {
  %y = graph.matmul %x, %x : f32[2, 3]
  func.return
}

// -----

// CHECK: expected 3 input channels, found 4
func.func @channels(%x: !graph.tensor<f32[1, 4, 8]>, %w: !graph.tensor<f32[6, 3, 3]>) {
  %y = graph.conv %x, %w groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 6, 6]
  func.return
}

// -----

// CHECK: expected positive strides and dilations, found [0, 1]
func.func @stride(%x: !graph.tensor<f32[1, 4, 8]>) {
  %y = graph.pool %x max window [2] strides [0] dilations [1] pads [0, 0] : f32[1, 4, 7]
  func.return
}

// -----

// CHECK: expected 3 values, found 2
func.func @count() {
  %c = graph.constant values [1, 2] : i64[3]
  func.return
}

// -----

// CHECK: expected u8 values, found [300]
func.func @overflow() {
  %c = graph.constant values [300] : u8[1]
  func.return
}

// -----

// CHECK: expected 1 elements of i64, found i64[2]
func.func @bind(%x: !graph.tensor<i64[2]>) {
  graph.bind %x to [n]
  func.return
}

// -----

// CHECK: graph.iota uses the symbol 'n', which nothing defines here
func.func @unbound() {
  %y = graph.iota n : i64[n]
  func.return
}

// -----

// CHECK: graph.bind defines the symbol 'n', which is already defined
func.func @bound_twice(%x: !graph.tensor<i64[1]>, %y: !graph.tensor<f32[n]>) {
  graph.bind %x to [n]
  func.return
}
