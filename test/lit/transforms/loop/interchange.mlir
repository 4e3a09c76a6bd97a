// RUN: fusewright-opt %s -p 'interchange{kernel=0 loops=j,i nests=0},interchange{kernel=1 loops=s,i},interchange{kernel=2 loops=m,k}' | filecheck %s
// RUN: not fusewright-opt %s -p 'interchange{kernel=0 loops=j,i}' 2>&1 | filecheck %s --check-prefix REFUSED

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  %one = arith.constant 1.0 : f32
  // What stands beside the inner loop keeps a loop of its own, in the old order.
  // CHECK:      loop.kernel schedule ["interchange"] {
  // CHECK-NEXT:   loop.for parallel [i < 4] {
  // CHECK-NEXT:     loop.store %one, %y[i * 16]
  // CHECK-NEXT:   }
  // CHECK-NEXT:   loop.for parallel [j < 8] {
  // CHECK-NEXT:     loop.for parallel [i < 4] {
  // CHECK-NEXT:       loop.store %one, %y[i * 16 + j + 1]
  // CHECK-NEXT:     }
  // CHECK-NEXT:   }
  // CHECK-NEXT:   loop.for parallel [i < 4] {
  // CHECK-NEXT:     loop.for parallel [j < i] {
  // REFUSED: interchange: not possible in kernel 0: the extent of j depends on i. This is nest 1
  loop.kernel {
    loop.for parallel [i < 4] {
      loop.store %one, %y[i * 16]
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 16 + j + 1]
      }
      loop.for parallel [j < i] {
        loop.store %one, %y[i * 16 + j + 9]
      }
    }
  }
  // A serial loop may move outward.
  // CHECK:      loop.for serial [s < 3] {
  // CHECK-NEXT:   loop.for parallel [i < 4] {
  loop.kernel {
    loop.for parallel [i < 4] {
      loop.for serial [s < 3] {
        %a = loop.load %y[s * 4 + i] : f32
        loop.store %a, %y[s * 4 + i + 4]
      }
    }
  }
  // CHECK: loop.reduce arith.addf [m < 4, l < 3, k < 2] {
  loop.kernel {
    %sum = loop.reduce arith.addf [k < 2, l < 3, m < 4] {
      %a = loop.load %x[k * 12 + l * 4 + m] : f32
      scalar.yield %a
    } : f32
    loop.store %sum, %y[0]
  }
  func.return
}
