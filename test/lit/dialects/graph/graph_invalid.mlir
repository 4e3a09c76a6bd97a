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

// -----

// CHECK: expected a shape of n elements, found [n + 1]
func.func @symbolic_reshape(%x: !graph.tensor<f32[n]>) {
  %y = graph.reshape %x [n + 1] : f32[n + 1]
  func.return
}

// -----

// CHECK: expected a slice inside n elements, found index n
func.func @symbolic_slice(%x: !graph.tensor<f32[n]>) {
  %y = graph.slice %x starts [0] sizes [n + 1] steps [1] : f32[n + 1]
  func.return
}

// -----

// CHECK: expected a shape that [n + 2] broadcasts to, found [n + 3]
func.func @symbolic_broadcast(%x: !graph.tensor<f32[n + 2]>) {
  %y = graph.broadcast %x [n + 3] : f32[n + 3]
  func.return
}

// -----

// CHECK: expected an index inside 4 elements, found -1
func.func @reindex_outside(%x: !graph.tensor<f32[4]>) {
  %y = graph.reindex %x [i < 3, j < 2] at [i - j] where [] : f32[3, 2]
  func.return
}

// -----

// CHECK: expected distinct axes, found [0, 0]
func.func @axis_twice(%x: !graph.tensor<f32[4]>) {
  %y = graph.reduce %x add axes [0, 0] : f32[1]
  func.return
}

// -----

// CHECK: expected a window of positive sizes, found [0]
func.func @empty_window(%x: !graph.tensor<f32[1, 1, 4]>) {
  %y = graph.pool %x max window [0] strides [1] dilations [1] pads [0, 0] : f32[1, 1, 5]
  func.return
}

// -----

// CHECK: expected bool values, found [2]
func.func @not_a_boolean() {
  %y = graph.constant values [2] : bool[1]
  func.return
}

// -----

// CHECK: expected f16 values, found [70000.0]
func.func @beyond_halves() {
  %y = graph.constant values [70000.0] : f16[1]
  func.return
}

// -----

// CHECK: expected a fixed shape, found f32[0, n]
func.func @symbolic_constant(%x: !graph.tensor<f32[n]>) {
  %y = graph.constant values [] : f32[0, n]
  func.return
}

// -----

// CHECK: expected one f16 value for each bound
func.func @bound(%x: !graph.tensor<f16[2]>) {
  %y = graph.clamp %x high [70000.0] : f16[2]
  func.return
}

// -----

// CHECK: graph.bind defines the symbol 'n', which is already defined
func.func @one_name_twice(%x: !graph.tensor<i64[2]>) {
  graph.bind %x to [n, n]
  func.return
}

// -----

// CHECK: expected each list to be an inline graph.constant of integers
func.func @fed_list(%x: !graph.tensor<i64[1]>) {
  %y = graph.reshape %x, %x : i64[1]
  func.return
}

// -----

// CHECK: expected the result f32[2, 3], found f32[3, 2]
func.func @list_and_type(%x: !graph.tensor<f32[6]>) {
  %s = graph.constant values [2, -1] : i64[2]
  %y = graph.reshape %x, %s : f32[3, 2]
  func.return
}

// -----

// CHECK: expected axes or operands, found both
func.func @list_and_attribute(%x: !graph.tensor<f32[6]>) {
  %s = graph.constant values [0] : i64[1]
  %y = graph.reduce %x, %s add axes [0] : f32[1]
  func.return
}

// -----

// CHECK: expected axes as an attribute or as an operand
func.func @neither(%x: !graph.tensor<f32[6]>) {
  %y = graph.reduce %x add : f32[1]
  func.return
}

// -----

// CHECK: expected 2 or 3 or 4 lists, found 1
func.func @one_list(%x: !graph.tensor<f32[6]>) {
  %s = graph.constant values [0] : i64[1]
  %y = graph.slice %x, %s : f32[6]
  func.return
}

// -----

// CHECK: expected `holds` only with a list
func.func @holds_nothing(%x: !graph.tensor<f32[6]>) {
  %y = graph.reshape %x [6, 1] holds new_axes : f32[6, 1]
  func.return
}

// -----

// CHECK: expected one of sizes, new_axes, dropped_axes, found pads
func.func @holds_what(%x: !graph.tensor<f32[6]>) {
  %s = graph.constant values [0] : i64[1]
  %y = graph.reshape %x, %s holds pads : f32[6]
  func.return
}

// -----

// CHECK: expected axes of size 1 in [6], found [0]
func.func @dropped_size(%x: !graph.tensor<f32[6]>) {
  %s = graph.constant values [0] : i64[1]
  %y = graph.reshape %x, %s holds dropped_axes : f32[]
  func.return
}

// -----

// CHECK: expected an axis of a fixed size that is not empty, found n
func.func @main(%table: !graph.tensor<f32[n]>, %places: !graph.tensor<i32[4]>) {
  %y = graph.look_up %table, %places axis 0 : f32[4]
  func.return
}
