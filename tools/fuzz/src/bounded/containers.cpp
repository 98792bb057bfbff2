// Copies the arrays of harness.c to and from C++ containers. `type` and `layout` are the letters that it describes.
#include "containers.hpp"

template <class T> static void *create(char layout, const T *data, long rows, long columns) {
  if (layout == 'v') return new std::vector<T>(data, data + rows * columns);
  if (layout == 'c') return new Matrix<T>{size_t(columns), {data, data + rows * columns}};
  auto *nested = new std::vector<std::vector<T>>;
  for (long row = 0; row < rows; row++) nested->emplace_back(data + row * columns, data + (row + 1) * columns);
  return nested;
}

template <class T> static void copy_back(char layout, void *container, T *data) {
  auto append = [&](const std::vector<T> &elements) { data = std::copy(elements.begin(), elements.end(), data); };
  if (layout == 'v') append(*static_cast<std::vector<T> *>(container));
  else if (layout == 'c') append(static_cast<Matrix<T> *>(container)->elements);
  else std::ranges::for_each(*static_cast<std::vector<std::vector<T>> *>(container), append);
}

template <class Function> static auto dispatch_type(char type, void *data, Function function) {
  if (type == 'f') return function(static_cast<float *>(data));
  return type == 'd' ? function(static_cast<double *>(data)) : function(static_cast<long *>(data));
}

extern "C" void *create_container(char type, char layout, void *data, long rows, long columns) {
  return dispatch_type(type, data, [&](auto *typed) { return create(layout, typed, rows, columns); });
}

extern "C" void copy_from_container(char type, char layout, void *container, void *data) {
  dispatch_type(type, data, [&](auto *typed) { copy_back(layout, container, typed); });
}
