// Each RUN line asks for what `unroll` must refuse, of the kernel that follows it.

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  %one = arith.constant 1.0 : f32

  // RUN: not fusewright-opt %s -p 'unroll{kernel=0 factor=0}' 2>&1 | filecheck %s --check-prefix CASE-A
  // CASE-A: unroll: expected a factor from 1 to 64, found 0
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'unroll{kernel=1 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-B
  // CASE-B: unroll: not possible in kernel 1: i is serial, so each iteration needs the one before it
  loop.kernel {
    loop.for serial [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'unroll{kernel=2 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-C
  // CASE-C: unroll: not possible in kernel 2: a loop.for inside i depends on it
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.for parallel [j < i] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'unroll{kernel=3 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-D
  // CASE-D: unroll: not possible in kernel 3: i holds a loop.break
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.for serial [j < 8] {
        loop.break [i <= j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'tile{kernel=4 loops=i sizes=2},unroll{kernel=4 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-E
  // CASE-E: unroll: not possible in kernel 4: i holds a loop.alloc
  loop.kernel {
    loop.for threads [i < 8] {
      %b = loop.alloc 8 : memref<?xf32>
      loop.for parallel [j < 8] {
        loop.store %one, %b[j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'unroll{kernel=5 loops=l factor=2},unroll{kernel=5 loops=l}' 2>&1 | filecheck %s --check-prefix CASE-F
  // CASE-F: unroll: not possible in kernel 5: the reduction over l is unrolled already
  loop.kernel {
    loop.for parallel [i < 8] {
      %s = loop.reduce arith.addf [k < 4, l < 4] {
        scalar.yield %one
      } : f32
      loop.store %s, %y[i]
    }
  }
  func.return
}
