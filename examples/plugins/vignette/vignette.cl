// result = image · (1 − strength · r²), where r is 0 at the centre and 1 in the corners.
kernel void vignette(global const T* image, global T* result, float strength,
                     uint width, uint height, ulong count) {
    const size_t i = get_global_id(0);
    if (i >= count) return;
    const float2 size = (float2)(width, height);
    const float2 offset = ((float2)(i % width, i / width % height) + 0.5f) / size - 0.5f;
    result[i] = image[i] * (1 - strength * 2 * dot(offset, offset));
}
