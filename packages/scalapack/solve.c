/* Solves the system of second differences, whose rows are dealt to two ranks in blocks. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { N = 64, BLOCK = 8, ROWS = N / 2 };
void Cblacs_get(int, int, int *);
void Cblacs_gridinit(int *, char *, int, int);
void descinit_(int *, int *, int *, int *, int *, int *, int *, int *, int *, int *);
void pdgesv_(int *, int *, double *, int *, int *, int *, int *, double *, int *, int *, int *, int *);

static double a[ROWS * N], x[ROWS];

int main(void) {
  int n = N, block = BLOCK, rows = ROWS, zero = 0, one = 1, rank, grid, info, wrong = 0;
  int of_a[9], of_x[9], pivots[ROWS + BLOCK], global[ROWS];
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Cblacs_get(-1, 0, &grid);
  Cblacs_gridinit(&grid, "R", 2, 1);
  descinit_(of_a, &n, &n, &block, &block, &zero, &zero, &grid, &rows, &info);
  descinit_(of_x, &n, &one, &block, &block, &zero, &zero, &grid, &rows, &info);
  for (int row = 0; row < ROWS; row++) {
    int i = global[row] = (row / BLOCK * 2 + rank) * BLOCK + row % BLOCK;
    for (int j = 0; j < N; j++) a[row + j * ROWS] = i == j ? 2 : i == j + 1 || j == i + 1 ? -1 : 0;
    x[row] = i == N - 1 ? N + 1 : 0; /* The solution is then 1, 2, ..., N. */
  }
  pdgesv_(&n, &one, a, &one, &one, of_a, pivots, x, &one, &one, of_x, &info);
  for (int row = 0; row < ROWS; row++) wrong += info || !(fabs(x[row] - global[row] - 1) < 1e-9);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) puts(wrong ? "the solution is wrong" : "the solution is right");
  MPI_Finalize();
}
