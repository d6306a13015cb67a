#pragma once

// The one core of the MLU kernels: it takes two statistics of each slice, and maps its elements.
// An operator says how:
//
//   streams()                     buffers that a tile needs
//   load, store                   start a tile's copies
//   prepare                       loads what a tile's map needs besides, into `room`
//   gather, finish                turn what was loaded into f32 slices, and those into outputs
//   shift(slices, statistics)     the part of the map that needs only the first statistic
//   shift_further(slices, by)     the same for slices that are shifted, but by too little
//   summarise                     takes the statistics, and leaves the slices shifted
//   join, conclude                merge those of two parts; make the second into a factor
//   scale(slices, statistics)     the rest of the map

#include "kernels/mlu/tiles.hpp"

namespace opbench::mlu::OPBENCH_MLU {

// Slices that fit in a job's NRAM take one launch. Others take the three that follow it here.
enum class Pass : std::uint8_t { whole, summarise, merge, map };

template <class Op>
class RowCore {
 public:
  __mlu_func__ RowCore(const Op& op, const Walk& walk, Pass pass, float* workspace, float* nram)
      : op_(op),
        walk_(walk),
        pass_(pass),
        workspace_(workspace),
        own_(tiles_of_task(walk)),
        all_{nram, nram + kMostSlices},
        part_{nram + 2 * kMostSlices, nram + 3 * kMostSlices},
        own_shift_(nram + 4 * kMostSlices),
        scratch_(nram + kStatisticFloats),
        buffers_(scratch_ + kScratchFloats),
        transposed_(buffers_ + walk.buffers * op.streams() * walk.capacity),
        room_(transposed_ + (walk.packed ? walk.capacity : 0)) {}

  __mlu_func__ void run() {
    if (pass_ == Pass::merge)
      return merge_parts(share_of(walk_.outer * walk_.inner, walk_.tasks, taskId));
    const int64_t count = own_.chunks * own_.steps;
    if (count > 0) load(0);
    __sync();
    for (int64_t i = 0; i < count; ++i) {
      // Copies go in order, so this plain one must come before those that run in the background.
      prepare(i);
      // For the same reason, a buffer may be loaded as soon as its store has been started.
      if (walk_.buffers == 2 && i > 0) store(i - 1);
      if (walk_.buffers == 2 && i + 1 < count) load(i + 1);
      work_on(i);
      __sync();
      if (walk_.buffers == 2 && i + 1 < count) continue;
      store(i);
      if (i + 1 < count) load(i + 1);
      __sync();
    }
  }

 private:
  [[nodiscard]] __mlu_func__ Tile tile(int64_t i) const { return tile_at(walk_, own_, i); }
  [[nodiscard]] __mlu_func__ float* buffer(int64_t i) const {
    return buffers_ + i % walk_.buffers * op_.streams() * walk_.capacity;
  }

  __mlu_func__ void load(int64_t i) const { op_.load(walk_, tile(i), buffer(i)); }
  __mlu_func__ void store(int64_t i) const {
    if (pass_ != Pass::summarise) op_.store(walk_, tile(i), buffer(i));
  }

  __mlu_func__ void prepare(int64_t i) {
    const Tile now = tile(i);
    if (i == 0 || tile(i - 1).first_row != now.first_row)
      op_.prepare(walk_, now, room_, pass_ != Pass::summarise);
    if (pass_ == Pass::map) read(all_, 0, now.first_slice, now.columns);
    if (pass_ == Pass::summarise && i >= own_.steps)
      read(all_, own_.part, now.first_slice, now.columns);
  }

  __mlu_func__ void work_on(int64_t i) {
    const Tile now = tile(i);
    float* data = buffer(i);
    op_.gather(walk_, now, data, room_, pass_ != Pass::summarise);
    const Slices slices{data, now.rows, now.columns};
    if (pass_ == Pass::summarise) return add_to_summary(now, slices);
    if (pass_ == Pass::map) {
      op_.shift(slices, all_);
      op_.scale(slices, all_);
    } else if (walk_.packed && now.slabs > 1) {
      __bang_transpose(transposed_, data, now.slabs, now.rows * now.columns);
      map_whole({transposed_, now.rows, now.columns * now.slabs}, 1, now.first_slice);
      __bang_transpose(data, transposed_, now.rows * now.columns, now.slabs);
    } else {
      map_whole(slices, now.slabs, now.first_slice);
    }
    op_.finish(walk_, now, data, room_);
  }

