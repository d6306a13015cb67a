// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_STORAGE) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_STORAGE
#undef OPBENCH_CPU_STORAGE
#else
#define OPBENCH_CPU_STORAGE
#endif

#include <cstdint>
#include <cstring>

#include "kernels/cpu/convert-inl.hpp"
#include "kernels/cpu/tiling.hpp"
#include "kernels/dtype.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

inline constexpr std::int64_t kLineBytes = 64;

// Writing past the cache saves reading the old contents, and needs whole lines. A small output may
// instead still be in the cache when its consumer wants it.
inline bool is_worth_streaming(std::int64_t elements, Dtype dtype) {
  constexpr std::int64_t kMinStreamedBytes = 16'777'216;
  return elements * size_of(dtype) >= kMinStreamedBytes;
}

// A storage type moves f32 vectors from and to unaligned tensor elements.

struct F32Storage {
  using Element = float;
  static constexpr bool kStreams = false;
  static HWY_INLINE Floats load(const Element* from) { return hn::LoadU(kFloats, from); }
  static HWY_INLINE void store(Floats value, Element* to) { hn::StoreU(value, kFloats, to); }
  static HWY_INLINE void stream(Floats value, Element* to) { hn::Stream(value, kFloats, to); }
};

struct StreamedF32Storage : F32Storage {
  static constexpr bool kStreams = true;
  static HWY_INLINE void store(Floats value, Element* to) { stream(value, to); }
};

template <class Format>
struct HalfStorage {
  using Element = std::uint16_t;
  static constexpr bool kStreams = false;

  static HWY_INLINE Floats load(const Element* from) {
    return Format::widen(hn::LoadU(kHalfBits, from));
  }

  static HWY_INLINE void store(Floats value, Element* to) {
    hn::StoreU(Format::narrow(value), kHalfBits, to);
  }

  static HWY_INLINE void stream(Floats value, Element* to) {
    // The shortest streaming store has 16 bytes.
    kLanes * sizeof(Element) < 16 ? store(value, to)
                                  : hn::Stream(Format::narrow(value), kHalfBits, to);
  }
};

// Calls run(Storage()) with the storage type that suits the tensors.
template <class Run>
void with_storage(Dtype dtype, const Tiling& tiling, const void* y, const Run& run) {
  const bool whole_lines = reinterpret_cast<std::uintptr_t>(y) % kLineBytes == 0 &&
                           (tiling.packed || tiling.step * size_of(dtype) % kLineBytes == 0);
  if (dtype == Dtype::f16) {
    run(HalfStorage<F16>());
  } else if (dtype == Dtype::bf16) {
    run(HalfStorage<Bf16>());
  } else if (whole_lines && tiling.keeps_alignment() &&
             is_worth_streaming(tiling.view.elements(), dtype)) {
    run(StreamedF32Storage());
  } else {
    run(F32Storage());
  }
}

// Copies in pieces of fixed size, because a call to memcpy would make the loop around it spill its
// vector registers.
template <class T, std::int64_t Piece = kLanes / 2>
HWY_INLINE void copy_partial_vector(const T* from, std::int64_t count, T* to) {
  if constexpr (Piece > 0) {
    const std::int64_t copied = count & Piece;
    if (copied != 0) std::memcpy(to, from, Piece * sizeof(T));
    copy_partial_vector<T, Piece / 2>(from + copied, count, to + copied);
  }
}

// Touches no more than `available` elements; lanes beyond them are zero.
template <class Storage>
HWY_INLINE Floats load_up_to(const typename Storage::Element* from, std::int64_t available) {
  if (HWY_LIKELY(available >= kLanes)) return Storage::load(from);
  const hn::Rebind<typename Storage::Element, FloatTag> tag;
  auto elements = hn::Zero(tag);
  if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
    // In registers: a vector read from smaller stores would wait for every store before them.
    for (std::int64_t count = available; count > 0; --count)
      elements = hn::IfThenElse(hn::FirstN(tag, count), hn::Set(tag, from[count - 1]), elements);
  } else {
    elements = hn::MaskedLoad(hn::FirstN(tag, available), tag, from);
  }
  std::array<typename Storage::Element, kLanes> padded;
  hn::StoreU(elements, tag, padded.data());
  return Storage::load(padded.data());
}

template <class Storage>
HWY_INLINE void store_up_to(Floats value, typename Storage::Element* to, std::int64_t available) {
  if (HWY_LIKELY(available >= kLanes)) {
    Storage::store(value, to);
    return;
  }
  alignas(64) std::array<typename Storage::Element, kLanes> padded;
  Storage::store(value, padded.data());
  if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
    copy_partial_vector(padded.data(), available, to);
  } else {
    const hn::Rebind<typename Storage::Element, FloatTag> tag;
    hn::BlendedStore(hn::LoadU(tag, padded.data()), hn::FirstN(tag, available), tag, to);
  }
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
