#pragma once

// Include before any Highway header. The other targets either add nothing to these kernels but
// build time, or have vectors whose length is unknown at compile time.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#endif
