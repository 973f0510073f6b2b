/* The spectrum of a plane wave has one entry. Each rank holds some of its rows. */
#include <complex.h>
#include <fftw3-mpi.h>
#include <math.h>

enum { N = 32, U = 19, V = 5 };

int main(void) {
  ptrdiff_t rows, first;
  int wrong = 0;
  MPI_Init(NULL, NULL);
  fftw_mpi_init();
  fftw_complex *data = fftw_alloc_complex(fftw_mpi_local_size_2d(N, N, MPI_COMM_WORLD, &rows, &first));
  fftw_plan plan = fftw_mpi_plan_dft_2d(N, N, data, data, MPI_COMM_WORLD, FFTW_FORWARD, FFTW_ESTIMATE);
  for (int i = 0; i < rows * N; i++)
    data[i] = cexp(2 * acos(-1) * I * (U * (first + i / N) + V * (i % N)) / N);
  fftw_execute(plan);
  for (int i = 0; i < rows * N; i++)
    wrong += rows == N || !(cabs(data[i] - N * N * (first + i / N == U && i % N == V)) < 1e-9);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (first == 0) puts(wrong ? "the spectrum is wrong" : "the spectrum is right");
  MPI_Finalize();
}
