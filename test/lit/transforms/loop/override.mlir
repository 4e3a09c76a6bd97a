// RUN: fusewright-opt %s -p 'vectorize{kernel=0 loops=i lanes=4},unroll{kernel=0 loops=i factor=2},vectorize{kernel=1 lanes=1},unroll{kernel=2 loops=i factor=8},vectorize{lanes=8},unroll' | filecheck %s

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  %one = arith.constant 1.0 : f32
  // The loop that was not named stays scalar.
  // CHECK:      loop.kernel schedule ["vectorize", "unroll"] {
  // CHECK-NEXT:   loop.for parallel [i < 4] {
  // CHECK-NEXT:     vector.broadcast %one : f32 to vector<4xf32>
  // CHECK-NEXT:     loop.store %{{.*}}, %y[i * 8 + lane]
  // CHECK-NEXT:     loop.store %{{.*}}, %y[i * 8 + lane + 4]
  // CHECK:        loop.for parallel [j < 32] {
  // CHECK-NEXT:     loop.store %one, %x[j]
  loop.kernel {
    loop.for parallel [i < 32] {
      loop.store %one, %y[i]
    }
    loop.for parallel [j < 32] {
      loop.store %one, %x[j]
    }
  }
  // CHECK:      loop.kernel schedule ["vectorize"] {
  // CHECK-NEXT:   loop.for parallel [i < 32] {
  loop.kernel {
    loop.for parallel [i < 32] {
      loop.store %one, %y[i]
    }
  }
  // A loop that is shorter than the factor is unrolled whole.
  // CHECK:      loop.kernel schedule ["unroll"] {
  // CHECK-NEXT:   loop.store %one, %y[0]
  // CHECK-NEXT:   loop.store %one, %y[1]
  // CHECK-NEXT: }
  loop.kernel {
    loop.for parallel [i < 2] {
      loop.store %one, %y[i]
    }
  }
  // A kernel with no schedule of its own gets the default one.
  // CHECK:      loop.kernel {
  // CHECK-NEXT:   loop.for parallel [i < 4] {
  // CHECK-NEXT:     vector<8xf32>
  loop.kernel {
    loop.for parallel [i < 32] {
      loop.store %one, %y[i]
    }
  }
  func.return
}
