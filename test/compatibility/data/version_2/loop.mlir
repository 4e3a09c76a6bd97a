builtin.module attributes {fusewright.version = 2 : i64, fusewright.weights = #graph.weights<"loop.weights">, fusewright.target = #graph.target<"x86-64-v3" vector 32 registers 16 l1 32768 l2 524288 [avx2, fma, f16c, bmi2]>} {
  func.func @main(%0: memref<?xf32>, %1: memref<?xi64>, %2: memref<?xi8>, %3: memref<?xf32>, %4: memref<?xf32>, %5: memref<?xi32>) -> memref<?xi64> attributes {inputs = #graph.ports<["image" f32[batch, 3, 6, 6], "ids" i64[batch, 3], "levels" u8[batch, 8]]>, outputs = #graph.ports<["t11_0" f32[batch, 41], "t14_0" f32[batch, 2], "t16_0" i64[2, size_1_], "t17_0" i32[batch, 8]]>} {
    loop.let [div(batch * 3 + 63, 64) * 64] be o0
    loop.let [div(batch * 8 + 63, 64) * 64] be o1
    loop.let [max(div(batch * 16 + 63, 64) * 64, div(batch * 8 + 63, 64) * 64 + o1)] be o2
    loop.let [max(batch * 256, div(batch * 16 + 63, 64) * 64, div(batch * 8 + 63, 64) * 64 + o2)] be o3
    loop.let [max(batch * 256, div(batch * 16 + 63, 64) * 64, div(batch * 96 + 63, 64) * 64 + o3)] be o4
    loop.let [max(batch * 256, div(batch * 96 + 63, 64) * 64 + o3, div(batch * 96 + 63, 64) * 64 + o4)] be o5
    loop.let [max(batch * 256, div(batch * 36 + 63, 64) * 64 + o5, div(batch * 96 + 63, 64) * 64 + o3, div(batch * 96 + 63, 64) * 64 + o4)] be o6
    loop.let [batch * 1152] be o7
    %6 = loop.alloc max(batch * 1152, batch * 768 + o7, div(batch * 12 + 63, 64) * 64 + o6, div(batch * 16 + 63, 64) * 64, div(batch * 3 + 63, 64) * 64, div(batch * 36 + 63, 64) * 64 + o5, div(batch * 8 + 63, 64) * 64 + o1, div(batch * 8 + 63, 64) * 64 + o2, div(batch * 96 + 63, 64) * 64 + o3, div(batch * 96 + 63, 64) * 64 + o4, o0 + 64) : memref<?xi8> from [0 Conv "conv0"]
    %7 = loop.view %6 offset 0 : memref<?xf32>
    %8 = loop.view %6 offset o7 : memref<?xf32>
    %9 = loop.constant size 216 weight "c0.packed" : memref<?xf32>
    loop.kernel {
      loop.let [div(batch * 3 + 127, 128)] be e0
      loop.for threads [t0 < e0] {
        loop.for parallel [k0 < min(batch * 3 - t0 * 128, 128)] {
          %10 = arith.constant 0.000000e+00 : f32
          %11 = vector.broadcast %10 : f32 to vector<8xf32>
          loop.store %11, %8[t0 * 8192 + k0 * 64 + lane]
          loop.for parallel [i2 < 6] {
            %12 = arith.constant 0.000000e+00 : f32
            loop.store %12, %8[t0 * 8192 + k0 * 64 + i2 * 8 + 8]
            %13 = loop.load %0[t0 * 4608 + k0 * 36 + i2 * 6 + lane] if [lane <= 5] : vector<8xf32>
            loop.store %13, %8[t0 * 8192 + k0 * 64 + i2 * 8 + lane + 9] if [lane <= 5]
            %14 = arith.constant 0.000000e+00 : f32
            loop.store %14, %8[t0 * 8192 + k0 * 64 + i2 * 8 + 15]
          }
          %15 = arith.constant 0.000000e+00 : f32
          %16 = vector.broadcast %15 : f32 to vector<8xf32>
          loop.store %16, %8[t0 * 8192 + k0 * 64 + lane + 56]
        }
      }
      loop.let [div(batch * 36 + 7, 8)] be e1
      loop.for threads [t0 < e1] {
        %17 = loop.alloc 64 : memref<?xf32>
        loop.for parallel [s0 < div(min(batch * 36 - t0 * 8, 8) + 7, 8)] {
          loop.if [s0 * 8 + 8 <= min(batch * 36 - t0 * 8, 8)] {
            loop.contract %8, %9, %17 rows 8 columns 8 over [k0 < 3, k1 < 3, k2 < 3] lhs div(s0 * 8 + t0 * 8 + row, 36) * 144 + k0 * 64 + k1 * 8 + s0 * 8 + t0 * 8 + div(s0 * 8 + t0 * 8 + row, 6) * 2 + k2 + row rhs k0 * 72 + k1 * 24 + k2 * 8 + column at s0 * 64 + row * 8 + column prefetch min(t0, 7) * 27 + k0 * 9 + k1 * 3 + k2 + 216
          }
          loop.if [s0 * 8 + 1 <= min(batch * 36 - t0 * 8, 8), min(batch * 36 - t0 * 8, 8) <= s0 * 8 + 1] {
            loop.contract %8, %9, %17 rows 1 columns 8 over [k0 < 3, k1 < 3, k2 < 3] lhs div(s0 * 2 + t0 * 2, 9) * 144 + k0 * 64 + k1 * 8 + s0 * 8 + t0 * 8 + div(s0 * 4 + t0 * 4, 3) * 2 + k2 rhs k0 * 72 + k1 * 24 + k2 * 8 + column at s0 * 64 + column prefetch min(t0, 7) * 27 + k0 * 9 + k1 * 3 + k2 + 216
          }
          loop.if [s0 * 8 + 2 <= min(batch * 36 - t0 * 8, 8), min(batch * 36 - t0 * 8, 8) <= s0 * 8 + 2] {
            loop.contract %8, %9, %17 rows 2 columns 8 over [k0 < 3, k1 < 3, k2 < 3] lhs div(s0 * 2 + t0 * 2, 9) * 144 + k0 * 64 + k1 * 8 + s0 * 8 + t0 * 8 + div(s0 * 4 + t0 * 4, 3) * 2 + k2 + row rhs k0 * 72 + k1 * 24 + k2 * 8 + column at s0 * 64 + row * 8 + column prefetch min(t0, 7) * 27 + k0 * 9 + k1 * 3 + k2 + 216
          }
          loop.if [s0 * 8 + 3 <= min(batch * 36 - t0 * 8, 8), min(batch * 36 - t0 * 8, 8) <= s0 * 8 + 7] {
            loop.contract %8, %9, %17 rows 7 columns 8 over [k0 < 3, k1 < 3, k2 < 3] lhs div(s0 * 8 + t0 * 8 + min(min(batch * 36 - t0 * 8, 8) - s0 * 8 - 1, row), 36) * 144 + k0 * 64 + k1 * 8 + s0 * 8 + t0 * 8 + div(s0 * 8 + t0 * 8 + min(min(batch * 36 - t0 * 8, 8) - s0 * 8 - 1, row), 6) * 2 + k2 + min(min(batch * 36 - t0 * 8, 8) - s0 * 8 - 1, row) rhs k0 * 72 + k1 * 24 + k2 * 8 + column at s0 * 64 + row * 8 + column prefetch min(t0, 7) * 27 + k0 * 9 + k1 * 3 + k2 + 216
          }
        }
        loop.for parallel [m0 < min(batch * 36 - t0 * 8, 8)] {
          %18 = loop.load %17[m0 * 8 + lane] : vector<8xf32>
          loop.store %18, %7[t0 * 64 + m0 * 8 + lane]
        }
      }
    } from [0 Conv "conv0"]
    loop.kernel {
      loop.let [div(batch + 24, 25)] be e0
      loop.for threads [t0 < e0] {
        %19 = loop.alloc 800 : memref<?xf32>
        loop.for parallel [i0 < min(batch - t0 * 25, 25)] {
          loop.for parallel [i2 < 2] {
            loop.for parallel [i3 < 2] {
              %20 = loop.reduce arith.maximumf [k0 < 3, k1 < 3] {
                %21 = loop.load %7[t0 * 7200 + i0 * 288 + i2 * 144 + k0 * 48 + i3 * 24 + k1 * 8 + lane] : vector<8xf32>
                %22 = arith.constant 0.000000e+00 : f32
                %23 = vector.broadcast %22 : f32 to vector<8xf32>
                %24 = arith.maximumf %21, %23 : vector<8xf32>
                scalar.yield %24
              } : vector<8xf32>
              loop.store %20, %19[i0 * 32 + i2 * 16 + i3 * 8 + lane]
            }
          }
        }
        loop.for parallel [i0 < min(batch - t0 * 25, 25)] {
          %25 = loop.load %19[i0 * 32 + lane] : vector<8xf32>
          %26 = loop.load %19[i0 * 32 + lane + 8] : vector<8xf32>
          %27 = loop.load %19[i0 * 32 + lane + 16] : vector<8xf32>
          %28 = loop.load %19[i0 * 32 + lane + 24] : vector<8xf32>
          %29 = loop.load %19[i0 * 32 + lane + 32] if [1 <= 0] : vector<8xf32>
          %30 = loop.load %19[i0 * 32 + lane + 40] if [1 <= 0] : vector<8xf32>
          %31 = loop.load %19[i0 * 32 + lane + 48] if [1 <= 0] : vector<8xf32>
          %32 = loop.load %19[i0 * 32 + lane + 56] if [1 <= 0] : vector<8xf32>
          %33 = vector.shuffle %25, %26 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>, vector<8xf32>
          %34 = vector.shuffle %25, %26 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>, vector<8xf32>
          %35 = vector.shuffle %27, %28 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>, vector<8xf32>
          %36 = vector.shuffle %27, %28 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>, vector<8xf32>
          %37 = vector.shuffle %29, %30 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>, vector<8xf32>
          %38 = vector.shuffle %29, %30 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>, vector<8xf32>
          %39 = vector.shuffle %31, %32 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>, vector<8xf32>
          %40 = vector.shuffle %31, %32 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>, vector<8xf32>
          %41 = vector.shuffle %33, %35 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>, vector<8xf32>
          %42 = vector.shuffle %33, %35 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>, vector<8xf32>
          %43 = vector.shuffle %34, %36 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>, vector<8xf32>
          %44 = vector.shuffle %34, %36 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>, vector<8xf32>
          %45 = vector.shuffle %37, %39 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>, vector<8xf32>
          %46 = vector.shuffle %37, %39 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>, vector<8xf32>
          %47 = vector.shuffle %38, %40 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>, vector<8xf32>
          %48 = vector.shuffle %38, %40 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>, vector<8xf32>
          %49 = vector.shuffle %41, %45 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>, vector<8xf32>
          %50 = vector.shuffle %41, %45 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>, vector<8xf32>
          %51 = vector.shuffle %43, %47 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>, vector<8xf32>
          %52 = vector.shuffle %43, %47 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>, vector<8xf32>
          %53 = vector.shuffle %42, %46 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>, vector<8xf32>
          %54 = vector.shuffle %42, %46 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>, vector<8xf32>
          %55 = vector.shuffle %44, %48 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>, vector<8xf32>
          %56 = vector.shuffle %44, %48 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>, vector<8xf32>
          %57 = math.tanh %49 : vector<8xf32>
          %58 = math.tanh %51 : vector<8xf32>
          %59 = math.tanh %53 : vector<8xf32>
          %60 = math.tanh %55 : vector<8xf32>
          %61 = math.tanh %50 : vector<8xf32>
          %62 = math.tanh %52 : vector<8xf32>
          %63 = math.tanh %54 : vector<8xf32>
          %64 = math.tanh %56 : vector<8xf32>
          loop.store %57, %3[t0 * 1025 + i0 * 41 + lane] if [lane <= 3]
          loop.store %58, %3[t0 * 1025 + i0 * 41 + lane + 4] if [lane <= 3]
          loop.store %59, %3[t0 * 1025 + i0 * 41 + lane + 8] if [lane <= 3]
          loop.store %60, %3[t0 * 1025 + i0 * 41 + lane + 12] if [lane <= 3]
          loop.store %61, %3[t0 * 1025 + i0 * 41 + lane + 16] if [lane <= 3]
          loop.store %62, %3[t0 * 1025 + i0 * 41 + lane + 20] if [lane <= 3]
          loop.store %63, %3[t0 * 1025 + i0 * 41 + lane + 24] if [lane <= 3]
          loop.store %64, %3[t0 * 1025 + i0 * 41 + lane + 28] if [lane <= 3]
        }
      }
    } from [1 Relu "relu1", 2 MaxPool "maxpool2", 3 Flatten "flatten3", 8 Tanh "tanh8"]
    %65 = loop.view %6 offset o3 : memref<?xf32>
    %66 = loop.view %6 offset o4 : memref<?xf32>
    %67 = loop.constant size 40 weight "c1" : memref<?xf32>
    loop.kernel {
      loop.let [div(batch + 169, 170)] be e0
      loop.for threads [t0 < e0] {
        loop.for parallel [i0 < min(batch - t0 * 170, 170)] {
          loop.for parallel [i1 < 3] {
            %68 = loop.load %1[t0 * 510 + i0 * 3 + i1] : i64
            %69 = arith.constant 0 : i64
            %70 = scalar.compare %68, %69 lt : i1
            %71 = arith.constant 5 : i64
            %72 = arith.addi %68, %71 : i64
            %73 = scalar.select %70, %72, %68 : i64
            %74 = scalar.compare %73, %71 ult : i1
            %75 = scalar.checked %74, %73, %69 "Gather node 'gather4': an index is outside an axis of size 5" : i64
            %76 = loop.load %67[%75 * 8 + lane] : vector<8xf32>
            loop.store %76, %65[t0 * 4080 + i0 * 24 + i1 * 8 + lane]
          }
        }
        loop.for parallel [i0 < min(batch - t0 * 170, 170)] {
          loop.for parallel [i3 < 3] {
            %77 = loop.load %65[t0 * 4080 + i0 * 24 + i3 * 8 + lane] : vector<8xf32>
            loop.store %77, %66[t0 * 4080 + i0 * 24 + i3 * 8 + lane]
          }
        }
      }
    } from [4 Gather "gather4", 12 Flatten "flatten12", 13 TopK "topk13"]
    %78 = loop.view %6 offset o5 : memref<?xf32>
    %79 = loop.view %6 offset o6 : memref<?xf32>
    %80 = loop.view %6 offset 0 : memref<?xf32>
    loop.kernel {
      loop.let [div(batch + 127, 128)] be e0
      loop.for threads [t0 < e0] {
        loop.for parallel [i0 < min(batch - t0 * 128, 128)] {
          %81 = loop.load %65[t0 * 3072 + i0 * 24 + lane] : vector<8xf32>
          %82 = loop.load %65[t0 * 3072 + i0 * 24 + lane + 8] : vector<8xf32>
          %83 = loop.load %65[t0 * 3072 + i0 * 24 + lane + 16] : vector<8xf32>
          %84 = loop.load %65[t0 * 3072 + i0 * 24 + lane + 24] if [1 <= 0] : vector<8xf32>
          %85 = loop.load %65[t0 * 3072 + i0 * 24 + lane + 32] if [1 <= 0] : vector<8xf32>
          %86 = loop.load %65[t0 * 3072 + i0 * 24 + lane + 40] if [1 <= 0] : vector<8xf32>
          %87 = loop.load %65[t0 * 3072 + i0 * 24 + lane + 48] if [1 <= 0] : vector<8xf32>
          %88 = loop.load %65[t0 * 3072 + i0 * 24 + lane + 56] if [1 <= 0] : vector<8xf32>
          %89 = vector.shuffle %81, %82 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>, vector<8xf32>
          %90 = vector.shuffle %81, %82 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>, vector<8xf32>
          %91 = vector.shuffle %83, %84 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>, vector<8xf32>
          %92 = vector.shuffle %83, %84 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>, vector<8xf32>
          %93 = vector.shuffle %85, %86 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>, vector<8xf32>
          %94 = vector.shuffle %85, %86 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>, vector<8xf32>
          %95 = vector.shuffle %87, %88 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>, vector<8xf32>
          %96 = vector.shuffle %87, %88 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>, vector<8xf32>
          %97 = vector.shuffle %89, %91 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>, vector<8xf32>
          %98 = vector.shuffle %89, %91 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>, vector<8xf32>
          %99 = vector.shuffle %90, %92 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>, vector<8xf32>
          %100 = vector.shuffle %90, %92 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>, vector<8xf32>
          %101 = vector.shuffle %93, %95 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>, vector<8xf32>
          %102 = vector.shuffle %93, %95 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>, vector<8xf32>
          %103 = vector.shuffle %94, %96 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>, vector<8xf32>
          %104 = vector.shuffle %94, %96 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>, vector<8xf32>
          %105 = vector.shuffle %97, %101 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>, vector<8xf32>
          %106 = vector.shuffle %97, %101 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>, vector<8xf32>
          %107 = vector.shuffle %99, %103 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>, vector<8xf32>
          %108 = vector.shuffle %99, %103 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>, vector<8xf32>
          %109 = vector.shuffle %98, %102 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>, vector<8xf32>
          %110 = vector.shuffle %98, %102 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>, vector<8xf32>
          %111 = vector.shuffle %100, %104 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>, vector<8xf32>
          %112 = vector.shuffle %100, %104 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>, vector<8xf32>
          loop.store %105, %80[t0 * 8192 + i0 * 64 + lane] if [lane <= 2]
          loop.store %107, %80[t0 * 8192 + i0 * 64 + lane + 8] if [lane <= 2]
          loop.store %109, %80[t0 * 8192 + i0 * 64 + lane + 16] if [lane <= 2]
          loop.store %111, %80[t0 * 8192 + i0 * 64 + lane + 24] if [lane <= 2]
          loop.store %106, %80[t0 * 8192 + i0 * 64 + lane + 32] if [lane <= 2]
          loop.store %108, %80[t0 * 8192 + i0 * 64 + lane + 40] if [lane <= 2]
          loop.store %110, %80[t0 * 8192 + i0 * 64 + lane + 48] if [lane <= 2]
          loop.store %112, %80[t0 * 8192 + i0 * 64 + lane + 56] if [lane <= 2]
          %113 = arith.constant 0.000000e+00 : f32
          %114 = vector.broadcast %113 : f32 to vector<8xf32>
          loop.store %114, %80[t0 * 8192 + i0 * 64 + lane + 3] if [lane <= 4]
          loop.store %114, %80[t0 * 8192 + i0 * 64 + lane + 11] if [lane <= 4]
          loop.store %114, %80[t0 * 8192 + i0 * 64 + lane + 19] if [lane <= 4]
          loop.store %114, %80[t0 * 8192 + i0 * 64 + lane + 27] if [lane <= 4]
          loop.store %114, %80[t0 * 8192 + i0 * 64 + lane + 35] if [lane <= 4]
          loop.store %114, %80[t0 * 8192 + i0 * 64 + lane + 43] if [lane <= 4]
          loop.store %114, %80[t0 * 8192 + i0 * 64 + lane + 51] if [lane <= 4]
          loop.store %114, %80[t0 * 8192 + i0 * 64 + lane + 59] if [lane <= 4]
        }
      }
      loop.for threads [t0 < batch] {
        %115 = loop.alloc 24 : memref<?xf32>
        %116 = loop.alloc 3 : memref<?xf32>
        loop.contract %65, %80, %115 rows 3 columns 8 over [k0 < 8] lhs t0 * 24 + row * 8 + k0 rhs t0 * 64 + k0 * 8 + column at row * 8 + column
        loop.for parallel [i1 < 3] {
          %117 = loop.reduce arith.maximumf [k2 < 3] {
            %118 = loop.load %115[i1 * 8 + k2] : f32
            scalar.yield %118
          } : f32
          loop.store %117, %116[i1]
        }
        loop.for parallel [i1 < 3] {
          %119 = loop.load %115[i1 * 8 + lane] if [lane <= 2] : vector<8xf32>
          %120 = loop.load %116[i1] : f32
          %121 = vector.broadcast %120 : f32 to vector<8xf32>
          %122 = arith.subf %119, %121 : vector<8xf32>
          %123 = math.exp %122 : vector<8xf32>
          loop.store %123, %78[t0 * 9 + i1 * 3 + lane] if [lane <= 2]
        }
        loop.for parallel [i1 < 3] {
          %124 = loop.reduce arith.addf [k2 < 3] {
            %125 = loop.load %78[t0 * 9 + i1 * 3 + k2] : f32
            scalar.yield %125
          } : f32
          loop.store %124, %79[t0 * 3 + i1]
        }
      }
    } from [5 Transpose "transpose5", 6 MatMul "matmul6", 7 Softmax "softmax7"]
    loop.kernel {
      loop.let [div(batch + 340, 341)] be e0
      loop.for threads [t0 < e0] {
        loop.for parallel [i0 < min(batch - t0 * 341, 341)] {
          loop.for parallel [i1 < 3] {
            %126 = arith.constant 1.000000e+00 : f32
            %127 = loop.load %78[t0 * 3069 + i0 * 9 + i1 * 3 + lane] if [lane <= 2] : vector<8xf32>
            %128 = loop.load %79[t0 * 1023 + i0 * 3 + i1] : f32
            %129 = vector.broadcast %128 : f32 to vector<8xf32>
            %130 = arith.divf %127, %129 : vector<8xf32>
            %131 = arith.negf %130 : vector<8xf32>
            %132 = math.exp %131 : vector<8xf32>
            %133 = vector.broadcast %126 : f32 to vector<8xf32>
            %134 = arith.addf %133, %132 : vector<8xf32>
            %135 = vector.broadcast %126 : f32 to vector<8xf32>
            %136 = arith.divf %135, %134 : vector<8xf32>
            loop.store %136, %3[t0 * 13981 + i0 * 41 + i1 * 3 + lane + 32] if [lane <= 2]
          }
        }
      }
    } from [7 Softmax "softmax7", 9 Flatten "flatten9", 10 Sigmoid "sigmoid10"]
    %137 = loop.view %6 offset 0 : memref<?xi64>
    loop.kernel {
      loop.for threads [t0 < batch] {
        %138 = loop.alloc 48 : memref<?xi64>
        loop.for parallel [i0 < 3] {
          %139 = scalar.position [i0 * 8 + lane] : vector<8xi64>
          loop.store %139, %138[i0 * 8 + lane]
        }
        loop.for serial [i0 < 5] {
          %140 = arith.constant 1 : i64
          %141 = scalar.position [i0] : i64
          %142 = arith.shli %140, %141 : i64
          loop.let [%142] be w0
          loop.for parallel [i1 < div(23, w0 * 2) + 1] {
            loop.let [min(max(-i1 * w0 * 2 + 24, 0), w0, 2)] be w1
            loop.let [min(max(-i1 * w0 * 2 - w0 + 24, 0), w0, 2)] be w2
            %143 = loop.alloc 1 : memref<?xi64>
            %144 = arith.constant 0 : i64
            loop.store %144, %143[0]
            loop.for serial [i2 < min(w1 + w2, 2)] {
              %145 = loop.load %143[0] : i64
              loop.let [%145] be r1
              %146 = loop.load %138[mod(i0, 2) * 24 + i1 * w0 * 2 + r1] if [r1 + 1 <= w1] : i64
              loop.let [%146] be r2
              %147 = loop.load %138[mod(i0, 2) * 24 + i1 * w0 * 2 + i2 + w0 - r1] if [i2 + 1 <= r1 + w2] : i64
              loop.let [%147] be r3
              %148 = scalar.holds if [r1 + 1 <= w1] : i1
              %149 = arith.constant true
              %150 = arith.xori %148, %149 : i1
              %151 = scalar.holds if [i2 + 1 <= r1 + w2] : i1
              %152 = loop.load %66[t0 * 24 + r3] : f32
              %153 = loop.load %66[t0 * 24 + r2] : f32
              %154 = scalar.compare %152, %153 le : i1
              %155 = arith.xori %154, %149 : i1
              %156 = scalar.compare %153, %153 eq : i1
              %157 = arith.andi %155, %156 : i1
              %158 = arith.andi %151, %157 : i1
              %159 = arith.ori %150, %158 : i1
              %160 = scalar.position [r3] : i64
              %161 = scalar.position [r2] : i64
              %162 = scalar.select %159, %160, %161 : i64
              loop.store %162, %138[mod(i0 + 1, 2) * 24 + i1 * w0 * 2 + i2]
              %163 = arith.xori %159, %149 : i1
              %164 = scalar.cast %163 bool to i64 : i64
              %165 = arith.addi %145, %164 : i64
              loop.store %165, %143[0]
            }
          }
        }
        %166 = loop.load %138[lane + 24] if [lane <= 1] : vector<8xi64>
        loop.store %166, %137[t0 * 2 + lane] if [lane <= 1]
      }
    } from [13 TopK "topk13"]
    %167 = loop.view %6 offset o2 : memref<?xf32>
    loop.kernel {
      loop.let [div(batch + 1023, 1024)] be e0
      loop.for threads [t0 < e0] {
        loop.for parallel [i0 < min(batch - t0 * 1024, 1024)] {
          %168 = loop.load %137[t0 * 2048 + i0 * 2 + lane] if [lane <= 1] : vector<8xi64>
          %169 = arith.constant 0 : i64
          %170 = vector.broadcast %169 : i64 to vector<8xi64>
          %171 = scalar.compare %168, %170 lt : vector<8xi1>
          %172 = arith.constant 24 : i64
          %173 = vector.broadcast %172 : i64 to vector<8xi64>
          %174 = arith.addi %168, %173 : vector<8xi64>
          %175 = scalar.select %171, %174, %168 : vector<8xi64>
          %176 = vector.broadcast %172 : i64 to vector<8xi64>
          %177 = scalar.compare %175, %176 ult : vector<8xi1>
          %178 = vector.broadcast %169 : i64 to vector<8xi64>
          %179 = scalar.checked %177, %175, %178 if [lane <= 1] "TopK node 'topk13': an index is outside an axis of size 24" : vector<8xi64>
          %180 = loop.load %65[t0 * 24576 + i0 * 24 + %179] if [lane <= 1] : vector<8xf32>
          loop.store %180, %167[t0 * 2048 + i0 * 2 + lane] if [lane <= 1]
        }
      }
    } from [12 Flatten "flatten12", 13 TopK "topk13"]
    %181 = loop.view %6 offset 0 : memref<?xf32>
    %182 = loop.view %6 offset o1 : memref<?xf32>
    loop.for serial [step_0_ < 3] {
      %183 = loop.choose %181, %182 [mod(max(step_0_ - 1, 0), 2) <= 0] : memref<?xf32>
      %184 = loop.choose %167, %183 [step_0_ <= 0] : memref<?xf32>
      %185 = loop.choose %181, %182 [mod(step_0_, 2) <= 0] : memref<?xf32>
      loop.kernel {
        loop.let [div(batch * 2 + 8191, 8192)] be e0
        loop.for threads [t0 < e0] {
          loop.for parallel [i1 < div(min(batch * 2 - t0 * 8192, 8192), 8)] {
            %186 = loop.load %184[t0 * 8192 + i1 * 8 + lane] : vector<8xf32>
            %187 = arith.addf %186, %186 : vector<8xf32>
            loop.store %187, %185[t0 * 8192 + i1 * 8 + lane]
          }
          loop.for parallel [i1 < min(mod(max(min(batch * 2 - t0 * 8192, 8192), 0), 8), 1)] {
            %188 = loop.load %184[t0 * 8192 + div(min(batch * 2 - t0 * 8192, 8192), 8) * 8 + lane] if [div(min(batch * 2 - t0 * 8192, 8192), 8) * 8 + lane + 1 <= min(batch * 2 - t0 * 8192, 8192)] : vector<8xf32>
            %189 = arith.addf %188, %188 : vector<8xf32>
            loop.store %189, %185[t0 * 8192 + div(min(batch * 2 - t0 * 8192, 8192), 8) * 8 + lane] if [div(min(batch * 2 - t0 * 8192, 8192), 8) * 8 + lane + 1 <= min(batch * 2 - t0 * 8192, 8192)]
          }
        }
      } from [18 Add "double"]
    }
    loop.kernel {
      loop.let [div(batch * 2 + 8191, 8192)] be e0
      loop.for threads [t0 < e0] {
        loop.for parallel [i0 < div(min(batch * 2 - t0 * 8192, 8192), 8)] {
          %190 = loop.load %181[t0 * 8192 + i0 * 8 + lane] : vector<8xf32>
          loop.store %190, %4[t0 * 8192 + i0 * 8 + lane]
        }
        loop.for parallel [i0 < min(mod(max(min(batch * 2 - t0 * 8192, 8192), 0), 8), 1)] {
          %191 = loop.load %181[t0 * 8192 + div(min(batch * 2 - t0 * 8192, 8192), 8) * 8 + lane] if [div(min(batch * 2 - t0 * 8192, 8192), 8) * 8 + lane + 1 <= min(batch * 2 - t0 * 8192, 8192)] : vector<8xf32>
          loop.store %191, %4[t0 * 8192 + div(min(batch * 2 - t0 * 8192, 8192), 8) * 8 + lane] if [div(min(batch * 2 - t0 * 8192, 8192), 8) * 8 + lane + 1 <= min(batch * 2 - t0 * 8192, 8192)]
        }
      }
    } from [14 Loop "loop14"]
    %192 = loop.view %6 offset 0 : memref<?xi1>
    %193 = loop.view %6 offset o0 : memref<?xi64>
    loop.kernel {
      loop.for threads [] {
        %194 = loop.alloc batch * 3 : memref<?xi1>
        %195 = loop.alloc 1 : memref<?xi64>
        loop.for parallel [i1 < div(batch * 3, 8)] {
          %196 = arith.constant 1 : i64
          %197 = loop.load %1[i1 * 8 + lane] : vector<8xi64>
          %198 = vector.broadcast %196 : i64 to vector<8xi64>
          %199 = scalar.compare %198, %197 lt : vector<8xi1>
          loop.store %199, %194[i1 * 8 + lane]
        }
        loop.for parallel [i1 < min(mod(batch * 3, 8), 1)] {
          %200 = arith.constant 1 : i64
          %201 = loop.load %1[div(batch * 3, 8) * 8 + lane] if [div(batch * 3, 8) * 8 + lane + 1 <= batch * 3] : vector<8xi64>
          %202 = vector.broadcast %200 : i64 to vector<8xi64>
          %203 = scalar.compare %202, %201 lt : vector<8xi1>
          loop.store %203, %194[div(batch * 3, 8) * 8 + lane] if [div(batch * 3, 8) * 8 + lane + 1 <= batch * 3]
        }
        loop.for parallel [i2 < div(batch * 3, 8)] {
          %204 = loop.load %194[i2 * 8 + lane] : vector<8xi1>
          loop.store %204, %192[i2 * 8 + lane]
        }
        loop.for parallel [i2 < min(mod(batch * 3, 8), 1)] {
          %205 = loop.load %194[div(batch * 3, 8) * 8 + lane] if [div(batch * 3, 8) * 8 + lane + 1 <= batch * 3] : vector<8xi1>
          loop.store %205, %192[div(batch * 3, 8) * 8 + lane] if [div(batch * 3, 8) * 8 + lane + 1 <= batch * 3]
        }
        %206, %207, %208, %209 = loop.reduce arith.addi [k1 < div(batch * 3, 32)] {
          %210 = loop.load %194[k1 * 32 + lane] : vector<8xi1>
          %211 = loop.load %194[k1 * 32 + lane + 8] : vector<8xi1>
          %212 = loop.load %194[k1 * 32 + lane + 16] : vector<8xi1>
          %213 = loop.load %194[k1 * 32 + lane + 24] : vector<8xi1>
          %214 = scalar.cast %210 bool to i64 : vector<8xi64>
          %215 = scalar.cast %211 bool to i64 : vector<8xi64>
          %216 = scalar.cast %212 bool to i64 : vector<8xi64>
          %217 = scalar.cast %213 bool to i64 : vector<8xi64>
          scalar.yield %214, %215, %216, %217
        } : vector<8xi64>, vector<8xi64>, vector<8xi64>, vector<8xi64>
        %218 = loop.reduce arith.addi [k1 < mod(div(batch * 3, 8), 4)] {
          %219 = loop.load %194[div(batch * 3, 32) * 32 + k1 * 8 + lane] : vector<8xi1>
          %220 = scalar.cast %219 bool to i64 : vector<8xi64>
          scalar.yield %220
        } : vector<8xi64>
        %221 = arith.addi %206, %207 : vector<8xi64>
        %222 = arith.addi %208, %209 : vector<8xi64>
        %223 = arith.addi %218, %221 : vector<8xi64>
        %224 = arith.addi %222, %223 : vector<8xi64>
        %225 = loop.reduce arith.addi [k1 < min(mod(batch * 3, 8), 1)] {
          %226 = loop.load %194[div(batch * 3, 8) * 8 + lane] if [div(batch * 3, 8) * 8 + lane + 1 <= batch * 3] : vector<8xi1>
          %227 = scalar.cast %226 bool to i64 : vector<8xi64>
          %228 = scalar.holds if [div(batch * 3, 8) * 8 + lane + 1 <= batch * 3] : vector<8xi1>
          %229 = arith.constant 0 : i64
          %230 = vector.broadcast %229 : i64 to vector<8xi64>
          %231 = scalar.select %228, %227, %230 : vector<8xi64>
          scalar.yield %231
        } : vector<8xi64>
        %232 = arith.addi %224, %225 : vector<8xi64>
        %233 = vector.reduction <add>, %232 : vector<8xi64> into i64
        loop.store %233, %195[0]
        %234 = loop.load %195[0] : i64
        %235 = arith.constant 1099511627776 : i64
        %236 = arith.minsi %234, %235 : i64
        loop.store %236, %193[0]
      }
    } from [15 Greater "greater15", 16 NonZero "nonzero16"]
    %237 = loop.load %193[0] : i64
    loop.let [%237] be size_1_
    %238 = loop.alloc size_1_ : memref<?xi64>
    loop.kernel {
      loop.for threads [] {
        loop.for parallel [i0 < div(size_1_, 8)] {
          %239 = arith.constant 0 : i64
          %240 = vector.broadcast %239 : i64 to vector<8xi64>
          loop.store %240, %238[i0 * 8 + lane]
        }
        loop.for parallel [i0 < min(mod(size_1_, 8), 1)] {
          %241 = arith.constant 0 : i64
          %242 = vector.broadcast %241 : i64 to vector<8xi64>
          loop.store %242, %238[div(size_1_, 8) * 8 + lane] if [div(size_1_, 8) * 8 + lane + 1 <= size_1_]
        }
        %243 = loop.alloc 1 : memref<?xi64>
        %244 = arith.constant 0 : i64
        loop.store %244, %243[0]
        loop.for serial [i0 < batch * 3] {
          %245 = scalar.position [i0] : i64
          %246 = loop.load %243[0] : i64
          %247 = loop.load %192[i0] : i1
          %248 = scalar.cast %247 bool to i64 : i64
          loop.store %245, %238[%246] if [1 <= %248, %246 + 1 <= size_1_]
          %249 = arith.addi %246, %248 : i64
          loop.store %249, %243[0]
        }
      }
    } from [16 NonZero "nonzero16"]
    %250 = loop.alloc size_1_ * 2 : memref<?xi64>
    loop.kernel {
      loop.let [div(size_1_ + 8191, 8192)] be e0
      loop.let [max(batch, 1)] be e1
      loop.for threads [t0 < 2, t1 < e0] {
        loop.if [t0 <= 0] {
          loop.for parallel [i1 < div(min(size_1_ - t1 * 8192, 8192), 8)] {
            %251 = loop.load %238[t1 * 8192 + i1 * 8 + lane] : vector<8xi64>
            %252 = arith.constant 3 : i64
            %253 = vector.broadcast %252 : i64 to vector<8xi64>
            %254 = arith.divsi %251, %253 : vector<8xi64>
            %255 = scalar.position [e1] : i64
            %256 = arith.constant 0 : i64
            %257 = scalar.compare %255, %256 ne : i1
            %258 = arith.constant 1 : i64
            %259 = scalar.checked %257, %255, %258 "NonZero node 'nonzero16': integer division by zero" : i64
            %260 = vector.broadcast %259 : i64 to vector<8xi64>
            %261 = arith.remsi %254, %260 : vector<8xi64>
            loop.store %261, %250[t1 * 8192 + i1 * 8 + lane + size_1_ * t0]
          }
          loop.for parallel [i1 < min(mod(max(min(size_1_ - t1 * 8192, 8192), 0), 8), 1)] {
            %262 = loop.load %238[t1 * 8192 + div(min(size_1_ - t1 * 8192, 8192), 8) * 8 + lane] if [div(min(size_1_ - t1 * 8192, 8192), 8) * 8 + lane + 1 <= min(size_1_ - t1 * 8192, 8192)] : vector<8xi64>
            %263 = arith.constant 3 : i64
            %264 = vector.broadcast %263 : i64 to vector<8xi64>
            %265 = arith.divsi %262, %264 : vector<8xi64>
            %266 = scalar.position [e1] : i64
            %267 = arith.constant 0 : i64
            %268 = scalar.compare %266, %267 ne : i1
            %269 = arith.constant 1 : i64
            %270 = scalar.checked %268, %266, %269 "NonZero node 'nonzero16': integer division by zero" : i64
            %271 = vector.broadcast %270 : i64 to vector<8xi64>
            %272 = arith.remsi %265, %271 : vector<8xi64>
            loop.store %272, %250[t1 * 8192 + div(min(size_1_ - t1 * 8192, 8192), 8) * 8 + lane + size_1_ * t0] if [div(min(size_1_ - t1 * 8192, 8192), 8) * 8 + lane + 1 <= min(size_1_ - t1 * 8192, 8192)]
          }
        }
        loop.if [1 <= t0] {
          loop.for parallel [i1 < div(min(size_1_ - t1 * 8192, 8192), 8)] {
            %273 = loop.load %238[t1 * 8192 + i1 * 8 + lane] : vector<8xi64>
            %274 = arith.constant 3 : i64
            %275 = vector.broadcast %274 : i64 to vector<8xi64>
            %276 = arith.remsi %273, %275 : vector<8xi64>
            %277 = scalar.cast %276 i64 to i32 : vector<8xi32>
            %278 = scalar.cast %277 i32 to i64 : vector<8xi64>
            loop.store %278, %250[t1 * 8192 + i1 * 8 + lane + size_1_ * t0]
          }
          loop.for parallel [i1 < min(mod(max(min(size_1_ - t1 * 8192, 8192), 0), 8), 1)] {
            %279 = loop.load %238[t1 * 8192 + div(min(size_1_ - t1 * 8192, 8192), 8) * 8 + lane] if [div(min(size_1_ - t1 * 8192, 8192), 8) * 8 + lane + 1 <= min(size_1_ - t1 * 8192, 8192)] : vector<8xi64>
            %280 = arith.constant 3 : i64
            %281 = vector.broadcast %280 : i64 to vector<8xi64>
            %282 = arith.remsi %279, %281 : vector<8xi64>
            %283 = scalar.cast %282 i64 to i32 : vector<8xi32>
            %284 = scalar.cast %283 i32 to i64 : vector<8xi64>
            loop.store %284, %250[t1 * 8192 + div(min(size_1_ - t1 * 8192, 8192), 8) * 8 + lane + size_1_ * t0] if [div(min(size_1_ - t1 * 8192, 8192), 8) * 8 + lane + 1 <= min(size_1_ - t1 * 8192, 8192)]
          }
        }
      }
    } from [16 NonZero "nonzero16"]
    %285 = loop.constant size 64 weight "folded.packed" : memref<?xi8>
    loop.kernel {
      loop.let [div(batch + 7, 8)] be e0
      loop.for threads [t0 < e0] {
        %286 = loop.alloc 64 : memref<?xi8>
        %287 = loop.alloc 64 : memref<?xi32>
        loop.for parallel [i0 < min(batch - t0 * 8, 8)] {
          %288 = loop.load %2[t0 * 64 + i0 * 8 + lane] : vector<8xi8>
          %289 = scalar.cast %288 u8 to i32 : vector<8xi32>
          %290 = arith.constant 0 : i32
          %291 = vector.broadcast %290 : i32 to vector<8xi32>
          %292 = arith.addi %289, %291 : vector<8xi32>
          %293 = scalar.cast %292 i32 to u8 : vector<8xi8>
          loop.store %293, %286[i0 * 8 + lane]
        }
        loop.for parallel [s0 < div(min(batch - t0 * 8, 8) + 7, 8)] {
          loop.if [s0 * 8 + 8 <= min(batch - t0 * 8, 8)] {
            loop.contract %286, %285, %287 rows 8 columns 8 over [k0 < 2, g0 < 4] lhs s0 * 64 + row * 8 + k0 * 4 + g0 rhs k0 * 32 + column * 4 + g0 at s0 * 64 + row * 8 + column prefetch min(t0, 7) * 8 + k0 * 4 + 64
          }
          loop.if [s0 * 8 + 1 <= min(batch - t0 * 8, 8), min(batch - t0 * 8, 8) <= s0 * 8 + 1] {
            loop.contract %286, %285, %287 rows 1 columns 8 over [k0 < 2, g0 < 4] lhs s0 * 64 + k0 * 4 + g0 rhs k0 * 32 + column * 4 + g0 at s0 * 64 + column prefetch min(t0, 7) * 8 + k0 * 4 + 64
          }
          loop.if [s0 * 8 + 2 <= min(batch - t0 * 8, 8), min(batch - t0 * 8, 8) <= s0 * 8 + 2] {
            loop.contract %286, %285, %287 rows 2 columns 8 over [k0 < 2, g0 < 4] lhs s0 * 64 + row * 8 + k0 * 4 + g0 rhs k0 * 32 + column * 4 + g0 at s0 * 64 + row * 8 + column prefetch min(t0, 7) * 8 + k0 * 4 + 64
          }
          loop.if [s0 * 8 + 3 <= min(batch - t0 * 8, 8), min(batch - t0 * 8, 8) <= s0 * 8 + 7] {
            loop.contract %286, %285, %287 rows 7 columns 8 over [k0 < 2, g0 < 4] lhs s0 * 64 + min(min(batch - t0 * 8, 8) - s0 * 8 - 1, row) * 8 + k0 * 4 + g0 rhs k0 * 32 + column * 4 + g0 at s0 * 64 + row * 8 + column prefetch min(t0, 7) * 8 + k0 * 4 + 64
          }
        }
        loop.for parallel [i0 < min(batch - t0 * 8, 8)] {
          %294 = loop.load %287[i0 * 8 + lane] : vector<8xi32>
          loop.store %294, %5[t0 * 64 + i0 * 8 + lane]
        }
      }
    } from [17 MatMulInteger "matmulinteger17"]
    func.return %250 : memref<?xi64>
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

