// In the manner of torch-mlir: a seed, resources, a pad before each window, a bias as the start
// of a sum, sizes that pass through i64, assertions, and a maximum that keeps its place.
#all = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#both = affine_map<(d0, d1) -> (d0, d1)>
#row = affine_map<(d0, d1) -> (d0)>
module attributes {torch.debug_module_name = "Net"} {
  ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
  func.func @main(%arg0: tensor<?x2x4x4xf32>, %arg1: tensor<?xi64>)
      -> (tensor<?x8xf32>, tensor<?xi64>) {
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c0_i64 = arith.constant 0 : i64
    %zero = arith.constant 0.000000e+00 : f32
    %lowest = arith.constant 0xFF800000 : f32
    %w = arith.constant dense_resource<torch_tensor_2_2_1_3_torch.float32> : tensor<2x2x1x3xf32>
    %bias = arith.constant dense<[5.000000e-01, -1.000000e+00]> : tensor<2xf32>
    %table = arith.constant dense<[[1.0], [2.0], [-3.0]]> : tensor<3x1xf32>
    %dim = tensor.dim %arg0, %c0 : tensor<?x2x4x4xf32>
    %wide = arith.index_cast %dim : index to i64
    %n = arith.index_cast %wide : i64 to index
    %padded = tensor.pad %arg0 low[0, 0, 0, 1] high[0, 0, 0, 1] {
    ^bb0(%a: index, %b: index, %c: index, %d: index):
      tensor.yield %zero : f32
    } : tensor<?x2x4x4xf32> to tensor<?x2x4x6xf32>
    %0 = tensor.empty(%n) : tensor<?x2x4x4xf32>
    %start = linalg.broadcast ins(%bias : tensor<2xf32>) outs(%0 : tensor<?x2x4x4xf32>) dimensions = [0, 2, 3]
    %1 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %w : tensor<?x2x4x6xf32>, tensor<2x2x1x3xf32>) outs(%start : tensor<?x2x4x4xf32>) -> tensor<?x2x4x4xf32>
    %2 = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%1 : tensor<?x2x4x4xf32>) outs(%0 : tensor<?x2x4x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %p = arith.cmpf ugt, %in, %zero : f32
      %r = arith.select %p, %in, %zero : f32
      linalg.yield %r : f32
    } -> tensor<?x2x4x4xf32>
    %3 = tensor.empty(%n) : tensor<?x2x2x2xf32>
    %4 = linalg.fill ins(%lowest : f32) outs(%3 : tensor<?x2x2x2xf32>) -> tensor<?x2x2x2xf32>
    %window = tensor.empty() : tensor<2x2xf32>
    %5 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%2, %window : tensor<?x2x4x4xf32>, tensor<2x2xf32>) outs(%4 : tensor<?x2x2x2xf32>) -> tensor<?x2x2x2xf32>
    %flat = tensor.collapse_shape %5 [[0], [1, 2, 3]] : tensor<?x2x2x2xf32> into tensor<?x8xf32>
    %count = tensor.dim %arg1, %c0 : tensor<?xi64>
    %same = arith.cmpi eq, %n, %count : index
    cf.assert %same, "mismatched size for broadcast"
    %6 = tensor.empty(%n) : tensor<?x8xf32>
    %7 = linalg.generic {indexing_maps = [#both, #row, #both], iterator_types = ["parallel", "parallel"]} ins(%flat, %arg1 : tensor<?x8xf32>, tensor<?xi64>) outs(%6 : tensor<?x8xf32>) {
    ^bb0(%in: f32, %id: i64, %out: f32):
      %i = arith.index_cast %id : i64 to index
      %fits = arith.cmpi slt, %i, %c3 : index
      cf.assert %fits, "index must be smaller than dim size"
      %scale = tensor.extract %table[%i, %c0] : tensor<3x1xf32>
      %r = arith.mulf %in, %scale : f32
      linalg.yield %r : f32
    } -> tensor<?x8xf32>
    %8 = tensor.empty(%n) : tensor<?xf32>
    %9 = linalg.fill ins(%lowest : f32) outs(%8 : tensor<?xf32>) -> tensor<?xf32>
    %10 = tensor.empty(%n) : tensor<?xi64>
    %11 = linalg.fill ins(%c0_i64 : i64) outs(%10 : tensor<?xi64>) -> tensor<?xi64>
    %12:2 = linalg.generic {indexing_maps = [#both, #row, #row], iterator_types = ["parallel", "reduction"]} ins(%7 : tensor<?x8xf32>) outs(%9, %11 : tensor<?xf32>, tensor<?xi64>) {
    ^bb0(%in: f32, %out: f32, %place: i64):
      %k = linalg.index 1 : index
      %here = arith.index_cast %k : index to i64
      %most = arith.maximumf %in, %out : f32
      %beats = arith.cmpf ogt, %in, %out : f32
      %best = arith.select %beats, %here, %place : i64
      linalg.yield %most, %best : f32, i64
    } -> (tensor<?xf32>, tensor<?xi64>)
    return %7, %12#1 : tensor<?x8xf32>, tensor<?xi64>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_2_2_1_3_torch.float32: "0x04000000000080BF000040BF000000BF000080BE000000000000803E0000003F0000403F0000803F0000A03F0000C03F0000E03F"
    }
  }
#-}
