#pragma once

// Short slices. A tile of whole samples comes into shared memory as vectors, a few lanes turn each
// slice into its result in place, and the tile goes out as vectors.

#include "kernels/cuda/channel_elements.cuh"
#include "kernels/cuda/merge_columns.cuh"
#include "kernels/cuda/sample_plan.hpp"

namespace opbench::cuda {

struct SampleGeometry {
  SamplePlan plan;
  std::int64_t batch;
  Divisor groups;
  Divisor group;
  int sample_size;
  int length;
  int slice_stride;
  int element_stride;
  int channel_lanes;

  SampleGeometry(const ChannelLayout& layout, const SamplePlan& of)
      : plan(of),
        batch(layout.batch),
        groups(static_cast<int>(layout.groups())),
        group(static_cast<int>(layout.group)),
        sample_size(static_cast<int>(layout.channels * layout.spatial)),
        length(static_cast<int>(layout.slice_length())),
        slice_stride(layout.channels_last && layout.spatial > 1 ? 1 : length),
        element_stride(layout.channels_last && layout.spatial > 1 ? groups.value : 1),
        channel_lanes(lanes_for_columns(layout.channels, of.samples, of.threads)) {}
};

template <class Op>
class SampleTile {
 public:
  __device__ SampleTile(const Op& op, const SampleGeometry& geometry, std::int64_t first_sample)
      : op_(op),
        geometry_(geometry),
        samples_(static_cast<int>(
            min(geometry.batch - first_sample, std::int64_t{geometry.plan.samples}))),
        first_slice_(first_sample * geometry.groups.value),
        origin_(first_sample * geometry.sample_size) {}

  __device__ static Sums<2>* channel_sums(const SampleGeometry& geometry) {
    return reinterpret_cast<Sums<2>*>(dynamic_shared_memory() +
                                      Op::kInputs * geometry.plan.input_bytes);
  }

  __device__ void load() const {
#pragma unroll
    for (int i = 0; i < Op::kInputs; ++i) {
      const T* from = op_.input(i) + origin_;
      for_each_pack(
          [&](int at) {
            start_vector_copy(__cvta_generic_to_shared(held(i) + at), from + at, Eviction(false));
          },
          [&](int at) { held(i)[at] = from[at]; });
    }
    commit_vector_copies();
    if (op_.weighs_channels()) {
      for (int slice = 8 * threadIdx.x; slice < slices(); slice += 8 * kSampleThreads) {
        prefetch(op_.steps.tensors.mean + first_slice_ + slice);
        prefetch(op_.steps.tensors.rstd + first_slice_ + slice);
      }
    }
    wait_for_vector_copies<0>();
  }

  // A sample has one element of each channel here.
  __device__ void add_to_channel_sums() const {
    merge_columns<Sums<2>>(
        geometry_.sample_size, samples_, geometry_.channel_lanes,
        [&](int sample, int channel) {
          const std::int64_t slice = first_slice_ + sample * geometry_.groups.value +
                                     geometry_.group.divide(channel).quotient;
          const SliceResult saved = op_.saved(slice);
          const int at = sample * geometry_.sample_size + channel;
          return Sums<2>{{dy(at), dy(at) * (x(at) - saved.centre) * saved.rstd}};
        },
        [&](int channel, const Sums<2>& sums) { channel_sums(geometry_)[channel].join(sums); });
  }

  __device__ void map_slices() const {
    const Lanes lanes{geometry_.plan.lanes};
    const int lane_bits = __ffs(lanes.count) - 1;
    const int lane = threadIdx.x & (lanes.count - 1);
#pragma unroll 1
    for (int first = 0; first < slices(); first += kSampleThreads >> lane_bits) {
      const int index = first + (threadIdx.x >> lane_bits);
      const bool exists = index < slices();
      const std::int64_t slice = first_slice_ + min(index, slices() - 1);
      const auto [sample, group] = geometry_.groups.divide(index);
      const Walk walk{geometry_, sample * geometry_.sample_size + group * geometry_.slice_stride,
                      group * channels_of_group(), channels_of_group() > 1,
                      exists ? lane : geometry_.length};
      const SliceResult result =
          op_.conclude(reduce(walk, lanes, slice), slice, exists && lane == 0);
      Coefficients by = op_.steps.coefficients(result, walk.first_channel);
      walk([&](int at, int channel) {
        if (walk.has_channels) by = op_.steps.coefficients(result, channel);
        typename Op::template Inputs<1> inputs;
#pragma unroll
        for (int i = 0; i < Op::kInputs; ++i) inputs.of[i] = load_pack<1>(held(i) + at);
        store_pack(held(0) + at, op_.map(inputs, [&](int) { return by; }));
      });
    }
  }

