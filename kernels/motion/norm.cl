// ‖W − I‖² ≤ (1 + ‖W‖)² for a warp W. Its rows add up to 1 and it amplifies no frequency, so ‖W‖² is about its
// largest column sum: how often the most stretched voxel is read. The host finds those sums as Wᵀ·1.
#include "blocks.h"

BLOCK_KERNEL fill_with_ones(global float2* x, ulong size) { EACH_PACK(size) PUT(x, spread((float2)(1.0f, 0.0f))); }

BLOCK_KERNEL largest_sum(global const float2* sums, global float* partials, ulong size) {
    local float cells[ITEMS];
    floatv largest = 1.0f;
    EACH_PACK(size) largest = fmax(largest, GET(sums).re);
    put_partial(partials, largest, true, cells);
}

BLOCK_KERNEL bound_norm(global const float* partials, global float* norms, ulong size) {
    local float cells[ITEMS];
    const float norm = 1.0f + sqrt(get_total(partials, true, cells));
    if (IS_LEADER) norms[PROBLEM] = norm * norm;
}
