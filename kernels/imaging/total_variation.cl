// The two halves of Chambolle's iteration. The dual field p has a component for each axis, which stays zero
// at that axis's last index. That of x starts one element late, so the voxel before any row reads as zero.
#include "volume.h"

// u = image − div p, with backward differences.
kernel void tv_primal(global const T* image, global const T* px, global const T* py, global const T* pz,
                      global T* u, const long4 size) {
    const Strip strip = own_strip(size);
    for (long x = strip.x; x < strip.end; x += LANES) {
        const long i = strip.start + x, left = size.x - x;
        Vector divergence = load_some(px + i + 1, left) - load_some(px + i, left) + load_some(py + i, left);
        if (strip.y > 0) divergence -= load_some(py + i - size.x, left);
        if (size.z > 1) divergence += load_some(pz + i, left);
        if (strip.z > 0) divergence -= load_some(pz + i - size.x * size.y, left);
        store_some(load_some(image + i, left) - divergence, u + i, left);
    }
}

// p ← (p − tau·∇u) / (1 + tau/weight·|∇u|), with forward differences.
kernel void tv_dual(global const T* u, global T* px, global T* py, global T* pz, const long4 size,
                    const T tau, const T tau_over_weight) {
    const Strip strip = own_strip(size);
    for (long x = strip.x; x < strip.end; x += LANES) {
        const long i = strip.start + x, left = size.x - x;
        const Vector here = load_some(u + i, left);
        const Vector dx = load_some(u + i + 1, left - 1) - load_some(u + i, left - 1);
        const Vector dy = strip.y + 1 < size.y ? load_some(u + i + size.x, left) - here : (Vector)0;
        const Vector dz = strip.z + 1 < size.z ? load_some(u + i + size.x * size.y, left) - here : (Vector)0;
        // Scaled before they are squared, so that the data's own scale cannot overflow.
        const Vector a = dx * tau_over_weight, b = dy * tau_over_weight, c = dz * tau_over_weight;
        const Vector shrink = 1 / (1 + sqrt(a * a + b * b + c * c));
        store_some((load_some(px + i + 1, left) - tau * dx) * shrink, px + i + 1, left);
        store_some((load_some(py + i, left) - tau * dy) * shrink, py + i, left);
        if (size.z > 1) store_some((load_some(pz + i, left) - tau * dz) * shrink, pz + i, left);
    }
}
