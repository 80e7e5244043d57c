core_sources = files(
  'base/arena.c', 'base/blas.c', 'base/check.c', 'base/reclaim.c', 'base/team.c',
  'simd/byte_product.c', 'simd/operand.c', 'simd/pair_product.c', 'simd/product.c',
  'simd/quantise.c', 'simd/strip.c',
  'units/bernoulli.c', 'units/categorical.c', 'units/drelu.c', 'units/exponential.c',
  'units/gaussian.c', 'units/relu.c', 'units/spin.c', 'units/table.c',
  'units/truncated_exponential.c',
  'model/blocks.c', 'model/chain.c', 'model/dense.c', 'model/flips.c', 'model/independence.c',
  'model/int8.c', 'model/int8_pass.c',
  'model/int8_step.c', 'model/layer.c', 'model/mixture.c', 'model/mixture_fit.c',
  'model/propagate.c', 'model/rounding.c', 'model/source.c',
  'model/sparse.c', 'model/sparse_batch.c', 'model/table.c', 'model/unit_layer.c',
  'learn/adversarial.c', 'learn/append_label.c', 'learn/autoencoder.c', 'learn/backprop.c',
  'learn/centring.c', 'learn/conditional.c', 'learn/contrastive.c', 'learn/forward.c', 'learn/gibbs.c',
  'learn/long_chains.c', 'learn/prediction.c', 'learn/table.c', 'learn/unit_parameters.c', 'learn/up_down.c',
  'optim/adam.c', 'optim/constraints.c', 'optim/gram.c', 'optim/kronecker.c', 'optim/sgd.c',
  'optim/table.c', 'optim/parameters.c', 'optim/tonga.c',
  'train/drivers.c', 'train/pipeline.c', 'train/trading.c', 'train/trainer.c',
  'train/validation.c',
  'eval/anneal.c', 'eval/bound_step.c', 'eval/deep_clamp.c', 'eval/evaluate.c',
  'eval/energy.c', 'eval/enumeration.c', 'eval/free_energy.c', 'eval/neighbours.c',
  'eval/conditional_anneal.c', 'eval/pseudo_likelihood.c', 'eval/slopes.c', 'eval/substitution.c',
  'eval/deep_lift.c', 'eval/folding.c',
)

paths = {'scalar': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mpopcnt']
  paths += {
    'avx2': avx2 + ['-DDBN_AVX2'],
    'avx512': avx2 + ['-DDBN_AVX512', '-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl',
                      '-mprefer-vector-width=512'],
  }
elif host_machine.cpu_family() == 'aarch64'
  paths += {'neon': ['-DDBN_NEON']}
endif

if get_option('only_path') != ''
  paths = {get_option('only_path'): paths[get_option('only_path')]}
endif

cc = meson.get_compiler('c')
# None of these reorders arithmetic or assumes that values are finite, as -ffast-math would.
core_flags = cc.get_supported_arguments(
  '-ffp-contract=fast', '-fno-math-errno', '-fno-trapping-math', '-Wno-unused-parameter',
)
core_dependencies = [
  dependency('openmp', required: host_machine.system() == 'linux' or get_option('require_openmp')),
  dependency('threads'),
  cc.find_library('m', required: false),
]

# The binding holds no maths, and compiles three times as fast at level 1 as at 3. Under a
# sanitizer it compiles five times as fast again at 0.
binding_level = get_option('b_sanitize') == 'none' ? '1' : '0'

# The whole core is built once for each SIMD path, and __init__.py imports the best that can run.
foreach path, flags : paths
  core = static_library(
    'core_' + path, core_sources,
    c_args: core_flags + flags, dependencies: core_dependencies,
    gnu_symbol_visibility: 'hidden', pic: true,
  )
  py.extension_module(
    '_' + path, 'bindings/core.pyx',
    cython_args: ['--module-name', 'dbncore._' + path],
    override_options: ['optimization=' + binding_level],
    c_args: flags, link_with: core, dependencies: core_dependencies,
    install: true, subdir: 'dbncore',
  )
endforeach

py.extension_module('_cpu', 'bindings/_cpu.pyx', install: true, subdir: 'dbncore')
# Statistics are in float64, and have no SIMD paths: every CPU of a kind gives the same bits.
statistics = static_library(
  'statistics', 'base/arena.c',
  'statistics/association.c', 'statistics/bins.c', 'statistics/blending.c', 'statistics/call.c',
  'statistics/censoring.c', 'statistics/comparison.c', 'statistics/contributions.c',
  'statistics/couplings.c', 'statistics/features.c', 'statistics/formulas.c',
  'statistics/gaussian.c', 'statistics/graph.c', 'statistics/held_out.c',
  'statistics/identifiers.c', 'statistics/importance.c', 'statistics/imputer.c',
  'statistics/kinds.c', 'statistics/linear_features.c', 'statistics/nesting.c',
  'statistics/outliers.c', 'statistics/people.c', 'statistics/profile.c', 'statistics/relations.c',
  'statistics/sorting.c', 'statistics/splits.c', 'statistics/states.c', 'statistics/support.c',
  'statistics/table.c', 'statistics/target_means.c', 'statistics/tilting.c', 'statistics/trends.c',
  'statistics/vectors.c',
  c_args: core_flags, gnu_symbol_visibility: 'hidden', pic: true,
)
py.extension_module(
  'statistics', 'bindings/statistics.pyx',
  cython_args: ['--module-name', 'dbncore.statistics'],
  override_options: ['optimization=' + binding_level],
  link_with: statistics, dependencies: core_dependencies, install: true, subdir: 'dbncore',
)
py.install_sources(
  '__init__.py', '_scalar.pyi', 'blas.py', 'places.py', 'statistics.pyi', subdir: 'dbncore',
)

if host_machine.system() == 'linux'
  custom_target(
    'openblas',
    output: ['libdbn_openblas.so', 'OPENBLAS_LICENSE.txt'],
    command: [py, files('../../tools/bundle_openblas.py'), '@OUTPUT@'],
    install: true, install_tag: 'runtime', install_dir: py.get_install_dir() / 'dbncore',
  )
endif
