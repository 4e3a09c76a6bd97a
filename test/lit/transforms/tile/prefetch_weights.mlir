// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},prefetch-weights' | filecheck %s

// The tile's own strips go by each panel.
// CHECK-LABEL: @tall_tile(
// CHECK:       rows 6 ahead 2048 shares 4 {
// CHECK:       outcome applied reason "weights are fetched 2048 elements ahead, and each strip takes 1/4
func.func @tall_tile(%x: !graph.tensor<f32[96, 128]>) -> !graph.tensor<f32[96, 64]> {
  %w = graph.constant weight "w" : f32[128, 64]
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 64]
    tile.phase [m0 < 96] sizes [24] {
      %sums = tile.local : f32[64]
      tile.product [n0 < 64] over [k0 < 128] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 64] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[96, 64]
  func.return %y : !graph.tensor<f32[96, 64]>
}

// -----

// The next tiles read the same panels, so it fetches those after them.
// CHECK-LABEL: @one_strip_a_tile(
// CHECK:       rows 6 ahead 4096 shares 8 {
func.func @one_strip_a_tile(%x: !graph.tensor<f32[96, 128]>) -> !graph.tensor<f32[96, 64]> {
  %w = graph.constant weight "w" : f32[128, 64]
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 64]
    tile.phase [n0 < 64, m0 < 96] sizes [32, 6] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 128] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[]
      }
      tile.stage [] {
        %v = tile.read %sums[] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[96, 64]
  func.return %y : !graph.tensor<f32[96, 64]>
}

// -----

// CHECK-LABEL: @split(
// CHECK-NOT:   ahead
// CHECK:       outcome declined reason "with a split depth
func.func @split(%x: !graph.tensor<f32[96, 128]>) -> !graph.tensor<f32[96, 64]> {
  %w = graph.constant weight "w" : f32[128, 64]
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 64]
    tile.phase [m0 < 96] {
      %sums = tile.local : f32[64]
      tile.product [n0 < 64] over [k0 < 128] columns 8 rows 6 split 64 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 64] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[96, 64]
  func.return %y : !graph.tensor<f32[96, 64]>
}

// -----

// CHECK-LABEL: @few_rows(
// CHECK-NOT:   ahead
// CHECK:       outcome declined reason "so few rows only wait for memory
func.func @few_rows(%x: !graph.tensor<f32[4, 128]>) -> !graph.tensor<f32[4, 64]> {
  %w = graph.constant weight "w" : f32[128, 64]
  %y = tile.kernel {
    %out = tile.tensor : f32[4, 64]
    tile.phase [m0 < 4] {
      %sums = tile.local : f32[64]
      tile.product [n0 < 64] over [k0 < 128] columns 8 rows 4 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 64] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[4, 64]
  func.return %y : !graph.tensor<f32[4, 64]>
}

// -----

// What the run has just packed is in the cache.
// CHECK-LABEL: @fed(
// CHECK-NOT:   ahead
// CHECK-NOT:   graph.remark
func.func @fed(%x: !graph.tensor<f32[96, 128]>, %w: !graph.tensor<f32[128, 64]>) -> !graph.tensor<f32[96, 64]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 64]
    tile.phase [m0 < 96] {
      %sums = tile.local : f32[64]
      tile.product [n0 < 64] over [k0 < 128] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 64] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[96, 64]
  func.return %y : !graph.tensor<f32[96, 64]>
}
