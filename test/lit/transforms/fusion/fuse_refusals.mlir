// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},convert-graph-to-fusion,fuse' | filecheck %s

// One case for each reason that fuse gives for leaving an edge between two kernels. A remark has
// the one that decided: why the producer is not inlined, or why the two do not share tiles.

// Each reshape of a transpose multiplies the divisions in an index.
// CHECK-LABEL:   @shuffles(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: the index arithmetic, with 29 divisions, would cost more than a copy"
func.func @shuffles(%x: !graph.tensor<f32[630, 1430]>) -> !graph.tensor<f32[910, 990]> {
  %t0 = graph.transpose %x [1, 0] : f32[1430, 630]
  %r0 = graph.reshape %t0 [1001, 900] : f32[1001, 900]
  %t1 = graph.transpose %r0 [1, 0] : f32[900, 1001]
  %r1 = graph.reshape %t1 [858, 1050] : f32[858, 1050]
  %t2 = graph.transpose %r1 [1, 0] : f32[1050, 858]
  %r2 = graph.reshape %t2 [825, 1092] : f32[825, 1092]
  %t3 = graph.transpose %r2 [1, 0] : f32[1092, 825]
  %r3 = graph.reshape %t3 [924, 975] : f32[924, 975]
  %t4 = graph.transpose %r3 [1, 0] : f32[975, 924]
  %r4 = graph.reshape %t4 [910, 990] : f32[910, 990]
  func.return %r4 : !graph.tensor<f32[910, 990]>
}

// -----

// The pad has two conditions along each of its nine axes.
// CHECK-LABEL:   @many_borders(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: testing 18 bounds would cost more than a copy"
func.func @many_borders(%x: !graph.tensor<f32[3, 3, 3, 3, 3, 3, 3, 3, 3]>, %v: !graph.tensor<f32[]>) -> !graph.tensor<f32[5, 5, 5, 5, 5, 5, 5, 5, 5]> {
  %e = graph.exp %x : f32[3, 3, 3, 3, 3, 3, 3, 3, 3]
  %p = graph.pad %e, %v before [1, 1, 1, 1, 1, 1, 1, 1, 1] after [1, 1, 1, 1, 1, 1, 1, 1, 1] : f32[5, 5, 5, 5, 5, 5, 5, 5, 5]
  func.return %p : !graph.tensor<f32[5, 5, 5, 5, 5, 5, 5, 5, 5]>
}

// -----

// The function returns the producer, so it is stored anyway.
// CHECK-LABEL:   @output(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: a matrix product needs all 256 B of its second operand before it starts"
func.func @output(%x: !graph.tensor<f32[8, 8]>) -> (!graph.tensor<f32[8, 8]>, !graph.tensor<f32[8, 8]>) {
  %e = graph.exp %x : f32[8, 8]
  %p = graph.matmul %x, %e : f32[8, 8]
  func.return %e, %p : !graph.tensor<f32[8, 8]>, !graph.tensor<f32[8, 8]>
}

// -----

// Picking among 140 parts takes more than 400 operations.
// CHECK-LABEL:   @long_body(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: the kernel's body would grow past 400 operations"
func.func @long_body(%x: !graph.tensor<f32[1, 1024]>) -> !graph.tensor<f32[141, 1024]> {
  %e = graph.exp %x : f32[1, 1024]
  %c = graph.concat %e, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x axis 0 : f32[141, 1024]
  func.return %c : !graph.tensor<f32[141, 1024]>
}

// -----

// Both operands of the product read the exponential.
// CHECK-LABEL:   @read_twice(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: it is read in 2 places, and each would compute its 256 B again"
func.func @read_twice(%x: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %e = graph.exp %x : f32[8, 8]
  %p = graph.matmul %e, %e : f32[8, 8]
  func.return %p : !graph.tensor<f32[8, 8]>
}

// -----

