// RUN: fusewright-opt %s -p skip-bytes | filecheck %s

// CHECK-LABEL: @there_and_back(
// CHECK:      %[[WHOLE:.*]] = graph.roundeven %steps
// CHECK-NEXT: %[[FEWEST:.*]] = graph.constant values [-5.0]
// CHECK-NEXT: %[[ABOVE:.*]] = graph.max %[[WHOLE]], %[[FEWEST]]
// CHECK-NEXT: %[[MOST:.*]] = graph.constant values [250.0]
// CHECK-NEXT: %[[Y:.*]] = graph.min %[[ABOVE]], %[[MOST]]
// CHECK-NEXT: return %[[Y]]
func.func @there_and_back(%x: !graph.tensor<i32[4]>) -> !graph.tensor<f32[4]> {
  %scale = graph.constant values [0.1] : f32[]
  %zero = graph.constant values [5.0] : f32[]
  %low = graph.constant values [0.0] : f32[]
  %high = graph.constant values [255.0] : f32[]
  %taken = graph.constant values [5] : i32[]
  %real = graph.cast %x to f32 : f32[4]
  %steps = graph.mul %real, %scale : f32[4]
  %whole = graph.roundeven %steps : f32[4]
  %shifted = graph.add %whole, %zero : f32[4]
  %above = graph.max %shifted, %low : f32[4]
  %clamped = graph.min %above, %high : f32[4]
  %bytes = graph.cast %clamped to u8 : u8[4]
  %wide = graph.cast %bytes to i32 : i32[4]
  %centred = graph.sub %wide, %taken : i32[4]
  %y = graph.cast %centred to f32 : f32[4]
  func.return %y : !graph.tensor<f32[4]>
}

// CHECK-LABEL: @nan_would_get_through(
// CHECK: to u8
func.func @nan_would_get_through(%x: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  %scale = graph.constant values [0.1] : f32[]
  %zero = graph.constant values [5.0] : f32[]
  %low = graph.constant values [0.0] : f32[]
  %high = graph.constant values [255.0] : f32[]
  %taken = graph.constant values [5] : i32[]
  %real = graph.abs %x : f32[4]
  %steps = graph.mul %real, %scale : f32[4]
  %whole = graph.roundeven %steps : f32[4]
  %shifted = graph.add %whole, %zero : f32[4]
  %above = graph.max %shifted, %low : f32[4]
  %clamped = graph.min %above, %high : f32[4]
  %bytes = graph.cast %clamped to u8 : u8[4]
  %wide = graph.cast %bytes to i32 : i32[4]
  %centred = graph.sub %wide, %taken : i32[4]
  %y = graph.cast %centred to f32 : f32[4]
  func.return %y : !graph.tensor<f32[4]>
}

// CHECK-LABEL: @the_cast_wraps(
// CHECK: to u8
func.func @the_cast_wraps(%x: !graph.tensor<i32[4]>) -> !graph.tensor<f32[4]> {
  %scale = graph.constant values [0.1] : f32[]
  %zero = graph.constant values [5.0] : f32[]
  %low = graph.constant values [0.0] : f32[]
  %high = graph.constant values [300.0] : f32[]
  %taken = graph.constant values [5] : i32[]
  %real = graph.cast %x to f32 : f32[4]
  %steps = graph.mul %real, %scale : f32[4]
  %whole = graph.roundeven %steps : f32[4]
  %shifted = graph.add %whole, %zero : f32[4]
  %above = graph.max %shifted, %low : f32[4]
  %clamped = graph.min %above, %high : f32[4]
  %bytes = graph.cast %clamped to u8 : u8[4]
  %wide = graph.cast %bytes to i32 : i32[4]
  %centred = graph.sub %wide, %taken : i32[4]
  %y = graph.cast %centred to f32 : f32[4]
  func.return %y : !graph.tensor<f32[4]>
}

// CHECK-LABEL: @another_zero_point(
// CHECK: to u8
func.func @another_zero_point(%x: !graph.tensor<i32[4]>) -> !graph.tensor<f32[4]> {
  %scale = graph.constant values [0.1] : f32[]
  %zero = graph.constant values [5.0] : f32[]
  %low = graph.constant values [0.0] : f32[]
  %high = graph.constant values [255.0] : f32[]
  %taken = graph.constant values [6] : i32[]
  %real = graph.cast %x to f32 : f32[4]
  %steps = graph.mul %real, %scale : f32[4]
  %whole = graph.roundeven %steps : f32[4]
  %shifted = graph.add %whole, %zero : f32[4]
  %above = graph.max %shifted, %low : f32[4]
  %clamped = graph.min %above, %high : f32[4]
  %bytes = graph.cast %clamped to u8 : u8[4]
  %wide = graph.cast %bytes to i32 : i32[4]
  %centred = graph.sub %wide, %taken : i32[4]
  %y = graph.cast %centred to f32 : f32[4]
  func.return %y : !graph.tensor<f32[4]>
}
