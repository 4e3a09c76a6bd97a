// In the manner of IREE, on a later MLIR: util's functions and globals, signs in attributes,
// products with maps of their own, and locations whose aliases come last.
module @net {
  util.global private @weight {inlining_policy = #util.inline.never} = dense<[[1.0, 2.0, 3.0], [0.5, 0.0, -1.0]]> : tensor<2x3xf32> loc(#loc1)
  util.func public @forward(%arg0: tensor<?x3xi8> {iree.abi.encoding = tensor<?x3xui8>, iree.abi.name = "pixels"} loc("x"))
      -> (tensor<?x2xf32> {iree.abi.name = "scores"}) {
    %c0 = arith.constant 0 : index loc(#loc1)
    %zero = arith.constant 0.0 : f32
    %n = tensor.dim %arg0, %c0 : tensor<?x3xi8>
    %w = util.global.load immutable @weight : tensor<2x3xf32>
    %0 = tensor.empty(%n) : tensor<?x3xf32>
    %x = linalg.map ins(%arg0 : tensor<?x3xi8>) outs(%0 : tensor<?x3xf32>)
      (%in: i8, %init: f32) {
        %wide = arith.uitofp %in : i8 to f32
        %scale = arith.constant 1.000000e+02 : f32
        %r = arith.divf %wide, %scale fastmath<nnan,contract> : f32
        linalg.yield %r : f32
      }
    %1 = tensor.empty(%n) : tensor<?x2xf32>
    %2 = linalg.fill ins(%zero : f32) outs(%1 : tensor<?x2xf32>) -> tensor<?x2xf32>
    %3 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>] ins(%x, %w : tensor<?x3xf32>, tensor<2x3xf32>) outs(%2 : tensor<?x2xf32>) -> tensor<?x2xf32> loc(#loc2)
    %4 = linalg.softmax dimension(1) ins(%3 : tensor<?x2xf32>) outs(%1 : tensor<?x2xf32>) -> tensor<?x2xf32>
    util.return %4 : tensor<?x2xf32>
  } loc(#loc1)
} loc(#loc1)
#loc1 = loc("net.py":3:4 to :9)
#loc2 = loc(callsite("dot("(#loc1) at #loc1))
