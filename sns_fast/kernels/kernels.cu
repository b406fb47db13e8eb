// The twins of mix_cpu and resample_cpu. cuda.py checks the arguments.
// Threads share nothing, so that the tests can also run this source on the host, one at a time.

#define PACKS_TO_A_THREAD 4

// Sums are in steps of the grid, so that each term is rounded to a whole number.
// `left` counts the samples until the load stops.
__device__ inline void add(float& sum, const float value, const float gain, const int left) {
    if (left > 0) sum += rintf(value * gain);
}

__device__ inline void add(float4& sum, const float4 value, const float gain, const int left) {
    add(sum.x, value.x, gain, left);
    add(sum.y, value.y, gain, left - 1);
    add(sum.z, value.z, gain, left - 2);
    add(sum.w, value.w, gain, left - 3);
}

__device__ inline float scaled(const float sum, const float grid) { return sum * grid; }

__device__ inline float4 scaled(const float4 sum, const float grid) {
    return {sum.x * grid, sum.y * grid, sum.z * grid, sum.w * grid};
}

// A block sums one tile of one example in registers. A cycle must be a whole number of packs.
template <typename Pack>
__device__ void mix(
    const float* current, const int* __restrict__ source, const float* __restrict__ gain,
    const int* __restrict__ stop, int slots, int cycles, int cycle, int tiles, float grid, float* out
) {
    const int width = sizeof(Pack) / sizeof(float);
    const int to_a_cycle = cycle / width, packs = cycles * to_a_cycle;
    const long long example = blockIdx.x / tiles;
    const int first = blockIdx.x % tiles * PACKS_TO_A_THREAD * blockDim.x + threadIdx.x;
    const Pack* __restrict__ library = reinterpret_cast<const Pack*>(current);
    Pack sums[PACKS_TO_A_THREAD] = {};
    for (long long load = example * slots; load < (example + 1) * slots; ++load) {
        const float steps = gain[load] / grid;
#pragma unroll
        for (int n = 0; n < PACKS_TO_A_THREAD; ++n) {
            const int at = first + n * blockDim.x;
            const long long played = at < packs ? source[load * cycles + at / to_a_cycle] : -1;
            if (played < 0) continue;
            const Pack pack = library[played * to_a_cycle + at % to_a_cycle];
            add(sums[n], pack, steps, stop[load] - at * width);
        }
    }
    Pack* __restrict__ row = reinterpret_cast<Pack*>(out) + example * packs;
#pragma unroll
    for (int n = 0; n < PACKS_TO_A_THREAD; ++n) {
        const int at = first + n * blockDim.x;
        if (at < packs) row[at] = scaled(sums[n], grid);
    }
}

#define MIX_KERNEL(name, Pack)                                                         \
    extern "C" __global__ void name(                                                   \
        const float* current, const int* source, const float* gain, const int* stop,   \
        int slots, int cycles, int cycle, int tiles, float grid, float* out            \
    ) {                                                                                \
        mix<Pack>(current, source, gain, stop, slots, cycles, cycle, tiles, grid, out); \
    }

MIX_KERNEL(mix_by_1, float)
MIX_KERNEL(mix_by_4, float4)

// The signal, continued past either end with its nearest cycle.
__device__ float extended(const float* signal, long long last, long long index, double period) {
    if (index >= 0 && index <= last) return signal[index];
    double at = index;
    at += index < 0 ? period * ceil(-at / period) : -period * ceil((at - last) / period);
    long long below = at;
    below = below < 0 ? 0 : below > last - 1 ? last - 1 : below;
    return signal[below] + (at - below) * (signal[below + 1] - signal[below]);
}

// A thread filters one output sample.
extern "C" __global__ void resample(
    const float* __restrict__ signal, long long samples, const double* __restrict__ begin,
    const double* __restrict__ end, long long cycles, int cycle, const float* __restrict__ table,
    int phases, int taps, float* __restrict__ out
) {
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= cycles * cycle) return;
    const double period = end[at / cycle] - begin[at / cycle];
    const double position = begin[at / cycle] + at % cycle * (period / cycle);
    const double phase = (position - floor(position)) * phases;
    const int row = phase < phases - 1 ? (int)phase : phases - 1;
    const long long first = (long long)floor(position) - taps / 2 + 1;
    const float* weights = table + (long long)row * taps;
    // Summing hundreds of taps in float would miss the CPU's tree of sums by more than a grid step.
    double low = 0, high = 0;
    for (int tap = 0; tap < taps; ++tap) {
        const double value = extended(signal, samples - 1, first + tap, period);
        low += value * weights[tap];
        high += value * weights[taps + tap];
    }
    out[at] = low + (phase - row) * (high - low);
}
