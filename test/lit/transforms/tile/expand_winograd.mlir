// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},expand-winograd' | filecheck %s

// The last patch has one result, so the epilogue has a guard.
// CHECK-LABEL: @many_patches(
// CHECK:       graph.constant values [{{.*}}] : f32[4, 3]
// CHECK:       %filter = tile.tensor : f32[4, 4, 8]
// CHECK:       tile.reduce arith.addf [u0 < 3]
// CHECK:       tile.phase [m0 < 200] sizes [24] {
// CHECK:       tile.stage [k0 < 4] {
// CHECK-COUNT-4:tile.write %{{.*}}, %patches
// CHECK:       tile.product [q0 < 4, n0 < 8] over [k0 < 4] columns 8 {
// CHECK-COUNT-2:tile.write %{{.*}}, %results
// CHECK:       tile.stage [u0 < 2, n0 < 8] {
// CHECK:       math.tanh
// CHECK-NEXT:  tile.write %{{.*}}, %out[m0 * 2 + u0, n0] if [m0 * 2 + u0 <= 398]
// CHECK:       outcome applied reason "its 200 patches are many
func.func @many_patches(%x: !graph.tensor<f32[401, 4]>) -> !graph.tensor<f32[399, 8]> {
  %w = graph.constant weight "w" : f32[8, 4, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[399, 8]
    tile.phase [i0 < 399, i1 < 8] inner i1 {
      %t = tile.local : f32[]
      tile.stage [] winograd 2 {
        %sum = tile.reduce arith.addf [k0 < 4, k1 < 3] {
          %p = tile.read %x[i0 + k1, k0] : f32
          %q = tile.read %w[i1, k0, k1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[]
      }
      tile.stage [] {
        %v = tile.read %t[] : f32
        %v_1 = math.tanh %v : f32
        tile.write %v_1, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[399, 8]
  func.return %y : !graph.tensor<f32[399, 8]>
}

// -----

// CHECK-LABEL: @few_patches(
// CHECK:       %patches = tile.tensor : f32[5, 4, 20]
// CHECK:       tile.phase [m0 < 5] sizes [1] {
// CHECK:       tile.phase [m0 < 5, n0 < 8] sizes [5, 8] inner n0 {
// CHECK:       tile.product [q0 < 4] over [k0 < 4]
// CHECK:       outcome applied reason "its 5 patches are few
func.func @few_patches(%x: !graph.tensor<f32[12, 4]>) -> !graph.tensor<f32[10, 8]> {
  %w = graph.constant weight "w" : f32[8, 4, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[10, 8]
    tile.phase [i0 < 10, i1 < 8] inner i1 {
      %t = tile.local : f32[]
      tile.stage [] winograd 2 {
        %sum = tile.reduce arith.addf [k0 < 4, k1 < 3] {
          %p = tile.read %x[i0 + k1, k0] : f32
          %q = tile.read %w[i1, k0, k1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[]
      }
      tile.stage [] {
        %v = tile.read %t[] : f32
        %v_1 = math.tanh %v : f32
        tile.write %v_1, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[10, 8]
  func.return %y : !graph.tensor<f32[10, 8]>
}

// -----

// CHECK-LABEL: @direct(
// CHECK-NOT:   tile.product
// CHECK-NOT:   graph.remark
func.func @direct(%x: !graph.tensor<f32[12, 4]>) -> !graph.tensor<f32[10, 8]> {
  %w = graph.constant weight "w" : f32[8, 4, 3]
  %y = tile.kernel {
    %out = tile.tensor : f32[10, 8]
    tile.phase [i0 < 10, i1 < 8] inner i1 {
      %t = tile.local : f32[]
      tile.stage [] {
        %sum = tile.reduce arith.addf [k0 < 4, k1 < 3] {
          %p = tile.read %x[i0 + k1, k0] : f32
          %q = tile.read %w[i1, k0, k1] : f32
          %r = arith.mulf %p, %q : f32
          scalar.yield %r
        } : f32
        tile.write %sum, %t[]
      }
      tile.stage [] {
        %v = tile.read %t[] : f32
        %v_1 = math.tanh %v : f32
        tile.write %v_1, %out[i0, i1]
      }
    }
    tile.yield %out
  } : f32[10, 8]
  func.return %y : !graph.tensor<f32[10, 8]>
}
