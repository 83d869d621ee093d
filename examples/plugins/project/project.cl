// One work item walks one ray: `length` voxels that lie `stride` elements apart.
kernel void project(global const T* volume, global float* picture, global int* depth,
                    ulong rays, int length, ulong stride) {
    const ulong ray = get_global_id(0);
    if (ray >= rays) return;
    // An axis of size 1 has stride 0.
    const ulong step = max(stride, 1ul);
    global const T* voxel = volume + ray / step * step * length + ray % step;

    float brightest = -INFINITY, sum = 0;
    int place = 0;
    for (int i = 0; i < length; i++) {
        const float value = voxel[i * step];
        sum += value;
        if (value > brightest) {
            brightest = value;
            place = i;
        }
    }
    picture[ray] = TAKE == TAKE_MAX ? brightest : sum / length;
    depth[ray] = place;
}
