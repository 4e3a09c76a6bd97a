// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},order-loops' | filecheck %s

// CHECK-LABEL: @scattered(
// CHECK-NEXT: [j <
func.func @scattered(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 48] {
    loop.for parallel [j < 64] {
      %v = loop.load %x[i * 64 + j] : f32
      loop.store %v, %y[j * 900 + i]
    }
  }
  func.return
}

// CHECK-LABEL: @short(
// CHECK-NEXT: [j <
func.func @short(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 100] {
    loop.for parallel [j < 3] {
      %v = loop.load %x[j * 100 + i] : f32
      loop.store %v, %y[i * 3 + j]
    }
  }
  func.return
}

// CHECK-LABEL: @dense(
// CHECK-NEXT: [i <
func.func @dense(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 48] {
    loop.for parallel [j < 64] {
      %v = loop.load %x[i * 64 + j] : f32
      loop.store %v, %y[i * 64 + j]
    }
  }
  func.return
}

// CHECK-LABEL: @serial(
// CHECK-NEXT: [i <
func.func @serial(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for serial [i < 48] {
    loop.for parallel [j < 64] {
      %v = loop.load %x[i * 64 + j] : f32
      loop.store %v, %y[j * 900 + i]
    }
  }
  func.return
}

// CHECK-LABEL: @triangle(
// CHECK-NEXT: [i <
func.func @triangle(%x: memref<?xf32>, %y: memref<?xf32>) {
  loop.for parallel [i < 48] {
    loop.for parallel [j < i + 40] {
      %v = loop.load %x[i * 64 + j] : f32
      loop.store %v, %y[j * 900 + i]
    }
  }
  func.return
}
