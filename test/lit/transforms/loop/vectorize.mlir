// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},vectorize' | filecheck %s
// RUN: fusewright-opt %s -p 'set-target{target="generic"},vectorize' | filecheck %s --check-prefix PLAIN
// PLAIN:     @whole_and_partial
// PLAIN-NOT: vector<

// What is alike in all lanes stays scalar, and the last vector overlaps the one before it.
// CHECK-LABEL: @whole_and_partial
// CHECK-NEXT:    loop.for parallel [i0 < 2] {
// CHECK-NEXT:      %[[A:.*]] = loop.load %x[i0 * 8 + lane] : vector<8xf32>
// CHECK-NEXT:      %[[S:.*]] = loop.load %x[0] : f32
// CHECK-NEXT:      %[[W:.*]] = vector.broadcast %[[S]]
// CHECK-NEXT:      %[[B:.*]] = arith.subf %[[A]], %[[W]] : vector<8xf32>
// CHECK-NEXT:      loop.store %[[B]], %y[i0 * 8 + lane]
// CHECK:         loop.load %x[lane + 11] : vector<8xf32>
// CHECK:         loop.store %{{.*}}, %y[lane + 11]{{$}}
func.func @whole_and_partial(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 19] {
    %a = loop.load %x[i0] : f32
    %s = loop.load %x[0] : f32
    %b = arith.subf %a, %s : f32
    loop.store %b, %y[i0]
  }
  func.return
}

// An overlap would double some elements twice, so the last 3 of 19 are guarded.
// CHECK-LABEL: @in_place
// CHECK:         loop.load %x[lane + 16] if [lane <= 2] : vector<8xf32>
// CHECK:         loop.store %{{.*}}, %x[lane + 16] if [lane <= 2]
func.func @in_place(%x: memref<?xf32>) {
  loop.for parallel [i0 < 19] {
    %a = loop.load %x[i0] : f32
    %b = arith.addf %a, %a : f32
    loop.store %b, %x[i0]
  }
  func.return
}

// Rows are dense along the reduction. Lanes past the end must not win the maximum.
// CHECK-LABEL: @along_rows
// CHECK-NEXT:    loop.for parallel [i0 < 16] {
// CHECK-NEXT:      loop.reduce arith.maximumf [k0 < 8] {
// CHECK-NEXT:        loop.load %x[i0 * 67 + k0 * 8 + lane] : vector<8xf32>
// CHECK:             scalar.holds if [lane <= 2]
// CHECK-NEXT:        arith.constant 0xff800000 : f32
// CHECK:           vector.reduction <maximumf>
func.func @along_rows(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 16] {
    %top = loop.reduce arith.maximumf [k0 < 67] {
      %a = loop.load %x[i0 * 67 + k0] : f32
      scalar.yield %a
    } : f32
    loop.store %top, %y[i0]
  }
  func.return
}

// Columns are dense along the parallel loop, so each lane has a sum of its own.
// CHECK-LABEL: @down_columns
// CHECK-NEXT:    loop.for parallel [i0 < 2] {
// CHECK-NEXT:      loop.reduce arith.addf [k0 < 64] {
// CHECK-NEXT:        loop.load %x[k0 * 16 + i0 * 8 + lane] : vector<8xf32>
// CHECK-NOT:       vector.reduction
func.func @down_columns(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 16] {
    %sum = loop.reduce arith.addf [k0 < 64] {
      %a = loop.load %x[k0 * 16 + i0] : f32
      scalar.yield %a
    } : f32
    loop.store %sum, %y[i0]
  }
  func.return
}

// Each step of the first loop reads the one before. The second defines a symbol from data.
// CHECK-LABEL: @must_stay_scalar
// CHECK-NOT:     vector<
func.func @must_stay_scalar(%x: memref<?xi64>, %y: memref<?xi64>) {
  loop.for serial [i0 < 64] {
    %a = loop.load %y[i0] : i64
    loop.store %a, %y[i0 + 1]
  }
  loop.for parallel [i0 < 64] {
    %a = loop.load %x[i0] : i64
    loop.let [%a] be place
    loop.store %a, %y[place]
  }
  func.return
}

// Three steps would leave most lanes idle.
// CHECK-LABEL: @short_reduction
// CHECK-NOT:     vector<
func.func @short_reduction(%x: memref<?xf32>) {
  %sum = loop.reduce arith.addf [k0 < 3] {
    %a = loop.load %x[k0] : f32
    scalar.yield %a
  } : f32
  loop.store %sum, %x[0]
  func.return
}

// A reduction too short for vectors of its own leaves them to the loop, however it reads.
// CHECK-LABEL: @short_rows
// CHECK:         loop.load %x[i0 * 24 + lane * 3 + k0] : vector<8xf32>
func.func @short_rows(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 64] {
    %sum = loop.reduce arith.addf [k0 < 3] {
      %v = loop.load %x[i0 * 3 + k0] : f32
      scalar.yield %v
    } : f32
    loop.store %sum, %y[i0]
  }
  func.return
}
