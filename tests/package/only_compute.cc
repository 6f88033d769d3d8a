// Needs tarn::compute alone. Options go into the library in a std::any, and an Error comes out.

#include <tarn/core/error.h>
#include <tarn/ops/pooling.h>

using namespace tarn;

int main() {
  const Tensor x = Tensor::from({1, 1, 2, 2}, {1.f, 4.f, 3.f, 2.f});
  if (max_pool(x, {2, 2}).data<float>()[0] != 4) return 1;
  try {
    max_pool(x, {2, -2});
  } catch (const Error&) {
    return 0;
  }
  return 1;
}
