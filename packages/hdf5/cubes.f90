program cubes
  use hdf5
  use h5lt
  implicit none
  integer(hid_t) :: file
  integer :: i, status

  call h5open_f(status)
  call h5fcreate_f("cubes.h5", H5F_ACC_TRUNC_F, file, status)
  call h5ltmake_dataset_int_f(file, "cubes", 1, [4_hsize_t], [(i**3, i = 1, 4)], status)
  call h5fclose_f(file, status)
end program
