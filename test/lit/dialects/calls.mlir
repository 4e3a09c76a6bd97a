// RUN: %round-trip

builtin.module {
  func.func private @scale(%in: !graph.tensor<f32[n, 4]>, %by: !graph.tensor<f32[4]> {graph.constant}) -> !graph.tensor<f32[n, 4]> attributes {sizes = #graph.words<[n]>} {
    %y = fusion.kernel tile [i0, i1] {
      %s = fusion.stage [i0 < n, i1 < 4] {
        %p = fusion.read %in[i0, i1] : f32
        %q = fusion.read %by[i1] : f32
        %r = arith.mulf %p, %q : f32
        scalar.yield %r
      } : f32[n, 4]
      fusion.yield %s
    } : f32[n, 4]
    func.return %y : !graph.tensor<f32[n, 4]>
  }

  func.func @main(%x: !graph.tensor<f32[n, 4]>) -> !graph.tensor<f32[n, 4]> {
    %w = graph.constant values [1.0, 2.0, 3.0, 4.0] : f32[4]
    %v = graph.constant values [5.0, 6.0, 7.0, 8.0] : f32[4]
    %a = fusion.call @scale(%x, %w) sizes [n] : f32[n, 4] from [0 Mul "first"]
    %b = fusion.call @scale(%a, %v) sizes [n] : f32[n, 4] from [1 Mul "second"]
    func.return %b : !graph.tensor<f32[n, 4]>
  }
}
