// RUN: fusewright-opt %s -p pair-products | filecheck %s
// RUN: fusewright-opt %s -p 'set-target{target="x86-64-v3"},pair-products' | filecheck %s --check-prefix=PLAIN

// PLAIN-NOT: paired
builtin.module attributes {fusewright.target = #graph.target<"x86-64-v3" vector 32 registers 16 l1 32768 l2 524288 adders [avx2, fma]>} {
  // CHECK-LABEL: @large(
  // CHECK: %rows = tile.tensor : f32[64, 528]
  // CHECK: tile.phase [m0 < 64] {
  // CHECK: tile.product [] over [k1 < 86, k2 < 6] columns 16 paired k2
  // CHECK: tile.read %row_surplus[m0]
  // CHECK: tile.read %column_surplus[n0]
  func.func private @large(%x: !graph.tensor<f32[64, 512]>, %w: !graph.tensor<f32[512, 1024]> {graph.constant}) -> !graph.tensor<f32[64, 1024]> attributes {sizes = #graph.words<[]>} {
    %y = tile.kernel {
      %out = tile.tensor : f32[64, 1024]
      tile.phase [n0 < 1024, m0 < 64] inner n0 {
        %sums = tile.local : f32[]
        tile.product [] over [k0 < 512] columns 16 {
          %a = tile.read %x[m0, k0] : f32
          %b = tile.read %w[k0, n0] : f32
          tile.accumulate %a, %b, %sums[]
        }
        tile.stage [] {
          %sum = tile.read %sums[] : f32
          tile.write %sum, %out[m0, n0]
        }
      }
      tile.yield %out
    } : f32[64, 1024]
    func.return %y : !graph.tensor<f32[64, 1024]>
  }

  // CHECK-LABEL: @few_rows(
  // CHECK-NOT: paired
  func.func private @few_rows(%x: !graph.tensor<f32[8, 512]>, %w: !graph.tensor<f32[512, 1024]> {graph.constant}) -> !graph.tensor<f32[8, 1024]> attributes {sizes = #graph.words<[]>} {
    %y = tile.kernel {
      %out = tile.tensor : f32[8, 1024]
      tile.phase [n0 < 1024, m0 < 8] inner n0 {
        %sums = tile.local : f32[]
        tile.product [] over [k0 < 512] columns 16 {
          %a = tile.read %x[m0, k0] : f32
          %b = tile.read %w[k0, n0] : f32
          tile.accumulate %a, %b, %sums[]
        }
        tile.stage [] {
          %sum = tile.read %sums[] : f32
          tile.write %sum, %out[m0, n0]
        }
      }
      tile.yield %out
    } : f32[8, 1024]
    func.return %y : !graph.tensor<f32[8, 1024]>
  }

  // CHECK-LABEL: @few_columns(
  // CHECK-NOT: paired
  func.func private @few_columns(%x: !graph.tensor<f32[64, 512]>, %w: !graph.tensor<f32[512, 128]> {graph.constant}) -> !graph.tensor<f32[64, 128]> attributes {sizes = #graph.words<[]>} {
    %y = tile.kernel {
      %out = tile.tensor : f32[64, 128]
      tile.phase [n0 < 128, m0 < 64] inner n0 {
        %sums = tile.local : f32[]
        tile.product [] over [k0 < 512] columns 16 {
          %a = tile.read %x[m0, k0] : f32
          %b = tile.read %w[k0, n0] : f32
          tile.accumulate %a, %b, %sums[]
        }
        tile.stage [] {
          %sum = tile.read %sums[] : f32
          tile.write %sum, %out[m0, n0]
        }
      }
      tile.yield %out
    } : f32[64, 128]
    func.return %y : !graph.tensor<f32[64, 128]>
  }

  // CHECK-LABEL: @no_weights(
  // CHECK-NOT: paired
  func.func private @no_weights(%x: !graph.tensor<f32[64, 512]>, %w: !graph.tensor<f32[512, 1024]>) -> !graph.tensor<f32[64, 1024]> attributes {sizes = #graph.words<[]>} {
    %y = tile.kernel {
      %out = tile.tensor : f32[64, 1024]
      tile.phase [n0 < 1024, m0 < 64] inner n0 {
        %sums = tile.local : f32[]
        tile.product [] over [k0 < 512] columns 16 {
          %a = tile.read %x[m0, k0] : f32
          %b = tile.read %w[k0, n0] : f32
          tile.accumulate %a, %b, %sums[]
        }
        tile.stage [] {
          %sum = tile.read %sums[] : f32
          tile.write %sum, %out[m0, n0]
        }
      }
      tile.yield %out
    } : f32[64, 1024]
    func.return %y : !graph.tensor<f32[64, 1024]>
  }

  // CHECK-LABEL: @sums_written_again(
  // CHECK-NOT: paired
  func.func private @sums_written_again(%x: !graph.tensor<f32[64, 512]>, %w: !graph.tensor<f32[512, 1024]> {graph.constant}) -> !graph.tensor<f32[64, 1024]> attributes {sizes = #graph.words<[]>} {
    %y = tile.kernel {
      %out = tile.tensor : f32[64, 1024]
      tile.phase [n0 < 1024, m0 < 64] inner n0 {
        %sums = tile.local : f32[]
        tile.product [] over [k0 < 512] columns 16 {
          %a = tile.read %x[m0, k0] : f32
          %b = tile.read %w[k0, n0] : f32
          tile.accumulate %a, %b, %sums[]
        }
        tile.stage [] {
          %sum = tile.read %sums[] : f32
          %doubled = arith.addf %sum, %sum : f32
          tile.write %doubled, %sums[]
        }
        tile.stage [] {
          %sum = tile.read %sums[] : f32
          tile.write %sum, %out[m0, n0]
        }
      }
      tile.yield %out
    } : f32[64, 1024]
    func.return %y : !graph.tensor<f32[64, 1024]>
  }

  // CHECK-LABEL: @rows_of_each_column(
  // CHECK-NOT: paired
  func.func private @rows_of_each_column(%x: !graph.tensor<f32[64, 512]>, %w: !graph.tensor<f32[512, 1024]> {graph.constant}) -> !graph.tensor<f32[64, 1024]> attributes {sizes = #graph.words<[]>} {
    %y = tile.kernel {
      %out = tile.tensor : f32[64, 1024]
      tile.phase [n0 < 1024, m0 < 64] inner n0 {
        %sums = tile.local : f32[]
        tile.product [] over [k0 < 512] columns 16 {
          %a = tile.read %x[m0, mod(k0 + n0, 512)] : f32
          %b = tile.read %w[k0, n0] : f32
          tile.accumulate %a, %b, %sums[]
        }
        tile.stage [] {
          %sum = tile.read %sums[] : f32
          tile.write %sum, %out[m0, n0]
        }
      }
      tile.yield %out
    } : f32[64, 1024]
    func.return %y : !graph.tensor<f32[64, 1024]>
  }

  // CHECK: applied reason "it takes an estimated 93%
  // CHECK: declined reason "so few rows
  // CHECK: declined reason "scaling its rows
  // CHECK: declined reason "its second operand is not one constant
  // CHECK: declined reason "its sums cannot be corrected
  // CHECK: declined reason "the rows differ from column to column"
}
