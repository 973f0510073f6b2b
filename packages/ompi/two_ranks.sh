# mpirun with two ranks that stay on this machine, for any user and any number of cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# Open MPI 5's launcher cannot be held to loopback: it drops that where there is another interface.
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl=^tcp,ofi
# Inside a batch job, mpirun would otherwise spread over the allocation.
export OMPI_MCA_ras=^slurm OMPI_MCA_plm=^slurm PRTE_MCA_ras=^slurm PRTE_MCA_plm=^slurm
# Without InfiniBand, Open MPI declines UCX unless any transport will do.
export UCX_TLS="${UCX_TLS:-sm,self}" OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
# A socket's path holds about 100 characters.
export TMPDIR=/tmp
exec mpirun -np 2 --oversubscribe --bind-to none "$@"
