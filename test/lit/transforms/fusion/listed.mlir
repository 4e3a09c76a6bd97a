// RUN: fusewright-opt %s -p 'convert-graph-to-fusion,fuse-as-listed{groups="0 1;2"},check-groups{groups="0 1;2"}' | filecheck %s
// RUN: not fusewright-opt %s -p 'convert-graph-to-fusion,fuse-as-listed{groups="0 2;1"},check-groups{groups="0 2;1"}' 2>&1 | filecheck %s --check-prefix=REFUSED

// `fuse` would make one kernel of these.
// CHECK:      fusion.kernel
// CHECK:        from [0 Exp "a", 1 Sin "b"]
// CHECK:      fusion.kernel
// CHECK:        from [2 Cos "c"]
// CHECK:      graph.remark "fuse" outcome declined reason "the group listing keeps them apart"
// REFUSED:    group 1 cannot be one kernel: no edge inside the group joins Exp node 'a' and Cos node 'c'
func.func @chain(%x: !graph.tensor<f32[8, 16]>) -> !graph.tensor<f32[8, 16]> {
  %a = graph.exp %x : f32[8, 16] from [0 Exp "a"]
  %b = graph.sin %a : f32[8, 16] from [1 Sin "b"]
  %c = graph.cos %b : f32[8, 16] from [2 Cos "c"]
  func.return %c : !graph.tensor<f32[8, 16]>
}
