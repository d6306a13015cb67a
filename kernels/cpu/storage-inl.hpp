// Compiled once for each Highway target, hence the toggling guard.
#if defined(OPBENCH_CPU_STORAGE) == defined(HWY_TARGET_TOGGLE)
#ifdef OPBENCH_CPU_STORAGE
#undef OPBENCH_CPU_STORAGE
#else
#define OPBENCH_CPU_STORAGE
#endif

#include <cstring>

#include "kernels/cpu/convert-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opbench::cpu::HWY_NAMESPACE {

// A storage type moves f32 vectors from and to unaligned tensor elements.

struct F32Storage {
  using Element = float;
  static HWY_INLINE Floats load(const Element* from) { return hn::LoadU(kFloats, from); }
  static HWY_INLINE void store(Floats value, Element* to) { hn::StoreU(value, kFloats, to); }
};

template <class Format>
struct HalfStorage {
  using Element = std::uint16_t;

  static HWY_INLINE Floats load(const Element* from) {
    return Format::widen(hn::LoadU(kHalfBits, from));
  }

  static HWY_INLINE void store(Floats value, Element* to) {
    hn::StoreU(Format::narrow(value), kHalfBits, to);
  }
};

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
  std::array<typename Storage::Element, kLanes> padded{};
  copy_partial_vector(from, available, padded.data());
  return Storage::load(padded.data());
}

template <class Storage>
HWY_INLINE void store_up_to(Floats value, typename Storage::Element* to, std::int64_t available) {
  if (HWY_LIKELY(available >= kLanes)) {
    Storage::store(value, to);
    return;
  }
  std::array<typename Storage::Element, kLanes> padded;
  Storage::store(value, padded.data());
  copy_partial_vector(padded.data(), available, to);
}

}  // namespace opbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
