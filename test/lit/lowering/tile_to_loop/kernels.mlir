// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-tile-to-loops' | filecheck %s

// Tiles are numbered in the order of the axes, and the inner axis is the innermost loop.
// CHECK-LABEL: @tiles(
// CHECK:       loop.for threads [t0 < 4, t1 < 3] {
// CHECK-NEXT:  loop.for parallel [i0 < 2] {
// CHECK-NEXT:  loop.for parallel [i1 < min(-t0 * 32 + 100, 32)] {
// CHECK-NEXT:  loop.load %x[t1 * 200 + i0 * 100 + t0 * 32 + i1]
func.func @tiles(%x: !graph.tensor<f32[6, 100]>) -> !graph.tensor<f32[6, 100]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 100]
    tile.phase [i1 < 100, i0 < 6] sizes [32, 2] inner i1 {
      tile.stage [] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[6, 100]
  func.return %y : !graph.tensor<f32[6, 100]>
}

// -----

// A tile is one point.
// CHECK-LABEL: @no_sizes(
// CHECK:       loop.for threads [t0 < 100] {
// CHECK-NEXT:  loop.load %x[t0]
func.func @no_sizes(%x: !graph.tensor<f32[100]>) -> !graph.tensor<f32[100]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[100]
    tile.phase [i0 < 100] {
      tile.stage [] {
        %v = tile.read %x[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[100]
  func.return %y : !graph.tensor<f32[100]>
}

// -----

// A local has room for one tile, and scratch for all.
// CHECK-LABEL: @locals(
// CHECK:       %[[SCRATCH:.*]] = loop.alloc 48
// CHECK:       loop.for threads [t0 < 3] {
// CHECK-NEXT:  %[[LOCAL:.*]] = loop.alloc 16
// CHECK:       loop.store %{{.*}}, %[[LOCAL]][i0 * 8 + i1]
// CHECK:       loop.store %{{.*}}, %[[SCRATCH]]
// CHECK:       loop.for threads
func.func @locals(%x: !graph.tensor<f32[6, 8]>) -> !graph.tensor<f32[6, 8]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6, 8]
    %s = tile.tensor : f32[6, 8]
    tile.phase [i0 < 6] sizes [2] {
      %t = tile.local : f32[8]
      tile.stage [i1 < 8] {
        %v = tile.read %x[i0, i1] : f32
        tile.write %v, %t[i1]
      }
      tile.stage [i1 < 8] {
        %v = tile.read %t[i1] : f32
        tile.write %v, %s[i0, i1]
      }
    }
    tile.phase [i0 < 48] {
      tile.stage [] {
        %v = tile.read %s[i0] : f32
        tile.write %v, %out[i0]
      }
    }
    tile.yield %out
  } : f32[6, 8]
  func.return %y : !graph.tensor<f32[6, 8]>
}

// -----

// CHECK-LABEL: @strips(
// CHECK:       loop.for parallel [s0 < 3] {
// CHECK-NEXT:  loop.for parallel [i0 < 2] {
// CHECK-NEXT:  loop.load %x[s0 * 2 + i0]
// CHECK:       loop.for parallel [i0 < 2] {
func.func @strips(%x: !graph.tensor<f32[6]>) -> !graph.tensor<f32[6]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[6]
    tile.phase [i0 < 6] sizes [6] {
      %t = tile.local : f32[]
      tile.strips 2 {
        tile.stage [] {
          %v = tile.read %x[i0] : f32
          tile.write %v, %t[]
        }
        tile.stage [] {
          %v = tile.read %t[] : f32
          tile.write %v, %out[i0]
        }
      }
    }
    tile.yield %out
  } : f32[6]
  func.return %y : !graph.tensor<f32[6]>
}
