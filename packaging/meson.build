datadir = get_option('datadir')
reference = executable('reference', 'reference.c', dependencies: core)

# By the reference program's name for the form: the file, and where it is installed.
foreach form, made : {
  'man': ['jmsgate.1', get_option('mandir') / 'man1'],
  'bash': ['jmsgate', datadir / 'bash-completion' / 'completions'],
  'schema': ['config.schema.json', datadir / 'jmsgate'],
}
  custom_target(form, output: made[0], command: [reference, form], capture: true, install: true, install_dir: made[1])
endforeach

configure_file(
  input: 'jmsgate.service.in',
  output: 'jmsgate.service',
  configuration: {'PROGRAM': get_option('prefix') / get_option('bindir') / 'jmsgate'},
  install_dir: 'lib' / 'systemd' / 'system',
)
install_data('jmsgate.json', install_dir: datadir / 'jmsgate')
install_subdir('monitoring', install_dir: datadir / 'jmsgate')
install_data('../README.md', '../CHANGELOG.md', install_dir: datadir / 'doc' / 'jmsgate')
install_subdir('../docs', install_dir: datadir / 'doc' / 'jmsgate')
