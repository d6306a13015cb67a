#pragma once

// Which piece of the work a block takes in each of its turns. It is the same code on the host.

#include <cstdint>

#include "kernels/attention.hpp"

namespace opbench::cuda {

// Some rows of one head against some of its keys, for some columns of y.
struct AttentionWork {
  int head = -1;  // if there is none
  int first_row = 0;
  int first_column = 0;
  int split = 0;
  int first_key = 0;
  int end_key = 0;  // not above the first if a causal rule leaves nothing

  [[nodiscard]] OPBENCH_HOST_DEVICE bool exists() const { return head >= 0; }
};

// A causal rule makes later rows longer. With few pieces those go first. With many, a block takes a
// long one and then a short one, so that a head's blocks run together and share its keys in L2.
enum class WorkOrder : std::uint8_t { by_head, longest_first, paired };

struct AttentionSchedule {
  int rows = 0;  // of a piece
  int keys = 0;  // in a step
  int columns = 0;
  int splits = 1;  // of the keys
  WorkOrder order = WorkOrder::by_head;
  int row_tiles = 0;
  int column_tiles = 0;
  int units = 0;  // pieces, or pairs of them
  int blocks = 0;
  // Where scores are stored, the work is done by_head in passes, each of some tiles of rows.
  int first_tile = 0;

  [[nodiscard]] OPBENCH_HOST_DEVICE int turns() const {
    return ((units - 1) / blocks + 1) * (order == WorkOrder::paired ? 2 : 1);
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE AttentionWork at(const AttentionProblem& problem, int block,
                                                     int turn) const {
    const bool paired = order == WorkOrder::paired;
    const bool backwards = order == WorkOrder::longest_first && turn % 2 == 1;
    const int unit = (paired ? turn / 2 : turn) * blocks + (backwards ? blocks - 1 - block : block);
    if (unit >= units) return {};
    unsigned rest = unit;
    rest += first_tile * column_tiles * splits;
    const auto next = [&](unsigned count) {
      const unsigned all = rest;
      if (count > 1) rest /= count;
      return count > 1 ? static_cast<int>(all - rest * count) : 0;
    };
    AttentionWork work;
    work.split = next(splits);
    work.first_column = next(column_tiles) * columns;
    const bool heads_inside = order == WorkOrder::longest_first;
    const int tiles = paired ? (row_tiles + 1) / 2 : row_tiles;
    const int inner = next(heads_inside ? problem.heads() : tiles);
    work.head = heads_inside ? inner : static_cast<int>(rest);
    const int from_end = heads_inside ? static_cast<int>(rest) : inner;
    const bool is_short = paired && turn % 2 == 1;
    if (is_short && 2 * from_end + 1 == row_tiles) return {};
    work.first_row = (is_short ? from_end : row_tiles - 1 - from_end) * rows;
    find_keys(problem, work);
    return work;
  }

  [[nodiscard]] OPBENCH_HOST_DEVICE int tile_in_pass(int head, int first_row) const {
    return (head + 1) * row_tiles - 1 - first_row / rows - first_tile;
  }

  // The rows and all the keys of a tile in this pass.
  [[nodiscard]] OPBENCH_HOST_DEVICE AttentionWork whole_tile(const AttentionProblem& problem,
                                                             int tile) const {
    AttentionSchedule whole = *this;
    whole.splits = whole.column_tiles = 1;
    return whole.at(problem, tile, 0);
  }

 private:
  OPBENCH_HOST_DEVICE void find_keys(const AttentionProblem& problem, AttentionWork& work) const {
    work.end_key = static_cast<int>(
        problem.causal == Causal::none
            ? problem.keys
            : problem.visible_keys(work.first_row % static_cast<unsigned>(problem.queries), rows));
    if (splits == 1) return;
    const unsigned steps = ceil_div(static_cast<unsigned>(work.end_key), keys);
    const unsigned each = steps / splits;
    const unsigned longer = steps - each * splits;
    const auto start_of = [&](unsigned split) {
      return static_cast<int>((split * each + (split < longer ? split : longer)) * keys);
    };
    work.first_key = start_of(work.split);
    const int next_key = start_of(work.split + 1);
    work.end_key = next_key < work.end_key ? next_key : work.end_key;
  }
};

}  // namespace opbench::cuda
