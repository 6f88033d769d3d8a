#pragma once

// Tensors on Eigen's memory, and Eigen maps on tensors'. It uses the program's own Eigen.

#include <Eigen/Core>
#include <type_traits>

#include "tarn/core/error.h"
#include "tarn/core/foreign.h"

namespace tarn {

/// The matrix that lies in memory as a Tensor does.
template <class Scalar>
using RowMatrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

namespace detail {

/// Tarn's name for one of Eigen's scalar types.
template <class Scalar>
using ElementFor = std::conditional_t<
    std::is_same_v<Scalar, Eigen::half>, float16,
    std::conditional_t<std::is_same_v<Scalar, Eigen::bfloat16>, bfloat16, Scalar>>;

template <class Derived>
TensorType type_of(const Eigen::DenseBase<Derived>& values) {
  return {Derived::IsVectorAtCompileTime ? Dims{values.size()} : Dims{values.rows(), values.cols()},
          dtype_of<ElementFor<typename Derived::Scalar>>};
}

template <class Scalar>
Scalar* scalars_of(const Tensor& tensor) {
  return reinterpret_cast<Scalar*>(as_span<ElementFor<Scalar>>(tensor).data());
}

}  // namespace detail

/// A tensor on the memory of a vector, or of a row-major matrix, array, map or block, which must
/// outlive it. It never copies, and throws if there are gaps. A vector gives one axis.
template <class Derived>
Tensor view_of(const Eigen::DenseBase<Derived>& base) {
  static_assert((Derived::Flags & Eigen::DirectAccessBit) != 0,
                "an expression has no memory to view: use copy_of");
  static_assert(Derived::IsRowMajor || Derived::IsVectorAtCompileTime,
                "tensors are row-major: use view_of(matrix.transpose()) or copy_of(matrix)");
  const Derived& values = base.derived();
  if (values.size() > 0 &&
      ((values.innerSize() > 1 && values.innerStride() != 1) ||
       (values.outerSize() > 1 && values.outerStride() != values.innerSize()))) {
    throw Error("cannot view Eigen's elements, because there are gaps between them: use copy_of");
  }
  return detail::view_of_elements(values.data(), static_cast<std::size_t>(values.size()),
                                  detail::type_of(values));
}

/// A temporary matrix would be gone before its view.
template <class Plain>
  requires std::is_base_of_v<Eigen::PlainObjectBase<Plain>, Plain>
Tensor view_of(const Plain&& temporary) = delete;

/// A host tensor of two axes as a matrix, for as long as it or a copy of it lives.
template <class Scalar>
Eigen::Map<RowMatrix<Scalar>> as_matrix(const Tensor& tensor) {
  if (tensor.rank() != 2) throw Error("a matrix has 2 axes, but got " + to_string(tensor.type()));
  return {detail::scalars_of<Scalar>(tensor), tensor.shape()[0], tensor.shape()[1]};
}

/// All the elements of a host tensor as a vector, for as long as it or a copy of it lives.
template <class Scalar>
Eigen::Map<Eigen::Matrix<Scalar, Eigen::Dynamic, 1>> as_vector(const Tensor& tensor) {
  return {detail::scalars_of<Scalar>(tensor), tensor.size()};
}

/// A new tensor with the values of any matrix, array or expression.
template <class Derived>
Tensor copy_of(const Eigen::DenseBase<Derived>& values) {
  using Scalar = typename Derived::Scalar;
  Tensor tensor = Tensor::empty(detail::type_of(values));
  Eigen::Map<RowMatrix<Scalar>>(detail::scalars_of<Scalar>(tensor), values.rows(), values.cols()) =
      values.derived().matrix();
  return tensor;
}

}  // namespace tarn