// Each window would compute exp again, and needs elements of the next tile.
// CHECK-LABEL:   @window(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: its reader would compute each element about 3 times"
func.func @window(%x: !graph.tensor<f32[1, 4, 32]>) -> !graph.tensor<f32[1, 4, 30]> {
  %e = graph.exp %x : f32[1, 4, 32]
  %p = graph.pool %e max window [3] strides [1] dilations [1] pads [0, 0] : f32[1, 4, 30]
  func.return %p : !graph.tensor<f32[1, 4, 30]>
}

// -----

// The Relu joins the product before it, and not the one after it.
// CHECK-LABEL:   @epilogue(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: a matrix product needs all 256 B of its second operand before it starts"
func.func @epilogue(%x: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %m = graph.matmul %x, %x : f32[8, 8]
  %r = graph.relu %m : f32[8, 8]
  %p = graph.matmul %x, %r : f32[8, 8]
  func.return %p : !graph.tensor<f32[8, 8]>
}

// -----

// Each round is two stages, and thirteen rounds are too many for one kernel.
// CHECK-LABEL:   @many_stages(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: it is read in 2 places, and each would compute its 256 B again"
func.func @many_stages(%y0: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %s0 = graph.reduce %y0 add axes [1] : f32[8, 1]
  %y1 = graph.div %y0, %s0 : f32[8, 8]
  %s1 = graph.reduce %y1 add axes [1] : f32[8, 1]
  %y2 = graph.div %y1, %s1 : f32[8, 8]
  %s2 = graph.reduce %y2 add axes [1] : f32[8, 1]
  %y3 = graph.div %y2, %s2 : f32[8, 8]
  %s3 = graph.reduce %y3 add axes [1] : f32[8, 1]
  %y4 = graph.div %y3, %s3 : f32[8, 8]
  %s4 = graph.reduce %y4 add axes [1] : f32[8, 1]
  %y5 = graph.div %y4, %s4 : f32[8, 8]
  %s5 = graph.reduce %y5 add axes [1] : f32[8, 1]
  %y6 = graph.div %y5, %s5 : f32[8, 8]
  %s6 = graph.reduce %y6 add axes [1] : f32[8, 1]
  %y7 = graph.div %y6, %s6 : f32[8, 8]
  %s7 = graph.reduce %y7 add axes [1] : f32[8, 1]
  %y8 = graph.div %y7, %s7 : f32[8, 8]
  %s8 = graph.reduce %y8 add axes [1] : f32[8, 1]
  %y9 = graph.div %y8, %s8 : f32[8, 8]
  %s9 = graph.reduce %y9 add axes [1] : f32[8, 1]
  %y10 = graph.div %y9, %s9 : f32[8, 8]
  %s10 = graph.reduce %y10 add axes [1] : f32[8, 1]
  %y11 = graph.div %y10, %s10 : f32[8, 8]
  %s11 = graph.reduce %y11 add axes [1] : f32[8, 1]
  %y12 = graph.div %y11, %s11 : f32[8, 8]
  %s12 = graph.reduce %y12 add axes [1] : f32[8, 1]
  %y13 = graph.div %y12, %s12 : f32[8, 8]
  func.return %y13 : !graph.tensor<f32[8, 8]>
}

// -----

// One row is broadcast over many.
// CHECK-LABEL:   @small_feeder(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: its reader would compute each element about 256 times"
func.func @small_feeder(%x: !graph.tensor<f32[256, 256]>, %row: !graph.tensor<f32[256]>) -> !graph.tensor<f32[256, 256]> {
  %e = graph.exp %row : f32[256]
  %y = graph.add %x, %e : f32[256, 256]
  func.return %y : !graph.tensor<f32[256, 256]>
}

// -----

// The sum needs all of a large tensor before the division can start.
// CHECK-LABEL:   @too_large(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: a tile would work on 4096 KiB at once, and L2 holds 512 KiB"
func.func @too_large(%x: !graph.tensor<f32[1024, 1024]>) -> !graph.tensor<f32[1024, 1024]> {
  %s = graph.reduce %x add axes [0, 1] : f32[1, 1]
  %y = graph.div %x, %s : f32[1024, 1024]
  func.return %y : !graph.tensor<f32[1024, 1024]>
}

// -----

