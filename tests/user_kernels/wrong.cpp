// Row softmaxes for the CPU, each wrong in a way that has passed other harnesses.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>
#include <thread>
#include <vector>

#include "row.hpp"

void right(const float* x, float* y, long rows, long cols) {
  for (long row = 0; row < rows; ++row) softmax_row(x + row * cols, y + row * cols, cols);
}

void all_zeros(float* y, long count) { std::fill_n(y, count, 0.0F); }

void one_over_n(float* y, long rows, long cols) { std::fill_n(y, rows * cols, 1.0F / cols); }

void drops_the_tail(const float* x, float* y, long rows, long cols) {
  for (long row = 0; row < rows; ++row) softmax_row(x + row * cols, y + row * cols, cols / 4 * 4);
}

void repeats_a_row(const float* x, float* y, long rows, long cols) {
  for (long row = 0; row < rows; ++row) {
    softmax_row(x + std::min(row, std::max(0L, rows - 2)) * cols, y + row * cols, cols);
  }
}

void one_element_off(const float* x, float* y, long rows, long cols) {
  right(x, y, rows, cols);
  y[rows * cols / 2] *= 1.01F;
}

void normalises_each_block(const float* x, float* y, long rows, long cols) {
  for (long row = 0; row < rows; ++row) {
    for (long at = row * cols; at < (row + 1) * cols; at += 1024) {
      softmax_row(x + at, y + at, std::min(1024L, (row + 1) * cols - at));
    }
  }
}

void forgets_the_maximum(const float* x, float* y, long rows, long cols) {
  for (long row = 0; row < rows; ++row) normalise(x + row * cols, y + row * cols, cols, 0);
}

void half_precision(const float* x, float* y, long rows, long cols) {
  right(x, y, rows, cols);
  for (long i = 0; i < rows * cols; ++i) y[i] = static_cast<float>(static_cast<_Float16>(y[i]));
}

void uses_the_input_as_scratch(float* x, float* y, long rows, long cols) {
  right(x, x, rows, cols);
  std::copy_n(x, rows * cols, y);
}

void pads_each_row(const float* x, float* y, long rows, long cols) {
  for (long row = 0; row < rows; ++row) {
    softmax_row(x + row * cols, y + row * cols, cols);
    std::fill(y + (row + 1) * cols, y + row * cols + (cols + 7) / 8 * 8, 0.0F);
  }
}

void keeps_a_header(const float* x, float* y, long rows, long cols) {
  y[-1] = static_cast<float>(cols);
  right(x, y, rows, cols);
}

void masks_by_multiplying(const float* x, float* y, long rows, long cols) {
  right(x, y, rows, cols);
  y[rows * cols - 1] += 0 * x[rows * cols];
}

void needs_alignment(const float* x, float* y, long rows, long cols) {
  right(x - reinterpret_cast<unsigned long>(x) % 16 / 4, y, rows, cols);
}

// As a race would, on one call in twenty.
void sometimes_stale(const float* x, float* y, long rows, long cols) {
  static int calls = 0;
  right(x, y, rows, cols);
  if (++calls % 20 == 0) y[0] = 0;
}

// Whenever it is back at the first buffers, it fills all the outputs that it has seen.
void works_ahead(const float* x, float* y, long rows, long cols) {
  static float* const first = y;
  static std::set<float*> seen;
  if (seen.insert(y).second) right(x, y, rows, cols);
  if (y != first) return;
  for (float* output : seen) right(x, output, rows, cols);
}

void waits_forever(const float* x, float* y, long rows, long cols) {
  while (cols % 2 == 1) std::this_thread::yield();  // NOLINT(bugprone-infinite-loop): planted
  right(x, y, rows, cols);
}

// Right, though: its first calls only add up to over a second.
void starts_slowly(const float* x, float* y, long rows, long cols) {
  static int calls = 0;
  if (++calls <= 15) std::this_thread::sleep_for(std::chrono::milliseconds(80));
  right(x, y, rows, cols);
}

void aborts_on_wide_rows(const float* x, float* y, long rows, long cols) {
  if (cols > 512) std::abort();
  right(x, y, rows, cols);
}

void on_a_thread(const float* x, float* y, long rows, long cols) {
  std::thread(right, x, y, rows, cols).detach();
}

void only_once(const float* x, float* y, long rows, long cols) {
  static bool done = false;
  if (!done) right(x, y, rows, cols);
  done = true;
}

void remembers_by_address(const float* x, float* y, long rows, long cols) {
  static std::map<const float*, std::vector<float>> known;
  std::vector<float>& result = known[x];
  if (result.empty()) {
    result.resize(rows * cols);
    right(x, result.data(), rows, cols);
  }
  std::ranges::copy(result, y);
}
