builtin.module attributes {fusewright.version = 1 : i64, fusewright.target = #graph.target<"x86-64-v3" vector 32 registers 16 l1 32768 l2 524288 [avx2, fma, f16c, bmi2]>} {
  func.func @main(%0: !graph.tensor<f32[2, 3]>) -> !graph.tensor<f32[4, 1]> attributes {inputs = #graph.ports<["x" f32[2, 3]]>, outputs = #graph.ports<["t2_0" f32[4, 1]]>} {
    %1 = graph.constant values [3, -1] : i64[2]
    %2 = graph.constant values [1, 0, 0, 0] : i64[4]
    %3 = graph.constant values [-1] : i64[1]
    graph.expect %1 equals [3, -1] from [0 Reshape "reshape0"]
    %4 = graph.reshape %0 [3, 2] : f32[3, 2] from [0 Reshape "reshape0"]
    graph.expect %2 equals [1, 0, 0, 0] from [1 Pad "pad1"]
    %5 = graph.constant values [0.0] : f32[] from [1 Pad "pad1"]
    %6 = graph.pad %4, %5 before [1, 0] after [0, 0] : f32[4, 2] from [1 Pad "pad1"]
    graph.expect %3 equals [-1] from [2 ReduceSum "reducesum2"]
    %7 = graph.reduce %6 add axes [1] : f32[4, 1] from [2 ReduceSum "reducesum2"]
    func.return %7 : !graph.tensor<f32[4, 1]>
  }
}