// Every row of the second product reads all of the first.
// CHECK-LABEL:   @second_operand(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: a matrix product needs all 256 B of its second operand before it starts"
func.func @second_operand(%x: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %m = graph.matmul %x, %x : f32[8, 8]
  %p = graph.matmul %x, %m : f32[8, 8]
  func.return %p : !graph.tensor<f32[8, 8]>
}

// -----

// The sum runs down the product's columns.
// CHECK-LABEL:   @across_rows(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: the reading kernel reduces it, so one tile would have to hold 8 rows of a matrix product"
func.func @across_rows(%x: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[1, 8]> {
  %m = graph.matmul %x, %x : f32[8, 8]
  %s = graph.reduce %m add axes [0] : f32[1, 8]
  func.return %s : !graph.tensor<f32[1, 8]>
}

// -----

// The first axis is a batch for one product, and part of the rows for the other.
// CHECK-LABEL:   @different_rows(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: the matrix products are tiled along different rows, of which they have 8 and 16"
func.func @different_rows(%x: !graph.tensor<f32[2, 8, 8]>, %w: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[2, 8, 8]> {
  %m = graph.matmul %x, %x : f32[2, 8, 8]
  %p = graph.matmul %m, %w : f32[2, 8, 8]
  func.return %p : !graph.tensor<f32[2, 8, 8]>
}

// -----

// A window of three before a pointwise convolution.
// CHECK-LABEL:   @winograd(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: a window of 3 can use Winograd's algorithm only in a kernel of its own, with as few as {{[0-9]+}}% of its multiplications"
func.func @winograd(%x: !graph.tensor<f32[1, 8, 32]>) -> !graph.tensor<f32[1, 8, 30]> {
  %v = graph.constant weight "v" : f32[8, 8, 3]
  %w = graph.constant weight "w" : f32[8, 8, 1]
  %a = graph.conv %x, %v groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 8, 30]
  %b = graph.conv %a, %w groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 8, 30]
  func.return %b : !graph.tensor<f32[1, 8, 30]>
}

// -----

// Winograd's algorithm needs a constant filter, so here it is not the reason.
// CHECK-LABEL:   @filter_of_the_run(
// CHECK:         "fuse" outcome declined reason "does not pay: a convolution is faster in tiles of channels
func.func @filter_of_the_run(%x: !graph.tensor<f32[1, 8, 32]>, %v: !graph.tensor<f32[8, 8, 3]>) -> !graph.tensor<f32[1, 8, 30]> {
  %w = graph.constant weight "w" : f32[8, 8, 1]
  %a = graph.conv %x, %v groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 8, 30]
  %b = graph.conv %a, %w groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 8, 30]
  func.return %b : !graph.tensor<f32[1, 8, 30]>
}

// -----

// Nor does it take f64, so nothing keeps these two from sharing their epilogue.
// CHECK-LABEL:   @doubles(
// CHECK:           fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK-NOT:     Winograd
func.func @doubles(%x: !graph.tensor<f64[1, 8, 32]>, %y: !graph.tensor<f64[1, 8, 32]>) -> !graph.tensor<f64[1, 8, 30]> {
  %w = graph.constant weight "w" : f64[8, 8, 3]
  %a = graph.conv %x, %w groups 1 strides [1] dilations [1] pads [0, 0] : f64[1, 8, 30]
  %b = graph.conv %y, %w groups 1 strides [1] dilations [1] pads [0, 0] : f64[1, 8, 30]
  %s = graph.add %a, %b : f64[1, 8, 30]
  func.return %s : !graph.tensor<f64[1, 8, 30]>
}

// -----

// Nor integers that could overflow once they are transformed.
// CHECK-LABEL:   @wide_integers(
// CHECK:         "fuse" outcome declined reason "does not pay: a convolution is faster in tiles of channels
func.func @wide_integers(%x: !graph.tensor<i32[1, 2, 32]>) -> !graph.tensor<i32[1, 2, 30]> {
  %v = graph.constant values [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12] : i32[2, 2, 3]
  %w = graph.constant values [1, 2, 3, 4] : i32[2, 2, 1]
  %a = graph.conv %x, %v groups 1 strides [1] dilations [1] pads [0, 0] : i32[1, 2, 30]
  %b = graph.conv %a, %w groups 1 strides [1] dilations [1] pads [0, 0] : i32[1, 2, 30]
  func.return %b : !graph.tensor<i32[1, 2, 30]>
}

