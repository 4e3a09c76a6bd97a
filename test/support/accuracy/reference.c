/* The errors of f32 results against libm's doubles, in units of an f32's last place. */
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    double error, at;
} worst;

/* The last place of an f32 of this size. */
static double unit_at(double x) {
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= 0x7ff0000000000000;
    memcpy(&x, &bits, sizeof x);
    return (x > 0x1p-126 ? x : 0x1p-126) * 0x1p-23;
}

/* Where the exact value rounds to no finite f32, only that result will do. */
static int is_excused(float found, double exact) {
    return ((found != found) & (exact != exact)) | ((found == (float)exact) & (found - found != 0));
}

/* `worsts` has one entry for results that are normal, and one for those below 2^-126. */
void compare(const float *x, const float *found, const double *exact, int count, worst *worsts) {
    const double normal = worsts[0].error, tiny = worsts[1].error;
    int worse = 0;
    /* Compilers vectorise this loop, and the next one seldom runs. */
    for (int n = 0; n < count; n++) {
        const double bound = (fabs(exact[n]) < 0x1p-126 ? tiny : normal) * unit_at(exact[n]);
        const int is_within = (fabs(found[n] - exact[n]) <= bound) & (fabs(exact[n]) < 0x1p128);
        worse += !(is_within | is_excused(found[n], exact[n]));
    }
    for (int n = 0; worse && n < count; n++) {
        if (is_excused(found[n], exact[n])) continue;
        worst *so_far = &worsts[fabs(exact[n]) < 0x1p-126];
        const double error = fabs(found[n] - exact[n]) / unit_at(exact[n]);
        const int is_finite = fabs(exact[n]) < 0x1p128 && error == error;
        if (!is_finite || error > so_far->error)
            *so_far = (worst){is_finite ? error : INFINITY, x[n]};
    }
}

/* The second half of `x` is the first one negated, so one call of libm serves both. */
#define EXACT(name, call, positive, negative)                         \
    void exact_##name(const float *x, double *exact, int half) {      \
        for (int n = 0; n < half; n++) {                              \
            const double y = call((double)x[n]);                      \
            exact[n] = positive, exact[half + n] = negative;          \
        }                                                             \
    }
/* These spare libm its slow report of a range error. */
static double exp_or_infinity(double x) { return x > 709 ? INFINITY : exp(x); }
static double exp_of_negated(double x) { return x > 709 ? 0 : exp(-x); }

EXACT(exp, exp_or_infinity, y, 1 / y)
EXACT(log, log, y, x[n] == 0 ? y : NAN)
EXACT(erf, erf, y, -y)
EXACT(tanh, tanh, y, -y)
EXACT(sigmoid, exp_of_negated, 1 / (1 + y), y / (1 + y))
