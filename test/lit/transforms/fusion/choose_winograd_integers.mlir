// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},fold-constants,convert-graph-to-fusion,fuse,choose-winograd' | filecheck %s

// The sizes of one column's weights sum to too much for the bits that larger patches leave.
// CHECK-LABEL: @bytes
// CHECK:         winograd 2 {
func.func @bytes(%x: !graph.tensor<u8[1, 256, 28, 28]>) -> !graph.tensor<i32[1, 256, 28, 28]> {
  %places = graph.iota 589824 : i64[589824]
  %bytes = graph.cast %places to i8 : i8[589824]
  %w = graph.reshape %bytes [256, 256, 3, 3] : i8[256, 256, 3, 3]
  %a = graph.cast %x to i32 : i32[1, 256, 28, 28]
  %b = graph.cast %w to i32 : i32[256, 256, 3, 3]
  %y = graph.conv %a, %b groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : i32[1, 256, 28, 28]
  func.return %y : !graph.tensor<i32[1, 256, 28, 28]>
}

// -----

// CHECK-LABEL: @few_channels
// CHECK:         winograd 4 {
func.func @few_channels(%x: !graph.tensor<u8[1, 128, 28, 28]>) -> !graph.tensor<i32[1, 128, 28, 28]> {
  %places = graph.iota 147456 : i64[147456]
  %bytes = graph.cast %places to i8 : i8[147456]
  %w = graph.reshape %bytes [128, 128, 3, 3] : i8[128, 128, 3, 3]
  %a = graph.cast %x to i32 : i32[1, 128, 28, 28]
  %b = graph.cast %w to i32 : i32[128, 128, 3, 3]
  %y = graph.conv %a, %b groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : i32[1, 128, 28, 28]
  func.return %y : !graph.tensor<i32[1, 128, 28, 28]>
}

// -----

// CHECK-LABEL: @words
// CHECK-NOT:     winograd {{[0-9]}}
// CHECK:         outcome declined reason "its transformed operands may overflow
func.func @words(%x: !graph.tensor<i16[1, 256, 28, 28]>) -> !graph.tensor<i32[1, 256, 28, 28]> {
  %places = graph.iota 589824 : i64[589824]
  %bytes = graph.cast %places to i8 : i8[589824]
  %w = graph.reshape %bytes [256, 256, 3, 3] : i8[256, 256, 3, 3]
  %a = graph.cast %x to i32 : i32[1, 256, 28, 28]
  %b = graph.cast %w to i32 : i32[256, 256, 3, 3]
  %y = graph.conv %a, %b groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : i32[1, 256, 28, 28]
  func.return %y : !graph.tensor<i32[1, 256, 28, 28]>
}

// -----

// CHECK-LABEL: @deep
// CHECK-NOT:     winograd {{[0-9]}}
// CHECK:         outcome declined reason "its sums may overflow
func.func @deep(%x: !graph.tensor<u8[1, 4096, 28, 28]>) -> !graph.tensor<i32[1, 16, 28, 28]> {
  %places = graph.iota 589824 : i64[589824]
  %bytes = graph.cast %places to i8 : i8[589824]
  %w = graph.reshape %bytes [16, 4096, 3, 3] : i8[16, 4096, 3, 3]
  %a = graph.cast %x to i32 : i32[1, 4096, 28, 28]
  %b = graph.cast %w to i32 : i32[16, 4096, 3, 3]
  %y = graph.conv %a, %b groups 1 strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] : i32[1, 16, 28, 28]
  func.return %y : !graph.tensor<i32[1, 16, 28, 28]>
}

// -----

// CHECK-LABEL: @long_window
// CHECK-NOT:     winograd {{[0-9]}}
// CHECK:         outcome declined reason "its transformed operands may overflow
func.func @long_window(%x: !graph.tensor<u8[1, 256, 28, 28]>) -> !graph.tensor<i32[1, 256, 28, 28]> {
  %places = graph.iota 1638400 : i64[1638400]
  %bytes = graph.cast %places to i8 : i8[1638400]
  %w = graph.reshape %bytes [256, 256, 5, 5] : i8[256, 256, 5, 5]
  %a = graph.cast %x to i32 : i32[1, 256, 28, 28]
  %b = graph.cast %w to i32 : i32[256, 256, 5, 5]
  %y = graph.conv %a, %b groups 1 strides [1, 1] dilations [1, 1] pads [2, 2, 2, 2] : i32[1, 256, 28, 28]
  func.return %y : !graph.tensor<i32[1, 256, 28, 28]>
}
