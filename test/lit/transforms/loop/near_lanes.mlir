// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},vectorize,transpose-loads' | filecheck %s

// CHECK-LABEL: @unwoven(
// CHECK: loop.load %x[i * 32 + j * 16 + lane] :
// CHECK-NEXT: loop.load %x[i * 32 + j * 16 + lane + 7] :
// CHECK-NEXT: vector.shuffle %{{.*}} [0, 2, 4, 6, 9, 11, 13, 15]
func.func @unwoven(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 5] {
    loop.for parallel [j < 16] {
      %v = loop.load %x[i * 32 + j * 2] : f32
      loop.store %v, %y[i * 16 + j]
    }
  }
  func.return
}

// CHECK-LABEL: @woven(
// CHECK: vector.shuffle %{{.*}} [0, 8, 1, 9, 2, 10, 3, 11]
// CHECK-NEXT: %y[j * 16 + lane]
// CHECK: vector.shuffle %{{.*}} [4, 12, 5, 13, 6, 14, 7, 15]
// CHECK-NEXT: %y[j * 16 + lane + 8]
func.func @woven(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 2] {
    loop.for parallel [j < 16] {
      %v = loop.load %x[i * 16 + j] : f32
      loop.store %v, %y[j * 2 + i]
    }
  }
  func.return
}

// CHECK-LABEL: @gaps(
// CHECK-NOT: vector.shuffle
func.func @gaps(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 2] {
    loop.for parallel [j < 16] {
      %v = loop.load %x[i * 16 + j] : f32
      loop.store %v, %y[j * 3 + i]
    }
  }
  func.return
}

// CHECK-LABEL: @bytes(
// CHECK: j * 32 + lane] : vector<32xi8>
// CHECK: lane + 64] : vector<8xi8>
// CHECK: lane + 67] : vector<8xi8>
func.func @bytes(%x: memref<?xi8>, %y: memref<?xi8>) {
  loop.for parallel [i < 2] {
    loop.for parallel [j < 75] {
      %v = loop.load %x[i * 75 + j] : i8
      loop.store %v, %y[i * 75 + j]
    }
  }
  func.return
}
