// Each RUN line asks for what `parallelize` must refuse, of the kernel that follows it.

func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
  %one = arith.constant 1.0 : f32

  // RUN: not fusewright-opt %s -p 'parallelize{kernel=0 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-A
  // CASE-A: parallelize: not possible in kernel 0: i is serial, so each iteration needs the one before it
  loop.kernel {
    loop.for serial [i < 8] {
      loop.for parallel [j < 8] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'parallelize{kernel=1 loops=i,j}' 2>&1 | filecheck %s --check-prefix CASE-B
  // CASE-B: parallelize: not possible in kernel 1: the extent of j depends on i
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.for parallel [j < i] {
        loop.store %one, %y[i * 8 + j]
      }
    }
  }

  // RUN: not fusewright-opt %s -p 'parallelize{kernel=2 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-C
  // CASE-C: parallelize: not possible in kernel 2: the size of a thread's buffer would depend on i
  loop.kernel {
    loop.for parallel [i < 8] {
      %b = loop.alloc i : memref<?xf32>
    }
  }

  // RUN: not fusewright-opt %s -p 'parallelize{kernel=3 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-D
  // CASE-D: parallelize: not possible in kernel 3: a loop.check cannot stand in a threads loop
  loop.kernel {
    loop.for parallel [i < 8] {
      loop.check [i <= 9] "no"
    }
  }

  // RUN: not fusewright-opt %s -p 'parallelize{kernel=4 loops=i}' 2>&1 | filecheck %s --check-prefix CASE-E
  // CASE-E: parallelize: not possible in kernel 4: the threads would need a vector from outside their loop
  loop.kernel {
    %v = loop.load %x[lane] : vector<8xf32>
    loop.for parallel [i < 8] {
      loop.store %v, %y[i * 8 + lane]
    }
  }
  func.return
}
