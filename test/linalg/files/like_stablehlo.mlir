// In the manner of StableHLO's converter: private functions, channels last, scalars as tensors,
// linalg.map and linalg.reduce, pads and joins as inserted slices, and clamped starts.
module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x5x2xf32> {mhlo.layout_mode = "default"}, %arg1: tensor<i32>)
      -> (tensor<2xf32> {jax.result_info = "[0]"}, tensor<11xf32>, tensor<3xf32>, tensor<4xf32>) {
    %zero = arith.constant 0.000000e+00 : f32
    %w = arith.constant dense<[[1.0, 2.0], [3.0, -4.0]]> : tensor<2x2xf32>
    %0 = tensor.empty() : tensor<1x3x2xf32>
    %1 = linalg.fill ins(%zero : f32) outs(%0 : tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
    %2 = linalg.depthwise_conv_1d_nwc_wc {dilations = dense<2> : tensor<1xi64>, someattr, strides = dense<1> : tensor<1xi64>} ins(%arg0, %w : tensor<1x5x2xf32>, tensor<2x2xf32>) outs(%1 : tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
    %3 = call @square(%2) : (tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
    %4 = call @square(%3) : (tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
    %lowest = arith.constant dense<0xFF800000> : tensor<2xf32>
    %most = linalg.reduce { arith.maximumf } ins(%4 : tensor<1x3x2xf32>) outs(%lowest : tensor<2xf32>) dimensions = [0, 1]
    %column = tensor.extract_slice %arg0[0, 0, 1] [1, 5, 1] [1, 1, 1] : tensor<1x5x2xf32> to tensor<5xf32>
    %ones = arith.constant dense<1.000000e+00> : tensor<11xf32>
    %spread = tensor.insert_slice %column into %ones[1] [5] [2] : tensor<5xf32> into tensor<11xf32>
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %extracted = tensor.extract %arg1[] : tensor<i32>
    %5 = arith.index_cast %extracted : i32 to index
    %6 = arith.maxsi %5, %c0 : index
    %7 = arith.minsi %6, %c2 : index
    %part = tensor.extract_slice %column[%7] [3] [1] : tensor<5xf32> to tensor<3xf32>
    %start = arith.constant dense<[10.0, 20.0]> : tensor<2xf32>
    %sum = linalg.reduce ins(%arg0 : tensor<1x5x2xf32>) outs(%start : tensor<2xf32>) dimensions = [0, 1]
      (%in: f32, %init: f32) {
        %size = math.absf %in : f32
        %next = arith.addf %init, %size : f32
        linalg.yield %next : f32
      }
    %8 = tensor.empty() : tensor<4xf32>
    %9 = tensor.insert_slice %most into %8[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
    %joined = tensor.insert_slice %sum into %9[2] [2] [1] : tensor<2xf32> into tensor<4xf32>
    return %most, %spread, %part, %joined : tensor<2xf32>, tensor<11xf32>, tensor<3xf32>, tensor<4xf32>
  }
  func.func private @square(%arg0: tensor<1x3x2xf32>) -> tensor<1x3x2xf32> {
    %0 = tensor.empty() : tensor<1x3x2xf32>
    %mapped = linalg.map { arith.mulf } ins(%arg0, %arg0 : tensor<1x3x2xf32>, tensor<1x3x2xf32>) outs(%0 : tensor<1x3x2xf32>)
    return %mapped : tensor<1x3x2xf32>
  }
}
