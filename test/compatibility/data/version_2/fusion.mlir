builtin.module attributes {fusewright.version = 2 : i64, fusewright.weights = #graph.weights<"fusion.weights">, fusewright.target = #graph.target<"x86-64-v3" vector 32 registers 16 l1 32768 l2 524288 [avx2, fma, f16c, bmi2]>} {
  func.func @main(%0: !graph.tensor<f32[batch, 3, 6, 6]>, %1: !graph.tensor<i64[batch, 3]>, %2: !graph.tensor<u8[batch, 8]>) -> (!graph.tensor<f32[batch, 41]>, !graph.tensor<f32[batch, 2]>, !graph.tensor<i64[2, size_1_]>, !graph.tensor<i32[batch, 8]>) attributes {inputs = #graph.ports<["image" f32[batch, 3, 6, 6], "ids" i64[batch, 3], "levels" u8[batch, 8]]>, outputs = #graph.ports<["t11_0" f32[batch, 41], "t14_0" f32[batch, 2], "t16_0" i64[2, size_1_], "t17_0" i32[batch, 8]]>} {
    %3 = graph.constant weight "c0" : f32[8, 3, 3, 3]
    %4 = graph.constant weight "c1" : f32[5, 8]
    %5 = graph.constant weight "folded" : i32[8, 8] from [17 MatMulInteger "matmulinteger17"]
    %6 = fusion.kernel tile [i0, i1, i2, i3] {
      %7 = fusion.stage [i0 < batch, i2 < 6, i3 < 6, i1 < 8] reduce arith.addf over [k0 < 3, k1 < 3, k2 < 3] block 8 {
        %8 = fusion.read %0[i0, k0, i2 + k1 - 1, i3 + k2 - 1] if [i2 + k1 <= 6, i3 + k2 <= 6, 1 <= i2 + k1, 1 <= i3 + k2] : f32
        %9 = fusion.read %3[i1, k0, k1, k2] : f32
        %10 = arith.mulf %8, %9 : f32
        scalar.yield %10
      } : f32[batch, 6, 6, 8] from [0 Conv "conv0"]
      fusion.yield %7
    } : f32[batch, 6, 6, 8]
    %11 = fusion.kernel tile [i0] {
      %12 = fusion.stage [i0 < batch, i2 < 2, i3 < 2, i1 < 8] reduce arith.maximumf over [k0 < 3, k1 < 3] {
        %13 = fusion.read %6[i0, i2 * 3 + k0, i3 * 3 + k1, i1] : f32
        %14 = arith.constant 0.000000e+00 : f32
        %15 = arith.maximumf %13, %14 : f32
        scalar.yield %15
      } : f32[batch, 2, 2, 8] from [1 Relu "relu1", 2 MaxPool "maxpool2"]
      %16 = fusion.stage [i0 < batch, i1 < 32] {
        %17 = fusion.read %12[i0, mod(div(i1, 2), 2), mod(i1, 2), div(i1, 4)] : f32
        %18 = math.tanh %17 : f32
        scalar.yield %18
      } : f32[batch, 32] from [3 Flatten "flatten3", 8 Tanh "tanh8"]
      fusion.yield %16
    } : f32[batch, 32]
    %19, %20 = fusion.kernel tile [i0] {
      %21 = fusion.stage [i0 < batch, i1 < 3, i2 < 8] {
        %22 = fusion.read %1[i0, i1] : i64
        %23 = arith.constant 0 : i64
        %24 = scalar.compare %22, %23 lt : i1
        %25 = arith.constant 5 : i64
        %26 = arith.addi %22, %25 : i64
        %27 = scalar.select %24, %26, %22 : i64
        %28 = scalar.compare %27, %25 ult : i1
        %29 = scalar.checked %28, %27, %23 "Gather node 'gather4': an index is outside an axis of size 5" : i64
        %30 = fusion.read %4[%29, i2] : f32
        scalar.yield %30
      } : f32[batch, 3, 8] from [4 Gather "gather4"]
      %31 = fusion.stage [i0 < batch, i1 < 24, i2 < 1] {
        %32 = fusion.read %21[i0, div(i1, 8), mod(i1, 8)] : f32
        scalar.yield %32
      } : f32[batch, 24, 1] from [12 Flatten "flatten12", 13 TopK "topk13"]
      fusion.yield %21, %31
    } : f32[batch, 3, 8], f32[batch, 24, 1]
    %33, %34 = fusion.kernel tile [i0, i1] {
      %35 = fusion.stage [i0 < batch, i1 < 3, i2 < 3] reduce arith.addf over [k0 < 8] block 8 {
        %36 = fusion.read %19[i0, i1, k0] : f32
        %37 = fusion.read %19[i0, i2, k0] : f32
        %38 = arith.mulf %36, %37 : f32
        scalar.yield %38
      } : f32[batch, 3, 3] from [5 Transpose "transpose5", 6 MatMul "matmul6"]
      %39 = fusion.stage [i0 < batch, i1 < 3, i2 < 1] reduce arith.maximumf over [k2 < 3] {
        %40 = fusion.read %35[i0, i1, k2] : f32
        scalar.yield %40
      } : f32[batch, 3, 1] from [7 Softmax "softmax7"]
      %41 = fusion.stage [i0 < batch, i1 < 3, i2 < 3] {
        %42 = fusion.read %35[i0, i1, i2] : f32
        %43 = fusion.read %39[i0, i1, 0] : f32
        %44 = arith.subf %42, %43 : f32
        %45 = math.exp %44 : f32
        scalar.yield %45
      } : f32[batch, 3, 3] from [7 Softmax "softmax7"]
      %46 = fusion.stage [i0 < batch, i1 < 3, i2 < 1] reduce arith.addf over [k2 < 3] {
        %47 = fusion.read %41[i0, i1, k2] : f32
        scalar.yield %47
      } : f32[batch, 3, 1] from [7 Softmax "softmax7"]
      fusion.yield %41, %46
    } : f32[batch, 3, 3], f32[batch, 3, 1]
    %48 = fusion.kernel tile [i0, i1] {
      %49 = fusion.stage [i0 < batch, i1 < 9] {
        %50 = arith.constant 1.000000e+00 : f32
        %51 = fusion.read %33[i0, div(i1, 3), mod(i1, 3)] : f32
        %52 = fusion.read %34[i0, div(i1, 3), 0] : f32
        %53 = arith.divf %51, %52 : f32
        %54 = arith.negf %53 : f32
        %55 = math.exp %54 : f32
        %56 = arith.addf %50, %55 : f32
        %57 = arith.divf %50, %56 : f32
        scalar.yield %57
      } : f32[batch, 9] from [7 Softmax "softmax7", 9 Flatten "flatten9", 10 Sigmoid "sigmoid10"]
      fusion.yield %49
    } : f32[batch, 9]
    %58 = fusion.join %11, %48 offsets [0, 32] strides [41, 1, 41, 1] : f32[batch, 41] from [11 Concat "concat11"]
    %59 = graph.sort %20 descending count 2 : i64[batch, 2] from [13 TopK "topk13"]
    %60 = fusion.kernel tile [i0, i1] {
      %61 = fusion.stage [i0 < batch, i1 < 2] {
        %62 = fusion.read %59[i0, i1] : i64
        %63 = arith.constant 0 : i64
        %64 = scalar.compare %62, %63 lt : i1
        %65 = arith.constant 24 : i64
        %66 = arith.addi %62, %65 : i64
        %67 = scalar.select %64, %66, %62 : i64
        %68 = scalar.compare %67, %65 ult : i1
        %69 = scalar.checked %68, %67, %63 "TopK node 'topk13': an index is outside an axis of size 24" : i64
        %70 = fusion.read %19[i0, div(%69, 8), mod(%69, 8)] : f32
        scalar.yield %70
      } : f32[batch, 2] from [12 Flatten "flatten12", 13 TopK "topk13"]
      fusion.yield %61
    } : f32[batch, 2]
    %71 = graph.loop %60 [step_0_ < 3] {
    ^bb0(%72: !graph.tensor<f32[batch, 2]>):
      %73 = fusion.kernel tile [i0, i1] {
        %74 = fusion.stage [i0 < batch, i1 < 2] {
          %75 = fusion.read %72[i0, i1] : f32
          %76 = arith.addf %75, %75 : f32
          scalar.yield %76
        } : f32[batch, 2] from [18 Add "double"]
        fusion.yield %74
      } : f32[batch, 2]
      graph.yield %73
    } : f32[batch, 2] from [14 Loop "loop14"]
    %77, %78 = fusion.kernel tile [] {
      %79 = fusion.stage [i0 < batch, i1 < 3] {
        %80 = arith.constant 1 : i64
        %81 = fusion.read %1[i0, i1] : i64
        %82 = scalar.compare %80, %81 lt : i1
        scalar.yield %82
      } : bool[batch, 3] from [15 Greater "greater15"]
      %83 = fusion.stage [i0 < batch * 3] {
        %84 = fusion.read %79[div(i0, 3), mod(i0, 3)] : i1
        scalar.yield %84
      } : bool[batch * 3] from [16 NonZero "nonzero16"]
      %85 = fusion.stage [i0 < 1] reduce arith.addi over [k0 < batch * 3] {
        %86 = fusion.read %79[div(k0, 3), mod(k0, 3)] : i1
        %87 = scalar.cast %86 bool to i64 : i64
        scalar.yield %87
      } : i64[1] from [16 NonZero "nonzero16"]
      %88 = fusion.stage [i0 < 1] {
        %89 = fusion.read %85[0] : i64
        %90 = arith.constant 1099511627776 : i64
        %91 = arith.minsi %89, %90 : i64
        scalar.yield %91
      } : i64[1] from [16 NonZero "nonzero16"]
      fusion.yield %83, %88
    } : bool[batch * 3], i64[1]
    graph.bind %78 to [size_1_] from [16 NonZero "nonzero16"]
    %92 = graph.compact %77 count size_1_ : i64[size_1_] from [16 NonZero "nonzero16"]
    %93 = fusion.kernel tile [i0, i1] {
      %94 = fusion.stage [i0 < 2, i1 < size_1_] {
        %95 = scalar.holds if [1 <= i0] : i1
        %96 = fusion.read %92[i1] if [1 <= i0] : i64
        %97 = arith.constant 3 : i64
        %98 = arith.remsi %96, %97 : i64
        %99 = arith.constant 0 : i64
        %100 = scalar.select %95, %98, %99 : i64
        %101 = scalar.cast %100 i64 to i32 : i32
        %102 = arith.constant 0 : i32
        %103 = scalar.select %95, %101, %102 : i32
        %104 = scalar.cast %103 i32 to i64 : i64
        %105 = scalar.select %95, %104, %99 : i64
        %106 = scalar.holds if [i0 <= 0] : i1
        %107 = fusion.read %92[i1] if [i0 <= 0] : i64
        %108 = arith.divsi %107, %97 : i64
        %109 = scalar.select %106, %108, %99 : i64
        %110 = scalar.position [max(batch, 1)] : i64
        %111 = scalar.select %106, %110, %99 : i64
        %112 = scalar.compare %111, %99 ne : i1
        %113 = arith.constant 1 : i64
        %114 = scalar.checked %112, %111, %113 if [i0 <= 0] "NonZero node 'nonzero16': integer division by zero" : i64
        %115 = arith.remsi %109, %114 : i64
        %116 = scalar.select %106, %115, %99 : i64
        %117 = scalar.select %95, %105, %116 : i64
        scalar.yield %117
      } : i64[2, size_1_] from [16 NonZero "nonzero16"]
      fusion.yield %94
    } : i64[2, size_1_]
    %118 = fusion.kernel tile [i0, i1] {
      %119 = fusion.stage [i0 < batch, i1 < 8] reduce arith.addi over [k0 < 8] block 8 {
        %120 = fusion.read %2[i0, k0] : i8
        %121 = scalar.cast %120 u8 to i32 : i32
        %122 = fusion.read %5[k0, i1] : i32
        %123 = arith.muli %121, %122 : i32
        scalar.yield %123
      } : i32[batch, 8] from [17 MatMulInteger "matmulinteger17"]
      fusion.yield %119
    } : i32[batch, 8]
    func.return %58, %71, %93, %118 : !graph.tensor<f32[batch, 41]>, !graph.tensor<f32[batch, 2]>, !graph.tensor<i64[2, size_1_]>, !graph.tensor<i32[batch, 8]>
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
}