  __device__ void store() const {
    T* to = op_.result() + origin_;
    for_each_pack([&](int at) { store_pack(to + at, load_pack<kWidth>(held(0) + at)); },
                  [&](int at) { to[at] = held(0)[at]; });
  }

 private:
  using T = typename Op::Element;
  static constexpr int kWidth = kVectorElements<T>;

  // Through one lane's elements of a slice.
  struct Walk {
    const SampleGeometry& geometry;
    int start;
    int first_channel;
    bool has_channels;  // one for each element
    int first;

    template <class Visit>
    __device__ void operator()(Visit visit) const {
#pragma unroll 2
      for (int i = first; i < geometry.length; i += geometry.plan.lanes)
        visit(start + i * geometry.element_stride, first_channel + (has_channels ? i : 0));
    }
  };

  __device__ typename Op::Statistic reduce(const Walk& walk, const Lanes& lanes,
                                           std::int64_t slice) const {
    if constexpr (Op::kIsGradient) {
      const float centre = op_.centre(slice);
      Sums<2> sums;
      walk([&](int at, int channel) {
        const float weighed = op_.weighs_channels() ? dy(at) * op_.steps.gamma(channel) : dy(at);
        sums.join({{weighed, weighed * (x(at) - centre)}});
      });
      return sums.across(lanes);
    } else {
      float sum = 0;
      walk([&](int at, int) { sum += x(at); });
      const float mean = average(lanes.sum(sum), op_.steps.count);
      float squares = 0;
      walk([&](int at, int) { squares += (x(at) - mean) * (x(at) - mean); });
      return {op_.steps.count, mean, lanes.sum(squares)};
    }
  }

  template <class OfVector, class OfElement>
  __device__ void for_each_pack(OfVector of_vector, OfElement of_element) const {
    const int elements = samples_ * geometry_.sample_size;
    const int in_vectors = elements & -kWidth;
    for (int at = threadIdx.x * kWidth; at < in_vectors; at += kSampleThreads * kWidth)
      of_vector(at);
    if (in_vectors + threadIdx.x < elements) of_element(in_vectors + threadIdx.x);
  }

  __device__ T* held(int input) const {
    return reinterpret_cast<T*>(dynamic_shared_memory() + input * geometry_.plan.input_bytes);
  }
  __device__ float x(int at) const { return widen(load_pack<1>(held(0) + at))[0]; }
  __device__ float dy(int at) const { return widen(load_pack<1>(held(1) + at))[0]; }
  __device__ int slices() const { return samples_ * geometry_.groups.value; }
  __device__ int channels_of_group() const { return geometry_.group.value; }

  const Op& op_;
  const SampleGeometry& geometry_;
  int samples_;
  std::int64_t first_slice_;
  std::int64_t origin_;
};

template <class Op>
__global__ void __launch_bounds__(kSampleThreads, 4)
    samples_kernel(const __grid_constant__ Op op, const __grid_constant__ SampleGeometry geometry) {
  Sums<2>* sums = SampleTile<Op>::channel_sums(geometry);
  const int summed = op.weighs_channels() ? geometry.sample_size : 0;
  for (int channel = threadIdx.x; channel < summed; channel += kSampleThreads) sums[channel] = {};
  prefetch(op.prefetches);
  touch_parameters<sizeof(op)>(&op);
  wait_for_previous_kernel();
#pragma unroll 1
  for (std::int64_t first = std::int64_t{blockIdx.x} * geometry.plan.samples;
       first < geometry.batch; first += geometry.plan.groups * geometry.plan.samples) {
    const SampleTile<Op> tile(op, geometry, first);
    tile.load();
    __syncthreads();
    if (op.weighs_channels()) {
      tile.add_to_channel_sums();
      __syncthreads();
    }
    if (op.result() == nullptr) continue;
    tile.map_slices();
    __syncthreads();
    tile.store();
    __syncthreads();
  }
  if constexpr (Op::kIsGradient) {
    for (int channel = threadIdx.x; channel < summed; channel += kSampleThreads)
      op.publish(sums[channel], blockIdx.x, channel, 1);
  }
}

}  // namespace opbench::cuda
