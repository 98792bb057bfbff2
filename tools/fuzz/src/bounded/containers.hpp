// The precompiled header of generated C++ programs.
#ifndef CONTAINERS_HPP
#define CONTAINERS_HPP
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

using std::size_t;

template <class T> struct Matrix {
  size_t column_count;
  std::vector<T> elements;

  T &operator()(size_t row, size_t column) { return elements[row * column_count + column]; }
  const T &operator()(size_t row, size_t column) const { return elements[row * column_count + column]; }
};
#endif
