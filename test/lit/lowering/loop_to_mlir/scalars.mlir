// RUN: fusewright-opt %s -p convert-loops-to-mlir | filecheck %s

// CHECK-LABEL: func.func @integers(
func.func @integers(%x: memref<?xi32>) attributes {inputs = #graph.ports<["x" i32[n]]>, outputs = #graph.ports<[]>} {
  %a = loop.load %x[0] : i32
  %b = loop.load %x[1] : i32
  // CHECK:      %[[WIDTH:.*]] = arith.constant 32 : i32
  // CHECK-NEXT: %[[FAR:.*]] = arith.cmpi ule, %[[WIDTH]], %b
  // CHECK-NEXT: %[[SHIFTED:.*]] = arith.shli %a, %b
  // CHECK-NEXT: %[[ZERO:.*]] = arith.constant 0 : i32
  // CHECK-NEXT: %left = arith.select %[[FAR]], %[[ZERO]], %[[SHIFTED]]
  %left = arith.shli %a, %b : i32
  // CHECK-NEXT: %[[MOST:.*]] = arith.constant 31 : i32
  // CHECK-NEXT: %[[AMOUNT:.*]] = arith.minui %b, %[[MOST]]
  // CHECK-NEXT: %right = arith.shrsi %a, %[[AMOUNT]]
  %right = arith.shrsi %a, %b : i32
  // CHECK-NEXT: %[[MINUS:.*]] = arith.constant -1 : i32
  // CHECK-NEXT: %[[FLIPS:.*]] = arith.cmpi eq, %b, %[[MINUS]]
  // CHECK:      %[[TOP:.*]] = arith.select %[[FLIPS]], %{{.*}}, %a
  // CHECK:      %[[SAFE:.*]] = arith.select %[[FLIPS]], %{{.*}}, %b
  // CHECK-NEXT: %quotient = arith.divsi %[[TOP]], %[[SAFE]]
  %quotient = arith.divsi %a, %b : i32
  // CHECK:      %[[BASE:.*]] = arith.select %{{.*}}, %{{.*}}, %a
  // CHECK-NEXT: %power = math.ipowi %[[BASE]], %b
  %power = math.ipowi %a, %b : i32
  // CHECK-NEXT: %less = arith.cmpi slt, %a, %b
  %less = scalar.compare %a, %b lt : i1
  // CHECK-NEXT: %most = arith.ori %less, %less
  %most = arith.maxsi %less, %less : i1
  func.return
}

// CHECK-LABEL: func.func @floats(
func.func @floats(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  %a = loop.load %x[0] : f32
  // CHECK:      %two = arith.constant 2.0{{.*}} : f32
  %two = arith.constant 2.0 : f32
  // CHECK-NEXT: %rest = "arith.remf"(%a, %two)
  %rest = scalar.fmod %a, %two : f32
  // CHECK-NEXT: %differs = arith.cmpf une, %a, %two
  %differs = scalar.compare %a, %two ne : i1
  // CHECK-NEXT: %chosen = arith.select %differs, %a, %two
  %chosen = scalar.select %differs, %a, %two : f32
  // A float that the integer cannot hold is replaced first, since arith.fptosi gives poison.
  // CHECK:      %[[FITS:.*]] = arith.cmpf olt
  // CHECK:      %[[HELD:.*]] = arith.select %[[FITS]], %a,
  // CHECK-NEXT: %[[WHOLE:.*]] = arith.fptosi %[[HELD]] : f32 to i32
  // CHECK-NEXT: %byte = arith.trunci %[[WHOLE]] : i32 to i8
  %byte = scalar.cast %a f32 to u8 : i8
  // A negative float wraps, which arith.fptoui leaves undefined.
  // CHECK:      %[[LONG:.*]] = arith.fptosi %{{.*}} : f32 to i64
  // CHECK-NEXT: %word = arith.trunci %[[LONG]] : i64 to i32
  %word = scalar.cast %a f32 to u32 : i32
  // CHECK-NEXT: %bits = arith.bitcast %a : f32 to i32
  %bits = scalar.bitcast %a : i32
  // CHECK:      cf.assert %{{.*}}, "it is two"
  // CHECK-NEXT: %safe = arith.select %differs, %a, %rest
  %safe = scalar.checked %differs, %a, %rest if [1 <= n] "it is two" : f32
  func.return
}

// CHECK-LABEL: func.func @indices(
func.func @indices(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  // CHECK:      %[[N:.*]] = memref.dim
  // CHECK:      %[[THRICE:.*]] = arith.muli %[[N]], %{{.*}} : index
  loop.let [n * 3] be m
  // CHECK-NEXT: %place = arith.index_cast %[[THRICE]] : index to i64
  %place = scalar.position [m] : i64
  // CHECK:      %inside = arith.cmpi sge
  %inside = scalar.holds if [%place <= 9] : i1
  func.return
}

// CHECK-LABEL: func.func @lanes(
func.func @lanes(%x: memref<?xf32>) attributes {inputs = #graph.ports<["x" f32[n]]>, outputs = #graph.ports<[]>} {
  %a = loop.load %x[0] : f32
  // CHECK:      %all = vector.broadcast %a : f32 to vector<2xf32>
  %all = vector.broadcast %a : f32 to vector<2xf32>
  // CHECK-NEXT: %mixed = vector.shuffle %all, %all [3, 0]
  %mixed = vector.shuffle %all, %all [3, 0] : vector<2xf32>, vector<2xf32>
  // CHECK-NEXT: %sum = vector.reduction <add>, %mixed
  %sum = vector.reduction <add>, %mixed : vector<2xf32> into f32
  func.return
}
