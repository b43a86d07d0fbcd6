// Calls the C library at its edges. It is built with `-fno-builtin`, so that the compiler folds none of the calls.

#define _GNU_SOURCE
#include <complex.h>
#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EACH(index, array) for (size_t index = 0; index < COUNT(array); index++)

static long place(const void *found, const char *start) { return found ? (const char *)found - start : -1; }
static int sign(int order) { return (order > 0) - (order < 0); }

static void strings(void) {
    static const char *const words[] = {"", "a", "abc", "ABd", "abcabc", "c, b,,a ", ", ", "\xff"};
    EACH(i, words) EACH(j, words) {
        const char *a = words[i], *b = words[j];
        size_t length = strlen(a);
        printf("%d %d %d %d %d|", sign(strcmp(a, b)), sign(strncmp(a, b, 3)), sign(strcasecmp(a, b)),
               sign(strncasecmp(a, b, 2)), sign(memcmp(a, b, strnlen(b, length))));
        printf("%ld %ld %ld %ld %ld|", place(strchr(a, *b), a), place(strrchr(a, *b), a), place(strchrnul(a, *b), a),
               place(memchr(a, *b, length), a), place(memrchr(a, *b, length), a));
        printf("%zu %zu %ld %ld %ld %ld|", strspn(a, b), strcspn(a, b), place(strpbrk(a, b), a), place(strstr(a, b), a),
               place(strcasestr(a, b), a), place(memmem(a, length, b, strlen(b)), a));
        char buffer[32];
        memset(buffer, '#', sizeof buffer);
        printf("%ld ", place(stpncpy(buffer, a, 4), buffer));
        fwrite(buffer, 1, 6, stdout);
        printf(" %ld ", place(memccpy(buffer, a, *b, length), buffer));
        printf("%s|", strncat(strcat(strcpy(buffer, a), b), a, 2));
        for (char *token = strtok(strcpy(buffer, a), b); token; token = strtok(NULL, b)) printf("<%s>", token);
        char *copy = strndup(a, 7), *rest = copy;
        for (char *token; (token = strsep(&rest, b));) printf("[%s]", token);
        free(copy);
        putchar('\n');
    }
    printf("%s %s %s\n", strerror(ERANGE), setlocale(LC_ALL, NULL), localeconv()->decimal_point);
}

static void characters(void) {
    for (int c = -128; c < 256; c++) {
        printf("%d %d %d %d %d %d %d\n", (*__ctype_b_loc())[c], (*__ctype_tolower_loc())[c], (*__ctype_toupper_loc())[c],
               (toupper)(c), (tolower)(c), (isspace)(c), (ispunct)(c));
    }
}

static void numbers(void) {
    static const char *const texts[] = {
        "", "-", " +12x", "0x", "0x1fg", "0b11", "-017", "z", "9223372036854775807", "9223372036854775808",
        "-9223372036854775808", "-9223372036854775809", "18446744073709551616", "-18446744073709551615", ".", ".5e", "1.e+2",
        "1e400", "1e-400", "1e-310", "0x1p-1074", "0x.8p1", "0x1.fffffffffffff8p0", "-0", "INFINITE", "-infinity", "nan(12)",
        "nan(", "0.1", "2.4703282292062328e-324", "1e99999999999999999999", "16777217.00000000000000000001",
    };
    static const int bases[] = {0, 2, 10, 16, 36};
    EACH(i, texts) {
        char *end;
#define SHOW(format, call) \
    do { errno = 0; auto value = call; printf(format " %ld %d|", value, end - texts[i], errno); } while (0)
        EACH(j, bases) {
            SHOW("%ld", strtol(texts[i], &end, bases[j]));
            SHOW("%lu", strtoul(texts[i], &end, bases[j]));
        }
        SHOW("%a", strtof(texts[i], &end));
        SHOW("%a", strtod(texts[i], &end));
        SHOW("%La", strtold(texts[i], &end));
        putchar('\n');
    }
    printf("%d %g %d %ld %d %ld %d\n", atoi(" -42x"), atof("2.5"), abs(-3), labs(-4), div(-7, 2).rem, ldiv(-7, 2).quot, ffs(8));
}

static int scan(const char *text, const char *format, ...) {
    va_list list;
    va_start(list, format);
    int count = vsscanf(text, format, list);
    va_end(list);
    return count;
}

