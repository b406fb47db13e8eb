// The GPU's versions of trace.py, mix.py and resample.py. mix_cuda.py and cuda.py launch them.
// Threads share nothing, so that the tests can also run this source on the host, one at a time.
//
// A window has `cycles` cycles of `cycle` samples. These arrays have one row for each of the
// `count` loads of a batch, which are (examples, slots):
//   loads   (count)          The recipes.
//   source  (count, cycles)  The library's cycle that the load plays in each cycle.
//   times   (count)          The cycles at which it goes on and off.
//   change  (count, cycle)   The amperes that its variation adds to a steady cycle.
// `current`, `spans`, `rewind`, `watts`, `shares`, `label` and `voltage` are those of bank.py.

// A pack is the one or four samples that a thread loads at once.
#define PACKS_TO_A_THREAD 4

// The first cycle in which a load is on, and the first after its last; both 0 if it is never on.
struct Times {
    int on, off;
};

__device__ inline double uniform(const Word key, const long long row, const int draw) {
    return (double)(split_mix(split_mix(key, row), draw) >> 11) * (1.0 / 9007199254740992.0);
}

// Fills in the cycles that a load plays before `last`, and returns where it ends.
__device__ inline int follow(
    const long long* span, const unsigned char* rewind, const int start, const int last,
    const int walk, int* out
) {
    const int first = span[0], begin = span[2], end = span[3];
    const bool sustained = walk >= 0 && end > begin;
    int now = start + (sustained ? end : (int)span[1]);
    for (int at = max(start, 0); at < min(now, last); ++at) out[at] = first + (at - start);
    int cycle = end - 1;
    for (int turns = 0; sustained && now < last; ++turns) {
        const int turn = begin + (int)(uniform(walk, turns, 0) * (cycle - begin));
        while (cycle > turn && rewind[first + cycle] && now < last) {
            cycle -= rewind[first + cycle];
            if (now >= 0) out[now] = first + cycle;
            ++now;
        }
        const int ahead = 1 + (int)(uniform(walk, turns, 1) * (end - 1 - cycle));
        for (int at = max(now, 0); at < min(now + ahead, last); ++at)
            out[at] = first + cycle + 1 + (at - now);
        cycle += ahead;
        now += ahead;
    }
    return min(now, last);
}

// Each thread follows one load, and fills its row of `source` and of `times`.
extern "C" __global__ void trace(
    const Load* __restrict__ loads, long long count, const long long* __restrict__ spans,
    const unsigned char* __restrict__ rewind, int cycles, int cycle, int* __restrict__ source,
    Times* __restrict__ times
) {
    const long long number = thread_number();
    if (number >= count) return;
    const Load load = loads[number];
    times[number] = {0, 0};
    if (load.signature < 0) return;
    const int start = load.start / cycle, on = max(start, 0);
    const int last = (min(max(load.stop, 0), cycles * cycle) + cycle - 1) / cycle;
    const long long* span = spans + 4LL * load.signature;
    const int off = follow(span, rewind, start, last, load.walk, source + number * cycles);
    if (off > on) times[number] = {on, off};
}

// Each thread finds one load's mean watts over the window, and writes them to `load_power`.
extern "C" __global__ void measure_loads(
    const Load* __restrict__ loads, long long count, const int* __restrict__ source,
    const Times* __restrict__ times, const float* __restrict__ change,
    const float* __restrict__ current, const float* __restrict__ shares,
    const float* __restrict__ watts, const float* __restrict__ voltage, int cycles, int cycle,
    double* __restrict__ load_power
) {
    const long long number = thread_number();
    if (number >= count || !times[number].off) return;
    const Load load = loads[number];
    const int on = times[number].on, off = times[number].off;
    const int* played = source + number * cycles;
    const float* own = change + number * cycle;
    double total = 0, share = 0, added = 0, lost = 0;
#pragma unroll 8
    for (int now = on; now < off; ++now) {
        total += watts[played[now]];
        share += shares[played[now]];
    }
#pragma unroll 8
    for (int at = 0; at < cycle; ++at) added += own[at] * voltage[at];
    const long long last = played[off - 1];
    for (int at = min(load.stop - (off - 1) * cycle, cycle); at < cycle; ++at)
        lost += (current[last * cycle + at] + shares[last] * own[at]) * voltage[at];
    load_power[number] = (total + share * (added / cycle) - lost / cycle) * load.gain / cycles;
}

// Each thread gathers the loads of one label in one example. It fills one cell of `present` and of
// `power`, which have the shape (examples, labels).
extern "C" __global__ void add_targets(
    const Load* __restrict__ loads, long long examples, int slots, const Times* __restrict__ times,
    const double* __restrict__ load_power, const int* __restrict__ label, int labels,
    float* __restrict__ present, float* __restrict__ power
) {
    const long long cell = thread_number(), example = cell / labels;
    if (example >= examples) return;
    float found = 0, sum = 0;
    for (long long number = example * slots; number < (example + 1) * slots; ++number) {
        if (!times[number].off || label[loads[number].signature] != cell % labels) continue;
        found = 1;
        sum += load_power[number];
    }
    present[cell] = found;
    power[cell] = sum;
}

