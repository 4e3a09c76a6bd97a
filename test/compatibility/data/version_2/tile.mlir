builtin.module attributes {fusewright.version = 2 : i64, fusewright.weights = #graph.weights<"tile.weights">, fusewright.target = #graph.target<"x86-64-v3" vector 32 registers 16 l1 32768 l2 524288 [avx2, fma, f16c, bmi2]>} {
  func.func @main(%0: !graph.tensor<f32[batch, 3, 6, 6]>, %1: !graph.tensor<i64[batch, 3]>, %2: !graph.tensor<u8[batch, 8]>) -> (!graph.tensor<f32[batch, 41]>, !graph.tensor<f32[batch, 2]>, !graph.tensor<i64[2, size_1_]>, !graph.tensor<i32[batch, 8]>) attributes {inputs = #graph.ports<["image" f32[batch, 3, 6, 6], "ids" i64[batch, 3], "levels" u8[batch, 8]]>, outputs = #graph.ports<["t11_0" f32[batch, 41], "t14_0" f32[batch, 2], "t16_0" i64[2, size_1_], "t17_0" i32[batch, 8]]>} {
    %3 = graph.constant weight "c1" : f32[5, 8]
    %panels = graph.constant weight "c0.packed" : f32[1, 3, 3, 3, 8]
    %4 = tile.kernel {
      %out = tile.tensor : f32[batch, 6, 6, 8]
      %rows = tile.tensor : f32[batch, 3, 8, 8]
      tile.phase [k0 < batch * 3, i2 < 8, i3 < 8] sizes [128, 8, 8] inner i3 {
        tile.stage [] cut [i2, i3] {
          %5 = tile.read %0[k0 * 36 + i2 * 6 + i3 - 7] if [i2 <= 6, i3 <= 6, 1 <= i2, 1 <= i3] : f32
          tile.write %5, %rows[k0 * 64 + i2 * 8 + i3]
        }
      }
      tile.phase [m0 < batch * 36] sizes [8] {
        %sums = tile.local : f32[8]
        tile.product [n0 < 8] over [k0 < 3, k1 < 3, k2 < 3] columns 8 rows 8 tails [1, 2, 7] ahead 216 shares 8 {
          %6 = tile.read %rows[div(m0, 36) * 144 + k0 * 64 + k1 * 8 + div(m0, 6) * 2 + k2 + m0] : f32
          %7 = tile.read %panels[k0 * 72 + k1 * 24 + k2 * 8 + n0] : f32
          tile.accumulate %6, %7, %sums[n0]
        }
        tile.stage [i1 < 8] {
          %8 = tile.read %sums[i1] : f32
          tile.write %8, %out[m0 * 8 + i1]
        }
      }
      tile.yield %out
    } : f32[batch, 6, 6, 8] from [0 Conv "conv0"]
    %9 = tile.kernel {
      %out_1 = tile.tensor : f32[batch, 32]
      tile.phase [i0 < batch] sizes [25] {
        %local = tile.local : f32[2, 2, 8]
        tile.stage [i2 < 2, i3 < 2, i1 < 8] {
          %10 = tile.reduce arith.maximumf [k0 < 3, k1 < 3] {
            %11 = tile.read %4[i0 * 288 + i2 * 144 + k0 * 48 + i3 * 24 + k1 * 8 + i1] : f32
            %12 = arith.constant 0.000000e+00 : f32
            %13 = arith.maximumf %11, %12 : f32
            scalar.yield %13
          } : f32
          tile.write %10, %local[i2 * 16 + i3 * 8 + i1]
        }
        tile.stage [i1 < 8, i5 < 4] {
          %14 = tile.read %local[i5 * 8 + i1] : f32
          %15 = math.tanh %14 : f32
          tile.write %15, %out_1[i0 * 41 + i1 * 4 + i5]
        }
      }
      tile.yield %out_1
    } : f32[batch, 32] from [1 Relu "relu1", 2 MaxPool "maxpool2", 3 Flatten "flatten3", 8 Tanh "tanh8"]
    %16, %17 = tile.kernel {
      %out_2 = tile.tensor : f32[batch, 3, 8]
      %out_3 = tile.tensor : f32[batch, 24, 1]
      tile.phase [i0 < batch] sizes [170] {
        tile.stage [i1 < 3, i2 < 8] {
          %18 = tile.read %1[i0 * 3 + i1] : i64
          %19 = arith.constant 0 : i64
          %20 = scalar.compare %18, %19 lt : i1
          %21 = arith.constant 5 : i64
          %22 = arith.addi %18, %21 : i64
          %23 = scalar.select %20, %22, %18 : i64
          %24 = scalar.compare %23, %21 ult : i1
          %25 = scalar.checked %24, %23, %19 "Gather node 'gather4': an index is outside an axis of size 5" : i64
          %26 = tile.read %3[%25 * 8 + i2] : f32
          tile.write %26, %out_2[i0 * 24 + i1 * 8 + i2]
        }
        tile.stage [i3 < 24] {
          %27 = tile.read %out_2[i0 * 24 + i3] : f32
          tile.write %27, %out_3[i0 * 24 + i3]
        }
      }
      tile.yield %out_2, %out_3
    } : f32[batch, 3, 8], f32[batch, 24, 1] from [4 Gather "gather4", 12 Flatten "flatten12", 13 TopK "topk13"]
    %28, %29 = tile.kernel {
      %out_4 = tile.tensor : f32[batch, 3, 3]
      %out_5 = tile.tensor : f32[batch, 3, 1]
      %panels_1 = tile.tensor : f32[batch, 1, 8, 8]
      tile.phase [i0 < batch, k0 < 8, c0 < 8] sizes [128, 8, 8] inner c0 {
        tile.stage [] cut [c0] {
          %30 = tile.read %16[i0 * 24 + c0 * 8 + k0] if [c0 <= 2] : f32
          tile.write %30, %panels_1[i0 * 64 + k0 * 8 + c0]
        }
      }
      tile.phase [i0 < batch, i1 < 3] sizes [1, 3] {
        %local_1 = tile.local : f32[]
        %sums_1 = tile.local : f32[8]
        tile.product [n0 < 3] over [k0 < 8] columns 8 rows 3 {
          %31 = tile.read %16[i0 * 24 + i1 * 8 + k0] : f32
          %32 = tile.read %panels_1[i0 * 64 + k0 * 8 + n0] : f32
          tile.accumulate %31, %32, %sums_1[n0]
        }
        tile.stage [] {
          %33 = tile.reduce arith.maximumf [k2 < 3] {
            %34 = tile.read %sums_1[k2] : f32
            scalar.yield %34
          } : f32
          tile.write %33, %local_1[]
        }
        tile.stage [i2 < 3] {
          %35 = tile.read %sums_1[i2] : f32
          %36 = tile.read %local_1[] : f32
          %37 = arith.subf %35, %36 : f32
          %38 = math.exp %37 : f32
          tile.write %38, %out_4[i0 * 9 + i1 * 3 + i2]
        }
        tile.stage [] {
          %39 = tile.reduce arith.addf [k2 < 3] {
            %40 = tile.read %out_4[i0 * 9 + i1 * 3 + k2] : f32
            scalar.yield %40
          } : f32
          tile.write %39, %out_5[i0 * 3 + i1]
        }
      }
      tile.yield %out_4, %out_5
    } : f32[batch, 3, 3], f32[batch, 3, 1] from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
    %41 = tile.kernel {
      %out_6 = tile.tensor : f32[batch, 9]
      tile.phase [i0 < batch, i1 < 3, i2 < 3] sizes [341, 3, 8] inner i2 {
        tile.stage [] {
          %42 = arith.constant 1.000000e+00 : f32
          %43 = tile.read %28[i0 * 9 + i1 * 3 + i2] : f32
          %44 = tile.read %29[i0 * 3 + i1] : f32
          %45 = arith.divf %43, %44 : f32
          %46 = arith.negf %45 : f32
          %47 = math.exp %46 : f32
          %48 = arith.addf %42, %47 : f32
          %49 = arith.divf %42, %48 : f32
          tile.write %49, %out_6[i0 * 41 + i1 * 3 + i2]
        }
      }
      tile.yield %out_6
    } : f32[batch, 9] from [7 Softmax "softmax7", 9 Flatten "flatten9", 10 Sigmoid "sigmoid10"]
    %50 = fusion.join %9, %41 offsets [0, 32] strides [41, 1, 41, 1] : f32[batch, 41] from [11 Concat "concat11"]
    %51 = graph.sort %17 descending count 2 : i64[batch, 2] from [13 TopK "topk13"]
    %52 = tile.kernel {
      %out_7 = tile.tensor : f32[batch, 2]
      tile.phase [i0 < batch, i1 < 2] sizes [1024, 8] inner i1 {
        tile.stage [] {
          %53 = tile.read %51[i0 * 2 + i1] : i64
          %54 = arith.constant 0 : i64
          %55 = scalar.compare %53, %54 lt : i1
          %56 = arith.constant 24 : i64
          %57 = arith.addi %53, %56 : i64
          %58 = scalar.select %55, %57, %53 : i64
          %59 = scalar.compare %58, %56 ult : i1
          %60 = scalar.checked %59, %58, %54 "TopK node 'topk13': an index is outside an axis of size 24" : i64
          %61 = tile.read %16[i0 * 24 + %60] : f32
          tile.write %61, %out_7[i0 * 2 + i1]
        }
      }
      tile.yield %out_7
    } : f32[batch, 2] from [12 Flatten "flatten12", 13 TopK "topk13"]
    %62 = graph.loop %52 [step_0_ < 3] {
    ^bb0(%63: !graph.tensor<f32[batch, 2]>):
      %64 = tile.kernel {
        %out_8 = tile.tensor : f32[batch, 2]
        tile.phase [i1 < batch * 2] sizes [8192] inner i1 {
          tile.stage [] {
            %65 = tile.read %63[i1] : f32
            %66 = arith.addf %65, %65 : f32
            tile.write %66, %out_8[i1]
          }
        }
        tile.yield %out_8
      } : f32[batch, 2] from [18 Add "double"]
      graph.yield %64
    } : f32[batch, 2] from [14 Loop "loop14"]
    %67, %68 = tile.kernel {
      %out_9 = tile.tensor : bool[batch * 3]
      %out_10 = tile.tensor : i64[1]
      tile.phase [] {
        %local_2 = tile.local : bool[batch, 3]
        %local_3 = tile.local : i64[]
        tile.stage [i1 < batch * 3] {
          %69 = arith.constant 1 : i64
          %70 = tile.read %1[i1] : i64
          %71 = scalar.compare %69, %70 lt : i1
          tile.write %71, %local_2[i1]
        }
        tile.stage [i2 < batch * 3] {
          %72 = tile.read %local_2[i2] : i1
          tile.write %72, %out_9[i2]
        }
        tile.stage [] {
          %73 = tile.reduce arith.addi [k1 < batch * 3] {
            %74 = tile.read %local_2[k1] : i1
            %75 = scalar.cast %74 bool to i64 : i64
            scalar.yield %75
          } : i64
          tile.write %73, %local_3[]
        }
        tile.stage [] {
          %76 = tile.read %local_3[] : i64
          %77 = arith.constant 1099511627776 : i64
          %78 = arith.minsi %76, %77 : i64
          tile.write %78, %out_10[0]
        }
      }
      tile.yield %out_9, %out_10
    } : bool[batch * 3], i64[1] from [15 Greater "greater15", 16 NonZero "nonzero16"]
    graph.bind %68 to [size_1_] from [16 NonZero "nonzero16"]
    %79 = graph.compact %67 count size_1_ : i64[size_1_] from [16 NonZero "nonzero16"]
    %80 = tile.kernel {
      %out_11 = tile.tensor : i64[2, size_1_]
      tile.phase [i0 < 2, i1 < size_1_] sizes [1, 8192] inner i1 {
        tile.stage [] cut [i0] {
          %81 = scalar.holds if [1 <= i0] : i1
          %82 = tile.read %79[i1] if [1 <= i0] : i64
          %83 = arith.constant 3 : i64
          %84 = arith.remsi %82, %83 : i64
          %85 = arith.constant 0 : i64
          %86 = scalar.select %81, %84, %85 : i64
          %87 = scalar.cast %86 i64 to i32 : i32
          %88 = arith.constant 0 : i32
          %89 = scalar.select %81, %87, %88 : i32
          %90 = scalar.cast %89 i32 to i64 : i64
          %91 = scalar.select %81, %90, %85 : i64
          %92 = scalar.holds if [i0 <= 0] : i1
          %93 = tile.read %79[i1] if [i0 <= 0] : i64
          %94 = arith.divsi %93, %83 : i64
          %95 = scalar.select %92, %94, %85 : i64
          %96 = scalar.position [max(batch, 1)] : i64
          %97 = scalar.select %92, %96, %85 : i64
          %98 = scalar.compare %97, %85 ne : i1
          %99 = arith.constant 1 : i64
          %100 = scalar.checked %98, %97, %99 if [i0 <= 0] "NonZero node 'nonzero16': integer division by zero" : i64
          %101 = arith.remsi %95, %100 : i64
          %102 = scalar.select %92, %101, %85 : i64
          %103 = scalar.select %81, %91, %102 : i64
          tile.write %103, %out_11[i0 * size_1_ + i1]
        }
      }
      tile.yield %out_11
    } : i64[2, size_1_] from [16 NonZero "nonzero16"]
    %panels_2 = graph.constant weight "folded.packed" : i8[1, 2, 8, 4]
    %104 = tile.kernel {
      %out_12 = tile.tensor : i32[batch, 8]
      tile.phase [i0 < batch] sizes [8] {
        %sums_2 = tile.local : i32[8]
        %rows_1 = tile.local : i8[8]
        tile.stage [k0 < 8] {
          %105 = tile.read %2[i0 * 8 + k0] : i8
          %106 = scalar.cast %105 u8 to i32 : i32
          %107 = arith.constant 0 : i32
          %108 = arith.addi %106, %107 : i32
          %109 = scalar.cast %108 i32 to u8 : i8
          tile.write %109, %rows_1[k0]
        }
        tile.product [n0 < 8] over [k0 < 2, g0 < 4] columns 8 rows 8 tails [1, 2, 7] ahead 64 shares 8 {
          %110 = tile.read %rows_1[k0 * 4 + g0] : i8
          %111 = tile.read %panels_2[k0 * 32 + n0 * 4 + g0] : i8
          tile.accumulate %110, %111, %sums_2[n0]
        }
        tile.stage [i1 < 8] {
          %112 = tile.read %sums_2[i1] : i32
          tile.write %112, %out_12[i0 * 8 + i1]
        }
      }
      tile.yield %out_12
    } : i32[batch, 8] from [17 MatMulInteger "matmulinteger17"]
    func.return %50, %62, %80, %104 : !graph.tensor<f32[batch, 41]>, !graph.tensor<f32[batch, 2]>, !graph.tensor<i64[2, size_1_]>, !graph.tensor<i32[batch, 8]>
  }
  graph.remark "CastRemoveFusionPass" outcome declined reason "it converts bool to i64" from [16 NonZero "nonzero16"]
  graph.remark "CastRemoveFusionPass" outcome declined reason "it converts u8 to i32" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [4 Gather "gather4"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [13 TopK "topk13"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [15 Greater "greater15"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [16 NonZero "nonzero16"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [16 NonZero "nonzero16"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [16 NonZero "nonzero16"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [16 NonZero "nonzero16"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [16 NonZero "nonzero16"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [16 NonZero "nonzero16"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome applied from [16 NonZero "nonzero16"]
  graph.remark "RefreshInt64ToInt32FusionPass" outcome declined reason "its values are not proven to fit in 32 bits" from [16 NonZero "nonzero16"]
  graph.remark "ConstToAttrPass" outcome declined reason "only the run knows the operand's values" from [16 NonZero "nonzero16"]
  graph.remark "ConstToAttrPass" outcome applied from [13 TopK "topk13"]
  graph.remark "ConstToAttrPass" outcome applied from [14 Loop "loop14"]
  graph.remark "ConstToAttrPass" outcome applied from [14 Loop "loop14"]
  graph.remark "ConstToAttrPass" outcome applied from [14 Loop "loop14"]
  graph.remark "ConstToAttrPass" outcome applied from [16 NonZero "nonzero16"]
  graph.remark "ConvWeightCompressFusionPass" outcome declined reason "no narrower type holds every weight exactly" from [0 Conv "conv0"]
  graph.remark "fuse" outcome declined reason "the reader needs several rows at once, and a matrix product is tiled by rows" from [0 Conv "conv0", 2 MaxPool "maxpool2"]
  graph.remark "fuse" outcome declined reason "it is read in 4 places, and each would compute it again; a matrix product needs all of its second operand before it starts" from [4 Gather "gather4", 6 MatMul "matmul6"]
  graph.remark "fuse" outcome declined reason "it is read in 2 places, and each would compute it again; the reader needs several rows at once, and a matrix product is tiled by rows" from [7 Softmax "softmax7", 10 Sigmoid "sigmoid10"]
  graph.remark "fuse" outcome declined reason "the reader needs several rows at once, and a matrix product is tiled by rows" from [7 Softmax "softmax7", 10 Sigmoid "sigmoid10"]
  graph.remark "fuse" outcome declined reason "the concatenation needs no kernel: its parts are written in place" from [10 Sigmoid "sigmoid10", 11 Concat "concat11"]
  graph.remark "fuse" outcome declined reason "the concatenation needs no kernel: its parts are written in place" from [8 Tanh "tanh8", 11 Concat "concat11"]
  graph.remark "fuse" outcome declined reason "it is read in 4 places, and each would compute it again; other work has to run between the two" from [4 Gather "gather4", 13 TopK "topk13"]
  graph.remark "fuse" outcome applied from [1 Relu "relu1", 2 MaxPool "maxpool2"]
  graph.remark "fuse" outcome applied from [2 MaxPool "maxpool2", 3 Flatten "flatten3"]
  graph.remark "fuse" outcome applied from [5 Transpose "transpose5", 6 MatMul "matmul6"]
  graph.remark "fuse" outcome applied from [6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "fuse" outcome applied from [6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "fuse" outcome applied from [3 Flatten "flatten3", 8 Tanh "tanh8"]
  graph.remark "fuse" outcome applied from [7 Softmax "softmax7", 9 Flatten "flatten9"]
  graph.remark "fuse" outcome applied from [9 Flatten "flatten9", 10 Sigmoid "sigmoid10"]
  graph.remark "fuse" outcome applied from [4 Gather "gather4", 13 TopK "topk13"]
  graph.remark "fuse" outcome applied from [12 Flatten "flatten12", 13 TopK "topk13"]
  graph.remark "fuse" outcome applied from [15 Greater "greater15", 16 NonZero "nonzero16"]
  graph.remark "FIXPIPEFUSIONPASS" outcome declined reason "the reader needs several rows at once, and a matrix product is tiled by rows" from [0 Conv "conv0", 1 Relu "relu1"]
  graph.remark "FIXPIPEFUSIONPASS" outcome applied from [6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "ConvFormatRefreshFusionPass" outcome applied from [0 Conv "conv0"]
  graph.remark "ConvFormatRefreshFusionPass" outcome declined reason "the result leaves the kernels, so it keeps the model's own layout" from [12 Flatten "flatten12", 13 TopK "topk13"]
  graph.remark "ConvConcatFusionPass" outcome applied from [11 Concat "concat11"]
  graph.remark "choose-winograd" outcome declined reason "its transforms and larger filter would cost more than they save" from [0 Conv "conv0"]
  graph.remark "ARefreshCubeC0FusionPass" outcome applied reason "blocks of 8 take the fewest cycles for 8 columns, padding included" from [0 Conv "conv0"]
  graph.remark "ARefreshCubeC0FusionPass" outcome applied reason "blocks of 8 take the fewest cycles for 3 columns, padding included" from [5 Transpose "transpose5", 6 MatMul "matmul6"]
  graph.remark "ARefreshCubeC0FusionPass" outcome applied reason "blocks of 8 take the fewest cycles for 8 columns, padding included" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "keep-columns-whole" outcome applied reason "all 8 columns fit in one tile" from [0 Conv "conv0"]
  graph.remark "keep-columns-whole" outcome applied reason "all 8 columns fit in one tile" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "form-products" outcome applied reason "batch * 36 rows, 27 deep, 8 columns" from [0 Conv "conv0"]
  graph.remark "form-products" outcome applied reason "3 rows, 8 deep, 3 columns" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "form-products" outcome applied reason "batch rows, 8 deep, 8 columns" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "narrow-operands" outcome applied reason "each lane sums four products of bytes at a time" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "pack-rows" outcome applied reason "the first operand is copied once for all tiles, since it is computed, padded or gathered" from [0 Conv "conv0"]
  graph.remark "pack-rows" outcome declined reason "register tiles can read the first operand where it is" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "pack-rows" outcome applied reason "each tile copies its rows of the first operand, since each lane takes 4 narrow neighbours at a time" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "pack-panels" outcome applied reason "each register tile reads one dense panel of 8 columns" from [0 Conv "conv0"]
  graph.remark "pack-panels" outcome applied reason "each register tile reads one dense panel of 8 columns" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "pack-panels" outcome applied reason "each register tile reads one dense panel of 8 columns" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "fold-constant-phases" outcome applied reason "864 bytes are laid out once, and not in each run" from [0 Conv "conv0"]
  graph.remark "fold-constant-phases" outcome applied reason "64 bytes are laid out once, and not in each run" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "choose-register-tiles" outcome applied reason "the sums of 8 rows and 8 columns take 8 of the 16 registers" from [0 Conv "conv0"]
  graph.remark "choose-register-tiles" outcome applied reason "the sums of 3 rows and 8 columns take 3 of the 16 registers" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "choose-register-tiles" outcome applied reason "the sums of 8 rows and 8 columns take 8 of the 16 registers" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "split-depth" outcome declined reason "a panel of 864 bytes stays in L2" from [0 Conv "conv0"]
  graph.remark "split-depth" outcome declined reason "a panel of 256 bytes stays in L2" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "split-depth" outcome declined reason "a panel of 64 bytes stays in L2" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "choose-tiles" outcome applied reason "tiles of 128 x 8 x 8 points aim at 8192 evaluations, whose values fit in L1" from [0 Conv "conv0"]
  graph.remark "choose-tiles" outcome applied reason "8 rows, since the second operand stays in L2 from tile to tile" from [0 Conv "conv0"]
  graph.remark "choose-tiles" outcome applied reason "tiles of 25 points aim at 8192 evaluations, whose values fit in L1" from [1 Relu "relu1", 2 MaxPool "maxpool2", 3 Flatten "flatten3", 8 Tanh "tanh8"]
  graph.remark "choose-tiles" outcome applied reason "tiles of 170 points aim at 8192 evaluations, whose values fit in L1" from [4 Gather "gather4", 12 Flatten "flatten12", 13 TopK "topk13"]
  graph.remark "choose-tiles" outcome applied reason "tiles of 128 x 8 x 8 points cover whole cache lines on both sides of a transpose" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "choose-tiles" outcome applied reason "3 rows, since its stages do more than an epilogue, and need rows enough to fill vectors" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "choose-tiles" outcome applied reason "tiles of 341 x 3 x 8 points aim at 8192 evaluations, whose values fit in L1" from [7 Softmax "softmax7", 9 Flatten "flatten9", 10 Sigmoid "sigmoid10"]
  graph.remark "choose-tiles" outcome applied reason "tiles of 1024 x 8 points aim at 8192 evaluations, whose values fit in L1" from [12 Flatten "flatten12", 13 TopK "topk13"]
  graph.remark "choose-tiles" outcome applied reason "tiles of 8192 points aim at 8192 evaluations, whose values fit in L1" from [18 Add "double"]
  graph.remark "choose-tiles" outcome applied reason "tiles of 1 x 8192 points aim at 8192 evaluations, whose values fit in L1" from [16 NonZero "nonzero16"]
  graph.remark "choose-tiles" outcome applied reason "8 rows, since the second operand stays in L2 from tile to tile" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "prefetch-weights" outcome applied reason "8 strips share the fetching of a panel, 1 ahead of the one at hand" from [0 Conv "conv0"]
  graph.remark "prefetch-weights" outcome applied reason "8 strips share the fetching of a panel, 1 ahead of the one at hand" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "prefetch-rows" outcome declined reason "its tensors fit in L2" from [0 Conv "conv0"]
  graph.remark "prefetch-rows" outcome declined reason "its tensors fit in L2" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "prefetch-rows" outcome declined reason "its tensors fit in L2" from [17 MatMulInteger "matmulinteger17"]
  graph.remark "strip-mine" outcome declined reason "all of the tile's rows stay in L1" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "cut-borders" outcome applied reason "loops over i2, i3 are cut where a guard changes" from [0 Conv "conv0"]
  graph.remark "cut-borders" outcome applied reason "loops over c0 are cut where a guard changes" from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
  graph.remark "cut-borders" outcome applied reason "loops over i0 are cut where a guard changes" from [16 NonZero "nonzero16"]
}

