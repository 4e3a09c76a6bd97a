// RUN: fusewright-opt %s -p block-sums | filecheck %s

// CHECK-LABEL: @long
// CHECK-NEXT:    loop.reduce arith.addf [b0 < 8] {
// CHECK-NEXT:      loop.reduce arith.addf [k0 < min(-b0 * 128 + 1000, 128)] {
// CHECK-NEXT:        loop.load %x[b0 * 128 + k0]
func.func @long(%x: memref<?xf32>) {
  %total = loop.reduce arith.addf [k0 < 1000] {
    %term = loop.load %x[k0] : f32
    scalar.yield %term
  } : f32
  loop.store %total, %x[0]
  func.return
}

// CHECK-LABEL: @rows
// CHECK-NEXT:    loop.reduce arith.addf [k0 < 50] {
// CHECK-NEXT:      loop.reduce arith.addf [k1 < 60] {
func.func @rows(%x: memref<?xf32>) {
  %total = loop.reduce arith.addf [k0 < 50, k1 < 60] {
    %term = loop.load %x[k0 * 64 + k1] : f32
    scalar.yield %term
  } : f32
  loop.store %total, %x[0]
  func.return
}

// CHECK-LABEL: @short
// CHECK-NEXT:    loop.reduce arith.addf [k0 < 512] {
// CHECK-NEXT:      loop.load
func.func @short(%x: memref<?xf32>) {
  %total = loop.reduce arith.addf [k0 < 512] {
    %term = loop.load %x[k0] : f32
    scalar.yield %term
  } : f32
  loop.store %total, %x[0]
  func.return
}

// A maximum does not round.
// CHECK-LABEL: @largest
// CHECK-NEXT:    loop.reduce arith.maximumf [k0 < 1000] {
// CHECK-NEXT:      loop.load
func.func @largest(%x: memref<?xf32>) {
  %total = loop.reduce arith.maximumf [k0 < 1000] {
    %term = loop.load %x[k0] : f32
    scalar.yield %term
  } : f32
  loop.store %total, %x[0]
  func.return
}
