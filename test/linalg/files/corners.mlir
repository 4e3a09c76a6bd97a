// The forms that converters print seldom.
#one = affine_map<(d0) -> (d0)>
#both = affine_map<(d0, d1) -> (d0, d1)>
func.func @main(%x: tensor<?x4xf32>, %ids: tensor<2x2xi32>)
    -> (tensor<?xf32>, tensor<6xf32>, tensor<2x2xf32>, tensor<f32>, tensor<4x?xf32>, tensor<5xi32>,
        tensor<4xf32>, tensor<2xi32>, tensor<2x2xf32>, tensor<4xf32>, tensor<10xi8>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %nine = arith.constant 9.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x4xf32>
  %size = affine.apply affine_map<(d0)[s0] -> (d0 * s0)>(%n)[%c4]
  %0 = tensor.empty(%size) : tensor<?xf32>
  %flat = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0 floordiv 4, d0 mod 4)>, #one], iterator_types = ["parallel"]} ins(%x : tensor<?x4xf32>) outs(%0 : tensor<?xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<?xf32>
  %shifted = tensor.generate {
  ^bb0(%i: index):
    %inside = arith.cmpi ult, %i, %c4 : index
    %v = scf.if %inside -> (f32) {
      %e = tensor.extract %x[%c1, %i] : tensor<?x4xf32>
      scf.yield %e : f32
    } else {
      scf.yield %nine : f32
    }
    tensor.yield %v : f32
  } : tensor<6xf32>
  %1 = tensor.empty() : tensor<2x2xf32>
  %picked = linalg.generic {indexing_maps = [#both, #both], iterator_types = ["parallel", "parallel"]} ins(%ids : tensor<2x2xi32>) outs(%1 : tensor<2x2xf32>) {
  ^bb0(%id: i32, %out: f32):
    %i = linalg.index 0 : index
    %j = arith.index_cast %id : i32 to index
    %inside = arith.cmpi ult, %j, %c4 : index
    %v = scf.if %inside -> (f32) {
      %e = tensor.extract %x[%i, %j] : tensor<?x4xf32>
      scf.yield %e : f32
    } else {
      scf.yield %nine : f32
    }
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %start = tensor.from_elements %nine : tensor<f32>
  %horner = linalg.generic {indexing_maps = [#both, affine_map<(d0, d1) -> ()>], iterator_types = ["reduction", "reduction"]} ins(%x : tensor<?x4xf32>) outs(%start : tensor<f32>) {
  ^bb0(%in: f32, %out: f32):
    %half = arith.constant 0.5 : f32
    %kept = arith.mulf %out, %half : f32
    %next = arith.addf %kept, %in : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  %2 = tensor.empty(%n) : tensor<4x?xf32>
  %turned = linalg.transpose ins(%x : tensor<?x4xf32>) outs(%2 : tensor<4x?xf32>) permutation = [1, 0]
  %put = tensor.insert %nine into %turned[%c1, %c0] : tensor<4x?xf32>
  %pair = tensor.extract_slice %ids[0, 0] [2, 1] [1, 1] : tensor<2x2xi32> to tensor<2xi32>
  %ramp = tensor.pad %pair low[1] high[2] {
  ^bb0(%i: index):
    %v = arith.index_cast %i : index to i32
    tensor.yield %v : i32
  } : tensor<2xi32> to tensor<5xi32>
  %first = tensor.extract_slice %flat[0] [4] [1] : tensor<?xf32> to tensor<4xf32>
  %3 = tensor.splat %nine : tensor<4xf32>
  %backward = linalg.generic {indexing_maps = [affine_map<(d0) -> (-d0 + 3)>, #one], iterator_types = ["parallel"]} ins(%first : tensor<4xf32>) outs(%3 : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %r = arith.subf %out, %in : f32
    linalg.yield %r : f32
  } -> tensor<4xf32>
  %none = arith.constant dense<0> : tensor<2xi32>
  %largest = linalg.reduce { arith.maxui } ins(%ids : tensor<2x2xi32>) outs(%none : tensor<2xi32>) dimensions = [1]
  %sizes = arith.constant dense<2> : tensor<2xi64>
  %square = tensor.reshape %first(%sizes) : (tensor<4xf32>, tensor<2xi64>) -> tensor<2x2xf32>
  %powers = linalg.exp ins(%square : tensor<2x2xf32>) outs(%1 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %logs = math.log %x : tensor<?x4xf32>
  %nans = arith.constant dense<0x7FC00000> : tensor<4xf32>
  %numbers = linalg.reduce { arith.maxnumf } ins(%logs : tensor<?x4xf32>) outs(%nans : tensor<4xf32>) dimensions = [0]
  %bits = arith.constant dense<"0x0502"> : tensor<10xi1>
  %bytes = arith.extsi %bits : tensor<10xi1> to tensor<10xi8>
  return %flat, %shifted, %picked, %horner, %put, %ramp, %backward, %largest, %powers, %numbers, %bytes
    : tensor<?xf32>, tensor<6xf32>, tensor<2x2xf32>, tensor<f32>, tensor<4x?xf32>, tensor<5xi32>,
      tensor<4xf32>, tensor<2xi32>, tensor<2x2xf32>, tensor<4xf32>, tensor<10xi8>
}
