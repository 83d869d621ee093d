// out = a·b for each matrix of a batch. A work item keeps ROWS packs of the result in registers.
//
// Each layout leads from the number of a matrix to its first element. `*_steps` hold the distance between
// rows and between columns, and `size` the rows, columns and inner size and the number of matrices.
#include "formulas.h"

#define OPERAND A
#include "operand.h"
#define OPERAND B
#include "operand.h"
#define OPERAND OUT
#include "operand.h"

#define EACH_ROW _Pragma("unroll") for (int r = 0; r < ROWS; r++)

kernel void matrix_product(global const A_TYPE* a, const Layout a_layout, const long2 a_steps,
                           global const B_TYPE* b, const Layout b_layout, const long2 b_steps,
                           global OUT_TYPE* out, const Layout out_layout, const long2 out_steps,
                           const long4 size) {
    const long item = get_global_id(0), across = (size.y + LANES - 1) / LANES, down = (size.x + ROWS - 1) / ROWS;
    const long column = item % across * LANES, row = item / across % down * ROWS, matrix = item / across / down;
    if (matrix >= size.w) return;
    const int width = min(size.y - column, (long)LANES);
    const long from_a = layout_index(a_layout, matrix), from_b = layout_index(b_layout, matrix) + column * b_steps.y;

    Pack sums[ROWS];
    EACH_ROW sums[r] = real_pack((Lanes)0);
    for (long k = 0; k < size.z; k++) {
        const Pack right = load_B(b, from_b + k * b_steps.x, b_steps.y, width, (B_TYPE)0);
        EACH_ROW {
            const Pack left = splat_A(a[from_a + min(row + r, size.x - 1) * a_steps.x + k * a_steps.y]);
            const Pack term = product(left, A_TYPE_IS_COMPLEX, right, B_TYPE_IS_COMPLEX);
            sums[r] = pack(sums[r].re + term.re, sums[r].im + term.im);
        }
    }
    const long to = layout_index(out_layout, matrix) + column * out_steps.y;
    EACH_ROW if (row + r < size.x) store_OUT(out, to + (row + r) * out_steps.x, out_steps.y, width, sums[r]);
}