// -----

// The sum runs over the convolution's channels.
// CHECK-LABEL:   @all_channels(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: a convolution is faster in tiles of channels, and here a tile would need all 8"
func.func @all_channels(%x: !graph.tensor<f32[1, 8, 32]>, %w: !graph.tensor<f32[8, 8, 3]>) -> !graph.tensor<f32[1, 1, 30]> {
  %a = graph.conv %x, %w groups 1 strides [1] dilations [1] pads [0, 0] : f32[1, 8, 30]
  %s = graph.reduce %a add axes [1] : f32[1, 1, 30]
  func.return %s : !graph.tensor<f32[1, 1, 30]>
}

// -----

// The second product needs whole rows, and the weights would leave the cache.
// CHECK-LABEL:   @large_weights(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: each tile would need whole rows, and so 2048 KiB of matrices, where 256 KiB stay in the cache"
func.func @large_weights(%x: !graph.tensor<f32[128, 512]>) -> !graph.tensor<f32[128, 512]> {
  %w = graph.constant weight "w" : f32[512, 512]
  %a = graph.matmul %x, %w : f32[128, 512]
  %b = graph.matmul %a, %w : f32[128, 512]
  func.return %b : !graph.tensor<f32[128, 512]>
}

// -----

// The scan reads the producer, and the reader reads the scan.
// CHECK-LABEL:   @work_between(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "cannot fuse: other work has to run between the two"
func.func @work_between(%x: !graph.tensor<f32[2, 8, 2]>) -> !graph.tensor<f32[2, 8, 1]> {
  %s = graph.reduce %x add axes [2] : f32[2, 8, 1]
  %c = graph.scan %s add : f32[2, 8, 1]
  %y = graph.add %s, %c : f32[2, 8, 1]
  func.return %y : !graph.tensor<f32[2, 8, 1]>
}

// -----

// The concatenation is left for join-in-place.
// CHECK-LABEL:   @joined_in_place(
// CHECK-COUNT-3:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "the concatenation needs no kernel: its parts are written in place"
func.func @joined_in_place(%x: !graph.tensor<f32[8, 8]>, %z: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 16]> {
  %a = graph.matmul %x, %x : f32[8, 8]
  %b = graph.matmul %z, %z : f32[8, 8]
  %y = graph.concat %a, %b axis 1 : f32[8, 16]
  func.return %y : !graph.tensor<f32[8, 16]>
}

// -----

// CHECK-LABEL: @quantised
// CHECK:         } : u8[64, 256]
// CHECK:         } : i32[64, 256]
func.func @quantised(%x: !graph.tensor<f32[64, 256]>, %y: !graph.tensor<f32[64, 256]>, %w: !graph.tensor<f32[256, 256]>) -> !graph.tensor<i32[64, 256]> {
  %a = graph.matmul %x, %w : f32[64, 256]
  %b = graph.matmul %y, %w : f32[64, 256]
  %c = graph.cast %a to u8 : u8[64, 256]
  %d = graph.cast %c to f32 : f32[64, 256]
  %e = graph.add %d, %b : f32[64, 256]
  %f = graph.cast %e to i32 : i32[64, 256]
  func.return %f : !graph.tensor<i32[64, 256]>
}

// -----

// CHECK-LABEL: @many_parts
// CHECK:         fusion.stage [i0 < 34]
// CHECK:         fusion.stage [i0 < 36]
func.func @many_parts(%x: !graph.tensor<f32[2]>) -> !graph.tensor<f32[36]> {
  %a = graph.concat %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x axis 0 : f32[34]
  %b = graph.concat %a, %x axis 0 : f32[36]
  func.return %b : !graph.tensor<f32[36]>
}

// -----

