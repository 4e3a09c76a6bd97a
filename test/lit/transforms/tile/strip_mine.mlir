// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},strip-mine' | filecheck %s

// CHECK-LABEL: @wide_rows(
// CHECK:       tile.product
// CHECK:       tile.strips 4 {
// CHECK-COUNT-2:tile.stage
// CHECK:       outcome applied reason "a strip of 4 x 4096 bytes stays in L1
func.func @wide_rows(%x: !graph.tensor<f32[96, 4]>, %w: !graph.tensor<f32[4, 1024]>) -> !graph.tensor<f32[96, 1024]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 1024]
    tile.phase [m0 < 96] sizes [48] {
      %sums = tile.local : f32[1024]
      tile.product [n0 < 1024] over [k0 < 4] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 1024] {
        %v = tile.read %sums[i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %sums[i1]
      }
      tile.stage [i1 < 1024] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[96, 1024]
  func.return %y : !graph.tensor<f32[96, 1024]>
}

// -----

// CHECK-LABEL: @window(
// CHECK:       tile.product
// CHECK:       tile.reduce
// CHECK:       tile.strips 2 {
// CHECK-COUNT-2:tile.stage
// CHECK:       outcome applied reason "a strip of 2 x 8192 bytes stays in L1
func.func @window(%x: !graph.tensor<f32[96, 4]>, %w: !graph.tensor<f32[4, 1024]>) -> !graph.tensor<f32[96, 1024]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 1024]
    tile.phase [m0 < 96] sizes [48] {
      %sums = tile.local : f32[1024]
      %pooled = tile.local : f32[1024]
      tile.product [n0 < 1024] over [k0 < 4] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 1024] {
        %v = tile.reduce arith.addf [k1 < 2, k2 < 2] {
          %tap = tile.read %w[k1 + k2, i1] : f32
          scalar.yield %tap
        } : f32
        tile.write %v, %pooled[i1]
      }
      tile.stage [i1 < 1024] {
        %v = tile.read %pooled[i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %sums[i1]
      }
      tile.stage [i1 < 1024] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[96, 1024]
  func.return %y : !graph.tensor<f32[96, 1024]>
}

// -----

// CHECK-LABEL: @narrow_rows(
// CHECK-NOT:   tile.strips
// CHECK:       outcome declined reason "all of the tile's rows stay in L1
func.func @narrow_rows(%x: !graph.tensor<f32[96, 4]>, %w: !graph.tensor<f32[4, 64]>) -> !graph.tensor<f32[96, 64]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 64]
    tile.phase [m0 < 96] sizes [48] {
      %sums = tile.local : f32[64]
      tile.product [n0 < 64] over [k0 < 4] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 64] {
        %v = tile.read %sums[i1] : f32
        %v_1 = math.exp %v : f32
        tile.write %v_1, %sums[i1]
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

// CHECK-LABEL: @one_stage(
// CHECK-NOT:   tile.strips
// CHECK-NOT:   graph.remark
func.func @one_stage(%x: !graph.tensor<f32[96, 4]>, %w: !graph.tensor<f32[4, 1024]>) -> !graph.tensor<f32[96, 1024]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 1024]
    tile.phase [m0 < 96] sizes [48] {
      %sums = tile.local : f32[1024]
      tile.product [n0 < 1024] over [k0 < 4] columns 8 rows 6 {
        %a = tile.read %x[m0, k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[n0]
      }
      tile.stage [i1 < 1024] {
        %v = tile.read %sums[i1] : f32
        tile.write %v, %out[m0, i1]
      }
    }
    tile.yield %out
  } : f32[96, 1024]
  func.return %y : !graph.tensor<f32[96, 1024]>
}