  // `slabs` sets of slices, one after another.
  __mlu_func__ void map_whole(const Slices& first, int slabs, int64_t first_slice) {
    for (int slab = 0; slab < slabs; ++slab)
      op_.summarise(slab_of(first, slab), statistics_of(first, slab), scratch_);
    if (walk_.parts > 1) {
      exchange(first, slabs, first_slice);
    } else {
      op_.conclude(all_, slabs * first.count, walk_.dim, first_slice, scratch_);
    }
    for (int slab = 0; slab < slabs; ++slab)
      op_.scale(slab_of(first, slab), statistics_of(first, slab));
  }

  // Each task of the job merges some of the tile's slices, and all read the result.
  __mlu_func__ void exchange(const Slices& first, int slabs, int64_t first_slice) {
    const int count = slabs * first.count;
    narrow(own_shift_, all_.first, Dtype::f32, count);
    write(all_, own_.part, first_slice, count);
    __sync_all_ipu();
    const Range share = share_of(count, walk_.parts, own_.part);
    merge_parts({first_slice + share.begin, first_slice + share.end});
    __sync_all_ipu();
    read(all_, 0, first_slice, count);
    __bang_sub(own_shift_, all_.first, own_shift_, count);
    for (int slab = 0; slab < slabs; ++slab)
      op_.shift_further(slab_of(first, slab), own_shift_ + slab * first.count);
  }

  __mlu_func__ static Slices slab_of(const Slices& first, int slab) {
    return {first.data + slab * first.length * first.count, first.length, first.count};
  }
  [[nodiscard]] __mlu_func__ Statistics statistics_of(const Slices& first, int slab) const {
    return {all_.first + slab * first.count, all_.second + slab * first.count};
  }

  __mlu_func__ void add_to_summary(const Tile& now, const Slices& slices) {
    const int64_t before = now.first_row - own_.axis.begin;
    op_.summarise(slices, before == 0 ? all_ : part_, scratch_);
    if (before > 0) op_.join(all_, before, part_, now.rows, now.columns, scratch_);
    write(all_, own_.part, now.first_slice, now.columns);
  }

  // The result takes the place of the first part.
  __mlu_func__ void merge_parts(const Range& slices) {
    for (int64_t done = 0; done < slices.size(); done += kMostSlices) {
      const int64_t first = slices.begin + done;
      const int count = static_cast<int>(least<int64_t>(kMostSlices, slices.size() - done));
      read(all_, 0, first, count);
      for (int part = 1; part < walk_.parts; ++part) {
        const Range axis = share_of(walk_.dim, walk_.parts, part);
        read(part_, part, first, count);
        op_.join(all_, axis.begin, part_, axis.size(), count, scratch_);
      }
      op_.conclude(all_, count, walk_.dim, first, scratch_);
      write(all_, 0, first, count);
    }
  }

  [[nodiscard]] __mlu_func__ float* stored(int part, int which, int64_t slice) const {
    return workspace_ + (2 * part + which) * walk_.outer * walk_.inner + slice;
  }
  __mlu_func__ void read(const Statistics& to, int part, int64_t slice, int count) const {
    __memcpy(to.first, stored(part, 0, slice), 4 * count, GDRAM2NRAM);
    __memcpy(to.second, stored(part, 1, slice), 4 * count, GDRAM2NRAM);
  }
  __mlu_func__ void write(const Statistics& from, int part, int64_t slice, int count) const {
    __memcpy(stored(part, 0, slice), from.first, 4 * count, NRAM2GDRAM);
    __memcpy(stored(part, 1, slice), from.second, 4 * count, NRAM2GDRAM);
  }

  const Op& op_;
  const Walk& walk_;
  Pass pass_;
  float* workspace_;
  TaskTiles own_;
  Statistics all_;
  Statistics part_;
  float* own_shift_;
  float* scratch_;
  float* buffers_;
  float* transposed_;
  float* room_;
};

template <class Op>
__mlu_global__ void row_kernel(Op op, Walk walk, Pass pass, float* workspace) {
  if (__is_mpu()) return;
  OPBENCH_NRAM_ARRAY(float, nram, kNramFloats);
  RowCore<Op>(op, walk, pass, workspace, nram).run();
}

template <class Op>
void launch_rows(const Op& op, const Walk& walk, void* workspace, cnrtQueue_t queue) {
  const auto launch = [&](Pass pass, cnrtFunctionType_t type) {
    OPBENCH_LAUNCH(row_kernel<Op>, walk.tasks, type, queue, op, walk, pass,
                   static_cast<float*>(workspace));
  };
  // A type's value is the number of tasks in its jobs.
  if (!walk.reads_twice) return launch(Pass::whole, static_cast<cnrtFunctionType_t>(walk.parts));
  launch(Pass::summarise, cnrtFuncTypeBlock);
  launch(Pass::merge, cnrtFuncTypeBlock);
  launch(Pass::map, cnrtFuncTypeBlock);
}

}  // namespace opbench::mlu::OPBENCH_MLU
