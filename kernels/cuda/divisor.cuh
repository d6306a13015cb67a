#pragma once

#include <bit>
#include <cstdint>

namespace opbench::cuda {

// Division of any non-negative int by a number that the host knows, as a multiply and a shift.
struct Divisor {
  int value;
  int shift;
  std::uint32_t reciprocal;

  explicit Divisor(int divisor)
      : value(divisor),
        shift(std::bit_width(static_cast<unsigned>(divisor) - 1)),
        reciprocal(((std::uint64_t{1} << (31 + shift)) + divisor - 1) / divisor) {}

  struct Result {
    int quotient;
    int remainder;
  };

  __device__ Result divide(int dividend) const {
    const auto quotient = static_cast<int>(__umulhi(2U * dividend, reciprocal) >> shift);
    return {quotient, dividend - quotient * value};
  }
};

// A dimension cut into pieces of equal size, but for a shorter last one.
struct Cut {
  int size;
  int whole_pieces;
  int rest;
  std::int64_t stride;  // elements of the tensor from one piece to the next

  Cut(std::int64_t length, int piece, std::int64_t element_stride)
      : size(piece),
        whole_pieces(static_cast<int>(length / piece)),
        rest(static_cast<int>(length % piece)),
        stride(piece * element_stride) {}

  __device__ int extent(int piece) const {
    if (piece < whole_pieces) return size;
    return piece == whole_pieces ? rest : 0;
  }
};

}  // namespace opbench::cuda
