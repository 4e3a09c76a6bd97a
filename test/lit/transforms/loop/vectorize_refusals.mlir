// Each RUN line asks for what `vectorize` must refuse, of the kernel that follows it.

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  %one = arith.constant 1.0 : f32

  // RUN: not fusewright-opt %s -p 'vectorize{kernel=0 lanes=3}' 2>&1 | filecheck %s --check-prefix CASE-A
  // CASE-A: vectorize: expected lanes to be one of 0, 1, 2, 4, 8, 16, 32, 64, found 3
  // RUN: not fusewright-opt %s -p 'vectorize{kernel=0 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-B
  // CASE-B: vectorize: not possible in kernel 0: i has the loop j inside it; interchange them first
  // RUN: not fusewright-opt %s -p 'vectorize{kernel=0 loops=i,j}' 2>&1 | filecheck %s --check-prefix CASE-C
  // CASE-C: vectorize: not possible in kernel 0: it takes one loop at a time
  // RUN: not fusewright-opt %s -p 'vectorize{kernel=0 loops=j lanes=2},vectorize{kernel=0 loops=j}' 2>&1 | filecheck %s --check-prefix CASE-D
  // CASE-D: vectorize: not possible in kernel 0: j holds vectors already
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'vectorize{kernel=1 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-E
  // CASE-E: vectorize: not possible in kernel 1: i is serial, so each iteration needs the one before it
  loop.kernel {
    loop.for serial [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'vectorize{kernel=2 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-F
  // CASE-F: vectorize: not possible in kernel 2: the threads share out i; tile it first
  loop.kernel {
    loop.for threads [i < 8] {
      %b = loop.alloc 8 : memref<?xf32>
      loop.for parallel [j < 8] {
        loop.store %one, %b[j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'vectorize{kernel=3 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-G
  // CASE-G: vectorize: not possible in kernel 3: i holds a loop.if
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.if [i <= 3] {
        loop.for parallel [j < 8] {
          loop.store %one, %y[i * 8 + j]
        }
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'vectorize{kernel=4 loops=k}' 2>&1 | filecheck %s --check-prefix CASE-H
  // CASE-H: vectorize: not possible in kernel 4: k is not last in [k < 4, l < 4]; interchange them first
  // RUN: not fusewright-opt %s -p 'unroll{kernel=4 loops=l factor=2},vectorize{kernel=4 loops=l}' 2>&1 | filecheck %s --check-prefix CASE-I
  // CASE-I: vectorize: not possible in kernel 4: the reduction over l is unrolled; vectorize it first
  loop.kernel {
    loop.for parallel [i < 8] {
      %s = loop.reduce arith.addf [k < 4, l < 4] {
        scalar.yield %one
      } : f32
      loop.store %s, %y[i]
    }
  }

  // RUN: not fusewright-opt %s -p 'vectorize{kernel=5 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-J
  // CASE-J: vectorize: not possible in kernel 5: the extent of a reduction inside i depends on it
  loop.kernel {
    loop.for parallel [i < 8] {
      %s = loop.reduce arith.addf [k < i, l < 4] {
        scalar.yield %one
      } : f32
      loop.store %s, %y[i]
    }
  }
  func.return
}
