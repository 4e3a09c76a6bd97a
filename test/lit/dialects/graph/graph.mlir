// RUN: %round-trip

builtin.module attributes {fusewright.version = 2 : i64, fusewright.weights = #graph.weights<"absent.weights">, fusewright.target = #graph.target<"x86-64-v3" vector 32 registers 16 l1 32768 l2 524288 [avx2, fma]>} {
  // A named weight needs no file until something reads it.
  func.func @values(%shape: !graph.tensor<i64[2]>, %x: !graph.tensor<f32[n]>) {
    %floats = graph.constant values [0.1, -0.0, inf, nan] : f32[2, 2]
    %large = graph.constant values [18446744073709551615] : u64[]
    %named = graph.constant weight "layer.0/w" : f16[64, 64]
    %sizes = graph.sizes [n, n * 2 + 1, div(n, 3)] shape [3] dtype i64 : i64[3]
    %count = graph.iota max(n - 1, 0) : i64[max(n - 1, 0)]
    graph.bind %shape to [rows, columns]
    graph.check [1 <= rows, columns <= n] "say \22why\22"
    graph.remark "conv_bn_fuse" outcome declined reason "shared" from [3 Conv "a b", 4 Relu ""]
    func.return
  }
  func.func @elementwise(%x: !graph.tensor<f32[n, 4]>, %row: !graph.tensor<f32[4]>) {
    %sum = graph.add %x, %row : f32[n, 4] from [0 Add "/block/Add"]
    %low = graph.less %sum, %x : bool[n, 4]
    %picked = graph.select %low, %x, %row : f32[n, 4]
    %curve = graph.erf %picked : f32[n, 4]
    %bytes = graph.cast %curve to u8 : u8[n, 4]
    %normal = graph.batch_norm %x, %row, %row, %row, %row : f32[n, 4]
    func.return
  }
  func.func @movement(%x: !graph.tensor<f32[n, 6]>, %ids: !graph.tensor<i32[n, 2]>, %zero: !graph.tensor<f32[]>) {
    %split = graph.reshape %x [n, 2, 3] : f32[n, 2, 3]
    %turned = graph.transpose %split [2, 0, 1] : f32[3, n, 2]
    %back = graph.slice %x starts [0, 5] sizes [n, 3] steps [1, -2] : f32[n, 3]
    %many = graph.broadcast %x [4, n, 6] : f32[4, n, 6]
    %padded = graph.pad %x, %zero before [1, -1] after [2, 0] : f32[n + 3, 5]
    %joined = graph.concat %x, %x axis 0 : f32[n * 2, 6]
    %slices = graph.gather %x, %ids axis 1 : f32[n, n, 2]
    %elements = graph.gather_elements %x, %ids axis 1 : f32[n, 2]
    func.return
  }
  func.func @lists(%x: !graph.tensor<f32[n, 4]>, %value: !graph.tensor<f32[]>) {
    %last = graph.constant values [-1] : i64[1]
    %pair = graph.constant values [1, 4] : i64[2]
    %flat = graph.reshape %x, %last : f32[n * 4]
    %deep = graph.reshape %x, %last holds new_axes : f32[n, 4, 1]
    %wide = graph.broadcast %deep, %pair : f32[n, 4, 4]
    %padded = graph.pad %x, %value, %pair, %last : f32[n, 9]
    %none = graph.slice %x, %last, %last, %last : f32[n, 0]
    %sums = graph.reduce %x, %last add : f32[n, 1]
    func.return
  }
  func.func @reductions(%x: !graph.tensor<f32[n, 4, 8]>, %w: !graph.tensor<f32[4, 2, 3]>, %bias: !graph.tensor<f32[4]>, %b: !graph.tensor<f32[8, 5]>) {
    %top = graph.reduce %x max axes [0, 2] : f32[1, 4, 1]
    %product = graph.matmul %x, %b : f32[n, 4, 5]
    %pooled = graph.pool %x add window [2] strides [2] dilations [1] pads [0, 0] : f32[n, 4, 4]
    %filtered = graph.conv %x, %w, %bias groups 2 strides [2] dilations [1] pads [1, 1] : f32[n, 4, 4]
    %spread = graph.conv_transpose %x, %w groups 1 strides [2] dilations [1] pads [0, 0] : f32[n, 2, 17]
    func.return
  }
}