static void scanning(void) {
    static const char *const texts[] = {"", " ", "x", "12", "12 0x1f", "-3 017 2.5e1 wordy]ab-c% q", "1 2 3 w]c%"};
    EACH(i, texts) {
        int a = 0, used = 0;
        short b = 0;
        double c = 0;
        char word[8] = "", set[8] = "", last = '?';
        int count = scan(texts[i], "%d %hi%lf %4s%*[y]%[]a-c-]%% %c%n", &a, &b, &c, word, set, &last, &used);
        printf("%d: %d %d %g %s %s %c %d\n", count, a, b, c, word, set, last, used);
    }
    unsigned high, low;
    printf("%d", sscanf("ab12", "%2x%u", &high, &low));
    printf(" %u %u\n", high, low);
}

static int by_tens(const void *a, const void *b) {
    printf("%d?%d ", *(const int *)a, *(const int *)b);
    return *(const int *)a / 10 - *(const int *)b / 10;
}

static void sorting(void) {
    for (int count = 0; count < 14; count++) {
        int items[14];
        for (int i = 0; i < count; i++) items[i] = rand() % 100;
        qsort(items, count, sizeof *items, by_tens);
        for (int i = 0; i < count; i++) printf("%d ", items[i]);
        printf("%ld\n", place(bsearch(&(int){55}, items, count, sizeof *items, by_tens), (char *)items));
    }
    unsigned seed = 7;
    printf("%a", drand48());
    srand(0x80000001), srand48(5);
    printf(" %d %d %ld", rand(), rand_r(&seed), lrand48());
    printf(" %ld %ld\n", random(), mrand48());
}

// The last bits of an approximate function may differ between libraries.
static void show(double value) {
    int code = errno;
    isnan(value) ? printf("nan/%d ", code) : printf("%.6g/%d ", value, code);
    errno = 0;
}

static void mathematics(void) {
    static double (*const unary[])(double) = {
        sqrt, cbrt, ceil, floor, trunc, round, rint, exp, exp2, expm1, log, log2, log10, log1p, sin, cos, tan, asin, acos,
        atan, sinh, cosh, tanh, asinh, acosh, atanh, erf, erfc, tgamma, lgamma, fabs,
    };
    static double (*const binary[])(double, double) = {fmod, remainder, fdim, copysign, pow, atan2, hypot};
    static const double values[] = {0, -0.5, 1, -1, 2.5, 7, 1000, -1000.5, INFINITY, NAN};
    errno = 0;
    EACH(i, values) {
        double x = values[i], whole;
        int part = 0;
        EACH(f, unary) show(unary[f](x));
        EACH(j, values) EACH(f, binary) show(binary[f](x, values[j]));
        show(sinf(x)), show(expl(x / 8)), show(ldexp(x, 2000)), show(modf(x, &whole)), show(whole), show(fma(x, 2, 3));
        if (isfinite(x)) {
            show(frexp(x, &part)), show(part), show(remquo(x, 0.3, &part)), show(part), show(lround(x)), show(lrint(x));
            show(j0(x)), show(jn(2, x)), show(ilogb(x + 3));
            printf("%a %a", nextafter(x + 3, 0), nexttowardf(x + 3, x + 3.0000000001L));
        }
        putchar('\n');
    }
    volatile double complex a = __builtin_complex(1., 2.), endless = __builtin_complex(INFINITY, NAN);
    volatile float complex b = __builtin_complex(3.f, -4.f);
    volatile long double complex c = __builtin_complex(-1.L, .5L);
    double complex results[] = {a * b, a / b, b / b, c / a, a * endless, csqrt(a), cexpf(b), clogl(c), cpow(a, b), cabsf(b)};
    errno = 0;
    EACH(i, results) show(creal(results[i])), show(cimag(results[i]));
    putchar('\n');
}

__int128 __divti3(__int128, __int128);
double __floattidf(__int128);
__int128 __fixdfti(double);
int __popcountdi2(long);

static jmp_buf handler;

static void descend(int depth) { depth ? descend(depth - 1) : longjmp(handler, 0); }

int main(void) {
    strings();
    characters();
    numbers();
    scanning();
    sorting();
    mathematics();
    printf("%g %d\n", __floattidf(__divti3(__fixdfti(-1e30), 7)), __popcountdi2(-2));
    volatile int jumps = 0;
    jmp_buf original;
    if (setjmp(original) == 1) jumps++;
    memcpy(handler, original, sizeof handler);
    if (jumps < 3) descend(10);
    clock_t start = clock();
    printf("%d %d %p\n", jumps, clock() >= start, (void *)getenv("NO SUCH NAME"));
}