// One load in one cycle. Sums are in steps of the grid, so each term is rounded to a whole number.
struct Term {
    float share, steps;
    int left;  // The samples until the load stops.
};

__device__ inline void add(float& sum, const float value, const float change, const Term term) {
    if (term.left > 0) sum += rintf((value + term.share * change) * term.steps);
}

__device__ inline void add(float4& sum, const float4 value, const float4 change, const Term term) {
    add(sum.x, value.x, change.x, term);
    add(sum.y, value.y, change.y, {term.share, term.steps, term.left - 1});
    add(sum.z, value.z, change.z, {term.share, term.steps, term.left - 2});
    add(sum.w, value.w, change.w, {term.share, term.steps, term.left - 3});
}

__device__ inline float scaled(const float sum, const float grid) { return sum * grid; }

__device__ inline float4 scaled(const float4 sum, const float grid) {
    return {sum.x * grid, sum.y * grid, sum.z * grid, sum.w * grid};
}

// Each example is cut into so many `tiles`, and each block sums one tile in registers. A cycle must
// be a whole number of packs. `out` receives amperes, of shape (examples, cycles * cycle).
template <typename Pack>
__device__ void mix(
    const Load* __restrict__ loads, int slots, const int* __restrict__ source,
    const Times* __restrict__ times, const float* change, const float* current,
    const float* __restrict__ shares, int cycles, int cycle, int tiles, float grid, float* out
) {
    const int width = sizeof(Pack) / sizeof(float);
    const int to_a_cycle = cycle / width, packs = cycles * to_a_cycle;
    const long long example = blockIdx.x / tiles;
    const int first = blockIdx.x % tiles * PACKS_TO_A_THREAD * blockDim.x + threadIdx.x;
    const Pack* __restrict__ library = reinterpret_cast<const Pack*>(current);
    const Pack* __restrict__ changes = reinterpret_cast<const Pack*>(change);
    Pack sums[PACKS_TO_A_THREAD] = {};
    for (long long number = example * slots; number < (example + 1) * slots; ++number) {
        const Times span = times[number];
        if (!span.off) continue;
        const float steps = loads[number].gain / grid;
        const int stop = loads[number].stop;
#pragma unroll
        for (int n = 0; n < PACKS_TO_A_THREAD; ++n) {
            const int at = first + n * blockDim.x, now = at / to_a_cycle, within = at % to_a_cycle;
            if (now < span.on || now >= span.off) continue;
            const long long played = source[number * cycles + now];
            add(sums[n], library[played * to_a_cycle + within],
                changes[number * to_a_cycle + within], {shares[played], steps, stop - at * width});
        }
    }
    Pack* __restrict__ row = reinterpret_cast<Pack*>(out) + example * packs;
#pragma unroll
    for (int n = 0; n < PACKS_TO_A_THREAD; ++n) {
        const int at = first + n * blockDim.x;
        if (at < packs) row[at] = scaled(sums[n], grid);
    }
}

#define MIX_KERNEL(name, Pack)                                                                    \
    extern "C" __global__ void name(                                                              \
        const Load* loads, int slots, const int* source, const Times* times, const float* change, \
        const float* current, const float* shares, int cycles, int cycle, int tiles, float grid,  \
        float* out                                                                                \
    ) {                                                                                           \
        mix<Pack>(                                                                                \
            loads, slots, source, times, change, current, shares, cycles, cycle, tiles, grid, out \
        );                                                                                        \
    }

MIX_KERNEL(mix_by_1, float)
MIX_KERNEL(mix_by_4, float4)

// Reads one sample of the signal, which is continued past either end with its nearest cycle.
__device__ float extended(const float* signal, long long last, long long index, double period) {
    if (index >= 0 && index <= last) return signal[index];
    double at = index;
    at += index < 0 ? period * ceil(-at / period) : -period * ceil((at - last) / period);
    long long below = at;
    below = below < 0 ? 0 : below > last - 1 ? last - 1 : below;
    return signal[below] + (at - below) * (signal[below + 1] - signal[below]);
}

// Each thread filters one sample of `out`. The arrays are those of resample_cpu in resample.py.
extern "C" __global__ void resample(
    const float* __restrict__ signal, long long samples, const double* __restrict__ begin,
    const double* __restrict__ end, long long cycles, int cycle, const float* __restrict__ table,
    int phases, int taps, float* __restrict__ out
) {
    const long long at = thread_number();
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
