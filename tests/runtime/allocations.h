#pragma once

// A program that links allocations.cc has its `malloc` replaced.

namespace tarn::test {

int allocation_count();

template <class Work>
int allocations_of(const Work& work) {
  const int before = allocation_count();
  work();
  return allocation_count() - before;
}

}  // namespace tarn::test
