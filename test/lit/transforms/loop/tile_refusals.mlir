// Each RUN line asks for what `tile` must refuse, of the kernel that follows it.

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  %one = arith.constant 1.0 : f32

  // RUN: not fusewright-opt %s -p 'tile{kernel=0 loops=i,j sizes=2}' 2>&1 | filecheck %s --check-prefix CASE-A
  // CASE-A: tile: not possible in kernel 0: expected sizes=, with one from 1 to 16777216 for each loop
  // RUN: not fusewright-opt %s -p 'tile{kernel=0 loops=i sizes=0}' 2>&1 | filecheck %s --check-prefix CASE-B
  // CASE-B: tile: not possible in kernel 0: expected sizes=, with one from 1 to 16777216 for each loop
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'tile{kernel=1 loops=i,j sizes=1,1}' 2>&1 | filecheck %s --check-prefix CASE-C
  // CASE-C: tile: not possible in kernel 1: i is serial, and holds more than j
  loop.kernel {
    loop.for serial [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
      loop.store %one, %x[0]
    }
  }
  func.return
}
