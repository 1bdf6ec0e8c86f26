fs = import('fs')
mappings = meson.project_source_root() / 'mappings'

builtin_files = []
foreach name : ['defaults', 'presets/plain-json', 'presets/qpid-jms', 'presets/rabbitmq-0-9-1']
  text = fs.read(mappings / name + '.json')
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  builtin_files += '{"' + fs.name(name) + '", "' + text + '"}'
endforeach

sources += configure_file(
  input: 'builtin.c.in',
  output: 'builtin.c',
  configuration: {'HEADER': meson.current_source_dir() / 'rule.h', 'FILES': ',\n'.join(builtin_files)},
)
sources += files(
  'apply.c',
  'body.c',
  'edits.c',
  'json_read.c',
  'json_write.c',
  'load.c',
  'match.c',
  'pattern.c',
  'plan.c',
  'retype.c',
  'settings.c',
  'wildcard.c',
)

install_subdir(mappings, install_dir: get_option('datadir') / 'jmsgate')
