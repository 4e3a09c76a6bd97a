// RUN: fusewright-opt %s -p 'unroll{factor=2}' | filecheck %s

// Two iterations share one reduction loop and the read that they have in common. One is left.
// CHECK-LABEL: @side_by_side
// CHECK-NEXT:    loop.for parallel [i0 < 2] {
// CHECK-NEXT:      %[[A:[^,]*]], %[[B:.*]] = loop.reduce arith.addf [k0 < 100] {
// CHECK-NEXT:        loop.load %x[k0 * 40 + i0 * 16 + lane]
// CHECK-NEXT:        loop.load %x[k0 * 40 + i0 * 16 + lane + 8]
// CHECK-NEXT:        loop.load %w[k0 * 8 + lane]
// CHECK-NEXT:        arith.mulf
// CHECK:           loop.store %[[A]], %y[i0 * 16 + lane]
// CHECK-NEXT:      loop.store %[[B]], %y[i0 * 16 + lane + 8]
// CHECK:         loop.store %{{.*}}, %y[lane + 32]
func.func @side_by_side(%x: memref<?xf32>, %w: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 5] {
    %sum = loop.reduce arith.addf [k0 < 100] {
      %a = loop.load %x[k0 * 40 + i0 * 8 + lane] : vector<8xf32>
      %b = loop.load %w[k0 * 8 + lane] : vector<8xf32>
      %c = arith.mulf %a, %b : vector<8xf32>
      scalar.yield %c
    } : vector<8xf32>
    loop.store %sum, %y[i0 * 8 + lane]
  }
  func.return
}

// With no loop around it, the reduction splits in two, and the odd step makes a third part.
// CHECK-LABEL: @split
// CHECK-NEXT:    %[[EVEN:[^,]*]], %[[ODD:.*]] = loop.reduce arith.addf [k0 < 4] {
// CHECK-NEXT:      loop.load %x[k0 * 16 + lane]
// CHECK-NEXT:      loop.load %x[k0 * 16 + lane + 8]
// CHECK:         %[[LAST:.*]] = loop.reduce arith.addf [k0 < 1] {
// CHECK-NEXT:      loop.load %x[lane + 64]
// CHECK:         %[[PAIR:.*]] = arith.addf %[[EVEN]], %[[ODD]]
// CHECK-NEXT:    %[[ALL:.*]] = arith.addf %[[LAST]], %[[PAIR]]
// CHECK-NEXT:    loop.store %[[ALL]], %y[lane]
func.func @split(%x: memref<?xf32>, %y: memref<?xf32>) {
  %sum = loop.reduce arith.addf [k0 < 9] {
    %a = loop.load %x[k0 * 8 + lane] : vector<8xf32>
    scalar.yield %a
  } : vector<8xf32>
  loop.store %sum, %y[lane]
  func.return
}

// CHECK-LABEL: @short_or_scalar
// CHECK-NEXT:    %short = loop.reduce arith.addf [k0 < 3] {
// CHECK:         %scalar = loop.reduce arith.addf [k0 < 100] {
func.func @short_or_scalar(%x: memref<?xf32>) {
  %short = loop.reduce arith.addf [k0 < 3] {
    %a = loop.load %x[k0 * 8 + lane] : vector<8xf32>
    scalar.yield %a
  } : vector<8xf32>
  %scalar = loop.reduce arith.addf [k0 < 100] {
    %a = loop.load %x[k0] : f32
    scalar.yield %a
  } : f32
  func.return
}

// The iterations reduce over different lengths, so they cannot share a loop.
// CHECK-LABEL: @triangle
// CHECK-NEXT:    loop.for parallel [i0 < 8] {
func.func @triangle(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 8] {
    %sum = loop.reduce arith.addf [k0 < i0] {
      %a = loop.load %x[k0 * 8 + lane] : vector<8xf32>
      scalar.yield %a
    } : vector<8xf32>
    loop.store %sum, %y[i0 * 8 + lane]
  }
  func.return
}

// A guarded reduction is a border or a tail, which runs too seldom to pay for more code.
// CHECK-LABEL: @guarded
// CHECK-NEXT:    %sum = loop.reduce arith.addf [k0 < 100] {
func.func @guarded(%x: memref<?xf32>) {
  %sum = loop.reduce arith.addf [k0 < 100] {
    %a = loop.load %x[k0 * 8 + lane] if [lane <= 2] : vector<8xf32>
    scalar.yield %a
  } : vector<8xf32>
  func.return
}

// Where the lanes are parts of one sum, the reduction splits, and the loop around it stays.
// CHECK-LABEL: @along_a_row
// CHECK-NEXT:    loop.for parallel [i0 < 4] {
// CHECK-NEXT:      loop.reduce arith.addf [k0 < 4] {
func.func @along_a_row(%x: memref<?xf32>) {
  loop.for parallel [i0 < 4] {
    %lanes = loop.reduce arith.addf [k0 < 8] {
      %a = loop.load %x[i0 * 64 + k0 * 8 + lane] : vector<8xf32>
      scalar.yield %a
    } : vector<8xf32>
    %sum = vector.reduction <add>, %lanes : vector<8xf32> into f32
  }
  func.return
}
