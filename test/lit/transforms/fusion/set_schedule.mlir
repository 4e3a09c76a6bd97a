// RUN: fusewright-opt %s -p 'convert-graph-to-fusion,set-schedule{nodes=1 block=24 winograd=2}' | filecheck %s
// RUN: not fusewright-opt %s -p 'convert-graph-to-fusion,set-schedule{nodes=2 winograd=4}' 2>&1 | filecheck %s --check-prefix FED

// Only the named kernel changes, and Winograd's algorithm is not forced on a filter that is fed.
// CHECK:      over [k0 < 8, k1 < 3, k2 < 3] {
// CHECK:      over [k0 < 8, k1 < 3, k2 < 3] block 24 winograd 2 {
// CHECK:      over [k0 < 8, k1 < 3, k2 < 3] {
// FED:        cannot take winograd
func.func @three(%x: !graph.tensor<f32[1, 8, 9, 9]>, %fed: !graph.tensor<f32[8, 8, 3, 3]>) -> !graph.tensor<f32[1, 8, 3, 3]> {
  %w = graph.constant weight "w" : f32[8, 8, 3, 3]
  %a = graph.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 8, 7, 7] from [0 Conv "a"]
  %b = graph.conv %a, %w groups 1 strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 8, 5, 5] from [1 Conv "b"]
  %c = graph.conv %b, %fed groups 1 strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] : f32[1, 8, 3, 3] from [2 Conv "c"]
  func.return %c : !graph.tensor<f32[1, 8, 3, 3]>
}
