project(
  'dbncore', 'c', 'cython',
  version: '0.2.0',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release'],
)

py = import('python').find_installation(pure: false)

subdir('src/dbncore')
caches = ['__pycache__']
foreach folder : ['_backend', '_base', '_boltzmann', '_cli', '_conditional', '_data', '_deep', '_io',
                  '_io/tables', '_rbm',
                  '_supervised', '_tabular', '_training']
  caches += folder / '__pycache__'
endforeach
install_subdir(
  'src/dbn',
  install_dir: py.get_install_dir(), install_tag: 'python-runtime', exclude_directories: caches,
)
