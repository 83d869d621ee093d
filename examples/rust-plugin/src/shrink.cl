// Soft thresholding of a real or complex T: the magnitude shrinks, the sign or phase stays.
kernel void shrink(global const T* in, global T* out, float by, ulong count) {
    const size_t i = get_global_id(0);
    if (i >= count) return;
    const float magnitude = length(in[i]);
    out[i] = in[i] * (magnitude > by ? 1 - by / magnitude : 0);
}
