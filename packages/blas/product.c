/* Small integers make every sum exact, in whichever order a BLAS adds. */
#include <stddef.h>
#include <stdio.h>

enum { N = 150 };
void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *, size_t, size_t);
double ddot_(const int *, const double *, const int *, const double *, const int *);

static double a[N * N], b[N * N], c[N * N];

int main(void) {
  const int n = N, step = 1;
  const double one = 1, zero = 0;
  for (int i = 0; i < N * N; i++) a[i] = i % 7 - 3, b[i] = i % 11 - 5;
  dgemm_("T", "N", &n, &n, &n, &one, a, &n, b, &n, &zero, c, &n, 1, 1);
  for (int row = 0; row < N; row++)
    for (int column = 0; column < N; column++) {
      double sum = 0;
      for (int k = 0; k < N; k++) sum += a[k + row * N] * b[k + column * N];
      if (sum != c[row + column * N] || sum != ddot_(&n, a + row * N, &step, b + column * N, &step))
        return printf("the entry %d, %d is wrong\n", row, column), 1;
    }
  puts("the product and the dot product are right");
}
