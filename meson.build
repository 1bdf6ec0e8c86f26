project(
  'jmsgate', 'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'optimization=2', 'debug=true', 'warning_level=2', 'b_pie=true'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DJMSGATE_VERSION="@0@"'.format(meson.project_version()),
  '-Wconversion', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla',
  '-fstack-protector-strong', '-fno-plt',
  language: 'c',
)
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

includes = include_directories('include')
libraries = [
  dependency('libqpid-proton', version: '>=0.37', include_type: 'system'),
  dependency('libevent_core'),
  dependency('libevent_extra'),
  dependency('libevent_pthreads'),
  dependency('openssl', version: '>=3'),
  dependency('jansson'),
  dependency('libdeflate'),
  dependency('hiredis', include_type: 'system'),
  dependency('libxxhash'),
  dependency('threads'),
  compiler.find_library('m'),
]

subdir('src')
executable('jmsgate', 'src/cli/main.c', dependencies: core, install: true)
subdir('packaging')
subdir('bench')
subdir('tests/simulation')
subdir('tests/fuzz')

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('tests/unit')
endif
