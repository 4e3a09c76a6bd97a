// RUN: fusewright-opt %s -p transpose-loads | filecheck %s

// CHECK-LABEL: @square
// CHECK:         loop.for parallel [i0 < 2]
// CHECK-NEXT:      loop.for parallel [i1 < 3]
// CHECK-NEXT:        %[[A:.*]] = loop.load %x[i1 * 10 + i0 * 2 + lane] :
// CHECK-NEXT:        %[[B:.*]] = loop.load %x[i1 * 10 + i0 * 2 + lane + 5] :
// CHECK-NEXT:        %[[C:.*]] = vector.shuffle %[[A]], %[[B]] [0, 2]
// CHECK-NEXT:        %[[D:.*]] = vector.shuffle %[[A]], %[[B]] [1, 3]
// CHECK-NEXT:        loop.store %[[C]], %y[i0 * 12 + i1 * 2 + lane]
// CHECK-NEXT:        loop.store %[[D]], %y[i0 * 12 + i1 * 2 + lane + 6]
// The fifth row is left over, and is gathered.
// CHECK:         loop.load %x[i1 * 10 + lane * 5 + 4]
func.func @square(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 5] {
    loop.for parallel [i1 < 3] {
      %v = loop.load %x[i1 * 10 + lane * 5 + i0] : vector<2xf32>
      loop.store %v, %y[i0 * 6 + i1 * 2 + lane]
    }
  }
  func.return
}

// Must not fire: the lanes are not dense along the loop, the guard differs along it, or its
// iterations depend on one another.
// CHECK-LABEL: @gathers
// CHECK-NOT:     vector.shuffle
func.func @gathers(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i0 < 4] {
    %v = loop.load %x[lane * 9 + i0 * 2] : vector<2xf32>
    loop.store %v, %y[i0 * 2 + lane]
  }
  loop.for parallel [i0 < 4] {
    %v = loop.load %x[lane * 9 + i0] if [i0 <= 2] : vector<2xf32>
    loop.store %v, %y[i0 * 2 + lane]
  }
  loop.for serial [i0 < 4] {
    %v = loop.load %y[lane * 9 + i0] : vector<2xf32>
    loop.store %v, %y[i0 * 2 + lane]
  }
  func.return
}

// Shuffles move elements of up to four bytes, and a square needs as many iterations as lanes.
// CHECK-LABEL: @no_square
// CHECK-NOT:     vector.shuffle
func.func @no_square(%wide: memref<?xi64>, %x: memref<?xf32>) {
  loop.for parallel [i0 < 4] {
    %v = loop.load %wide[lane * 9 + i0] : vector<2xi64>
  }
  loop.for parallel [i0 < 3] {
    %v = loop.load %x[lane * 9 + i0] : vector<4xf32>
  }
  func.return
}

// CHECK-LABEL: @bytes
// CHECK-COUNT-4: loop.load %x[{{.*}}lane
// CHECK-NEXT:    vector.shuffle {{.*}} [0, 4, 1, 5]
// CHECK-NEXT:    vector.shuffle {{.*}} [2, 6, 3, 7]
func.func @bytes(%x: memref<?xi8>) {
  loop.for parallel [i0 < 4] {
    %v = loop.load %x[lane * 9 + i0] : vector<4xi8>
  }
  func.return
}

// Nothing past the last lane that is wanted is read. A mask of another step is left alone.
// CHECK-LABEL: @masked
// CHECK:         loop.load %x[lane] if [lane <= i0 * 2]
// CHECK-NEXT:    loop.load %x[lane + 3] if [lane + 3 <= i0 * 2]
// CHECK-NEXT:    vector.shuffle
// CHECK-NEXT:    loop.load %x[lane * 2] if [lane * 3 <= i0]
func.func @masked(%x: memref<?xf32>) {
  loop.for serial [i0 < 4] {
    %v = loop.load %x[lane * 2] if [lane <= i0] : vector<4xf32>
    %w = loop.load %x[lane * 2] if [lane * 3 <= i0] : vector<4xf32>
  }
  func.return
}
