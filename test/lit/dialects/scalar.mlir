// RUN: %round-trip

builtin.module {
  func.func @scalars(%x: f32, %y: f32, %i: i64) {
    %place = scalar.position [%i * 2 + 1] : i64
    %inside = scalar.holds if [0 <= %i, %i <= 9] : i1
    %less = scalar.compare %x, %y lt : i1
    %least = scalar.select %less, %x, %y : f32
    %safe = scalar.checked %less, %x, %y if [1 <= %i] "x is too large" : f32
    %byte = scalar.cast %x f32 to u8 : i8
    %bits = scalar.bitcast %x : i32
    %rest = scalar.fmod %x, %y : f32
    %own = scalar.native %rest, %x, %y scalar my_fmod source "float my_fmod(float, float);" : f32
    func.return
  }
  func.func @vectors(%x: vector<8xf32>, %i: vector<8xi64>) {
    %places = scalar.position [%i + lane] : vector<8xi64>
    %first = scalar.holds if [lane <= 4] : vector<8xi1>
    %below = scalar.compare %i, %places ult : vector<8xi1>
    %wide = scalar.cast %i u64 to f32 : vector<8xf32>
    %mixed = scalar.select %first, %x, %wide : vector<8xf32>
    func.return
  }
}
