// RUN: fusewright-opt %s --load %S/clear.py -p lower-added-ops | filecheck %s

// The plug-in's op becomes its loops, and our own ops stay.
// CHECK:      loop.for threads [t100 < 64] {
// CHECK:        loop.store %{{.*}}, %y[t100]
// CHECK:      loop.load %y[0]
// CHECK-NOT:  my.clear
func.func @cleared(%y: memref<?xf32>) {
  my.clear %y size 64
  %v = loop.load %y[0] : f32
  loop.store %v, %y[1]
  func.return
}
