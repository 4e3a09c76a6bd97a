// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},band-rows' | filecheck %s

// CHECK-LABEL: @many_rows(
// CHECK:       tile.phase [m0 < 960, n0 < 1024] sizes [48, 128] inner n0 {
// CHECK:       outcome applied reason "48 rows meet all columns, 128 at a time
func.func @many_rows(%x: !graph.tensor<f32[960, 128]>, %w: !graph.tensor<f32[128, 1024]>) -> !graph.tensor<f32[960, 1024]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[960, 1024]
    tile.phase [n0 < 1024, m0 < 960] sizes [256, 6] inner n0 {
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
  } : f32[960, 1024]
  func.return %y : !graph.tensor<f32[960, 1024]>
}

// -----

// CHECK-LABEL: @open_rows(
// CHECK:       sizes [66, 128] inner n0 {
func.func @open_rows(%x: !graph.tensor<f32[a, b, 128]>, %w: !graph.tensor<f32[128, 1024]>) -> !graph.tensor<f32[a * b, 1024]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[a * b, 1024]
    tile.phase [n0 < 1024, m0 < a * b] sizes [256, 6] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 128] columns 8 rows 6 {
        %a = tile.read %x[m0 * 128 + k0] : f32
        %b = tile.read %w[k0, n0] : f32
        tile.accumulate %a, %b, %sums[]
      }
      tile.stage [] {
        %v = tile.read %sums[] : f32
        tile.write %v, %out[m0, n0]
      }
    }
    tile.yield %out
  } : f32[a * b, 1024]
  func.return %y : !graph.tensor<f32[a * b, 1024]>
}

// -----

// CHECK-LABEL: @few_rows(
// CHECK:       tile.phase [n0 < 1024, m0 < 96] sizes [256, 6] inner n0 {
// CHECK:       outcome declined reason "96 rows are too few
func.func @few_rows(%x: !graph.tensor<f32[96, 128]>, %w: !graph.tensor<f32[128, 1024]>) -> !graph.tensor<f32[96, 1024]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[96, 1024]
    tile.phase [n0 < 1024, m0 < 96] sizes [256, 6] inner n0 {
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
  } : f32[96, 1024]
  func.return %y : !graph.tensor<f32[96, 1024]>
}

// -----

// CHECK-LABEL: @whole_columns(
// CHECK:       tile.phase [m0 < 960] sizes [6] {
// CHECK-NOT:   graph.remark
func.func @whole_columns(%x: !graph.tensor<f32[960, 128]>, %w: !graph.tensor<f32[128, 64]>) -> !graph.tensor<f32[960, 64]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[960, 64]
    tile.phase [m0 < 960] sizes [6] {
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
  } : f32[960, 64]
  func.return %y : !graph.tensor<f32[960, 64]>
}

// -----

// Fewer rows are enough where the first operand does not fit in L2.
// CHECK-LABEL: @deep_rows(
// CHECK:       tile.phase [m0 < 300, n0 < 1024]
func.func @deep_rows(%x: !graph.tensor<f32[300, 1024]>, %w: !graph.tensor<f32[1024, 1024]>) -> !graph.tensor<f32[300, 1024]> {
  %y = tile.kernel {
    %out = tile.tensor : f32[300, 1024]
    tile.phase [n0 < 1024, m0 < 300] sizes [256, 6] inner n0 {
      %sums = tile.local : f32[]
      tile.product [] over [k0 < 1024] columns 8 rows 6 {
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
  } : f32[300, 1024]
  func.return %y : !graph.tensor<f32[300, 1024]>
}
