/* Writes the first squares, compressed. With PARALLEL, each of two ranks writes one half. */
#include <hdf5.h>

int main(void) {
  hsize_t size = 8, chunk = 4, start = 0, count = size;
  hid_t access = H5Pcreate(H5P_FILE_ACCESS), layout = H5Pcreate(H5P_DATASET_CREATE);
  hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
  int values[8];
#ifdef PARALLEL
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
  count = chunk, start = rank * chunk;
#endif
  for (hsize_t i = 0; i < count; i++) values[i] = (start + i) * (start + i);
  H5Pset_chunk(layout, 1, &chunk);
  H5Pset_deflate(layout, 6);
  hid_t file = H5Fcreate("squares.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
  hid_t whole = H5Screate_simple(1, &size, NULL), part = H5Screate_simple(1, &count, NULL);
  hid_t set = H5Dcreate2(file, "squares", H5T_NATIVE_INT, whole, H5P_DEFAULT, layout, H5P_DEFAULT);
  H5Sselect_hyperslab(whole, H5S_SELECT_SET, &start, NULL, &count, NULL);
  int failed = H5Dwrite(set, H5T_NATIVE_INT, part, whole, transfer, values) < 0 || H5close() < 0;
#ifdef PARALLEL
  MPI_Finalize();
#endif
  return failed;
}
