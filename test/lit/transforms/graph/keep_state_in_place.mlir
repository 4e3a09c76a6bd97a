// RUN: fusewright-opt %s --split-input-file -p 'set-target{target="x86-64-v3"},keep-state-in-place{precision="fp16"}' | filecheck %s

// CHECK-LABEL: @log(
// CHECK-SAME: %past: !graph.tensor<f32[n + p, 1, 8]>
// CHECK-SAME: "past" from "present" in f32 axis 0 chunk 1 columns 0 width 0
// CHECK: %[[START:.*]] = graph.sizes [p]
// CHECK: %[[KEPT:.*]] = graph.overwrite %past, %new, %[[START]] size n + p
// CHECK-NEXT: func.return %[[KEPT]]
func.func @log(%past: !graph.tensor<f32[p, 8]>, %new: !graph.tensor<f32[n, 8]>) -> (!graph.tensor<f32[n + p, 8]>) attributes {inputs = #graph.ports<["past" f32[p, 8], "new" f32[n, 8]]>, outputs = #graph.ports<["present" f32[n + p, 8]]>, states = #graph.states<["past" from "present"]>} {
  %present = graph.concat %past, %new axis 0 : f32[n + p, 8]
  func.return %present : !graph.tensor<f32[n + p, 8]>
}

// -----

// The scale moves to the queries, so that the keys are read where they lie.
// CHECK-LABEL: @keys(
// CHECK-SAME: %past: !graph.tensor<f16[div(n + p + 255, 256), 16, 8, 16]>
// CHECK: graph.overwrite {{.*}} layout f16 axis 0 chunk 256 columns 0 width 16
// CHECK: %[[Q:.*]] = graph.mul %q,
// CHECK: graph.matmul %[[Q]],
func.func @keys(%past: !graph.tensor<f32[p, 8]>, %new: !graph.tensor<f32[n, 8]>, %q: !graph.tensor<f32[3, 8]>) -> (!graph.tensor<f32[n + p, 8]>, !graph.tensor<f32[3, n + p]>) attributes {inputs = #graph.ports<["past" f32[p, 8], "new" f32[n, 8], "q" f32[3, 8]]>, outputs = #graph.ports<["present" f32[n + p, 8], "y" f32[3, n + p]]>, states = #graph.states<["past" from "present"]>} {
  %present = graph.concat %past, %new axis 0 : f32[n + p, 8]
  %t = graph.transpose %present [1, 0] : f32[8, n + p]
  %c = graph.constant values [0.5] : f32[]
  %k = graph.mul %t, %c : f32[8, n + p]
  %y = graph.matmul %q, %k : f32[3, n + p]
  func.return %present, %y : !graph.tensor<f32[n + p, 8]>, !graph.tensor<f32[3, n + p]>
}

// -----

// CHECK-LABEL: @values(
// CHECK: graph.overwrite {{.*}} layout f16 axis 0 chunk 256 columns 1 width 16
func.func @values(%past: !graph.tensor<f32[p, 8]>, %new: !graph.tensor<f32[n, 8]>) -> (!graph.tensor<f32[n + p, 8]>, !graph.tensor<f32[3, 8]>) attributes {inputs = #graph.ports<["past" f32[p, 8], "new" f32[n, 8]]>, outputs = #graph.ports<["present" f32[n + p, 8], "y" f32[3, 8]]>, states = #graph.states<["past" from "present"]>} {
  %present = graph.concat %past, %new axis 0 : f32[n + p, 8]
  %one = graph.constant values [1.0] : f32[]
  %a = graph.broadcast %one [3, n + p] : f32[3, n + p]
  %y = graph.matmul %a, %present : f32[3, 8]
  func.return %present, %y : !graph.tensor<f32[n + p, 8]>, !graph.tensor<f32[3, 8]>
}

// -----

// CHECK-LABEL: @added_in_front(
// CHECK-NOT: graph.overwrite
// CHECK: declined reason "it is not its input with entries added
func.func @added_in_front(%past: !graph.tensor<f32[p, 8]>, %new: !graph.tensor<f32[n, 8]>) -> (!graph.tensor<f32[n + p, 8]>) attributes {inputs = #graph.ports<["past" f32[p, 8], "new" f32[n, 8]]>, outputs = #graph.ports<["present" f32[n + p, 8]]>, states = #graph.states<["past" from "present"]>} {
  %present = graph.concat %new, %past axis 0 : f32[n + p, 8]
  func.return %present : !graph.tensor<f32[n + p, 8]>
}

// -----

// CHECK-LABEL: @read_elsewhere(
// CHECK-NOT: graph.overwrite
// CHECK: declined reason "its input is also used elsewhere"
func.func @read_elsewhere(%past: !graph.tensor<f32[p, 8]>, %new: !graph.tensor<f32[n, 8]>) -> (!graph.tensor<f32[n + p, 8]>, !graph.tensor<f32[p, 8]>) attributes {inputs = #graph.ports<["past" f32[p, 8], "new" f32[n, 8]]>, outputs = #graph.ports<["present" f32[n + p, 8], "y" f32[p, 8]]>, states = #graph.states<["past" from "present"]>} {
  %present = graph.concat %past, %new axis 0 : f32[n + p, 8]
  %y = graph.neg %past : f32[p, 8]
  func.return %present, %y : !graph.tensor<f32[n + p, 8]>, !graph.tensor<f32[p, 8]>
}

// -----

// CHECK-LABEL: @buffer_of_one_size(
// CHECK-NOT: graph.overwrite
// CHECK: declined reason "it does not grow
func.func @buffer_of_one_size(%past: !graph.tensor<f32[9, 8]>, %new: !graph.tensor<f32[n, 8]>, %at: !graph.tensor<i64[1]>) -> (!graph.tensor<f32[9, 8]>) attributes {inputs = #graph.ports<["past" f32[9, 8], "new" f32[n, 8], "at" i64[1]]>, outputs = #graph.ports<["present" f32[9, 8]]>, states = #graph.states<["past" from "present"]>} {
  %present = graph.append %past, %new, %at axis 0 size 9 : f32[9, 8]
  func.return %present : !graph.tensor<f32[9, 8]>
}
