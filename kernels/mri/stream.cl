// Adds one coil's term to the sum over coils, which the first coil starts. One item for each element.

kernel void add_coil(global float2* sum, global const float2* term, int is_first, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count) sum[i] = is_first ? term[i] : sum[i] + term[i];
}
