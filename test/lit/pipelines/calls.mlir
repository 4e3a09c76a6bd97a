// RUN: fusewright-opt %s -p fold-constant-phases | filecheck %s --check-prefix FOLDED
// RUN: fusewright-opt %s -p convert-tile-to-loops | filecheck %s --check-prefix LOOPS

// Each call gets its own constant folded, and loses the old one.
// FOLDED:      func.func private @turned(%[[T:.*]]: !graph.tensor<f32[2, 2]> {graph.constant})
// FOLDED:      tile.read %[[T]][i0, i1]
// FOLDED:      func.func @main
// FOLDED-NEXT: %[[A:.*]] = graph.constant values [1.0, 3.0, 2.0, 4.0]
// FOLDED-NEXT: fusion.call @turned(%[[A]])
// FOLDED-NEXT: %[[B:.*]] = graph.constant values [5.0, 7.0, 6.0, 8.0]
// FOLDED-NEXT: fusion.call @turned(%[[B]])
// FOLDED:      outcome applied reason "16 bytes are laid out once, and not in each run" within turned

// The caller gives the buffers of the result and of the scratch.
// LOOPS:      func.func private @turned(%{{.*}}: memref<?xf32> {graph.constant}, %{{.*}}: memref<?xf32>, %{{.*}}: memref<?xf32>)
// LOOPS-SAME: scratch = #graph.indices<[4]>
// LOOPS-NOT:  loop.alloc
// LOOPS:      func.func @main(%[[Y:.*]]: memref<?xf32>, %{{.*}}: memref<?xf32>)
// LOOPS-NEXT: %[[W:.*]] = loop.constant size 4 values [1.0, 2.0, 3.0, 4.0]
// LOOPS-NEXT: %[[S:.*]] = loop.alloc 4
// LOOPS-NEXT: loop.call @turned(%[[W]], %[[Y]], %[[S]])
func.func private @turned(%w: !graph.tensor<f32[2, 2]> {graph.constant}) -> !graph.tensor<f32[2, 2]> attributes {sizes = #graph.words<[]>} {
  %y = tile.kernel {
    %out = tile.tensor : f32[2, 2]
    %t = tile.tensor : f32[2, 2]
    tile.phase [i0 < 2, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %w[i1, i0] : f32
        tile.write %v, %t[i0, i1]
      }
    }
    tile.phase [i0 < 2, i1 < 2] inner i1 {
      tile.stage [] {
        %v = tile.read %t[i0, i1] : f32
        tile.write %v, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[2, 2]
  func.return %y : !graph.tensor<f32[2, 2]>
}

func.func @main() -> (!graph.tensor<f32[2, 2]>, !graph.tensor<f32[2, 2]>) {
  %first = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[2, 2]
  %a = fusion.call @turned(%first) : f32[2, 2]
  %second = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[2, 2]
  %b = fusion.call @turned(%second) : f32[2, 2]
  func.return %a, %b : !graph.tensor<f32[2, 2]>, !graph.tensor<f32[2, 2]>
}
