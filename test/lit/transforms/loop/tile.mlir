// RUN: fusewright-opt %s -p 'tile{kernel=0 loops=i,j sizes=4,8},tile{kernel="shared" loops=t0 sizes=3},tile{kernel=2 loops=k sizes=16},tile{kernel=2 loops=k sizes=4}' | filecheck %s
// RUN: not fusewright-opt %s -p 'tile{kernel=3 loops=i,j sizes=4,8}' 2>&1 | filecheck %s --check-prefix REFUSED

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<["y" f32[n]]>} {
  // 4 divides 12, and the last tile of n may be short. The guard moves with the index.
  // CHECK:      loop.kernel schedule ["tile"] {
  // CHECK-NEXT:   loop.for parallel [i_tile < 3] {
  // CHECK-NEXT:     loop.for parallel [j_tile < div(n + 7, 8)] {
  // CHECK-NEXT:       loop.for parallel [i < 4] {
  // CHECK-NEXT:         loop.for parallel [j < min(n - j_tile * 8, 8)] {
  // CHECK-NEXT:           loop.load %x[j_tile * 96 + j * 12 + i_tile * 4 + i - 1] if [1 <= i_tile * 4 + i]
  loop.kernel {
    loop.for parallel [i < 12] {
      loop.for parallel [j < n] {
        %a = loop.load %x[j * 12 + i - 1] if [1 <= i] : f32
        loop.store %a, %y[i * n + j]
      }
    }
  }
  // The threads share out the tiles, and a register tile's indices move too.
  // CHECK:      loop.for threads [t0_tile < 4, t1 < 2] {
  // CHECK-NEXT:   loop.for parallel [t0 < min(-t0_tile * 3 + 10, 3)] {
  // CHECK-NEXT:     loop.contract {{.*}} lhs t0_tile * 12 + t0 * 4 + k0 {{.*}} at t0_tile * 48 + t0 * 16 + t1 * 8 + column
  loop.kernel {
    loop.for threads [t0 < 10, t1 < 2] {
      loop.contract %x, %x, %y rows 1 columns 8 over [k0 < 4] lhs t0 * 4 + k0 rhs k0 * 8 + column at t0 * 16 + t1 * 8 + column
    }
  } from [0 MatMul "shared"]
  // CHECK:      loop.reduce arith.addf [k_tile < 4, k_tile2 < 4, k < 4] {
  // CHECK-NEXT:   loop.load %x[k_tile * 16 + k_tile2 * 4 + k]
  loop.kernel {
    %sum = loop.reduce arith.addf [k < 64] {
      %a = loop.load %x[k] : f32
      scalar.yield %a
    } : f32
    loop.store %sum, %y[0]
  }
  // CHECK:      loop.kernel {
  // CHECK-NEXT:   loop.for serial [i < 12] {
  // CHECK-NEXT:     loop.for parallel [j < 15] {
  // REFUSED: tile: not possible in kernel 3: j_tile cannot leave i, which is serial
  loop.kernel {
    loop.for serial [i < 12] {
      loop.for parallel [j < 15] {
        %a = loop.load %y[i * 16 + j + 1] : f32
        loop.store %a, %y[i * 16 + j + 16]
      }
    }
  }
  func.return
}
