// The GPU's version of vary.py, which names and explains the constants. Both must do the same
// operations in the same order, so that they give the same bits.
//
// This file comes first in the source, before kernels.cu. In every kernel, `loads` holds the
// `count` loads of a batch, which are (examples, slots), and `cycle` is the samples in a cycle.

#define HARMONICS 40

// One slot of a recipe. It has the same layout as LOAD in mixtures/recipes.py.
struct Load {
    int signature, start, stop;
    float gain;
    int walk, grid, variant;
    float variety;
};

typedef unsigned long long Word;

__device__ inline Word split_mix(const Word state, const long long index) {
    Word value = state + (Word)(index + 1) * 0x9E3779B97F4A7C15ULL;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9ULL;
    value = (value ^ value >> 27) * 0x94D049BB133111EBULL;
    return value ^ value >> 31;
}

__device__ inline long long thread_number() {
    return (long long)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline bool is_varied(const Load& load) { return load.grid >= 0 || load.variety > 0; }

// Turns a quarter of a word into a nearly normal number, with a standard deviation of 1.
__device__ inline float bell(const Word word, const int part) {
    const unsigned bits = word >> 16 * part;
    const int total = (bits & 15) + (bits >> 4 & 15) + (bits >> 8 & 15) + (bits >> 12 & 15);
    return (float)(total - 30) * (float)0.10846522890932808;
}

// Turns a quarter of a word into a number in [0, 1).
__device__ inline float fraction(const Word word, const int part) {
    return (float)(int)(word >> 16 * part & 0xFFFF) * (1.0f / 65536);
}

struct Complex {
    float a, b;
};

__device__ inline Complex exponential(const float real, const float imaginary) {
    const float x = real * (1.0f / 64), y = imaginary * (1.0f / 64);
    Complex z = {0.5f + x * (float)(1.0 / 6), y * (float)(1.0 / 6)};
    z = {1.0f + (x * z.a - y * z.b), x * z.b + y * z.a};
    z = {1.0f + (x * z.a - y * z.b), x * z.b + y * z.a};
    for (int n = 0; n < 6; ++n) z = {z.a * z.a - z.b * z.b, (z.a + z.a) * z.b};
    return z;
}

// Each thread changes one harmonic of one load. `means` is Bank.harmonics, and `profile` is
// Bank.profile. `harmonics` receives the amperes that are added, of shape (count, 2 * HARMONICS).
extern "C" __global__ void change_harmonics(
    const Load* __restrict__ loads, long long count, const float* __restrict__ means,
    const float* __restrict__ profile, float* __restrict__ harmonics
) {
    enum { ORDER, ABOVE, EVEN, SPREAD, LEAK, TURN, NARROW, CURVE, STEPS };
    enum { PULSE = 2 * HARMONICS, ROOT, COLUMNS };
    const long long number = thread_number() / HARMONICS;
    const int n = thread_number() % HARMONICS;
    if (number >= count) return;
    const Load load = loads[number];
    if (load.signature < 0 || !is_varied(load)) return;
    const float* mean = means + (long long)load.signature * COLUMNS;
    float* out = harmonics + number * 2 * HARMONICS;

    const Word seed = (long long)load.variant, grid = load.grid < 0 ? 0 : load.grid;
    const Word own = split_mix(seed, 0), day = split_mix(seed, HARMONICS + 1);
    const Word shared = split_mix(grid, 0);
    const float variety = load.variety, pulse = mean[PULSE], root = mean[ROOT];
    const float shift = variety * 0.05f * bell(own, 0);
    const float reversal = fraction(own, 3) < fminf(variety, 1.0f) * 0.5f ? 2.0f : 0.0f;
    float crest = 0, delay = 0, richness = 0, narrowing = 0, severity = 0;
    if (load.grid >= 0) {
        crest = 0.03f * bell(shared, 0) + 0.02f * bell(day, 0);
        delay = 0.004f * bell(day, 1), richness = 0.04f * bell(day, 2);
        narrowing = pulse * bell(shared, 1);
        severity = exponential(0.6f * bell(shared, 2), 0).a;
    }
    const float whole = delay + pulse * crest, partial = (1.0f - pulse) * crest;
    const float own_leak = variety * root * root, own_steps = severity * root;

    const float* row = profile + n;
    const Word word = split_mix(seed, n + 1), common = split_mix(grid, n + 1);
    const float above = row[ABOVE * HARMONICS], spread = variety * row[SPREAD * HARMONICS];
    const float growth =
        spread * bell(word, 0) + (richness * above + narrowing * row[NARROW * HARMONICS]);
    const float turn =
        (whole + shift * above) * row[ORDER * HARMONICS] + partial * row[TURN * HARMONICS];
    const Complex factor = exponential(growth, spread * bell(word, 1) + turn);
    const float sign = 1.0f - reversal * row[EVEN * HARMONICS];
    const float a = sign * factor.a - 1.0f, b = sign * factor.b;
    const float curve = severity * row[CURVE * HARMONICS];
    const float c = curve * bell(common, 0), d = curve * bell(common, 1);
    const float leak = own_leak * row[LEAK * HARMONICS], steps = own_steps * row[STEPS * HARMONICS];
    const float stray = sqrtf(leak * leak + steps * steps);
    const float cosine = mean[n], sine = mean[HARMONICS + n];
    const float added_cosine = (mean[0] * c - mean[HARMONICS] * d) + stray * bell(word, 2);
    const float added_sine = (mean[0] * d + mean[HARMONICS] * c) + stray * bell(word, 3);
    out[n] = (cosine * a - sine * b) + added_cosine;
    out[HARMONICS + n] = (cosine * b + sine * a) + added_sine;
}

// Each thread sums one sample of one load's change from its `harmonics`. `waves` is Bank.waves,
// with `stride` floats in a row, and `limits` is Bank.limit. `change` receives amperes, of shape
// (count, cycle).
extern "C" __global__ void change_cycle(
    const Load* __restrict__ loads, long long count, const float* __restrict__ harmonics,
    const float* __restrict__ waves, int stride, const float* __restrict__ limits, int cycle,
    float* __restrict__ change
) {
    const long long number = thread_number() / cycle;
    const int at = thread_number() % cycle;
    if (number >= count || loads[number].signature < 0) return;
    const float limit = limits[loads[number].signature];
    float sum = 0;
    if (is_varied(loads[number]))
        for (int n = 0; n < 2 * HARMONICS; ++n)
            sum += waves[n * stride + at] * harmonics[number * 2 * HARMONICS + n];
    change[number * cycle + at] = fminf(fmaxf(sum, -limit), limit);
}

// Each thread rescales one sample of one load's `change`. `spans` is Bank.spans, and `means` is
// Bank.mean. The first thread of a load also scales its gain, in the GPU's own copy of the load.
// That is safe, since no other thread of this kernel reads the gain.
extern "C" __global__ void rescale_noise(
    Load* loads, long long count, const long long* __restrict__ spans,
    const float* __restrict__ means, int cycle, float* __restrict__ change
) {
    const long long number = thread_number() / cycle;
    const int at = thread_number() % cycle;
    if (number >= count || loads[number].signature < 0) return;
    Load& load = loads[number];
    const long long begin = spans[4LL * load.signature + 2], end = spans[4LL * load.signature + 3];
    const bool steady = load.walk >= 0 && end > begin && load.start <= -begin * cycle;
    if (load.grid < 0 || load.variant < 0 || !steady) return;
    const Word shared = split_mix(load.grid, 0);
    const Word day = split_mix((long long)load.variant, HARMONICS + 1);
    const float logarithm = (-2.2f + 2.3f * fraction(shared, 3)) + 0.1f * bell(day, 3);
    const float factor = exponential(logarithm, 0).a;
    const float inverse = 1.0f / factor, mean = means[(long long)load.signature * cycle + at];
    change[number * cycle + at] = (change[number * cycle + at] + mean) * inverse - mean;
    if (at == 0) load.gain = load.gain * factor;
}
