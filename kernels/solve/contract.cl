// out = Σ_term a·b, with the three arrays broadcast over rows. CONJUGATE takes conj(a).
//
// Each layout leads from the number of a row to its first element. `*_steps` hold the distance between neighbours in a
// row, and between terms. `size` has the length of a row, the number of terms and the number of rows.
#include "lanes.h"

INLINE void contract_run(global const float2* a, long2 a_steps, global const float2* b, long2 b_steps,
                         global float2* out, long terms, int count) {
    Lanes sum = zero();
    for (long term = 0; term < terms; term++) {
        const Lanes factor = read_float2(a + term * a_steps.y, a_steps.x, count);
        const Lanes value = read_float2(b + term * b_steps.y, b_steps.x, count);
        sum = add(sum, CONJUGATE ? times_conj(value, factor) : times(value, factor));
    }
    write_float2(out, 1, count, sum);
}

// A GPU has an item for each element, and a CPU one for each row.
kernel void contract(global const float2* a, const Layout a_rows, const long2 a_steps,
                     global const float2* b, const Layout b_rows, const long2 b_steps,
                     global float2* out, const Layout out_rows, const long4 size) {
    const long item = get_global_id(0), row = CLARMOR_CPU ? item : item / size.x;
    if (row >= size.z) return;
    const long start = CLARMOR_CPU ? 0 : item - row * size.x, end = CLARMOR_CPU ? size.x : start + 1;
    a += layout_index(a_rows, row);
    b += layout_index(b_rows, row);
    out += layout_index(out_rows, row);
    long x = start;
    for (; x + VECTOR_WIDTH <= end; x += VECTOR_WIDTH)
        contract_run(a + x * a_steps.x, a_steps, b + x * b_steps.x, b_steps, out + x, size.y, VECTOR_WIDTH);
    if (x < end) contract_run(a + x * a_steps.x, a_steps, b + x * b_steps.x, b_steps, out + x, size.y, end - x);
}

#ifdef TERMS
INLINE void mix_run(global const float2* matrix, long4 steps, global float2* data, long term_step, int count) {
    Lanes taken[TERMS];
    for (int term = 0; term < TERMS; term++) taken[term] = read_float2(data + term * term_step, 1, count);
    for (int given = 0; given < TERMS; given++) {
        Lanes sum = zero();
        for (int term = 0; term < TERMS; term++)
            sum = add(sum, times(taken[term], read_float2(matrix + given * steps.y + term * steps.z, steps.x, count)));
        write_float2(data + given * term_step, 1, count, sum);
    }
}

// data = matrix·data, for the TERMS values of each point. `steps` holds the matrix's distance between neighbours in a
// row, between the terms that it gives, and between those that it takes. `size.y` is the data's distance between terms.
kernel void mix_terms(global const float2* matrix, const Layout matrix_rows, const long4 steps,
                global float2* data, const Layout data_rows, const long4 size) {
    const long item = get_global_id(0), row = CLARMOR_CPU ? item : item / size.x;
    if (row >= size.z) return;
    const long start = CLARMOR_CPU ? 0 : item - row * size.x, end = CLARMOR_CPU ? size.x : start + 1;
    matrix += layout_index(matrix_rows, row);
    data += layout_index(data_rows, row);
    long x = start;
    for (; x + VECTOR_WIDTH <= end; x += VECTOR_WIDTH) mix_run(matrix + x * steps.x, steps, data + x, size.y, VECTOR_WIDTH);
    if (x < end) mix_run(matrix + x * steps.x, steps, data + x, size.y, end - x);
}
#endif
