/* The spectrum of cos(2 pi 7 t / N) has N / 2 at the frequency 7, and nothing else. */
#include <fftw3.h>
#include <math.h>
#include <stdio.h>

enum { N = 360, FREQUENCY = 7 };

static double wave(int t) { return cos(2 * acos(-1) * FREQUENCY * t / N); }

int main(void) {
  double *signal = fftw_malloc(N * sizeof *signal);
  fftw_complex *spectrum = fftw_malloc(N * sizeof *spectrum);
  fftw_plan forward = fftw_plan_dft_r2c_1d(N, signal, spectrum, FFTW_ESTIMATE);
  fftw_plan back = fftw_plan_dft_c2r_1d(N, spectrum, signal, FFTW_ESTIMATE);
  for (int t = 0; t < N; t++) signal[t] = wave(t);
  fftw_execute(forward);
  for (int k = 0; k <= N / 2; k++)
    if (!(hypot(spectrum[k][0] - (k == FREQUENCY) * N / 2, spectrum[k][1]) < 1e-9))
      return printf("the frequency %d is wrong\n", k), 1;
  fftw_execute(back);
  for (int t = 0; t < N; t++)
    if (!(fabs(signal[t] / N - wave(t)) < 1e-12)) return printf("the sample %d is wrong\n", t), 1;
  puts("the spectrum and its inverse are right");
}
