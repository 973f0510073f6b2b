/* The matrix of second differences has the eigenvalues 2 - 2 cos(k pi / (N + 1)). */
#include <math.h>
#include <stddef.h>
#include <stdio.h>

enum { N = 100 };
void dgesv_(const int *, const int *, double *, const int *, int *, double *, const int *, int *);
void dsyev_(const char *, const char *, const int *, double *, const int *, double *, double *,
            const int *, int *, size_t, size_t);

static double a[N * N], x[N], work[N * N];

static void fill(void) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) a[i + j * N] = i == j ? 2 : i == j + 1 || j == i + 1 ? -1 : 0;
}

int main(void) {
  const int n = N, one = 1, size = N * N;
  int pivots[N], info;
  fill();
  x[N - 1] = N + 1; /* The solution is then 1, 2, ..., N. */
  dgesv_(&n, &one, a, &n, pivots, x, &n, &info);
  for (int i = 0; i < N; i++)
    if (info || !(fabs(x[i] - (i + 1)) < 1e-9)) return printf("x[%d] is %g\n", i, x[i]), 1;
  fill();
  dsyev_("N", "U", &n, a, &n, x, work, &size, &info, 1, 1);
  for (int k = 1; k <= N; k++)
    if (info || !(fabs(x[k - 1] - (2 - 2 * cos(k * acos(-1) / (N + 1)))) < 1e-12))
      return printf("the eigenvalue %d is %g\n", k, x[k - 1]), 1;
  puts("the solution and the eigenvalues are right");
}
