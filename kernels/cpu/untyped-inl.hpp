// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_UNTYPED) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_UNTYPED
#undef OPBENCH_CPU_UNTYPED
#else
#define OPBENCH_CPU_UNTYPED
#endif

// Moves runs of elements between f32 buffers and tensors whose dtype is known only at run time. A
// buffer has room for whole vectors.

#include "kernels/cpu/codes-inl.hpp"
#include "kernels/cpu/storage-inl.hpp"
#include "kernels/range.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// Calls visit(first, available) for each vector of a run, with a constant for the whole ones.
template <class Visit>
HWY_INLINE void for_each_vector(std::int64_t count, const Visit& visit) {
  std::int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) visit(first, kLanes);
  if (first < count) visit(first, count - first);
}

HWY_INLINE Floats get(const float* buffer) { return hn::LoadU(kFloats, buffer); }
HWY_INLINE void put(Floats value, float* buffer) { hn::StoreU(value, kFloats, buffer); }

// Stores whole vectors, so runs that follow one another must be filled in rising order.
HWY_INLINE void spread(float value, float* buffer, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += kLanes) put(splat(value), buffer + i);
}

inline constexpr std::int64_t kUsualLookahead = 4096;  // bytes

// A place in a tensor. Each access also asks for the memory `ahead` bytes on, which keeps it busy
// while the loops between accesses compute.
template <class Storage>
class Cursor {
 public:
  HWY_INLINE Cursor(const void* tensor, std::int64_t offset, std::int64_t ahead = kUsualLookahead)
      : at_(static_cast<Element*>(const_cast<void*>(tensor)) + offset), ahead_(ahead) {}

  HWY_INLINE Floats operator()(std::int64_t i, std::int64_t available) const {
    __builtin_prefetch(later(i));
    return load_up_to<Storage>(at_ + i, available);
  }

  HWY_INLINE void write(Floats value, std::int64_t i, std::int64_t available) const {
    if constexpr (requires { Storage::stream; }) {
      if (streams_) return Storage::stream(value, at_ + i);
    }
    __builtin_prefetch(later(i), 1);
    store_up_to<Storage>(value, at_ + i, available);
  }

  // Only whole lines stream. `sizes` has the bits of the runs' lengths and of the steps between
  // them.
  [[nodiscard]] HWY_INLINE Cursor streaming_if(bool wanted, std::int64_t sizes) const {
    Cursor cursor = *this;
    cursor.streams_ =
        wanted &&
        (reinterpret_cast<std::uintptr_t>(at_) | sizes * sizeof(Element)) % kLineBytes == 0;
    return cursor;
  }

 private:
  using Element = typename Storage::Element;

  // It may lie past the tensor, where there can be no pointer.
  [[nodiscard]] HWY_INLINE const void* later(std::int64_t i) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at_ + i) + ahead_);
  }

  Element* at_;
  std::int64_t ahead_;
  bool streams_ = false;
};

// The same for a buffer.
struct Buffered {
  const float* values;
  HWY_INLINE Floats operator()(std::int64_t i, std::int64_t /*available*/) const {
    return get(values + i);
  }
};

template <class Visit>
HWY_INLINE auto with_float_storage(Dtype dtype, const Visit& visit) {
  if (dtype == Dtype::f16) return visit(HalfStorage<F16>());
  if (dtype == Dtype::bf16) return visit(HalfStorage<Bf16>());
  return visit(F32Storage());
}

template <class Visit>
HWY_INLINE void with_readable_storage(Dtype dtype, const Visit& visit) {
  if (dtype == Dtype::i32) return visit(IntegerStorage<std::int32_t>());
  if (dtype == Dtype::i8) return visit(IntegerStorage<std::int8_t>());
  if (dtype == Dtype::u8) return visit(IntegerStorage<std::uint8_t>());
  with_float_storage(dtype, visit);
}

// buffer = combine(buffer, tensor)
template <class Combine>
HWY_INLINE void read_with(const void* tensor, Dtype dtype, std::int64_t offset, std::int64_t count,
                          float* buffer, const Combine& combine) {
  with_readable_storage(dtype, [&]<class Storage>(Storage) OPBENCH_INLINED {
    const Cursor<Storage> from(tensor, offset);
    for_each_vector(count, [&](std::int64_t i, std::int64_t available) OPBENCH_INLINED {
      put(combine(get(buffer + i), from(i, available)), buffer + i);
    });
  });
}

inline HWY_NOINLINE void read_run(const void* tensor, Dtype dtype, std::int64_t offset,
                                  std::int64_t count, float* buffer) {
  read_with(tensor, dtype, offset, count, buffer,
            [](Floats, Floats read) OPBENCH_INLINED { return read; });
}

// Each channel's value, `span` times over. A null parameter has the neutral value.
inline HWY_NOINLINE void spread_parameter(const void* parameter, Dtype dtype, float neutral,
                                          Range channels, std::int64_t span, float* buffer) {
  if (parameter == nullptr) return spread(neutral, buffer, channels.size() * span);
  if (span == 1) return read_run(parameter, dtype, channels.begin, channels.size(), buffer);
  std::array<float, kLanes> values;
  for_each_vector(channels.size(), [&](std::int64_t first, std::int64_t count) HWY_ATTR {
    read_run(parameter, dtype, channels.begin + first, count, values.data());
    for (std::int64_t i = 0; i < count; ++i) spread(values[i], buffer + (first + i) * span, span);
  });
}

// buffer += tensor
inline HWY_NOINLINE void add_run(const void* tensor, Dtype dtype, std::int64_t offset,
                                 std::int64_t count, float* buffer) {
  read_with(tensor, dtype, offset, count, buffer,
            [](Floats old, Floats read) OPBENCH_INLINED { return hn::Add(old, read); });
}

// Writes values(i, available) for each vector. The dtype must not be i4.
template <class Values>
HWY_INLINE void write_with(const Values values, std::int64_t count, void* tensor, Dtype dtype,
                           std::int64_t offset, bool may_stream) {
  const auto write = [&]<class Storage>(Storage) OPBENCH_INLINED {
    const auto to = Cursor<Storage>(tensor, offset).streaming_if(may_stream, count);
    for_each_vector(count, [&](std::int64_t i, std::int64_t available)
                               OPBENCH_INLINED { to.write(values(i, available), i, available); });
  };
  if (dtype == Dtype::e4m3fn) return write(Float8Storage<Dtype::e4m3fn>());
  if (dtype == Dtype::e5m2) return write(Float8Storage<Dtype::e5m2>());
  with_readable_storage(dtype, write);
}

// Does nothing if the tensor is null. For i4, the offset and count must be even.
inline HWY_NOINLINE void write_run(const float* buffer, std::int64_t count, void* tensor,
                                   Dtype dtype, std::int64_t offset, bool may_stream = false) {
  if (tensor == nullptr) return;
  if (dtype == Dtype::i4)
    return write_nibbles(buffer, count, static_cast<std::uint8_t*>(tensor) + offset / 2);
  write_with(Buffered{buffer}, count, tensor, dtype, offset, may_stream);
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
