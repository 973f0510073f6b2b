# The keys of Spack's schemas, from 0.20 to 1.x. Of a section that is listed as a whole, one key is enough.
spack:
  bootstrap: {enable: true}
  cdash: {build-group: nightly}
  ci: {target: gitlab}
  container: {format: docker}
  include_concrete: [/sw/other-env]
  mirrors: {local: /sw/mirror}
  repos: [/sw/repo]
  upstreams: {site: {install_tree: /sw/spack}}
  include:
  - {path: more.yaml}
  - {path: guarded.yaml, when: os == 'rhel8'}
  - {path: "https://example.org/packages.yaml", sha256: "00"}
  - {git: "https://example.org/configs.git", branch: main, paths: [site]}
  definitions:
  - libraries: [bzip2]
  - {when: platform == 'darwin', elsewhere: [m4]}
  toolchains:
    mine: [{spec: "%c=gcc@13"}]
  specs:
  - $libraries
  - sqlite %mine
  - py-einops@0.8
  - matrix: [[ucx, hwloc], [+cuda, ~cuda]]
    exclude: [hwloc+cuda]
  - {group: tools, specs: [ninja], needs: [compilers], explicit: false, override: {config: {build_jobs: 2}}}
  - zlib@1.2
  - zlib@1.3
  concretizer:
    unify: false
    reuse: true
    force: true
    targets: {granularity: generic, host_compatible: true}
    duplicates: {strategy: minimal}
    splice: {automatic: true}
    timeout: 60
    error_on_timeout: true
    os_compatible: {rhel9: [rhel8]}
    static_analysis: true
    compiler_mixing: true
    externals: {completion: default_variants}
  config:
    build_jobs: 8
    build_stage: [/scratch/stage]
    connect_timeout: 20
    install_tree: {root: /sw/spack, padded_length: 128}
    source_cache: /sw/cache
    shared_linking: {type: rpath}
    ccache: true
    checksum: true
    verify_ssl: true
  develop:
    ucx: {spec: ucx@1.18.1, path: checkout}
  env_vars:
    set: {MODE: fast}
    prepend_path: {PATH: /sw/bin}
    append_path: {MANPATH: /sw/man}
    remove_path: {PATH: /usr/games}
    unset: [DEBUG]
  view:
    default: {root: /sw/view, link: roots, link_type: hardlink, select: [zlib], exclude: [ucx], projections: {all: "{name}"}}
  modules:
    prefix_inspections: {bin: [PATH]}
    default:
      roots: {lmod: /sw/modules}
      arch_folder: false
      use_view: true
      lmod:
        hierarchy: [mpi]
        hash_length: 7
        core_compilers: [gcc@8.5.0]
        core_specs: [cmake]
        exclude_implicits: true
        all: {autoload: direct}
        projections: {all: "{name}/{version}", ucx: "{name}/{version}-{compiler.name}"}
      tcl: {naming_scheme: "{name}", defaults: [zlib], include: [zlib], exclude: [m4]}
  compilers:
  - compiler:
      spec: gcc@=12.3.0
      paths: {cc: /sw/gcc/bin/gcc, cxx: /sw/gcc/bin/g++, f77: /sw/gcc/bin/gfortran, fc: /sw/gcc/bin/gfortran}
      operating_system: THIS_SYSTEM
      target: any
      modules: [gcc/12.3.0]
      environment: {set: {LICENSE: /sw/licence}}
      extra_rpaths: [/sw/gcc/lib64]
      implicit_rpaths: false
      flags: {cflags: -O2}
      alias: mine
  packages:
    all:
      require: [{spec: target=x86_64_v3, when: "%gcc", message: for all nodes}]
      prefer: ["%gcc"]
      conflict: [{spec: +cuda, when: "%clang"}]
      target: [x86_64_v3]
      compiler: [gcc@12]
      providers: {mpi: [openmpi]}
      variants: [+verbs]
      permissions: {read: world, write: group, group: hpc}
      package_attributes: {git: /sw/git}
    openmpi:
      require: [{one_of: ["@4", "@5"]}, {any_of: [+ucx, +libfabric]}]
      version: [4.1.8]
      variants: +fortran
      buildable: false
      externals:
      - spec: openmpi@4.1.8 ^hwloc@2.9
        prefix: /sw/openmpi
        modules: [openmpi/4.1.8]
        dependencies: [{id: compiler, deptypes: link, virtuals: c}, {spec: hwloc}]
        extra_attributes: {environment: {prepend_path: {PATH: /sw/pmi/bin}}, headers: /sw/include}
    hwloc:
      externals: [{spec: hwloc@2.9.1, prefix: /sw/hwloc}]
    llvm:
      externals:
      - spec: llvm@18.1.8
        prefix: /sw/llvm
        id: compiler
        extra_attributes:
          compilers: {c: /sw/llvm/bin/clang, cxx: /sw/llvm/bin/clang++, fortran: /sw/llvm/bin/flang}
          extra_rpaths: [/sw/llvm/lib]
          implicit_rpaths: [/sw/llvm/lib64]
          flags: {cflags: -O2}
