// RUN: fusewright-opt %s -p 'parallelize{kernel=0 loops=t0,i},parallelize{kernel=1 loops=i}' | filecheck %s
// RUN: not fusewright-opt %s -p 'parallelize{loops=k}' 2>&1 | filecheck %s --check-prefix REFUSED

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  %one = arith.constant 1.0 : f32
  // The threads give up t1, which was not named.
  // CHECK:      loop.for parallel [t1 < 3] {
  // CHECK-NEXT:   loop.for threads [t0 < 2, i < 8] {
  // CHECK-NEXT:     loop.store
  loop.kernel {
    loop.for threads [t1 < 3, t0 < 2] {
      loop.for parallel [i < 8] {
        loop.store %one, %y[t1 * 16 + t0 * 8 + i]
      }
    }
  }
  // One thread's buffer becomes that of all, so the reduction after the loop sees all of it.
  // CHECK:      loop.kernel schedule ["parallelize"] {
  // CHECK-NEXT:   %local = loop.alloc 8
  // CHECK-NEXT:   loop.for threads [i < 8] {
  // CHECK-NEXT:     loop.store %one, %local[i]
  // CHECK-NEXT:   }
  // CHECK-NEXT:   loop.reduce arith.addf [k < 8] {
  // REFUSED: parallelize: not possible in kernel 1: k is a reduction
  loop.kernel {
    loop.for threads [] {
      %local = loop.alloc 8 : memref<?xf32>
      loop.for parallel [i < 8] {
        loop.store %one, %local[i]
      }
      %sum = loop.reduce arith.addf [k < 8] {
        %a = loop.load %local[k] : f32
        scalar.yield %a
      } : f32
      loop.store %sum, %y[0]
    }
  }
  func.return
}
