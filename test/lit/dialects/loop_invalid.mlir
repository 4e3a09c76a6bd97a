// RUN: fusewright-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: expected serial, parallel or threads, found quick
func.func @kind() {
  loop.for quick [i0 < 4] {
  }
  func.return
}

// -----

// CHECK: expected extents that do not use the nest's own axes
func.func @triangle() {
  loop.for parallel [i0 < 4, i1 < i0] {
  }
  func.return
}

// -----

// CHECK: threads loops do not nest
func.func @nested_threads() {
  loop.for threads [t0 < 4] {
    loop.for threads [t1 < 4] {
    }
  }
  func.return
}

// -----

// CHECK: loop.for defines the symbol 'i0', which is already defined
func.func @shadow() {
  loop.for serial [i0 < 4] {
    loop.for serial [i0 < 4] {
    }
  }
  func.return
}

// -----

// CHECK: loop.load uses the symbol 'i0', which nothing defines here
func.func @after_the_loop(%b: memref<?xf32>) {
  loop.for serial [i0 < 4] {
  }
  %v = loop.load %b[i0] : f32
  func.return
}

// -----

// CHECK: expected a value of type f32, found i32
func.func @load_type(%b: memref<?xf32>) {
  %v = loop.load %b[0] : i32
  func.return
}

// -----

// CHECK: expected 1 indices, found 2
func.func @flat_buffers(%b: memref<?xf32>, %v: f32) {
  loop.store %v, %b[0, 1]
  func.return
}

// -----

// CHECK: expected a body that yields f32, found f64
func.func @no_yield(%v: f64) {
  %t = loop.reduce arith.addf [k0 < 4] {
    scalar.yield %v
  } : f32
  func.return
}

// -----

// CHECK: expected a tile with elements, found 0 x 8
func.func @empty_tile(%b: memref<?xf32>) {
  loop.contract %b, %b, %b rows 0 columns 8 over [k0 < 4] lhs row * 4 + k0 rhs k0 * 8 + column at row * 8 + column
  func.return
}

// -----

// CHECK: expected lhs without column, found column
func.func @lhs_column(%b: memref<?xf32>) {
  loop.contract %b, %b, %b rows 2 columns 8 over [k0 < 4] lhs column rhs k0 * 8 + column at row * 8 + column
  func.return
}

// -----

// CHECK: expected columns 1 apart, found column * 4 + k0
func.func @strided_columns(%b: memref<?xf32>) {
  loop.contract %b, %b, %b rows 2 columns 8 over [k0 < 4] lhs row * 4 + k0 rhs column * 4 + k0 at row * 8 + column
  func.return
}

// -----

// CHECK: expected a steady step along k0
func.func @unsteady(%b: memref<?xf32>) {
  loop.contract %b, %b, %b rows 2 columns 8 over [k0 < 4] lhs div(k0, 2) rhs k0 * 8 + column at row * 8 + column
  func.return
}

// -----

// CHECK: expected buffers of f32, i32, f32, f32 or f16 or bf16
func.func @packed_words(%a: memref<?xf32>, %b: memref<?xf32>) {
  loop.contract_packed %a, %b, %a, %a others [k0 * 16 + column] rows 1 columns 16 over [k0 < 2, k1 < 32] lhs k0 * 32 + k1 rhs k0 * 64 + div(k1, 8) * 16 + column at column zero [8.0] bits 4
  func.return
}

// -----

// CHECK: expected blocks, and places that fill words
func.func @packed_places(%a: memref<?xf32>, %b: memref<?xi32>) {
  loop.contract_packed %a, %b, %a, %a others [k0 * 16 + column] rows 1 columns 16 over [k0 < 2, k1 < 12] lhs k0 * 32 + k1 rhs k0 * 64 + div(k1, 8) * 16 + column at column zero [8.0] bits 4
  func.return
}
