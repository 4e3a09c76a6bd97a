// Each RUN line asks for what `interchange` must refuse, of the kernel that follows it.

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  %one = arith.constant 1.0 : f32

  // RUN: not fusewright-opt %s -p 'interchange{kernel=0 loops=j}' 2>&1 | filecheck %s --check-prefix CASE-A
  // CASE-A: interchange: not possible in kernel 0: it takes two loops or more, in their new order
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'interchange{kernel=1 loops=j,i}' 2>&1 | filecheck %s --check-prefix CASE-B
  // CASE-B: interchange: not possible in kernel 1: j cannot leave i, which is serial
  loop.kernel {
    loop.for serial [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'interchange{kernel=2 loops=j,i}' 2>&1 | filecheck %s --check-prefix CASE-C
  // CASE-C: interchange: not possible in kernel 2: a loop.if lies between i and j
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.if [i <= 3] {
        loop.for parallel [j < 8] {
          loop.store %one, %y[i * 8 + j]
        }
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'interchange{kernel=3 loops=j,i}' 2>&1 | filecheck %s --check-prefix CASE-D
  // CASE-D: interchange: not possible in kernel 3: each iteration of i has its own buffer, between i and j
  loop.kernel {
    loop.for threads [i < 8] {
      %b = loop.alloc 8 : memref<?xf32>
      loop.for parallel [j < 8] {
        loop.store %one, %b[j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'interchange{kernel=4 loops=j,i}' 2>&1 | filecheck %s --check-prefix CASE-E
  // CASE-E: interchange: not possible in kernel 4: j may end early, at a loop.break
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.for serial [j < 8] {
        loop.break [i <= j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'interchange{kernel=5 loops=k,i}' 2>&1 | filecheck %s --check-prefix CASE-F
  // CASE-F: interchange: not possible in kernel 5: one of i and k, l is a reduction, whose total has no place in memory
  loop.kernel {
    loop.for parallel [i < 8] {
      %s = loop.reduce arith.addf [k < 4, l < 4] {
        scalar.yield %one
      } : f32
      loop.store %s, %y[i]
    }
  }

  // RUN: not fusewright-opt %s -p 'interchange{kernel=6 loops=j,i}' 2>&1 | filecheck %s --check-prefix CASE-G
  // CASE-G: interchange: not possible in kernel 6: each iteration of i has its own result of a loop.let, between i and j
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.let [i + 1] be n
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j] if [j <= n]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'interchange{kernel=7 loops=k,j}' 2>&1 | filecheck %s --check-prefix CASE-H
  // CASE-H: interchange: not possible in kernel 7: k would lie between two loops that the threads share out
  loop.kernel {
    loop.for threads [i < 2, j < 2] {
      loop.for parallel [k < 2] {
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'interchange{kernel=8 loops=l,k}' 2>&1 | filecheck %s --check-prefix CASE-I
  // CASE-I: interchange: not possible in kernel 8: k and l belong to different reductions
  loop.kernel {
    %a = loop.reduce arith.addf [k < 4] {
      %b = loop.reduce arith.maximumf [l < 4] {
        scalar.yield %one
      } : f32
      scalar.yield %b
    } : f32
  }
  func.return
}
