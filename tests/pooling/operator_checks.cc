#include "tests/pooling/operator_checks.h"

#include <gtest/gtest.h>

#include <deque>

#include "tarn/ops/registry.h"

namespace tarn::test {

Request random_request(Random& random) {
  const std::int64_t lot = draw(random, 0, 19);
  return lot == 0 ? Request::null : lot < 5 ? Request::add : Request::write;
}

std::vector<Plane> whole_planes(Random& random, const Placement& placement, DType dtype) {
  const std::uint64_t choices = dtype == DType::boolean ? 2 : size_of(dtype) < 4 ? 60 : 1 << 22;
  std::vector<Plane> planes(placement.planes.size(), Plane(placement.cells.size()));
  for (Plane& plane : planes) {
    for (double& value : plane) value = static_cast<double>(random() % choices);
  }
  return planes;
}

void expect_result(Device device, std::string_view op, const Attributes& options,
                   const std::vector<Tensor>& inputs, Request request, const Placement& placement,
                   std::vector<Plane> planes) {
  const DType dtype = inputs[0].dtype();
  std::deque<Guarded> guards;
  std::vector<Tensor> guarded_inputs;
  for (const Tensor& input : inputs) guarded_inputs.push_back(guards.emplace_back(input, device));

  if (request == Request::write) {
    guards.emplace_back(placement.type(dtype), device);
  } else {
    Random random(planes.size());
    const std::vector<Plane> before = whole_planes(random, placement, dtype);
    guards.emplace_back(placement.pack(dtype, before), device);
    for (std::size_t plane = 0; plane < planes.size(); ++plane) {
      for (std::size_t cell = 0; cell < placement.cells.size(); ++cell) {
        double& wanted = planes[plane][cell];
        wanted = before[plane][cell] + (request == Request::add ? wanted : 0);
      }
    }
  }
  const Tensor& output = guards.back();
  run_op_into(default_registry().at(op), options, guarded_inputs, {&output, 1}, {&request, 1});
  EXPECT_TRUE(same_bits(output, placement.pack(dtype, planes)))
      << op << " with request " << static_cast<int>(request) << " gave " << output;
}

}  // namespace tarn::test