// The scan stands between them, so only computing it again could fuse them.
// CHECK-LABEL:   @output_after_work(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: its 128 B are stored anyway, and the reader would compute them again"
func.func @output_after_work(%x: !graph.tensor<f32[2, 8, 2]>) -> !graph.tensor<f32[2, 8, 2]> {
  %e = graph.exp %x : f32[2, 8, 2]
  %c = graph.scan %e add : f32[2, 8, 2]
  %y = graph.add %e, %c : f32[2, 8, 2]
  func.return %y : !graph.tensor<f32[2, 8, 2]>
}

// -----

// An output is stored anyway, so it could only share tiles with the pool.
// CHECK-LABEL:   @stored_window(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: tiles cannot be cut along windows of 3 elements, so there would be at most 4"
func.func @stored_window(%x: !graph.tensor<f32[1, 4, 32]>) -> (!graph.tensor<f32[1, 4, 32]>, !graph.tensor<f32[1, 4, 30]>) {
  %e = graph.exp %x : f32[1, 4, 32]
  %p = graph.pool %e max window [3] strides [1] dilations [1] pads [0, 0] : f32[1, 4, 30]
  func.return %e, %p : !graph.tensor<f32[1, 4, 32]>, !graph.tensor<f32[1, 4, 30]>
}

// -----

// So could this row with the sum that it is broadcast over.
// CHECK-LABEL:   @stored_feeder(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "does not pay: 256 values are broadcast over 65536, so sharing tiles would only constrain their reader"
func.func @stored_feeder(%x: !graph.tensor<f32[256, 256]>, %row: !graph.tensor<f32[256]>) -> (!graph.tensor<f32[256]>, !graph.tensor<f32[256, 256]>) {
  %e = graph.exp %row : f32[256]
  %y = graph.add %x, %e : f32[256, 256]
  func.return %e, %y : !graph.tensor<f32[256]>, !graph.tensor<f32[256, 256]>
}

// -----

// No product can be inlined, and 25 are too many for one kernel.
// CHECK-LABEL:   @many_products(
// CHECK-COUNT-2:   fusion.kernel
// CHECK-NOT:       fusion.kernel
// CHECK:         "fuse" outcome declined reason "cannot fuse: a kernel holds at most 24 stages"
func.func @many_products(%y0: !graph.tensor<f32[8, 8]>, %w: !graph.tensor<f32[8, 8]>) -> !graph.tensor<f32[8, 8]> {
  %y1 = graph.matmul %y0, %w : f32[8, 8]
  %y2 = graph.matmul %y1, %w : f32[8, 8]
  %y3 = graph.matmul %y2, %w : f32[8, 8]
  %y4 = graph.matmul %y3, %w : f32[8, 8]
  %y5 = graph.matmul %y4, %w : f32[8, 8]
  %y6 = graph.matmul %y5, %w : f32[8, 8]
  %y7 = graph.matmul %y6, %w : f32[8, 8]
  %y8 = graph.matmul %y7, %w : f32[8, 8]
  %y9 = graph.matmul %y8, %w : f32[8, 8]
  %y10 = graph.matmul %y9, %w : f32[8, 8]
  %y11 = graph.matmul %y10, %w : f32[8, 8]
  %y12 = graph.matmul %y11, %w : f32[8, 8]
  %y13 = graph.matmul %y12, %w : f32[8, 8]
  %y14 = graph.matmul %y13, %w : f32[8, 8]
  %y15 = graph.matmul %y14, %w : f32[8, 8]
  %y16 = graph.matmul %y15, %w : f32[8, 8]
  %y17 = graph.matmul %y16, %w : f32[8, 8]
  %y18 = graph.matmul %y17, %w : f32[8, 8]
  %y19 = graph.matmul %y18, %w : f32[8, 8]
  %y20 = graph.matmul %y19, %w : f32[8, 8]
  %y21 = graph.matmul %y20, %w : f32[8, 8]
  %y22 = graph.matmul %y21, %w : f32[8, 8]
  %y23 = graph.matmul %y22, %w : f32[8, 8]
  %y24 = graph.matmul %y23, %w : f32[8, 8]
  %y25 = graph.matmul %y24, %w : f32[8, 8]
  func.return %y25 : !graph.tensor<f32[8, 8]>
}
