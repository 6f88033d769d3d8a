// On Tensors, operators run at once.

#include <tarn/tarn.h>

#include <iostream>

using namespace tarn;

int main() {
  const Tensor x = Tensor::from<float>({1, 1, 2, 4}, {1, 5, 2, 0,  //
                                                      3, 4, 8, 6});
  const PoolOptions options{.type = PoolType::max, .kernel = {2, 2}, .stride = {2, 2}};
  const Tensor y = pool(x, options);
  std::cout << "max:      " << y << '\n'
            << "gradient: " << pool_backward(ones_like(y), x, y, options) << '\n'
            << "average:  " << avg_pool(x, {2, 2}) << '\n'
            << "NHWC:     " << max_pool(to_layout(x, "NHWC"), {2, 2}) << '\n';
  return y.to_vector<float>() == std::vector<float>{5, 8} ? 0 : 1;
}
